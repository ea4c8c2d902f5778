from dataclasses import replace

import pytest
import torch

from splatdepth import Cameras, load_model
from splatdepth.geometry.epipolar import Rig
from splatdepth.geometry.filters import blur
from splatdepth.models.blocks import bands
from splatdepth.models.blocks.agreement import cross_view_agreement
from splatdepth.models.blocks.belief_propagation import colour_contrast
from splatdepth.models.blocks.focused import focus
from splatdepth.models.blocks.precision import mixed_precision
from splatdepth.models.lite.boosting import boost
from splatdepth.models.lite.candidates import FEWEST, candidates_needed, most_candidates
from splatdepth.ops.grid import NEIGHBOURS, STRAIGHT

PAIR = torch.tensor([[1], [0]])


def inputs(scene, views=(0, 1)):
    chosen, inverse = scene.views[list(views)], 1 / scene.depth
    return (
        chosen.images,
        Rig(chosen.cameras, PAIR),
        torch.tensor([[inverse.min() * 0.7, inverse.max() * 1.3]] * 2),
    )


def test_boosting_is_the_normalised_product():
    a, b = torch.rand(2, 5, 9).softmax(-1)
    torch.testing.assert_close(boost(a.log(), b.log()).exp(), a * b / (a * b).sum(-1, keepdim=True))


def test_focusing_keeps_the_strongest_keys_and_never_revives_one():
    first, second = torch.randn(2, 6, 16)
    wide = focus(first, None, 8)
    narrow = focus(second, wide, 4)
    assert (wide > 0).sum(-1).tolist() == [8] * 6
    expected = (wide * second.exp()).topk(4).indices.sort().values
    assert torch.equal(narrow.nonzero()[:, 1].view(6, 4), expected)


def test_colour_contrast_is_the_distance_to_each_neighbour():
    image = torch.rand(1, 3, 5, 6)
    expected = torch.stack(
        [(image[0, :, 2, 3] - image[0, :, 2 + y, 3 + x]).norm() for y, x in NEIGHBOURS]
    )
    torch.testing.assert_close(colour_contrast(image)[0, 2, 3], expected, atol=1e-4, rtol=0)
    assert colour_contrast(image, STRAIGHT).equal(colour_contrast(image)[..., STRAIGHT])


def test_true_depths_agree_and_a_floater_is_in_front(scene):
    _, rig, _ = inputs(scene)
    truth = 1 / scene.depth[:2, None]
    step = rig.pixel_step(truth)
    agreed = cross_view_agreement(truth, step, truth, rig)
    assert agreed.gap[agreed.seen > 0].abs().median() < 0.05
    floating = cross_view_agreement(
        truth + step * torch.tensor([4.0, 0]).view(2, 1, 1, 1), step, truth, rig
    )
    assert floating.gap[0][floating.seen[0] > 0].median() > 2


def test_a_batch_of_scenes_equals_one_at_a_time(scene):
    model, parts = load_model(), [inputs(scene), inputs(scene, (3, 0))]
    images, rigs, bounds = zip(*parts, strict=True)
    rig = Rig(Cameras.concatenate([each.cameras for each in rigs]), torch.cat([PAIR, PAIR + 2]))
    together = model.estimate(torch.cat(images), rig, torch.cat(bounds))[-1].inverse_depth
    singly = torch.cat([model.estimate(*part)[-1].inverse_depth for part in parts])
    assert (together / singly - 1).abs().quantile(0.99) < 1e-4


def test_each_round_improves_on_the_one_before(scene):
    truth = 1 / scene.depth[:2, None]
    depths = [
        torch.nn.functional.interpolate(x.inverse_depth, truth.shape[2:], mode="bilinear")
        for x in load_model().estimate(*inputs(scene))
    ]
    first, second, third = ((depth / truth - 1).abs().median() for depth in depths)
    assert first > second > third


def test_mixed_precision_changes_the_networks_but_leaves_depth_in_float32(scene):
    arguments = inputs(replace(scene, views=scene.views.resized(48, 64)))
    exact = load_model().estimate(*arguments)[-1].inverse_depth
    with mixed_precision():
        mixed = load_model().estimate(*arguments)[-1].inverse_depth
    assert mixed.dtype == torch.float32
    assert 0 < (mixed / exact - 1).abs().median() < 0.01


def test_bands_of_rows_give_what_whole_maps_give(scene, monkeypatch):
    model, views = load_model(), scene.views[:2].resized(96, 64)
    whole = model(views)  # with gradients, nothing is split
    monkeypatch.setattr(bands, "BAND_VALUES", 1)
    with torch.no_grad():
        banded = model(views)
    assert (banded.depth / whole.depth - 1).abs().quantile(0.99) < 1e-3
    assert (banded.gaussians.opacities - whole.gaussians.opacities).abs().quantile(0.99) < 1e-2


@pytest.mark.parametrize("reach", [1, 2])
def test_a_band_sees_as_far_as_its_function_reaches(reach, monkeypatch):
    monkeypatch.setattr(bands, "BAND_VALUES", 1)
    maps, gain = torch.rand(2, 3, 101, 7), torch.rand(2, 3, 1, 1)
    with torch.no_grad():
        (banded,) = bands.in_bands(lambda x, y: [blur(x, reach) * y], maps, gain, reach=reach)
    torch.testing.assert_close(banded, blur(maps, reach) * gain)


def test_close_bounds_take_fewer_candidates(scene):
    rig = inputs(scene)[1].resized(96, 96)
    wide = torch.tensor([[0.001, 100.0]] * 2)
    assert candidates_needed(wide, rig, 4) == most_candidates(rig) == 96
    assert candidates_needed(torch.tensor([[0.2, 0.21]] * 2), rig, 4) == FEWEST
