import copy
import math

import pytest
import torch

from splatdepth import Refinement, complete, load_model
from splatdepth.procedural.interiors import home
from splatdepth.procedural.scenes import generate_scene


@pytest.fixture
def holed(scene):
    depth = scene.depth[0, :64, :96].clone()
    depth[12:44, 20:70] = 0
    return scene.views.images[0, :, :64, :96], depth


def test_refining_is_seeded_keeps_measurements_shows_no_seam_and_changes_no_model(holed):
    (image, depth), estimator = holed, load_model("monocular")
    refine = Refinement(steps=6, estimator=estimator)
    weights, state = copy.deepcopy(estimator.state_dict()), torch.get_rng_state()
    plain, first = complete(image, depth).depth, complete(image, depth, refine=refine).depth
    with torch.inference_mode(), torch.autocast("cpu"):
        assert torch.equal(complete(image, depth, refine=refine).depth, first)
    assert not torch.equal(first, plain) and torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(estimator.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(first[plain == depth], depth[plain == depth])
    assert (first[12, 20:70] / first[11, 20:70] - 1).abs().median() < 0.01


@pytest.mark.parametrize("size", [(1, 1), (5, 70)])
def test_tiny_flat_frames_refine_to_themselves(size):
    depth = 3.0 * (torch.arange(math.prod(size)).view(size) % 3 == 0)
    result = complete(torch.zeros(3, *size), depth, refine=Refinement(3, estimator="monocular"))
    assert (result.depth / 3 - 1).abs().max() < 0.05


def test_refined_depth_is_in_the_unit_of_the_measurements(holed):
    (image, depth), refine = holed, Refinement(steps=2, estimator="monocular")
    metres, millimetres = (complete(image, unit * depth, refine=refine).depth for unit in (1, 1000))
    assert (millimetres / metres / 1000 - 1).abs().mean() < 0.005


def test_the_field_gives_the_shape_of_a_room_that_a_few_points_cannot():
    room = generate_scene(11, views=1, height=96, width=128, kind=home)
    image, truth = room.views.images[0], room.depth[0]
    points = torch.zeros_like(truth)
    points[24::48, 32::64] = truth[24::48, 32::64]
    plain, refined = (
        (complete(image, points, refine=x).depth / truth).log().abs().mean()
        for x in (False, Refinement(estimator="monocular"))
    )
    assert refined < 0.9 * plain
