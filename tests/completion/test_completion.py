import numpy as np
import pytest
import torch
from scipy.ndimage import distance_transform_edt

from splatdepth import InputError, complete, load_model, point_cloud
from splatdepth.benchmarks.depth_metrics import linear_interpolation
from splatdepth.completion.inputs import at_one_size
from splatdepth.completion.reduction import _squared_distance, choose_reduction
from splatdepth.completion.settings import Settings, SizeSettings
from splatdepth.models.completion.gbpn import GBPN, GBPNConfig
from splatdepth.models.completion.stage import StageConfig


def test_it_beats_interpolation_and_knows_where_it_is_wrong(frame):
    image, sparse, truth = frame
    result = complete(image, sparse)
    error, sure = abs(result.depth - truth), result.confidence > np.quantile(result.confidence, 0.1)
    assert error.mean() < 0.8 * abs(linear_interpolation(sparse) - truth).mean()
    assert error[sure].mean() < 0.5 * error[~sure].mean()


@pytest.mark.parametrize("unit", [1000, 1e-20])
def test_the_unit_does_not_matter(frame, unit):
    image, sparse, _ = frame
    np.testing.assert_allclose(
        complete(image, sparse * unit).depth / unit, complete(image, sparse).depth, rtol=1e-4
    )


def test_every_way_of_saying_the_same_input_gives_the_same_answer(frame):
    image, sparse, _ = frame
    sparse = (sparse * 1000).round()
    expected = complete(image, sparse).depth
    rgba = np.dstack([image, np.full_like(image[..., 0], 255)])
    photos = (rgba, image / 255, image.astype(np.uint16) * 257, image[::-1].copy()[::-1])
    depths = (
        np.where(sparse, sparse, np.nan),
        np.where(sparse, sparse, np.inf),
        sparse.astype(">u2"),
        sparse[..., None],
    )
    for photo, depth in zip(photos, depths, strict=True):
        np.testing.assert_allclose(complete(photo, depth).depth, expected, rtol=1e-4)
    answer = complete(torch.from_numpy(image).permute(2, 0, 1) / 255, torch.from_numpy(sparse))
    torch.testing.assert_close(answer.depth, torch.from_numpy(expected))


