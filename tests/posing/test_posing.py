"""Posing, on a ball that lies on a floor and looks the same from opposite sides."""

import re
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from support import ROOT

from splatdepth import Cameras, InputError, load_views
from splatdepth.formats.capture import Capture
from splatdepth.formats.focal_lengths import from_film
from splatdepth.formats.images import write_picture
from splatdepth.formats.videos import write_video

needs_colmap = pytest.mark.skipif(not find_spec("pycolmap"), reason="pycolmap is not installed")

HEIGHT, WIDTH, FILM = 144, 192, 40


def circling(degrees):
    turn = torch.tensor(degrees, dtype=torch.float64).deg2rad()
    positions = torch.stack([2.8 * turn.sin(), 0 * turn - 2.8, -2.8 * turn.cos()], 1)
    forward = F.normalize(-positions)
    right = F.normalize(forward[:, [2, 1, 0]] * torch.tensor([1, 0, -1]))
    poses = torch.eye(4, dtype=torch.float64).repeat(len(turn), 1, 1)
    poses[:, :3] = torch.stack([right, forward.cross(right, 1), forward, positions], 2)
    focal = from_film(FILM, (HEIGHT, WIDTH)) * WIDTH
    intrinsics = poses.new_tensor([[focal, 0, WIDTH / 2], [0, focal, HEIGHT / 2], [0, 0, 1]])
    return Cameras(poses, intrinsics.repeat(len(turn), 1, 1), HEIGHT, WIDTH)


def photograph(cameras):
    rays = F.normalize(cameras.rays()).movedim(1, -1) @ cameras.rotations.float().mT[:, None]
    origins = cameras.positions.float()[:, None, None]
    along = -(rays * origins).sum(-1)
    ball = along - (along.square() - origins.square().sum(-1) + 0.8**2).sqrt()
    points = origins + rays * ball.fmin((0.5 - origins[..., 1]) / rays[..., 1])[..., None]
    noise = torch.randn(1, 1, 50, 50, 50, generator=torch.Generator().manual_seed(0))
    grey = F.grid_sample(noise + noise.flip(2, 4), points[None] / 2.2, align_corners=False)
    return (0.5 + 0.2 * grey[0, 0, :, None]).clamp(0, 1).expand(-1, 3, -1, -1)


