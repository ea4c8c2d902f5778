from pathlib import Path

import pytest
import torch
from support import python

from splatdepth.ops import dispatch


def test_every_triton_kernel_compiles_for_sm_80_and_sm_90():
    pytest.importorskip("triton")
    lines = python(Path(__file__).with_name("compile_triton.py"), TRITON_INTERPRET="0").splitlines()
    compiled = {tuple(line.split()[:2]) for line in lines if int(line.split()[2]) > 0}
    kernels = ("warp_kernel", "sweep_kernel", "sweep_backward_kernel")
    assert compiled == {(name, target) for name in kernels for target in ("sm_80", "sm_90")}


def test_a_device_without_kernels_gets_the_reference_and_one_line_says_so(caplog):
    dispatch.report_detour.cache_clear()
    chosen = [
        dispatch.backend(name, torch.empty(0, device="meta")) for name in ("warp", "propagation")
    ]
    assert all(".reference." in module.__name__ for module in chosen)
    assert ["plain PyTorch" in record.message for record in caplog.records] == [True]
