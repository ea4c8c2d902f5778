import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_values_and_gradients

from splatdepth.ops.cpu import propagation as cpu
from splatdepth.ops.grid import NEIGHBOURS
from splatdepth.ops.propagation import pass_non_local, sweep
from splatdepth.ops.reference import propagation as reference


def random_field(*grid):
    gaussians = torch.rand(*grid, 2), torch.rand(*grid, 2, 8)
    return [*gaussians, torch.rand(*grid, 8) + 0.1, torch.randn(*grid, 8), torch.rand(*grid, 4)]


def tied_field(height, width):
    """One image's symmetric field, with its exact means and precisions."""
    evidence, _, weight, difference, _ = random_field(1, height, width)
    matrix = evidence[..., 1].flatten().double().diag()
    information = evidence[..., 0].flatten().double()
    for y, x, k in itertools.product(range(height), range(width), range(4)):
        v, u = y + NEIGHBOURS[k][0], x + NEIGHBOURS[k][1]
        if 0 <= v < height and 0 <= u < width:
            weight[0, v, u, 7 - k], difference[0, v, u, 7 - k] = (
                weight[0, y, x, k],
                -difference[0, y, x, k],
            )
            edge = torch.zeros_like(information)
            edge[y * width + x], edge[v * width + u] = 1, -1
            matrix += weight[0, y, x, k] * edge.outer(edge)
            information += weight[0, y, x, k] * difference[0, y, x, k] * edge
    covariance = matrix.inverse()
    return (
        (evidence, weight, difference),
        (covariance @ information).float(),
        1 / covariance.diag().float(),
    )


def solve(field, rounds, damping=0.0):
    evidence, weight, difference = field
    messages = torch.zeros(*evidence.shape, 8)
    for _ in range(rounds):
        messages = sweep(
            evidence, messages, weight, difference, torch.full((*weight.shape[:3], 4), damping)
        )
    information, precision = (evidence + messages.sum(-1)).flatten(0, 2).T
    return information / precision, precision


@given(st.integers(1, 3), st.integers(1, 8), st.integers(1, 8))
def test_cpu_kernel_matches_the_reference(images, height, width):
    assert_same_values_and_gradients(
        cpu.sweep, reference.sweep, random_field(images, height, width)
    )


@pytest.mark.parametrize("grid", [(2, 3, 5), (1, 4, 4), (1, 1, 3)])
def test_triton_kernel_matches_the_reference(grid):
    pytest.importorskip("triton")
    from splatdepth.ops.cuda import propagation as cuda

    device = "cuda" if torch.cuda.is_available() else "cpu"
    assert_same_values_and_gradients(
        cuda.sweep, reference.sweep, random_field(*grid), device=device
    )


@pytest.mark.parametrize("shape", [(1, 17), (13, 1)])
def test_one_round_on_a_chain_gives_the_exact_marginals(shape):
    field, *exact = tied_field(*shape)
    torch.testing.assert_close(list(solve(field, 1)), exact, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("damping", [0.0, 0.4])
def test_a_grid_with_tied_parameters_converges_to_the_exact_mean(damping):
    field, mean, _ = tied_field(7, 9)
    torch.testing.assert_close(solve(field, 100, damping)[0], mean, atol=1e-4, rtol=0)


def test_one_measurement_reaches_every_pixel_in_one_round():
    evidence = torch.zeros(1, 9, 12, 2)
    evidence[0, 6, 4] = torch.tensor([15.0, 5.0])
    mean, _ = solve((evidence, torch.rand(1, 9, 12, 8) + 0.1, torch.zeros(1, 9, 12, 8)), 1)
    torch.testing.assert_close(mean, torch.full_like(mean, 3))


def test_batched_equals_one_at_a_time():
    field = random_field(3, 6, 7)
    singly = [sweep(*(values[[image]] for values in field)) for image in range(3)]
    assert torch.equal(sweep(*field), torch.cat(singly))


def test_a_non_local_edge_brings_the_sender_s_mean_and_nothing_from_outside():
    belief, one = torch.rand(1, 4, 6, 2) + 0.5, torch.ones(1, 4, 6, 1)
    information, precision = pass_non_local(
        belief, one[..., None] * torch.tensor([2.0, 0]), 3 * one, one
    )[0, ..., 0].unbind(-1)
    sender = belief[0, :, 2:]
    torch.testing.assert_close(
        (information / precision)[:, :4], sender[..., 0] / sender[..., 1] + 1
    )
    torch.testing.assert_close(1 / precision[:, :4], 1 / sender[..., 1] + 1 / 3)
    assert precision[:, 4:].abs().max() < 1e-5
