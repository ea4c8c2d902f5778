import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from splatdepth.geometry.epipolar import Rig
from splatdepth.procedural.scenes import generate_scene
from splatdepth.training.completion_batches import FrameBatchConfig, FrameBatches
from splatdepth.training.order import Share, shuffled


def test_a_seed_fixes_the_scene():
    first, again, other = (generate_scene(seed, views=2, height=24, width=32) for seed in (5, 5, 6))
    assert torch.equal(first.views.images, again.views.images)
    assert not torch.equal(first.depth, other.depth)


@given(st.integers(0, 2**31))
def test_the_two_ends_of_a_path_see_the_same_surfaces_at_the_same_places(seed):
    scene = generate_scene(seed, views=2, height=64, width=64)
    scene.views.cameras.check()
    rig, inverse = Rig(scene.views.cameras, torch.tensor([[1], [0]])), 1 / scene.depth
    xy, ratio = rig.project(inverse[..., None])
    there = rig.look_up(inverse[:, None], xy[..., 0])[:, 0, 0]
    assert ((there * ratio[..., 0, 0] / inverse - 1).abs() < 0.005)[0].float().mean() > 0.1


@given(st.integers(0, 10**5))
def test_a_sensed_frame_has_measurements_near_its_truth(step):
    frame = FrameBatches(FrameBatchConfig(1, (40, 56)), 0, Share())[step]
    measured = frame.sparse > 0
    assert (frame.sparse / frame.truth)[measured].median() == pytest.approx(1, abs=0.1)


def test_an_epoch_visits_every_sample_once_however_it_is_shared():
    numbers = [
        step * 4 + i for step in range(3, 6) for rank in range(2) for i in Share(rank, 2).of(4)
    ]
    assert sorted(shuffled(7, 12, number) for number in numbers) == list(range(12))
