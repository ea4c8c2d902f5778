import numpy as np
import pytest
import torch

from splatdepth.procedural import confusion
from splatdepth.training.completion_batches import procedural_frame


@pytest.fixture(params=range(4))
def scenes(request):
    torch.manual_seed(request.param)
    images, depths = torch.rand(2, 1, 3, 24, 32), 1 + 4 * torch.rand(2, 1, 1, 24, 32)
    return np.random.default_rng(request.param), images, depths


def test_clutter_brings_its_colour_to_exactly_where_it_is_nearer(scenes):
    rng, images, depths = scenes
    image, depth = confusion.cluttered(rng, images[0], depths[0], images[1], depths[1])
    nearer = depth < depths[0]
    assert 0 < nearer.float().mean() < 1
    assert (depth <= depths[0]).all()
    assert torch.equal(image, images[1].where(nearer, images[0]))


def test_paint_changes_a_photo_and_leaves_it_one(scenes):
    rng, images, depths = scenes
    image = confusion.painted(rng, images[0], depths[0], images[1])
    assert not torch.equal(image, images[0])
    assert 0 <= image.min() <= image.max() <= 1


def test_misregistered_depth_moves_but_invents_no_value(scenes):
    rng, _, depths = scenes
    moved = confusion.misregistered(rng, depths[0])
    assert not torch.equal(moved, depths[0])
    assert torch.isin(moved, depths[0]).all()


def test_a_confusing_frame_is_a_function_of_its_seed():
    first, again, plain = (
        procedural_frame(np.random.default_rng(2), 1, 0, 32, 40, furnished=True, confusing=flag)
        for flag in (True, True, False)
    )
    assert torch.equal(first.images, again.images)
    assert torch.equal(first.sparse, again.sparse)
    assert not torch.equal(first.images, plain.images)
