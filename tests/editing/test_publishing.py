import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from support import psnr

from splatdepth import Gaussians, load_gaussians, render, save_gaussians
from splatdepth.cli.render import Shots
from splatdepth.editing.baking import one_colour
from splatdepth.editing.framing import find_framing, framing_of
from splatdepth.editing.settings import ImitationSettings
from splatdepth.editing.thinning import thin
from splatdepth.formats.camera_paths import describe_path
from splatdepth.formats.depth_maps import write_depth
from splatdepth.formats.layouts.nerfstudio import write_transforms
from splatdepth.formats.saved import SavedScene
from splatdepth.formats.scene_folder import view_files
from splatdepth.geometry.framing import Box, Framing, axis_vector
from splatdepth.geometry.rotations import quaternion_to_matrix
from splatdepth.rendering.trajectory import fly_through, orbit, overview, through

QUICK = ImitationSettings(most_steps=16)
TILT = quaternion_to_matrix(torch.tensor([0.8, 0.3, -0.4, 0.2], dtype=torch.float64))
PLACE = torch.tensor([3.0, -2, 5], dtype=torch.float64)
TOWER, GROUND, SKY = 1000, 2500, 100


def blobs(means, size):
    count = len(means)
    harmonics = torch.cat([(3 * means).sin()[:, None], 0.1 * torch.randn(count, 3, 3)], 1)
    harmonics[:, 2] += 0.8
    wxyz, scales = torch.eye(4)[[0] * count], torch.tensor(size).expand(count, 3).clone()
    return Gaussians(means, wxyz, scales, torch.full((count,), 0.9), harmonics)


def tower():
    """2 high and 0.6 wide, with z up."""
    angle, height = 2 * math.pi * torch.rand(TOWER), 2 * torch.rand(TOWER)
    return blobs(torch.stack([0.3 * angle.cos(), 0.3 * angle.sin(), height], 1), [0.04] * 3)


@pytest.fixture
def landscape():
    """A tower on ground that lies mostly to one side, under a sky, in a tilted world."""
    ground = torch.rand(GROUND, 3) * torch.tensor([14, 8, 0]) - torch.tensor([3, 4, 0])
    sky = 60 * F.normalize(torch.randn(SKY, 3), dim=1)
    parts = [tower(), blobs(ground, [0.18, 0.18, 0.01]), blobs(sky, [9.0] * 3)]
    up, box = (
        axis_vector("z"),
        Box.between(torch.tensor([-0.3, -0.3, 0]), torch.tensor([0.3, 0.3, 2])),
    )
    cameras = orbit(Framing(up, box, overview(box, up, (48, 64))), 12)[:6]
    cameras.camera_to_world[:, :3] = TILT @ cameras.camera_to_world[:, :3]
    cameras.camera_to_world[:, :3, 3] += PLACE
    return Gaussians.concatenate(parts).transformed(TILT, 1).translated(PLACE), cameras


@pytest.fixture
def folder(landscape, tmp_path):
    gaussians, cameras = landscape
    save_gaussians(gaussians, tmp_path / "scene/scene.ply")
    write_transforms(cameras, [f"{i}.png" for i in range(6)], tmp_path / "scene/transforms.json")
    return tmp_path / "scene"


def picture(path):
    return torch.tensor(np.array(Image.open(path))).permute(2, 0, 1) / 255


def test_the_subject_is_where_the_cameras_look_and_not_where_the_gaussians_are(landscape):
    gaussians, cameras = landscape
    framing = find_framing(gaussians, cameras)
    assert framing.up @ TILT[:, 2] > math.cos(math.radians(3))
    assert ((framing.subject.centre - PLACE) @ TILT)[:2].norm() < 0.4
    inside = framing.subject.contains(gaussians.means).float()
    assert inside[:TOWER].mean() > 0.99 and inside[TOWER:].mean() < 0.2


