"""Fusing and fitting, on a ring of photos of a speckled ball."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import moved, psnr, quick, write_capture

from splatdepth import (
    Cameras,
    DepthMaps,
    Gaussians,
    Plan,
    Views,
    load_gaussians,
    load_views,
    reconstruct,
    render,
)
from splatdepth.geometry.rotations import quaternion_to_matrix
from splatdepth.models.planning.pairing import Pairing
from splatdepth.reconstruction.blank import BlankSettings, blank_colour, cut_out
from splatdepth.reconstruction.consensus import ConsensusSettings, find_consensus
from splatdepth.reconstruction.fit.fitting import Fit
from splatdepth.reconstruction.fit.free import FreeGaussians
from splatdepth.reconstruction.fit.settings import (
    ExposureSettings,
    FitSettings,
    LossSettings,
    MoveSettings,
    PoseSettings,
)
from splatdepth.reconstruction.fit.targets import Targets
from splatdepth.reconstruction.fuse import FuseSettings, fuse
from splatdepth.reconstruction.outputs import write_scene_folder
from splatdepth.reconstruction.settings import ReconstructionSettings

SIDE = 48


def ring(count, phase=0.0):
    angle = (torch.arange(count, dtype=torch.float64) + phase) * 2 * math.pi / count
    wxyz = torch.stack([(angle / 2).cos(), 0 * angle, (angle / 2).sin(), 0 * angle], 1)
    poses = torch.eye(4, dtype=torch.float64).repeat(count, 1, 1)
    poses[:, :3, :3] = quaternion_to_matrix(wxyz)
    poses[:, :3, 3] = -4 * poses[:, :3, 2]
    lens = poses.new_tensor([[1.3 * SIDE, 0, SIDE / 2], [0, 1.3 * SIDE, SIDE / 2], [0, 0, 1]])
    return Cameras(poses, lens.repeat(count, 1, 1), SIDE, SIDE)


@pytest.fixture(scope="module")
def ball():
    random = torch.Generator().manual_seed(0)
    means = F.normalize(torch.randn(4000, 3, generator=random))
    colours = (means @ (6 * torch.randn(3, 3, generator=random))).sin()[:, None] * 1.5
    return Gaussians(
        means, torch.ones(4000, 4), torch.full((4000, 3), 0.04), torch.full((4000,), 0.9), colours
    )


def photos(ball, cameras, background=None):
    frames = render(ball, cameras, background=background)
    return Views(frames.rgb.clamp(0, 1), cameras, alpha=None if background else frames.alpha)


def fitted(gaussians, views, steps=60, **changes):
    still = {
        "half_size": 0,
        "moves": None,
        "exposure": ExposureSettings(0),
        "poses": PoseSettings(0),
    }
    fit = Fit(gaussians, Targets(views, {}), FitSettings(steps, **still | changes))
    for step in range(steps):
        fit.step(step, step % len(views), step / steps)
    return fit.result()


@pytest.mark.parametrize("background", [None, (1, 1, 1), (0, 0, 0)])
def test_an_object_circled_on_blank_surroundings_shows_from_between_the_cameras(ball, background):
    scene = reconstruct(photos(ball, ring(12), background), settings=quick(130))
    truth, found = (
        render(x, ring(12, 0.5), background=background) for x in (ball, scene.gaussians)
    )
    assert min(psnr(a, b) for a, b in zip(found.rgb, truth.rgb, strict=True)) > 21
    assert len(scene.gaussians) <= 3000
    exact = render(ball, ring(12))
    sure = scene.confidence > 0.5
    assert sure[exact.alpha > 0.99].float().mean() > 0.5
    assert (scene.depth / exact.depth - 1)[sure].abs().median() < 0.02
    if not background:
        assert found.alpha[truth.alpha == 0].quantile(0.99) < 0.05
        assert scene.confidence[exact.alpha == 0].mean() < 0.01


def test_fusing_keeps_to_its_budget_and_places_nothing_that_a_camera_sees_through(ball):
    views = photos(ball, ring(12))
    inverse_depth = 1 / render(ball, views.cameras).depth.where(views.alpha > 0.5, 50)[:, None]
    inverse_depth[0, 0, 20:28, 20:28] = 1 / 2.4  # a floater, in one view alone
    maps, pairing = (
        DepthMaps(inverse_depth, torch.full_like(inverse_depth, 3)),
        Pairing.by_distance(views.cameras),
    )

    def radii(views, settings):
        consensus = find_consensus(Plan(views, pairing, torch.ones(12, 2)), maps, settings)
        return fuse(views, consensus, FuseSettings(2000, unconfirmed=1)).means.norm(dim=1)

    opaque = replace(views, alpha=None)
    for points in (radii(each, ConsensusSettings()) for each in (views, opaque)):
        assert 1500 < len(points) <= 2000
        assert not ((points > 1.3) & (points < 2)).any()
    trusting = radii(opaque, ConsensusSettings(clearance=1e9))
    assert ((trusting > 1.3) & (trusting < 2)).any()


def test_masked_pixels_are_ignored(ball):
    views = photos(ball, ring(6))
    images, mask = views.images.clone(), torch.ones(6, SIDE, SIDE, dtype=torch.bool)
    images[0, :, 16:32, 16:32], mask[0, 16:32, 16:32] = 1, False
    clean, spoilt = (
        fitted(ball, replace(views, images=x, mask=mask), 12, loss=LossSettings(0))
        for x in (views.images, images)
    )
    torch.testing.assert_close(vars(spoilt.gaussians), vars(clean.gaussians))
    unmasked = fitted(ball, replace(views, images=images), 12, loss=LossSettings(0)).gaussians
    assert psnr(*(render(x, views.cameras[0]).rgb for x in (unmasked, clean.gaussians))) < 35


def test_differences_of_exposure_stay_out_of_the_scene(ball):
    views = photos(ball, ring(8))
    gains = torch.tensor([0.8, 1.25] * 4)[:, None, None, None]
    truth = 0.75 * views.images
    start = replace(ball, harmonics=0.75 * ball.harmonics - 0.125 / 0.2821)
    uneven = replace(views, images=truth * gains)
    baked, absorbed = (
        psnr(render(fitted(start, uneven, exposure=x).gaussians, views.cameras).rgb, truth)
        for x in (ExposureSettings(0), ExposureSettings())
    )
    assert absorbed > baked + 3


def test_slightly_wrong_poses_are_corrected_in_the_same_world(ball):
    views, turns = (
        photos(ball, ring(8)),
        torch.tensor([[1, 0.005 * (-1) ** i, 0, 0] for i in range(8)]),
    )
    poses = views.cameras.camera_to_world.clone()
    poses[:, :3, :3] = poses[:, :3, :3] @ quaternion_to_matrix(turns.double())
    wrong = replace(views.cameras, camera_to_world=poses)
    corrected = fitted(ball, replace(views, cameras=wrong), 160, poses=PoseSettings()).cameras
    before, after = (psnr(render(ball, x).rgb, views.images) for x in (wrong, corrected))
    assert after > before + 3
    torch.testing.assert_close(corrected.centre, wrong.centre)


def test_gaussians_move_to_the_error_and_the_picture_stays(ball):
    free = FreeGaussians.of(ball, torch.ones(len(ball)), 0)
    strained, faint = free.tables[0][:, 0] > 0.5, free.tables[0][:, 1] > 0.95
    free.moments[0][1] = 1 + 99 * strained[:, None]
    free.tables[3][faint] = -10
    before, after = (
        free.gaussians(),
        free.moved_to_the_error(4500, 0.03, MoveSettings()).gaussians(),
    )
    assert len(after) == 4500 and after.opacities.min() > 0.1
    assert (after.means[:, 0] < 0.4).sum() == ((before.means[:, 0] < 0.4) & ~faint).sum()
    assert psnr(*(render(x, ring(4)).rgb for x in (before, after))) > 30


def test_the_fit_does_not_depend_on_the_world_s_frame_or_unit(scene):
    views = scene.views.resized(48, 64)
    here, there = (
        psnr(render(reconstruct(x[:3], settings=quick()).gaussians, x.cameras[3]).rgb, x.images[3:])
        for x in (views, moved(views, 1000, (5e9, 0, 0)))
    )
    assert here > 20 and there == pytest.approx(here, abs=0.5)


def test_a_result_folder_keeps_transparency_and_masks(ball, tmp_path):
    views = replace(photos(ball, ring(12)[:2]), mask=torch.rand(2, SIDE, SIDE) < 0.9)
    write_scene_folder(scene := reconstruct(views, check=False), tmp_path)
    again = load_views(tmp_path)
    assert torch.equal(again.mask, views.mask) and (again.alpha - views.alpha).abs().max() < 0.01
    assert len(scene.gaussians) == (views.mask & (views.alpha > 0)).sum()


def test_an_interrupted_fit_is_saved_beside_the_earlier_result(scene, tmp_path, cli, monkeypatch):
    capture, out = (
        write_capture(scene.views.resized(48, 64), tmp_path / "capture"),
        tmp_path / "out",
    )
    cli("reconstruct", capture, "--out", out, "--views", 0, 1)
    earlier, step = {path: path.read_bytes() for path in out.rglob("[!.]*.*")}, Fit.step

    def interrupted(fit, number, *others):
        if number == 20:
            raise KeyboardInterrupt
        step(fit, number, *others)

    monkeypatch.setattr(Fit, "step", interrupted)
    with pytest.raises(SystemExit, match="130"):
        cli("reconstruct", capture, "--out", out, "--gaussians", 3000)
    assert all(path.read_bytes() == data for path, data in earlier.items())
    views = load_views(capture)
    assert (
        psnr(render(load_gaussians(out / "scene.partial.ply"), views.cameras).rgb, views.images)
        > 20
    )


@pytest.mark.parametrize("quality", ["draft", "standard", "best"])
def test_work_grows_no_faster_than_the_number_of_photos(quality):
    counts = np.array([3, 10, 30, 100, 300, 1000])
    fits = [ReconstructionSettings.for_capture(int(count), quality).fit for count in counts]
    steps = np.array([fit.steps for fit in fits])
    assert (np.diff(steps) >= 0).all() and (
        steps[1:] / steps[:-1] <= 1.02 * counts[1:] / counts[:-1]
    ).all()
    assert (steps >= 2 * counts).all()


def test_blank_surroundings_are_cut_out_but_neither_a_room_nor_a_letterbox_is(ball, scene):
    views, settings = photos(ball, ring(4), (0.9, 0.8, 0.7)), BlankSettings()
    colour = blank_colour(views, settings)
    assert colour.tolist() == pytest.approx([0.9, 0.8, 0.7])
    assert (
        cut_out(views, colour, settings).alpha - render(ball, ring(4)).alpha
    ).abs().mean() < 0.05
    letterbox = replace(scene.views, images=F.pad(scene.views.images[:, :, 20:-20], (0, 0, 20, 20)))
    assert blank_colour(scene.views, settings) is None and blank_colour(letterbox, settings) is None


def test_wide_gaussians_are_narrowed_beside_a_camera_and_nowhere_else():
    means = torch.tensor([[1.0, 0, 0], [0, 0, 20]])
    wide = Gaussians(means, torch.eye(4)[[0, 0]], torch.ones(2, 3), torch.ones(2), means[:, None])
    free = FreeGaussians.of(wide, torch.ones(2), 0)
    free.keep_clear(torch.zeros(1, 3), reach=10, widest=0.05)
    near, far = free.gaussians().scales[free.gaussians().means[:, 2].argsort()]
    assert near.tolist() == pytest.approx([0.05] * 3, rel=1e-3) and far.tolist() == [1, 1, 1]
