import pytest
from PIL import ExifTags, Image

from splatdepth.formats.focal_lengths import read_optics

ON_SENSOR = {"FocalLength": 85.0, "FocalPlaneXResolution": 160 * 25.4, "ExifImageWidth": 5760}


def focal_of(path, size=(60, 40), xmp=b"", **tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: x for name, x in tags.items()})
    Image.new("RGB", size).save(path, exif=exif.tobytes(), xmp=xmp)
    return read_optics(path).focal


@pytest.mark.parametrize(
    "tags",
    [
        {"FocalLengthIn35mmFilm": 85},
        {"FocalLengthIn35mmFilm": 85, "size": (40, 60)},
        {"xmp": b'<rdf:Description exif:FocalLengthIn35mmFilm="85"/>'},
        ON_SENSOR,
        ON_SENSOR | {"FocalLengthIn35mmFilm": 0},
        ON_SENSOR | {"ExifImageHeight": 3840, "size": (40, 60)},
        ON_SENSOR | {"FocalPlaneXResolution": 1600.0, "FocalPlaneResolutionUnit": 3},
        ON_SENSOR | {"FocalPlaneXResolution": 160.0, "FocalPlaneResolutionUnit": 4},
        {"FocalLength": 85.0, "FocalPlaneXResolution": 60 / 36 * 25.4},
    ],
)
def test_each_form_gives_85_mm_on_a_36_mm_sensor(tmp_path, tags):
    assert focal_of(tmp_path / "a.jpg", **tags) == pytest.approx(85 / 36, rel=1e-4)


@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"FocalLength": 85.0},
        {"FocalLengthIn35mmFilm": 65535},
        ON_SENSOR | {"FocalPlaneXResolution": 0.0},
        ON_SENSOR | {"FocalPlaneResolutionUnit": 1},
    ],
)
def test_tags_that_do_not_settle_it_give_none(tmp_path, tags):
    assert focal_of(tmp_path / "a.jpg", **tags) is None


@pytest.mark.parametrize(("stated_width", "doubtful"), [(5760, False), (60, True)])
def test_a_size_that_an_editor_may_have_rewritten_is_doubted(tmp_path, stated_width, doubtful):
    tags = ON_SENSOR | {"ExifImageWidth": stated_width, "FocalLength": 10.0}
    assert focal_of(tmp_path / "a.jpg", **tags)
    assert read_optics(tmp_path / "a.jpg").doubtful == doubtful
