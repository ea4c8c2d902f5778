"""Finding fault with views and measured depth, and turning views upright."""

import math
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from stand_in import StandIn
from support import moved

from splatdepth import Cameras, InputError, ReconstructionSettings, Views, reconstruct
from splatdepth.geometry.cameras import swap_opengl_and_opencv
from splatdepth.geometry.filters import blur
from splatdepth.geometry.rotations import quaternion_to_matrix
from splatdepth.models.planning.measurements import MeasurementSettings, in_the_poses_unit
from splatdepth.models.planning.upright import Upright, UprightSettings, choose_turns
from splatdepth.procedural.scenes import generate_scene
from splatdepth.procedural.worlds import still_life
from splatdepth.reconstruction.pose_checks import CheckSettings, judge_views


def judge(views):
    return judge_views(views, CheckSettings())


def with_cameras(views, **changes):
    return replace(views, cameras=replace(views.cameras, **changes))


def with_pose(views, at, change):
    poses = views.cameras.camera_to_world.clone()
    poses[at] = change(poses[at])
    return with_cameras(views, camera_to_world=poses)


def with_photo(views, at, photo):
    images = views.images.clone()
    images[at] = photo
    return replace(views, images=images)


def rotation(degrees):
    """About the axis of a vector, by its length."""
    half = torch.as_tensor(degrees, dtype=torch.float64).deg2rad() / 2
    angle = half.norm(dim=-1, keepdim=True)
    matrix = quaternion_to_matrix(torch.cat([angle.cos(), half * (angle / math.pi).sinc()], -1))
    return F.pad(matrix, (0, 1, 0, 1)) + torch.diag(torch.tensor([0, 0, 0, 1]))


def shifted(offset):
    matrix = torch.eye(4, dtype=torch.float64)
    matrix[:3, 3] = torch.tensor(offset)
    return matrix


def wall_photos(poses, seed=0, size=(96, 128)):
    """Of a mottled wall at z = 4, which is quick to draw from any number of cameras."""
    pattern = torch.rand(1, 3, 96, 96, generator=torch.Generator().manual_seed(seed))
    intrinsics = poses.new_tensor([[110, 0, size[1] / 2], [0, 110, size[0] / 2], [0, 0, 1]])
    cameras = Cameras(poses, intrinsics.repeat(len(poses), 1, 1), *size)
    rays = torch.einsum("vij,vjhw->vhwi", cameras.rotations.float(), cameras.rays())
    start = cameras.positions.float()[:, None, None]
    points = (start + rays * (4 - start[..., 2:]) / rays[..., 2:])[..., :2] / 7
    images = F.grid_sample(
        pattern.expand(len(poses), -1, -1, -1), points, "bicubic", "zeros", False
    )
    return Views(images.clamp(0, 1), cameras)


def walk(count, length=2.0):
    """Sideways past the wall, nodding and turning a little."""
    steps = torch.linspace(-0.5, 0.5, count).tolist()
    return torch.stack(
        [shifted([length * x, x * x, 0.3 * x]) @ rotation([9 * x, -12 * x, 4 * x]) for x in steps]
    )


@pytest.fixture(scope="module")
def five():
    return generate_scene(0, views=5, height=120, width=160, zoom=0.6, kind=still_life).views


# Right views


def test_right_views_pass_in_any_world_and_either_way_up(five):
    assert judge(five) == judge(five[:2]) == judge(moved(five, 1e3, (4e6, -3e6, 50))) == {}
    assert judge(Views.concatenate([five[0], five[2].turned(2), five[3]])) == {}


def test_a_phones_rough_poses_pass(five):
    errors = rotation(0.4 * torch.randn(5, 3))
    assert judge(with_pose(five, slice(None), lambda poses: poses @ errors)) == {}


def test_a_blurred_photo_or_a_blank_wall_is_no_evidence(five):
    shaken = F.avg_pool2d(five.images[3:4], (1, 21), 1, (0, 10), count_include_pad=False)
    wall = torch.linspace(0.6, 0.7, 160).expand(3, 120, 160)
    assert judge(with_photo(five, 3, shaken)) == judge(with_photo(five, 3, wall)) == {}
    assert judge(with_photo(five[:2], slice(None), wall)) == {}
    assert judge(five.resized(16, 16)) == {}


