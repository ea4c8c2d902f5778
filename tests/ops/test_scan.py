import pytest
import torch
from support import assert_same_values_and_gradients

from splatdepth.ops import propagation
from splatdepth.ops.cpu import chains
from splatdepth.ops.scan import sweep_straight


def random_field(*grid):
    gaussians = torch.rand(*grid, 2), torch.rand(*grid, 2, 4)
    return [*gaussians, torch.rand(*grid, 4) + 0.1, torch.randn(*grid, 4), torch.rand(*grid, 4)]


def loop(*field):
    """In float64 this is the reference's loop over lines."""
    return propagation.with_empty_diagonals(*(values.double() for values in field)).to(field[0])


@pytest.mark.parametrize(
    "sweep", [sweep_straight, chains.sweep_straight, propagation.with_empty_diagonals]
)
@pytest.mark.parametrize(
    "grid", [(1, 1, 1), (1, 1, 2), (2, 3, 8), (3, 9, 6), (1, 12, 7), (2, 5, 131)]
)
def test_every_sweep_without_diagonals_matches_the_loop(sweep, grid):
    assert_same_values_and_gradients(sweep, loop, random_field(*grid))


def test_the_scan_stays_precise_on_long_lines_of_precisions_that_span_the_networks_range():
    evidence, messages, weight, difference, damping = random_field(1, 2, 700)
    precision = (20 * evidence[..., 1:] - 12).exp() * (torch.rand(1, 2, 700, 1) < 0.05)
    evidence = torch.cat([evidence[..., :1] * precision, precision + 1e-6], -1)
    field = evidence, 0 * messages, (20 * weight - 14).exp(), 0.01 * difference, damping

    def beliefs(sweep):
        information, precision = (evidence + sweep(*field).sum(-1)).unbind(-1)
        return information / precision, precision.log()

    torch.testing.assert_close(beliefs(sweep_straight), beliefs(loop), atol=1e-4, rtol=0)


class Counting(torch.overrides.TorchFunctionMode):
    calls = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.calls += 1
        return function(*args, **kwargs or {})


def test_without_a_kernel_a_line_64_times_as_long_takes_under_twice_the_operations():
    def operations(length):
        field = [values.double() for values in random_field(1, 8, length)]
        with Counting() as counting:
            propagation.sweep_straight(*field)
        return counting.calls

    assert operations(1024) < 2 * operations(16)
