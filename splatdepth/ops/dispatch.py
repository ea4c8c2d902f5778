"""Which implementation of a hot operation a tensor gets."""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import torch
from torch import Tensor


@cache
def report_detour(message: str) -> None:
    """Say once that a job takes a slower path than its device would suggest."""
    logging.getLogger("splatdepth").warning(message)


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None


def backend(operation: str, tensor: Tensor) -> ModuleType:
    """The module in ops/cpu, ops/cuda or ops/reference. Kernels work in float32."""
    family = "reference"
    if tensor.dtype != torch.float64:
        if tensor.is_cpu:
            family = "cpu"
        elif tensor.is_cuda and _has_triton():
            family = "cuda"
        else:
            report_detour(
                f"no Triton for {tensor.device.type}: matching and propagation run in plain PyTorch"
            )
    return import_module(f"splatdepth.ops.{family}.{operation}")
