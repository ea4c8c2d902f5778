import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_values_and_gradients

from splatdepth.geometry.epipolar import Rig
from splatdepth.ops import warp
from splatdepth.ops.cpu import warp as cpu
from splatdepth.ops.reference import warp as reference


def check_against_reference(kernels, height, width, channels, bilinear, device="cpu"):
    xy = torch.rand(2, 3, height, width, 2, 3) * (max(height, width) + 2) - 1
    xy[..., 1] = xy[..., 0]  # repeated samples have a fast path
    index = warp.WarpIndex.from_positions(xy, torch.tensor([[1, 2], [0, 2], [0, 1]]))
    where = index.index, index.fraction if bilinear else None
    a, b = torch.randn(2, 3, height, width, channels)
    assert_same_values_and_gradients(
        kernels.correlate, reference.correlate, [a, b], *where, device=device
    )
    weight = torch.randn(index.index.shape)
    assert_same_values_and_gradients(
        kernels.aggregate, reference.aggregate, [weight, b], *where, device=device
    )


@given(st.integers(2, 9), st.integers(2, 9), st.integers(1, 26), st.booleans())
def test_cpu_kernels_match_the_reference(height, width, channels, bilinear):
    check_against_reference(cpu, height, width, channels, bilinear)


@pytest.mark.parametrize("shape", [(5, 7, 12, True), (3, 11, 33, False), (4, 4, 8, True)])
def test_triton_kernels_match_the_reference(shape):
    pytest.importorskip("triton")
    from splatdepth.ops.cuda import warp as cuda

    check_against_reference(cuda, *shape, device="cuda" if torch.cuda.is_available() else "cpu")


def test_indices_and_fractions_read_what_grid_sample_reads():
    query, key = torch.randn(2, 2, 6, 9, 8)
    size = torch.tensor([9.0, 6.0]).view(2, 1, 1, 1, 1, 1)
    xy = (torch.rand(2, 2, 6, 9, 1, 1) * 1.4 - 0.2) * size
    xy[0, 0, 0, :3, 0, 0] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    scores = warp.correlate(query, key, warp.WarpIndex.from_positions(xy, torch.tensor([[1], [0]])))
    grid = (2 * xy / size - 1)[..., 0, 0].permute(1, 2, 3, 0).nan_to_num(9, 9, 9)
    warped = F.grid_sample(
        key.flip(0).permute(0, 3, 1, 2), grid, padding_mode="border", align_corners=False
    )
    expected = (warped.permute(0, 2, 3, 1) * query).sum(-1) * (grid.abs() <= 1).all(-1)
    torch.testing.assert_close(scores[..., 0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("size", [(1, 1), (9, 14)])
def test_candidates_are_indexed_where_they_project(scene, size):
    rig = Rig(scene.views.cameras[:3].resized(9, 14), torch.tensor([[1, 2], [0, 2], [0, 1]]))
    inverse_depth = (4 * torch.randn(3, *size, 40)).exp() / 10  # some are behind a neighbour
    found = warp.WarpIndex.from_candidates(rig, inverse_depth)
    plain = warp.WarpIndex.from_positions(rig.project(inverse_depth)[0], rig.neighbours)
    assert 0.1 < (plain.index < 0).float().mean() < 0.9
    assert torch.equal(found.index < 0, plain.index < 0)
    query, key = torch.randn(2, 3, 9, 14, 8)
    torch.testing.assert_close(
        *(warp.correlate(query, key, x) for x in (found, plain)), atol=1e-3, rtol=0
    )


def test_indices_refuse_maps_of_another_size():
    maps = torch.randn(1, 6, 6, 8)
    with pytest.raises(ValueError, match="indices into maps"):
        warp.correlate(maps, maps[:, :3], warp.WarpIndex.from_offsets([(1, 1)], maps))
