import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from splatdepth.geometry.epipolar import Rig
from splatdepth.procedural.places import varied_world
from splatdepth.procedural.scenes import generate_scene
from splatdepth.procedural.shapes import BOX, CARD, Material, World, turn
from splatdepth.procedural.tracer import Tracer
from splatdepth.procedural.worlds import FLAT, random_world
from splatdepth.training.completion_batches import FrameBatchConfig, FrameBatches
from splatdepth.training.order import Share, shuffled


def test_a_seed_fixes_the_scene():
    first, again, other = (generate_scene(seed, views=2, height=24, width=32) for seed in (5, 5, 6))
    assert torch.equal(first.views.images, again.views.images)
    assert not torch.equal(first.depth, other.depth)


@given(st.integers(0, 2**31), st.sampled_from([random_world, varied_world]))
def test_the_two_ends_of_a_path_see_the_same_surfaces_at_the_same_places(seed, kind):
    scene = generate_scene(seed, views=2, height=64, width=64, kind=kind)
    scene.views.cameras.check()
    rig, inverse = Rig(scene.views.cameras, torch.tensor([[1], [0]])), 1 / scene.depth
    xy, ratio = rig.project(inverse[..., None])
    there = rig.look_up(inverse[:, None], xy[..., 0])[:, 0, 0]
    assert ((there * ratio[..., 0, 0] / inverse - 1).abs() < 0.005)[0].float().mean() > 0.1


def floor_around_a_slab(height, **changes):
    """From straight above. The slab hangs at that height, between the lamp and the middle."""
    world = World(np.array([-20.0, -20, 0]), ambient=0.5, reach=1e3, floor=0, **changes)
    plain = Material(0.5, 0.5, 0.5, 0, 1, 0, 0, 0, gloss=0, glow=0)
    world.add(CARD, [0, 0, 0], [9, 9, 1e-3], plain, FLAT)
    world.add(BOX, [-2, -height, 0], [0.5, 0.05, 0.5], plain)
    pose = np.eye(4)
    pose[:3, :3], pose[1, 3] = turn(0, -np.pi / 2), -10
    lens = np.array([[80.0, 0, 32], [0, 80, 32], [0, 0, 1]])
    return Tracer(world).radiance(pose, lens, 64, 64)[..., 0]


def test_a_shadow_falls_away_from_the_lamp_and_nowhere_else():
    ratio = floor_around_a_slab(2, shadowed=((-4, -3, -4), (4, 0, 4))) / floor_around_a_slab(2)
    assert ratio[30:34, 30:34].max() < 0.5 and ratio[:, 44:].min() > 0.9


def test_a_polished_floor_mirrors_what_is_above_it():
    gleam = floor_around_a_slab(3, polish=1) - floor_around_a_slab(3)
    assert gleam[30:34, 19:21].min() > 0.005 and abs(gleam[:, 32:]).max() < 1e-6


@given(st.integers(0, 10**5), st.booleans())
def test_a_sensed_frame_has_measurements_near_its_truth(step, furnished):
    frame = FrameBatches(FrameBatchConfig(1, (40, 56), furnished=furnished), 0, Share())[step]
    measured = frame.sparse > 0
    assert (frame.sparse / frame.truth)[measured].median() == pytest.approx(1, abs=0.1)


def test_an_epoch_visits_every_sample_once_however_it_is_shared():
    numbers = [
        step * 4 + i for step in range(3, 6) for rank in range(2) for i in Share(rank, 2).of(4)
    ]
    assert sorted(shuffled(7, 12, number) for number in numbers) == list(range(12))