@pytest.mark.parametrize("size", [(1, 1), (7, 9), (96, 128)])
def test_one_point_gives_a_whole_map_of_about_its_depth(frame, size):
    sparse = np.zeros(size)
    sparse[size[0] // 2, size[1] // 2] = 3
    depth = complete(frame[0][: size[0], : size[1]], sparse).depth
    assert depth.shape == size and 1.5 < np.median(depth) < 6 and (depth > 0).all()


def test_a_sensor_map_keeps_its_measurements(frame):
    image, _, truth = frame
    holed = truth.copy()
    holed[30:60, 40:80] = 0
    assert (complete(image, holed).depth == holed)[holed > 0].mean() > 0.99


def test_a_small_depth_map_is_enlarged_to_the_photo(frame):
    image, _, truth = frame
    assert np.median(abs(complete(image, truth[2::4, 2::4]).depth / truth - 1)) < 0.01


def test_scannet_s_depth_fits_its_photo_though_their_shapes_differ_a_little():
    _, spread = at_one_size(torch.zeros(1, 3, 968, 1296), torch.ones(1, 1, 480, 640))
    rows, columns = spread[0, 0].nonzero().T
    assert len(rows) == 480 * 640 and (rows.max(), columns.max()) == (966, 1294)


def test_sparse_input_is_completed_smaller_and_dense_input_is_not():
    depth = torch.rand(1, 1, 600, 800)
    sparse = (depth * (depth < share) for share in (0.05, 0.001, 1e-5))
    assert [choose_reduction(each, 7, SizeSettings()) for each in sparse] == [1, 2, 3]


def test_gaps_are_measured_exactly_within_their_reach():
    known = torch.rand(1, 1, 30, 40) < 0.01
    exact = torch.from_numpy(distance_transform_edt(~known[0, 0].numpy())).float()
    found = _squared_distance(known, 6)[0, 0].sqrt()
    torch.testing.assert_close(found.clamp(max=6), exact.clamp(max=6))


def test_a_list_gives_what_each_frame_gives_alone_and_like_frames_share_a_pass(frame):
    (image, sparse, truth), model, passes = frame, load_model("completion"), []
    images, depths = [image, image[::-1], image[:50]], [sparse, truth[::-1], sparse[:50]]
    singly = [complete(*each) for each in zip(images, depths, strict=True)]
    with model.register_forward_hook(lambda _, inputs, __: passes.append(len(inputs[0]))):
        together = complete(images, depths, model=model)
    assert passes == [2, 1]
    for alone, batched in zip(singly, together, strict=True):
        np.testing.assert_allclose(batched.depth, alone.depth, rtol=1e-4)
        np.testing.assert_allclose(batched.confidence, alone.confidence, atol=2e-3)
    with pytest.raises(InputError, match="frame 1: the depth has no valid point"):
        complete([image, image], [sparse, 0 * sparse])
    with pytest.raises(InputError, match="1 images for 2 depths"):
        complete([image], [sparse, sparse])


def test_the_caller_s_torch_settings_change_nothing(frame):
    expected = complete(*frame[:2])
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"), torch.inference_mode():
            result = complete(*frame[:2])
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_array_equal(result.depth, expected.depth, strict=True)
    np.testing.assert_array_equal(result.confidence, expected.confidence, strict=True)


def test_bfloat16_is_for_large_frames_and_changes_their_depth_little(frame, monkeypatch):
    def depth(least):
        return complete(*frame[:2], settings=Settings(size=SizeSettings(bfloat16_from=least))).depth

    monkeypatch.setattr("splatdepth.completion.pipeline.has_bfloat16", lambda device: False)
    exact = depth(1)
    monkeypatch.setattr("splatdepth.completion.pipeline.has_bfloat16", lambda device: True)
    assert (depth(None) == exact).all() and (complete(*frame[:2]).depth == exact).all()
    assert 0 < abs(depth(1) / exact - 1).mean() < 1e-3


def test_an_uncalibrated_network_that_sees_rays_runs_and_can_keep_the_measurements(frame, scene):
    (image, sparse, _), matrix = frame, scene.views.cameras.intrinsics[0]
    model = GBPN(GBPNConfig((StageConfig((8, 16)),), rays=True))
    own, kept = (
        complete(image, sparse, model=model, intrinsics=matrix, keep_measurements=keep)
        for keep in (False, True)
    )
    assert (own.depth != sparse)[sparse > 0].any() and (kept.depth == sparse)[sparse > 0].all()
    with pytest.raises(InputError, match="needs the camera's intrinsics"):
        complete(image, sparse, model=model)


def test_a_cloud_holds_the_sure_pixels_where_they_belong_and_no_trails(frame, scene):
    (image, sparse, truth), cameras = frame, scene.views.cameras
    result = complete(image, 1000 * sparse)
    cloud = point_cloud(result, image, cameras.intrinsics[0], depth_scale=1000)
    kept = result.confidence >= cloud.confidence.min()
    exact = (cameras.rays()[0] * scene.depth[0]).permute(1, 2, 0).numpy()
    wrong = np.linalg.norm(cloud.points - exact[kept], axis=1) > 0.1 * truth[kept]
    assert kept.mean() > 0.6 and (cloud.colours == image[kept]).all()
    assert wrong.mean() < (abs(result.depth / 1000 / truth - 1) > 0.1).mean() / 2
    assert len(point_cloud(result, image, cameras.intrinsics[0], min_confidence=0)) == truth.size


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[110, 0, 0], [0, 110, 0], [64, 48, 1]], "transposed"),
        ([[0.9, 0, 0.5], [0, 1.2, 0.5], [0, 0, 1]], "normalised"),
        ([[550, 0, 320], [0, 550, 240], [0, 0, 1]], "about 640 x 480"),
    ],
)
def test_wrong_intrinsics_are_named(frame, matrix, message):
    with pytest.raises(InputError, match=message):
        complete(*frame[:2], intrinsics=np.array(matrix))


@pytest.mark.parametrize(
    ("depth", "message"),
    [
        (np.full((96, 128), np.nan), "no valid point"),
        (np.ones((96, 128, 3)), "colourised"),
        (np.ones((96, 96)), "more than a scale factor"),
        (np.ones((128, 96)), "more than a scale factor"),
        (-np.ones((96, 128)), "negative"),
        (-np.ones((500, 3)), "A scan needs a calibration"),
        (np.broadcast_to(1.0, (9000, 12000)), "megapixels"),
    ],
)
def test_bad_depth_is_named(frame, depth, message):
    with pytest.raises(ValueError, match=message):
        complete(frame[0], depth)
