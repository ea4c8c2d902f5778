"""Warp-index attention on Triton."""

from cuda_ops.warp import run
from splatdepth.ops.warp_autograd import WarpOperations

_operations = WarpOperations(run, channel_multiple=1)
correlate, aggregate = _operations.correlate, _operations.aggregate
