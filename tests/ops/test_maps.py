from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_values_and_gradients

from splatdepth.models.blocks.layers import same_size
from splatdepth.ops import maps, memory
from splatdepth.ops.cpu import winograd

sides = st.integers(1, 19)


@given(st.integers(1, 3), sides, sides, st.integers(8, 35), st.integers(1, 50), st.booleans())
def test_winograd_gives_the_plain_convolution(views, height, width, inputs, outputs, biased):
    x, weight = torch.randn(views, inputs, height, width), torch.randn(outputs, inputs, 3, 3) / 9
    bias = torch.randn(outputs) if biased else None
    found = winograd.convolve(x.permute(0, 2, 3, 1), weight, bias).permute(0, 3, 1, 2)
    torch.testing.assert_close(found, F.conv2d(x, weight, bias, padding=1), atol=1e-4, rtol=0)


@given(sides, sides, st.integers(1, 20), st.sampled_from([2, 4]), st.sampled_from([0.1, 1]))
def test_an_enlarged_sum_matches_its_plain_twin(height, width, channels, factor, leak):
    fine = torch.randn(2, channels, height, width)
    coarse = torch.randn(2, channels, -(-height // factor), -(-width // factor))
    assert_same_values_and_gradients(
        maps.add_enlarged, maps.plain_add_enlarged, [fine, coarse], factor, leak
    )


def test_maps_that_a_kernel_would_read_past_are_refused():
    with torch.no_grad(), pytest.raises(ValueError, match="are not 1/2"):
        maps.add_enlarged(torch.zeros(1, 8, 8, 8), torch.zeros(1, 8, 3, 4))
    with torch.no_grad(), pytest.raises(RuntimeError, match="channels"):
        maps.convolve_3x3(torch.zeros(1, 64, 64, 64), torch.zeros(64, 32, 3, 3), None)


def test_a_large_convolution_has_torch_s_gradients_even_if_it_is_changed_in_place():
    inputs = [torch.randn(1, 32, 70, 70), torch.randn(27, 32, 3, 3) / 17, torch.randn(27)]
    found, plain = (
        torch.autograd.grad(convolve(*(x.requires_grad_() for x in inputs)).tanh_().mean(), inputs)
        for convolve in (maps.convolve_3x3, partial(F.conv2d, padding=1))
    )
    for a, b in zip(found, plain, strict=True):
        assert (a - b).norm() < 1e-4 * b.norm()


def test_a_layer_keeps_its_own_kind_of_padding():
    layer = same_size(32, 32, padding_mode="replicate")
    assert layer(torch.ones(1, 32, 70, 70)).std((2, 3)).max() < 1e-5


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32, torch.bfloat16])
def test_large_room_is_an_ordinary_aligned_tensor(dtype):
    room = memory.empty(3, 1000, 1001, dtype=dtype).fill_(2)
    assert (room.shape, room.dtype, room.data_ptr() % 64) == ((3, 1000, 1001), dtype, 0)
    assert room.is_contiguous()
    assert (room == 2).all()
