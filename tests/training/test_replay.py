import itertools
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from splatdepth.training.replay import Replay

replays = st.builds(Replay, uses=st.integers(1, 6), gap=st.integers(1, 5))


def numbers(replay, step, count):
    return list(itertools.islice(replay.batches(step, itertools.count), count))


@given(replays, st.integers(0, 200))
def test_a_resumed_run_meets_the_batches_of_an_unbroken_one(replay, step):
    assert numbers(replay, step, 40) == numbers(replay, 0, step + 40)[step:]


@given(replays)
def test_each_batch_past_the_first_few_is_used_so_often_and_so_far_apart(replay):
    met = numbers(replay, 0, 100 * replay.uses)
    assert {Counter(met)[number] for number in range(30, 70)} == {replay.uses}
    steps = [step for step, number in enumerate(met) if number == 50]
    assert all(b - a >= replay.gap * replay.uses for a, b in itertools.pairwise(steps))