def test_a_watermark_or_a_masked_thing_does_not_speak_against_the_poses():
    """On a blank wall, where nothing else speaks at all."""
    views = wall_photos(rotation([[0, 0, 0], [-25, 0, 0]]), size=(160, 200))
    views = with_pose(views, 1, lambda pose: shifted([1, 0, 0]) @ pose)
    mark, wall = views.images[0], torch.linspace(0.4, 0.6, 200).repeat(2, 3, 160, 1)
    marked, moving = wall.clone(), wall.clone()
    marked[:, :, :50] = mark[:, :50]
    marked[0, :, 50:] = views.images[1, :, 50:].flip(1)
    assert judge(replace(views, images=marked)) == {}
    moving[0, :, :110], moving[1, :, 50:] = mark[:, :110], mark[:, :110]
    with pytest.raises(InputError):
        judge(replace(views, images=moving))
    assert judge(replace(views, images=moving, mask=(moving == wall).all(1))) == {}


def test_an_object_that_looks_the_same_from_another_side_passes():
    """The third camera is a quarter of the way round, and sees nearly what the first does."""
    orbit = [shifted([0, 0, 4]) @ rotation([0, x, 0]) @ shifted([0, 0, -4]) for x in (0, 12, -15)]
    views = wall_photos(torch.stack(orbit))
    about_the_object = shifted([0, 0, 4]) @ rotation([35, 90, 0]) @ shifted([0, 0, -4])
    assert judge(with_pose(views, 2, lambda pose: about_the_object @ pose)) == {}


def test_empty_space_is_not_a_black_photo(five):
    alpha = torch.ones(5, 120, 160).index_fill(0, torch.tensor(1), 0)
    assert judge(replace(with_photo(five, 1, 0), alpha=alpha)) == {}


# Views that cannot be right


@pytest.mark.parametrize(
    ("at", "change", "reason"),
    [
        ([2], torch.inverse, "its pose is inverted"),
        ([4], swap_opengl_and_opencv, "its pose has OpenGL's axes"),
        ([0, 3], lambda poses: poses.flip(0), "the poses of views 0 and 3 are swapped"),
        ([0], lambda pose: pose @ rotation([0, 0, 180]), "its photo was turned"),
        ([1], lambda pose: shifted([900, 2000, -3000]) @ pose, "its pose does not fit"),
        ([3], lambda pose: pose @ rotation([10, 0, 10]), "its pose does not fit"),
    ],
)
def test_wrong_poses_among_right_ones_are_named(five, at, change, reason):
    left_out = judge(with_pose(five, at, change))
    assert list(left_out) == at
    assert all(each.startswith(reason) for each in left_out.values())


def test_poses_swapped_along_a_straight_path_are_named():
    views = wall_photos(torch.stack([shifted([0.3 * step, 0, 0]) for step in range(5)]))
    assert list(judge(with_pose(views, [1, 2], lambda poses: poses.flip(0)))) == [1, 2]


def test_photos_that_show_nothing_or_something_else_are_named(five):
    assert judge(with_photo(five, 1, 0.02 * torch.rand(3, 120, 160))) == {1: "its photo is black"}
    assert judge(with_photo(five, 0, 1)) == {0: "its photo is all of one colour"}
    stranger = wall_photos(walk(2), size=(120, 160)).images[0]
    assert "nothing in common" in judge(with_photo(five, 2, stranger))[2]


def test_a_soft_photo_of_something_else_is_named(five):
    other = generate_scene(3, views=1, height=120, width=160, kind=still_life).views.images
    assert list(judge(with_photo(five, 2, blur(other, 4)[0]))) == [2]


def test_a_group_in_another_frame_is_named():
    views = wall_photos(walk(12, length=3), size=(160, 200))
    left_out = judge(with_pose(views, slice(7, None), lambda poses: rotation([8, 5, 12]) @ poses))
    assert list(left_out) == [7, 8, 9, 10, 11] and "another frame" in left_out[11]


def test_every_view_of_a_long_capture_is_judged():
    views = wall_photos(walk(18, length=3))
    assert judge(views) == {}
    views = with_pose(with_photo(views, 17, 0), [3, 13], lambda poses: poses.flip(0))
    assert list(judge(with_pose(views, 8, swap_opengl_and_opencv))) == [3, 8, 13, 17]