def test_a_levelled_and_scaled_export_looks_the_same_from_its_own_cameras(cli, folder, landscape):
    gaussians, cameras = landscape
    cli("export", folder, "--out", folder / "a.ply", "--level", "--distance", 7, "--between", 0, 3)
    cli("export", folder / "a.ply", "--out", folder / "b.ply")
    saved = SavedScene.open(folder / "b.ply")
    assert psnr(render(saved.gaussians, saved.cameras).rgb, render(gaussians, cameras).rgb) > 60
    assert saved.cameras.positions[[0, 3]].diff(dim=0).norm() == pytest.approx(7)
    heights = saved.gaussians.means[:, 1]
    assert heights[:TOWER].mean() < heights[TOWER:-SKY].min()
    assert saved.notes.subject.centre.norm() < 1e-6 and saved.notes.up[1] == pytest.approx(-1)

    cli("export", folder, "--out", folder / "a.ply")
    torch.testing.assert_close(
        SavedScene.open(folder / "a.ply").cameras.positions, cameras.positions
    )


def test_an_export_does_not_replace_cameras_that_it_did_not_write(cli, refused, folder):
    (folder / "a.ply.transforms.json").write_text("mine")
    refused("--overwrite", "export", folder, "--out", folder / "a.ply", "--scale", 2)
    assert (folder / "a.ply.transforms.json").read_text() == "mine"
    cli("export", folder, "--out", folder / "a.ply", "--scale", 2, "--overwrite")
    assert len(SavedScene.open(folder / "a.ply").cameras) == 6


def test_two_pixels_give_the_scale(cli, folder, landscape, tmp_path):
    gaussians, cameras = landscape
    ends = PLACE + torch.tensor([[1, -0.9, 0], [1, 0.9, 0]], dtype=torch.float64) @ TILT.T
    seen = (ends - cameras.positions[0]) @ cameras.rotations[0] @ cameras.intrinsics[0].T
    pixels = (seen[:, :2] / seen[:, 2:]).flatten().tolist()
    cli("export", folder, "--out", tmp_path / "a.ply", "--distance", 18, "--between", 0, *pixels)
    scale = load_gaussians(tmp_path / "a.ply").scales[0, 0] / gaussians.scales[0, 0]
    assert scale == pytest.approx(10, rel=0.15)


def test_cropping_and_dropping_the_background_keep_what_they_say(cli, folder, landscape, tmp_path):
    def kept(*options):
        cli("export", folder, "--out", tmp_path / "a.ply", *options)
        return load_gaussians(tmp_path / "a.ply").means

    means = landscape[0].means
    assert kept("--box", 9, -2, 9, 3, -9, -9).equal(
        means[(means[:, 0] >= 3) & (means[:, 1] <= -2) & (means.abs() <= 9).all(1)]
    )
    assert TOWER <= len(kept("--crop")) < TOWER + GROUND / 4
    near = kept("--no-background")
    assert len(near) > TOWER + GROUND / 10 and (near - PLACE).norm(dim=1).max() < 20


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("no Gaussian lies in the box", "--box 90 90 90 91 91 91"),
        ("must be positive", "--scale nan"),
        ("go together", "--distance 2"),
        ("different places", "--distance 2 --between 1 1"),
        ("no view 9", "--distance 2 --between 1 9"),
        ("outside the 64 x 48 photo", "--distance 2 --between 0 1 1 99 1"),
    ],
)
def test_bad_tidying_is_refused(refused, folder, pattern, options):
    refused(pattern, "export", folder, "--out", folder / "a.spz", *options.split())
    assert sorted(path.name for path in folder.iterdir()) == ["scene.ply", "transforms.json"]


def test_one_colour_is_the_one_that_the_cameras_saw(landscape):
    gaussians, cameras = landscape[0], landscape[1][:2]
    baked, whole = one_colour(gaussians, cameras, QUICK), render(gaussians, cameras).rgb
    cut = replace(gaussians, harmonics=gaussians.harmonics[:, :1])
    assert baked.harmonics.shape[1] == 1
    assert psnr(render(baked, cameras).rgb, whole) > psnr(render(cut, cameras).rgb, whole) + 10


def test_thinning_gives_the_count_and_beats_a_random_choice(landscape):
    gaussians, cameras = landscape
    whole, thinned = render(gaussians, cameras).rgb, thin(gaussians, 700, cameras, QUICK)
    chance = gaussians[torch.randperm(len(gaussians))[:700]]
    assert len(thinned.means.unique(dim=0)) == len(thin(gaussians, 700, None)) == 700
    assert psnr(render(thinned, cameras).rgb, whole) > psnr(render(chance, cameras).rgb, whole) + 8


