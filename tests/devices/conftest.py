from importlib import import_module
from types import SimpleNamespace

import pytest
import torch
from stand_in import DeviceFault, StandIn, tensors_in

from splatdepth import Cameras, Gaussians
from splatdepth.ops import dispatch, rasterise
from splatdepth.ops.cpu import rasterise as cpu


def in_place_of_a_cuda_kernel(function):
    """Takes only what CUDA code could read, and leaves the arithmetic to the CPU."""

    def here(value):
        if not torch.is_tensor(value):
            return value
        if not value.is_cuda or value.dtype == torch.float64:
            raise DeviceFault(f"{function.__name__} was given {value.dtype} on {value.device}")
        return value.cpu()

    def run(*args, **kwargs):
        result = function(*map(here, args), **{name: here(x) for name, x in kwargs.items()})
        if torch.is_tensor(result):
            return result.to("cuda")
        return *(x.to("cuda") for x in tensors_in(result)), {}

    return run


def rasterization(means, quats, scales, opacities, colors, viewmats, Ks, width, height, **options):
    inverse = options["sh_degree"] is None  # then the colours are plain, and inverse depth follows
    harmonics = (colors[:, :, None, :3] - 0.5) / 0.28209479 if inverse else colors
    images = []
    for *values, pose, lens in zip(
        means, quats, scales, opacities, harmonics, viewmats, Ks, strict=True
    ):
        camera = Cameras(pose.double().inverse(), lens, height, width)
        images.append(cpu.rasterise(Gaussians(*values), camera, options["near_plane"], inverse))
    return torch.stack(images).permute(0, 2, 3, 1)[:, None].split([4, 1], -1)


def without_triton(name):
    module = import_module(name.replace(".cuda.", ".cpu."))
    if ".cuda." not in name:
        return module
    found = (each for each in ("correlate", "aggregate", "sweep") if hasattr(module, each))
    return SimpleNamespace(**{x: in_place_of_a_cuda_kernel(getattr(module, x)) for x in found})


@pytest.fixture(params=["cuda", "mps"])
def stand_in(request, monkeypatch):
    """As CUDA, with Triton and gsplat, and as MPS, which takes every way round them."""
    if torch.cuda.is_available() or torch.backends.mps.is_available():
        pytest.skip("there is a real GPU, which eval/gpu_check.py checks")
    if request.param == "cuda":
        monkeypatch.setattr(dispatch, "triton_obstacle", lambda: None)
        monkeypatch.setattr(dispatch, "import_module", without_triton)
        monkeypatch.setattr(rasterise, "gsplat_is_usable", lambda: True)
        monkeypatch.setattr("gsplat.rasterization", in_place_of_a_cuda_kernel(rasterization))
    return StandIn(request.param)