def test_a_view_that_is_left_out_keeps_its_place_and_changes_nothing(five):
    views, settings = five.resized(48, 64)[:4], ReconstructionSettings()
    scene = reconstruct(with_photo(views, 1, 0), settings=settings)
    without = reconstruct(views[[0, 2, 3]], settings=settings)
    assert list(scene.left_out) == [1] and not scene.confidence[1].any()
    assert torch.equal(scene.depth[[0, 2, 3]], without.depth)
    assert torch.equal(scene.gaussians.means, without.gaussians.means)


# Captures that cannot be right


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (torch.inverse, "poses are inverted:"),
        (swap_opengl_and_opencv, "poses have OpenGL's axes"),
        (lambda poses: swap_opengl_and_opencv(poses).inverse(), "inverted: .* also have OpenGL's"),
    ],
)
def test_a_wrong_convention_is_named(five, count, mistake, message):
    with pytest.raises(InputError, match=message):
        reconstruct(with_pose(five[:count], slice(None), mistake), near=1, far=100)


def test_photos_that_were_turned_without_their_cameras_are_refused(five):
    with pytest.raises(InputError, match="on their sides"):
        judge(with_pose(five, slice(None), lambda poses: poses @ rotation([0, 0, 90])))


def test_a_wrong_convention_is_found_in_a_video_whose_neighbours_hardly_differ():
    views = wall_photos(walk(30, length=0.4), size=(64, 80))
    with pytest.raises(InputError, match="OpenGL's axes"):
        judge(with_pose(views, slice(None), swap_opengl_and_opencv))


def test_poses_in_no_usual_convention_are_refused():
    views = wall_photos(walk(3))
    with pytest.raises(InputError, match="in any usual convention"):
        judge(with_pose(views, slice(None), lambda poses: poses @ rotation([20, 0, 135])))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda matrices: matrices / torch.tensor([[160], [120], [1]]), "normalised"),
        (lambda matrices: matrices.mT, "transposed"),
    ],
)
def test_intrinsics_in_another_form_are_refused(five, mistake, message):
    with pytest.raises(InputError, match=f"intrinsics of view 0 are {message}"):
        reconstruct(with_cameras(five, intrinsics=mistake(five.cameras.intrinsics)))


@pytest.mark.parametrize("degrees", [0, 8])
def test_pure_rotation_is_named_even_if_the_positions_differ(degrees):
    views = wall_photos(rotation([[0, 0, 0], [2, degrees, 1]]) if degrees else walk(2)[[0, 0]])
    views = with_pose(views, 1, lambda pose: shifted([0.1, 0, 0]) @ pose)
    with pytest.raises(InputError, match="pure rotation"):
        reconstruct(views)
    assert reconstruct(views, check=False, size=32).left_out == {}


def test_photos_of_different_things_or_of_nothing_are_refused():
    views = wall_photos(walk(2), size=(160, 200))
    with pytest.raises(InputError, match="do not overlap"):
        judge(with_photo(views, 1, wall_photos(walk(2), 1, (160, 200)).images[1]))
    for black in (0, [0, 1]):
        with pytest.raises(InputError, match=r"fewer than two views .*view 0: its photo is black"):
            reconstruct(with_photo(views, black, 0))


def test_views_on_a_device_without_float64_are_judged_alike(five):
    views = with_pose(five[:4], 2, torch.inverse)
    with StandIn("mps"):
        left_out = judge(views.to("mps"))
    assert left_out == judge(views) == {2: "its pose is inverted"}


# Quarter turns


def rolled(views, quarters):
    return Views.concatenate([views[at].turned(turn) for at, turn in enumerate(quarters)])


