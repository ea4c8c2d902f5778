import struct

import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from support import psnr

from splatdepth import InputError
from splatdepth.formats.images import (
    photo_size,
    read_photo,
    read_photo_and_alpha,
    read_photo_like,
)
from splatdepth.geometry.resampling import resize_photos


def ramps(height=48, width=64):
    """Smooth, and unlike each of its turns and mirror images."""
    y, x = np.mgrid[:height, :width]
    channels = [x / width, y / height, 0.5 + 0.5 * np.sin(20 * x / width) * np.sin(14 * y / height)]
    return Image.fromarray((255 * np.stack(channels, -1)).astype(np.uint8))


def as_tensor(image):
    return torch.tensor(np.array(image)).permute(2, 0, 1) / 255


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_kind_of_file_reads_as_stored_or_upright(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    stored, path = ramps(), tmp_path / f"photo.{suffix}"
    stored.getexif()[274] = orientation
    stored.save(path, exif=stored.getexif().tobytes(), quality=95)
    for upright, expected in enumerate(map(as_tensor, (stored, ImageOps.exif_transpose(stored)))):
        assert photo_size(path, upright=bool(upright)) == expected.shape[1:]
        assert psnr(read_photo(path, upright=bool(upright)), expected) > 28
        half = [side // 2 for side in expected.shape[1:]]
        small = read_photo(path, upright=bool(upright), size=half)
        assert psnr(small, resize_photos(expected[None], half)[0]) > 26


@pytest.mark.parametrize("suffix", ["jpg", "tif", "heic"])
def test_a_photo_follows_its_depth_map_or_is_refused_where_that_is_unclear(tmp_path, suffix):
    pillow_heif.register_heif_opener()
    exif, path = Image.Exif(), tmp_path / f"photo.{suffix}"
    exif[274] = 6
    ramps().save(path, exif=exif.tobytes(), quality=95)
    assert psnr(read_photo_like(path, (48, 64)), as_tensor(ramps())) > 28
    assert psnr(read_photo_like(path, (64, 48)), as_tensor(ramps()).rot90(-1, (1, 2))) > 28
    exif[274] = 3
    ramps().save(path, exif=exif.tobytes())
    with pytest.raises(InputError, match="EXIF rotation"):
        read_photo_like(path, (48, 64))


def test_a_jpeg_whose_sides_do_not_divide_shrinks_without_shifting(tmp_path):
    ramps(481, 641).save(path := tmp_path / "photo.jpg", quality=98, subsampling=0)
    whole = resize_photos(read_photo(path, upright=True)[None], (57, 76))[0]
    assert psnr(read_photo(path, upright=True, size=(57, 76)), whole) > 42


def display_p3():
    """sRGB's profile with Display P3's primaries, adapted to D50."""
    data = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", data, data.index(tag) + 4)
        struct.pack_into(">3i", data, offset + 8, *(round(value * 65536) for value in xyz))
    return bytes(data)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_a_colour_profile_is_applied(tmp_path, suffix):
    path = tmp_path / f"photo.{suffix}"
    Image.new("RGB", (16, 16), (184, 56, 49)).save(path, icc_profile=display_p3(), quality=100)
    colour = 255 * read_photo(path, upright=True)[:, 0, 0]
    assert colour.tolist() == pytest.approx([200, 40, 40], abs=2.1)


@pytest.mark.parametrize("suffix", ["png", "heic"])
@pytest.mark.parametrize(
    ("primaries", "curve", "stored", "expected"),
    [
        (12, 13, (184, 56, 49), (200, 40, 40)),
        (1, 13, (184, 56, 49), (184, 56, 49)),
        (9, 18, (97, 97, 97), (108, 108, 108)),  # HLG's grey card, at 26 of white's 203 candelas
    ],
)
def test_colours_given_by_number_are_applied(tmp_path, suffix, primaries, curve, stored, expected):
    pillow_heif.register_heif_opener()
    (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, curve, 0, 1]))
    box = {"color_primaries": primaries, "transfer_characteristics": curve, "quality": -1}
    box |= {"matrix_coefficients": 6, "full_range_flag": 1}
    Image.new("RGB", (64, 64), stored).save(path := tmp_path / f"a.{suffix}", pnginfo=chunks, **box)
    assert (255 * read_photo(path, upright=True)[:, 0, 0]).tolist() == pytest.approx(
        expected, abs=3
    )


def test_a_damaged_colour_profile_is_named_and_done_without(tmp_path, caplog):
    ramps().save(path := tmp_path / "photo.png", icc_profile=display_p3()[:100])
    assert torch.equal(read_photo(path, upright=True), as_tensor(ramps()))
    assert "photo.png has a damaged colour profile" in caplog.text


def test_colour_that_is_hidden_does_not_bleed_into_a_shrunk_photo(tmp_path):
    image = Image.new("RGBA", (32, 32), (0, 255, 0, 0))
    image.paste((255, 0, 0, 255), (0, 0, 15, 32))
    image.save(path := tmp_path / "photo.png")
    photo = read_photo_and_alpha(path, upright=True, size=(8, 8))
    assert photo.colour[1:].max() == 0
    torch.testing.assert_close(photo.colour[0], photo.alpha, atol=0.01, rtol=0)
    assert photo.alpha.mean() == pytest.approx(15 / 32, abs=0.01)


def test_an_opaque_photo_has_no_alpha(tmp_path):
    ramps().convert("RGBA").save(path := tmp_path / "photo.png")
    assert read_photo_and_alpha(path, upright=True).alpha is None


def test_a_photo_past_the_limit_is_refused_by_its_header(tmp_path):
    ramps(200, 300).save(path := tmp_path / "photo.png")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"300 x 200, more than the limit of 0\.05 megapixels"):
        read_photo_like(path, (200, 300), megapixels=0.05)
