"""The GPU path: the Triton kernels of `cuda_ops`, and gsplat."""