@given(st.lists(st.integers(0, 3), min_size=2, max_size=6))
def test_turning_brings_views_into_line_and_keeps_every_pixel_on_its_ray(quarters):
    """The views are given as a loader would: landscape, whichever way the camera was held."""
    poses = walk(len(quarters)) @ rotation([[0, 0, 90 * turn] for turn in quarters])
    views = wall_photos(poses, size=(16, 24))
    views = replace(views, depth=1 + torch.rand(len(views), 16, 24))
    upright = Upright.of(views)

    def directions(cameras):
        return torch.einsum("vij,vjhw->vihw", cameras.rotations.float(), cameras.rays())

    rights = upright.views.cameras.rotations[:, :, 0]
    assert (rights @ rights.T).min() > 0.9
    assert upright.quarters.count(0) == max(map(quarters.count, quarters))
    assert torch.equal(upright.restore(upright.views.images), views.images)
    assert torch.equal(upright.restore(upright.views.depth[:, None])[:, 0], views.depth)
    restored = upright.restore(directions(upright.views.cameras))
    torch.testing.assert_close(restored, directions(views.cameras))
    if len({turn % 2 for turn in quarters}) == 2:
        assert upright.views.images.shape[2:] == (24, 24)
        assert torch.equal(upright.views.mask, upright.views.depth > 0)
    else:
        assert upright.views.mask is None and (upright.views is views) == (len({*quarters}) == 1)


def cameras_at(poses):
    return Cameras(torch.stack(poses), torch.eye(3).repeat(len(poses), 1, 1), 48, 64)


@pytest.mark.parametrize("count", [4, 12, 60])
def test_a_dome_of_level_cameras_is_left_alone_but_for_one_on_its_side(count):
    heights = torch.linspace(0.1, 0.98, count).asin().rad2deg().tolist()
    dome = [
        rotation([0, 137.5 * at, 0]) @ rotation([-height, 0, 0]) @ shifted([0, 0, -4])
        for at, height in enumerate(heights)
    ]
    assert not choose_turns(cameras_at(dome), UprightSettings()).any()
    if count > 12:
        dome[9] = dome[9] @ rotation([0, 0, 90])
        assert choose_turns(cameras_at(dome), UprightSettings()).nonzero().tolist() == [[9]]


def test_a_drones_return_strip_is_turned_even_after_a_gradual_turn():
    out = [shifted([0, -step, 0]) for step in range(8)]
    turn = [
        shifted([0.5, -7, 0]) @ rotation([0, 0, x]) @ shifted([-0.5, 0, 0])
        for x in (30, 60, 120, 150)
    ]
    back = [shifted([1, step - 7, 0]) @ rotation([0, 0, 180]) for step in range(7)]
    turns = choose_turns(cameras_at(out + turn + back), UprightSettings()).tolist()
    assert turns[:8] == [0] * 8 and turns[-6:] == [2] * 6


def test_a_rolled_camera_gives_the_depth_of_an_upright_one(five):
    views = five[:2].resized(64, 64)
    depth = reconstruct(rolled(views, [0, 1])).depth
    restored = torch.stack([depth[0], depth[1].rot90(-1)])
    torch.testing.assert_close(restored, reconstruct(views).depth, rtol=0.01, atol=0)


# Measured depth


def compared(measured, matched, *, confidence=0.95, baseline=1.0):
    """What is left of depth measured in two views, for the depth that scouting gave."""
    views = wall_photos(torch.stack([shifted([x, 0, 0]) for x in (0, baseline)]), size=(24, 32))
    views = replace(views, depth=measured)
    maps = 1 / matched[:, None], torch.full((2, 1, 24, 32), confidence)
    return in_the_poses_unit(views, *maps, MeasurementSettings()).depth


SLOPE = torch.linspace(2, 6, 32).expand(2, 24, 32)


@pytest.mark.parametrize("weak", [{"confidence": 0.3}, {"baseline": 0.03}])
def test_measured_depth_is_rescaled_only_on_strong_evidence_or_from_a_plainly_other_unit(weak):
    torch.testing.assert_close(compared(SLOPE, 0.77 * SLOPE), 0.77 * SLOPE)
    assert compared(SLOPE, 0.77 * SLOPE, **weak) is SLOPE
    torch.testing.assert_close(compared(30 * SLOPE, SLOPE, **weak), SLOPE)


def test_millimetres_become_metres_exactly_and_a_small_difference_is_the_sensors():
    torch.testing.assert_close(compared(1000 * SLOPE, 1.07 * SLOPE), SLOPE)
    assert compared(SLOPE, 1.07 * SLOPE) is SLOPE


@pytest.mark.parametrize("wrong", [12 / SLOPE, SLOPE * torch.tensor([0.3, 3]).repeat(16) ** SLOPE])
def test_disparity_or_noise_is_dropped_only_on_strong_evidence(wrong):
    assert compared(wrong, SLOPE) is None
    assert compared(wrong, SLOPE, confidence=0.3) is not None