def save(folder, names, degrees):
    for name, photo in zip(names, photograph(circling(degrees)), strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_picture(photo, folder / name)
    return folder


def bearings(cameras):
    """In degrees round the vertical from the first camera, without wrapping."""
    x, _, z = cameras.rotations[:, :, 2].T
    return np.unwrap(torch.atan2(-x, z).rad2deg(), period=360)


def plant(module, source, folder, monkeypatch):
    """For child processes to import in place of the real one."""
    (folder / "planted").mkdir()
    (folder / f"planted/{module}.py").write_text(source)
    monkeypatch.syspath_prepend(folder / "planted")


@needs_colmap
def test_a_video_round_a_repeating_subject_gives_one_closed_level_circle(tmp_path):
    degrees = np.arange(16) * 24.0
    write_video(photograph(circling(degrees)), tmp_path / "circle.mp4")
    capture = Capture.open(tmp_path / "circle.mp4")
    found, true = capture.cameras(), circling(degrees)
    np.testing.assert_allclose(bearings(found), degrees, atol=1)
    assert (found.rotations - true.rotations).abs().max() < 0.04
    # The origin is on the ball, which has a radius of 0.8.
    assert (found.positions - true.positions).norm(dim=1).max() < 0.8
    first, last = ({*map(tuple, frame.points.tolist())} for frame in capture.frames[::15])
    assert len(first & last) > 20


@needs_colmap
def test_photos_round_a_repeating_subject_do_not_fold(tmp_path):
    degrees = np.arange(12) * 24.0
    capture = Capture.open(save(tmp_path, [f"{i}.png" for i in range(12)], degrees))
    np.testing.assert_allclose(bearings(capture.cameras()), degrees, atol=2)


@needs_colmap
def test_no_process_holds_both_torch_and_pycolmap(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "pycolmap", raising=False)
    plant("torch", "import os; os._exit(9)", tmp_path, monkeypatch)
    assert len(load_views(save(tmp_path / "photos", ["a.png", "b.png"], [0, 15]))) == 2
    assert "torch" in sys.modules and "pycolmap" not in sys.modules
    importing = re.compile(r"^\s*(from|import) (pycolmap|splatdepth\.posing\.child)", re.MULTILINE)
    files = [x for x in (ROOT / "splatdepth").rglob("*.py") if importing.search(x.read_text())]
    assert {file.parent for file in files} == {ROOT / "splatdepth/posing/child"}


@needs_colmap
def test_photos_in_subfolders_are_posed_on_what_their_masks_leave(tmp_path):
    names = [f"cam{camera}/{number}.png" for camera in (0, 1) for number in (9, 10)]
    save(tmp_path / "images", names, [0, 12, 24, 36])
    (tmp_path / "masks/cam1").mkdir(parents=True)
    mask = Image.new("L", (WIDTH, HEIGHT), 255)
    mask.paste(0, (0, 0, 60, HEIGHT))
    mask.save(tmp_path / "masks/cam1/9.png.png")
    capture = Capture.open(tmp_path, focal=FILM)
    cameras, true = capture.cameras(), circling([0, 12, 24, 36])
    turns = (x.rotations[0].T @ x.rotations for x in (cameras, true))
    torch.testing.assert_close(*turns, atol=0.02, rtol=0)
    torch.testing.assert_close(cameras.intrinsics, true.intrinsics)
    seen = (capture.frames[2].points - cameras.positions[2]) @ cameras.rotations[2]
    assert (seen @ cameras.intrinsics[2, 0] / seen[:, 2]).min() > 58
    assert capture.views().mask[:, 70, 30].tolist() == [True, True, False, True]


@needs_colmap
def test_cameras_that_only_slide_keep_a_guessed_focal_length_and_say_so(tmp_path, caplog):
    cameras = circling([0] * 5)
    cameras.positions[:, 0] += torch.linspace(-0.6, 0.6, 5)
    for index, photo in enumerate(photograph(cameras)):
        write_picture(photo, tmp_path / f"{index}.png")
    assert load_views(tmp_path).cameras.focal_lengths.unique().tolist() == [0.85 * WIDTH]
    assert "29 mm is a guess" in caplog.text and "--focal" in caplog.text


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ImportError('libGL.so.1 is missing')", "ImportError: libGL.so.1 is missing"),
        ("import os; os._exit(3)", "exit status 3"),
        pytest.param(
            "import os; os.kill(os.getpid(), 9)",
            "for want of memory",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="it has no signals"),
        ),
    ],
)
def test_a_failure_or_crash_of_pycolmap_is_one_line(tmp_path, monkeypatch, source, cause):
    plant("pycolmap", source, tmp_path, monkeypatch)
    with pytest.raises(InputError, match=rf"\A.*pycolmap failed.*{cause}.*\Z"):
        load_views(save(tmp_path / "photos", ["a.png", "b.png"], [0, 15]))


def test_without_pycolmap_posing_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycolmap", None)
    with pytest.raises(InputError, match="needs pycolmap, which is not installed"):
        load_views(save(tmp_path, ["a.png", "b.png"], [0, 15]))


@pytest.mark.parametrize("focal", [0, -26, 0.85, 3100, float("nan")])
def test_a_focal_length_in_another_unit_is_refused(tmp_path, focal):
    with pytest.raises(InputError, match="35 mm equivalent"):
        load_views(save(tmp_path, ["a.png", "b.png"], [0, 15]), focal=focal)


def test_options_that_would_do_nothing_are_refused(tmp_path):
    save(tmp_path, ["a.png", "b.png"], [0, 15])
    with pytest.raises(InputError, match="no camera file"):
        load_views(tmp_path, images=tmp_path)
    (tmp_path / "transforms.json").write_text("{}")
    with pytest.raises(InputError, match="gives its own focal lengths"):
        load_views(tmp_path, focal=26)
