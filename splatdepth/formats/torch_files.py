"""Files written by torch.save, read without running any code that they hold."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import is_zipfile

import torch
from torch import Tensor

from splatdepth.errors import InputError


class _Inert:
    """Stands in for the settings objects that training frameworks leave beside their tensors."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def read_torch_file(path: Path) -> Any:
    try:
        zipped = is_zipfile(path)
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path) if zipped else []
        with torch.serialization.safe_globals([(_Inert, name) for name in foreign]):
            return torch.load(path, "cpu", weights_only=True, mmap=zipped)
    except UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects that could run code if loaded"
        ) from error
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is not a whole PyTorch file: {str(error).partition('.')[0]}"
        ) from error


def read_state_dict(path: Path) -> dict[str, Tensor]:
    """Tensors by name, stored bare or under "state_dict" (Lightning) or "model" (UniMatch)."""
    stored = read_torch_file(path)
    state = (
        stored.get("state_dict", stored.get("model", stored)) if isinstance(stored, dict) else None
    )
    if not isinstance(state, dict) or not all(
        isinstance(value, Tensor) for value in state.values()
    ):
        raise InputError(f"{path} does not hold a network's tensors")
    return state
