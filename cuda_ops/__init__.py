"""Triton kernels for splatdepth. They take contiguous float32 tensors, without autograd."""