def test_a_bare_export_opens_upright_at_one_of_its_cameras(cli, folder, landscape, tmp_path):
    cli("export", folder, "--out", tmp_path / "a.spz")
    cli("render", tmp_path / "a.spz", "--out", tmp_path / "a.png")
    assert max(psnr(picture(tmp_path / "a.png"), rgb) for rgb in render(*landscape).rgb) > 30
    assert framing_of(SavedScene.open(tmp_path / "a.spz")).up @ TILT[:, 2] > 0.99
    assert framing_of(SavedScene.open(tmp_path / "a.spz"), "x").camera.rotations[0, 0, 1] < -0.9


@pytest.mark.parametrize(("up", "size"), [("z", (64, 36)), ("-y", (30, 60))])
def test_an_orbit_keeps_a_compact_object_wholly_in_the_picture(cli, tmp_path, up, size):
    save_gaussians(tower(), tmp_path / "a.ply")
    options = f"--up={up}", "--size", *size, "--background", "transparent"
    cli("render", tmp_path / "a.ply", "--out", tmp_path / "stills", *options)
    alphas = torch.stack([picture(path)[3] for path in sorted((tmp_path / "stills").glob("*.png"))])
    assert alphas.shape == (8, *size[::-1]) and alphas.mean() > 0.02
    assert alphas[:, [0, -1]].max() == alphas[:, :, [0, -1]].max() == 0


def test_a_background_shows_through_as_alpha_says(cli, refused, tmp_path):
    save_gaussians(
        replace(tower(), opacities=torch.full((TOWER,), 0.1)), scene := tmp_path / "a.ply"
    )
    for name in ("transparent", "#ff8000"):
        cli("render", scene, "--out", tmp_path / f"{name}.png", "--size", 48, "--background", name)
    rgb, alpha = picture(tmp_path / "transparent.png").split([3, 1])
    expected = torch.tensor([1, 0.5, 0])[:, None, None].lerp(rgb, alpha)
    assert psnr(picture(tmp_path / "#ff8000.png"), expected) > 40
    refused(
        "no transparency",
        "render",
        scene,
        "--out",
        tmp_path / "a.mp4",
        "--background",
        "transparent",
    )
    refused("is no colour", "render", scene, "--out", tmp_path / "a.png", "--background", "plaid")


def test_render_follows_a_saved_path_and_circles_a_scene_with_cameras(cli, folder, landscape):
    gaussians, cameras = landscape
    (folder / "path.json").write_text(describe_path(through(cameras[[0, 2, 5]], 4)))
    cli("render", folder, "--out", folder / "path", "--path", folder / "path.json")
    assert psnr(picture(folder / "path/0003.png"), render(gaussians, cameras[5]).rgb[0]) > 45
    cli("render", folder, "--out", folder / "orbit", "--orbit", "--frames", 2)
    known = render(gaussians, cameras).rgb
    near, far = (max(psnr(picture(folder / f"orbit/000{i}.png"), x) for x in known) for i in (0, 1))
    assert near > 45 > far


def test_render_replaces_its_own_pictures_and_no_others(cli, refused, folder):
    arguments = "render", folder, "--out", folder / "stills", "--views", 1
    cli(*arguments), cli(*arguments)
    (folder / "stills/0001.png").write_text("mine")
    refused("--overwrite", *arguments)
    assert (folder / "stills/0001.png").read_text() == "mine"
    cli(*arguments, "--overwrite")
    assert picture(folder / "stills/0001.png").shape == (3, 48, 64)


def test_a_view_without_confidence_is_not_flown_to(folder, landscape):
    cameras, files = landscape[1], [view_files(view) for view in range(6)]
    write_transforms(cameras, [photo for photo, *_ in files], folder / "transforms.json")
    for view, (*_, confidence) in enumerate(files):
        write_depth(np.full((48, 64), view != 3, np.float32), folder / confidence)
    flight = Shots(frames=9).cameras(SavedScene.open(folder), ".mp4")
    torch.testing.assert_close(flight.positions, fly_through(cameras[[0, 1, 2, 4, 5]], 9).positions)
