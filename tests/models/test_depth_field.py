"""The parts of a neural depth field: looks at a photo, alignment, and inpainting."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from splatdepth.models.monocular.depth_field import aligned
from splatdepth.models.monocular.inpainting import inpaint
from splatdepth.models.monocular.looks import restore, take
from splatdepth.models.monocular.settings import FittingSettings, InpaintingSettings, Look

places = st.floats(-1, 1)


def smooth_map(height=30, width=40):
    return F.interpolate(torch.randn(1, 1, 3, 4), (height, width), mode="bicubic")


@given(st.booleans(), st.floats(-20, 20), st.floats(0.5, 1), places, places)
def test_what_a_look_shows_goes_back_to_where_it_came_from(mirrored, degrees, crop, x, y):
    photo, look = smooth_map(), Look(1, mirrored, degrees, crop, (x, y))
    restored, covered = restore(look, take(look, photo), (30, 40))
    assert ((restored - photo).abs() * covered).mean() < 0.02
    assert 0.75 * crop**2 < covered.mean() < 1.1 * crop**2


def test_a_look_turns_a_wide_photo_without_shearing_it():
    y, x = torch.meshgrid(torch.arange(40.0) - 19.5, torch.arange(80.0) - 39.5, indexing="ij")
    rings = torch.hypot(x, y)[None, None]
    assert (take(Look(degrees=30), rings) - rings)[rings < 18].abs().max() < 0.2


def test_alignment_finds_distance_and_relief_from_many_pixels_and_distance_alone_from_one():
    nearness = smooth_map()
    sure, weight = 0.6 * nearness + 7, torch.ones_like(nearness)
    assert (aligned(nearness, sure, weight, FittingSettings()) - sure).abs().max() < 0.02
    weight.flatten()[1:] = 0
    moved = aligned(nearness, sure, weight, FittingSettings())
    torch.testing.assert_close(moved, nearness - nearness[0, 0, 0, 0] + sure[0, 0, 0, 0])


def test_inpainting_carries_a_correction_along_a_surface_and_not_over_the_fields_step():
    field, precision = torch.zeros(1, 1, 9, 20), torch.zeros(1, 1, 9, 20)
    field[..., 10:], precision[..., 8] = 0.5, 1e4
    answer = inpaint(field, field + 0.1, precision, torch.zeros(1, 3, 9, 20), InpaintingSettings())
    behind, here, ahead, across = (answer - field)[0, 0, 4, 7:11].tolist()
    assert here == pytest.approx(0.1, abs=1e-3) and min(behind, ahead) > 0.04 and across < 1e-3
