"""The device that a job runs on, and the arithmetic that it runs with."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from splatdepth.errors import InputError


def choose_device(device: str | torch.device | None) -> torch.device:
    """The one that is named, or else CUDA if there is any, or else the CPU."""
    try:
        return torch.empty(
            0, device=device or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"the device {device} cannot be used: {reason}") from error


def device_of(model: torch.nn.Module) -> torch.device:
    """Where its parameters are. A model that has none works on the CPU."""
    return next((parameter.device for parameter in model.parameters()), torch.device("cpu"))


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Elsewhere it is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def plain_float32() -> Iterator[None]:
    """Shield a job from its caller's autocast, default dtype, TF32 and inference mode.

    All come back afterwards. Gradients stay on or off as they were. As a decorator it is written
    `@plain_float32()`.
    """
    gradients = torch.is_grad_enabled()
    with ExitStack() as stack:
        stack.enter_context(_process_settings)
        stack.enter_context(torch.inference_mode(False))  # which also turns gradients on
        stack.enter_context(torch.set_grad_enabled(gradients))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield


class _ProcessSettings:
    """What all threads share. The first job to start changes it, and the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._jobs == 0:
                self._change()
            self._jobs += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._jobs -= 1
            if self._jobs == 0:
                self._undo.close()

    def _change(self) -> None:
        if torch.get_default_dtype() != torch.float32:
            self._undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)
        # TF32 keeps 10 bits of a factor, which moves a projected point by up to a pixel.
        backends: tuple[Any, ...] = (torch.backends.cuda, torch.backends.mkldnn)
        for products in (backend.matmul for backend in backends):
            if products.fp32_precision not in ("none", "ieee"):
                self._undo.callback(setattr, products, "fp32_precision", products.fp32_precision)
                products.fp32_precision = "ieee"


_process_settings = _ProcessSettings()
