import json
import math

import numpy as np
import pytest
import torch
from PIL import Image
from support import edit_transforms, psnr

from splatdepth import InputError, load_views


def test_a_capture_reads_back_as_it_was_written(scene, capture):
    views = load_views(capture)
    torch.testing.assert_close(views.images, scene.views.images)
    torch.testing.assert_close(vars(views.cameras), vars(scene.views.cameras))
    assert torch.equal(
        load_views(capture / "transforms.json", select=[2, 0]).images, views.images[[2, 0]]
    )


def test_opengl_axes_become_opencv_s(capture):
    edit_transforms(
        capture, lambda d: d["frames"][0].update(transform_matrix=np.eye(4)[:3].tolist())
    )
    assert load_views(capture).cameras.rotations[0].diag().tolist() == [1, -1, -1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_views(capture, encoding):
    expected, path = load_views(capture), capture / "transforms.json"
    path.write_bytes(
        path.read_text()
        .replace('"file_path": "', '"file_path": ".\\\\')
        .replace("\n", "\r\n")
        .encode(encoding)
    )
    assert torch.equal(load_views(capture).images, expected.images)


def test_downscaled_photos_get_scaled_intrinsics(scene, capture):
    for path in capture.glob("*.png"):
        Image.open(path).reduce(2).save(path)
    torch.testing.assert_close(
        load_views(capture).cameras.intrinsics, scene.views.cameras.resized(48, 64).intrinsics
    )


def test_grey_sixteen_bit_transparent_and_turned_photos(scene, capture):
    photo = Image.open(capture / "0.png").copy()
    Image.fromarray(np.asarray(photo)[..., 0].astype(np.uint16) * 257).save(capture / "1.png")
    Image.merge("RGBA", [*photo.split(), Image.new("L", photo.size, 51)]).save(capture / "2.png")
    exif = Image.Exif()
    exif[274] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(capture / "3.png", exif=exif)
    first, grey, faint, turned = load_views(capture).images
    assert min(psnr(grey, first[:1]), psnr(faint, first / 5)) > 80
    assert torch.equal(turned, first)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"file_path": "gone.png"}, "gone.png does not exist"),
        ({"file_path": "transforms.json"}, "cannot be read as an image"),
        ({"fl_x": math.inf}, "frame 1 has intrinsics that are not finite"),
        ({"fl_x": -3}, "frame 1 has a focal length"),
        ({"cx": None}, "frame 1"),
        ({"w": 50}, "but its camera is for 50 x 96"),
        ({"transform_matrix": [[math.nan] * 4] * 3}, "frame 1 has a pose that is not finite"),
        ({"transform_matrix": np.diag([2, 2, 2, 1]).tolist()}, "not a rotation"),
        ({"transform_matrix": np.diag([-1, 1, 1, 1]).tolist()}, "mirrored"),
        ({"transform_matrix": [1, 2]}, "must be 4 x 4"),
        ({"camera_model": "OPENCV_FISHEYE"}, "not a pinhole"),
    ],
)
def test_a_bad_frame_is_named_with_its_fault(capture, change, message):
    edit_transforms(capture, lambda document: document["frames"][1].update(change))
    with pytest.raises(InputError, match=message):
        load_views(capture)


@pytest.mark.parametrize(
    "text", ["", "{", "[]", json.dumps({"frames": []}), json.dumps({"frames": [3]})]
)
def test_a_file_without_frames_is_named(capture, text):
    (capture / "transforms.json").write_text(text)
    with pytest.raises(InputError, match=r"transforms\.json"):
        load_views(capture)


def test_too_many_pixels_are_refused_before_decoding(capture, monkeypatch):
    monkeypatch.setattr("splatdepth.formats.capture.MAX_PIXELS", 1000)
    monkeypatch.setattr("splatdepth.formats.capture.read_photo", None)
    with pytest.raises(InputError, match="more than the limit"):
        load_views(capture)
