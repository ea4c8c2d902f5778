"""Threaded Numba kernels for float32 tensors on the CPU, with their backward passes."""
