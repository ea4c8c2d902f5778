"""Networks by name or from a file, and the device that they run on."""

import copy
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import torch

from splatdepth.errors import InputError
from splatdepth.formats.settings import parse_settings
from splatdepth.formats.weights import Weights, read_weights, write_weights
from splatdepth.networks.lite import Lite, LiteConfig

Model = Lite
Kind = TypeVar("Kind", bound=Model)
SHIPPED = Path(__file__).parents[1] / "weights"
_NETWORKS = {"lite": (Lite, LiteConfig)}


def locate_model(name_or_path: str | Path) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    path = shipped.get(name_or_path) if isinstance(name_or_path, str) else None
    if path is None and not Path(name_or_path).is_file():
        raise InputError(f"{name_or_path} is neither a file nor a model ({', '.join(shipped)})")
    return path or Path(name_or_path)


def load_model(name_or_path: str | Path = "lite") -> Model:
    """A shipped model, or one from a .safetensors file. Calls share it until the file changes."""
    path = locate_model(name_or_path).resolve()
    return _load(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
@torch.inference_mode(False)
def _load(path: Path, _modified: int) -> Model:
    weights = read_weights(path)
    if weights.network not in _NETWORKS:
        raise InputError(f"{path} holds an unknown network, {weights.network!r}")
    network, config = _NETWORKS[weights.network]
    with torch.random.fork_rng(devices=[]):  # initialising must not disturb the caller's seed
        model = network(parse_settings(config, weights.config, path))
    try:
        model.load_state_dict(weights.tensors)
    except RuntimeError as error:
        raise InputError(f"{path}: the tensors do not fit the configuration") from error
    return model.eval().requires_grad_(False)


def save_model(model: Model, path: Path) -> None:
    name = next(name for name, (network, _) in _NETWORKS.items() if isinstance(model, network))
    write_weights(Weights(name, asdict(model.config), model.state_dict()), path)


def choose_device(device: str | torch.device | None) -> torch.device:
    """The CPU, which has the kernels, unless another device is named."""
    try:
        return torch.empty(0, device=device or "cpu").device
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"the device {device} cannot be used: {reason}") from error


def prepare_model(model: str | Path | Model, kind: type[Kind], device: torch.device) -> Kind:
    """The model, on the device. One that lives elsewhere is copied, so that its owner keeps it."""
    loaded = load_model(model) if isinstance(model, str | Path) else model
    if not isinstance(loaded, kind):
        raise InputError(f"this job needs a {kind.__name__} network, not {type(loaded).__name__}")
    return loaded if next(loaded.parameters()).device == device else copy.deepcopy(loaded).to(device)
