"""The one loader: any network by name or from a file, and weights back into a file."""

import copy
import logging
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import torch
from torch import Tensor, nn

from splatdepth.devices import device_of, plain_float32
from splatdepth.errors import InputError
from splatdepth.formats.hub import fetch
from splatdepth.formats.text import parse_settings
from splatdepth.formats.weights import Weights, read_foreign_tensors, read_weights, write_weights
from splatdepth.ops.cuda.graphs import allow_graphs

Model = nn.Module
Released = Literal["re10k", "acid", "dl3dv"]

SHIPPED = Path(__file__).parents[1] / "weights"
_NETWORKS = {
    "lite": "lite.network:Lite",
    "gbpn": "completion.gbpn:GBPN",
    "idesplat": "idesplat.network:IDESplat",
    "monocular": "monocular.small:Monocular",
    "dino-head": "monocular.dino_head:DinoHead",
}
"""Each is imported when it is first needed, with the config that is named after it."""
_OWN = "own"  # a user's network, of which a file holds only the tensors
_ON_THE_HUB = {
    "idesplat-re10k": ("hflonglong/IDESplat", "idesplat-re10k-256x256-view2.ckpt"),
    "idesplat-acid": ("hflonglong/IDESplat", "idesplat-acid-256x256-view2.ckpt"),
    "idesplat-dl3dv": ("hflonglong/IDESplat", "idesplat-dl3dv-256x448-randview2-6.ckpt"),
    "dinov2-small": ("facebook/dinov2-small", "model.safetensors"),
    "depth-anything-v2-small": ("depth-anything/Depth-Anything-V2-Small-hf", "model.safetensors"),
}

_log = logging.getLogger(__name__)


def _find(name: str) -> Any:
    return resolve_name(f"splatdepth.models.{name}")


@cache
def download_model(repository: str, file: str = "model.safetensors") -> Path:
    return fetch(repository, file, "give its path in place of its name")


def locate_model(name_or_path: str | Path) -> Path:
    """A folder stands for the model.safetensors in it."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}
    if name_or_path in _ON_THE_HUB:
        return download_model(*_ON_THE_HUB[str(name_or_path)])
    path = shipped.get(name_or_path, Path(name_or_path))  # type: ignore[arg-type]
    path = path / "model.safetensors" if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"{path} is neither a file nor a model ({', '.join([*shipped, *_ON_THE_HUB])})"
        )
    return path


def _released_network(path: Path, network: Released | None) -> nn.Module:
    """The released networks have the same tensors, so only a name tells them apart."""
    named = [name for name in ("re10k", "acid", "dl3dv") if name in (network or path.name.lower())]
    if ("dl3dv" in named and len(named) > 1) or (network and not named):
        raise InputError(f"{path}: choose its network with --network re10k, acid or dl3dv")
    factor, taken = 8 if "dl3dv" in named else 4, (named or ["re10k"])[0]
    (_log.info if named else _log.warning)(
        "%s is taken for IDESplat's %s network, of stride %d. --network chooses another.",
        *(path.name, taken, factor),
    )
    config = _find("idesplat.network:IDESplatConfig")(factor=factor)
    return _find("idesplat.network:IDESplat")(config)


def _build(path: Path, network: Released | None) -> tuple[nn.Module | None, dict[str, Tensor]]:
    """A fresh network of the kind that a file is for, and its tensors under that one's names."""
    if (state := read_foreign_tensors(path)) is None:
        weights = read_weights(path)
        if weights.network == _OWN:
            return None, weights.tensors
        if weights.network not in _NETWORKS:
            raise InputError(f"{path} holds an unknown network, {weights.network!r}")
        config = parse_settings(_find(f"{_NETWORKS[weights.network]}Config"), weights.config, path)
        return _find(_NETWORKS[weights.network])(config), weights.tensors
    if any(name.startswith("encoder.depth_predictor") for name in state):
        model = _released_network(path, network)
        return model, _find("idesplat.released:translate")(state, model)
    try:
        return _find("monocular.checkpoints:build_estimator")(state)
    except KeyError as error:
        raise InputError(
            f"{path} is no IDESplat checkpoint, and neither Depth Anything V2 Small nor DINOv2 "
            "Small. For a run of ours, give its .safetensors."
        ) from error


@plain_float32()
def load_model(
    name_or_path: str | Path = "lite",
    *,
    network: Released | None = None,
    into: nn.Module | None = None,
) -> Any:
    """A new, trainable copy of a model: by name, or from a weight file or published checkpoint.

    `network` says which of IDESplat's a checkpoint is, if its name does not. `into` is a network
    of your own to fill, since a file holds no code.
    """
    path = locate_model(name_or_path)
    with torch.random.fork_rng(devices=[]):  # initialising must not disturb the caller's seed
        model, tensors = _build(path, network)
    if (model := model if into is None else into) is None:
        raise InputError(f"{path} is of a network of your own. Build one, and pass it as `into`.")
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(f"{path}: the tensors do not fit the network") from error
    return model.eval()


def _parts(model: nn.Module) -> list[tuple[Any, ...]]:
    shapes = [(name, tensor.shape) for name, tensor in model.state_dict().items()]
    return [(name, type(part)) for name, part in model.named_modules()] + shapes


def save_model(model: nn.Module, path: str | Path) -> None:
    """Write a .safetensors file. One of ours whose parts were changed is saved as your own."""
    if Path(path).suffix.lower() != ".safetensors":
        raise InputError(f"{path}: a model's file must be named NAME.safetensors")
    names = {f"splatdepth.models.{place}": name for name, place in _NETWORKS.items()}
    name = names.get(f"{type(model).__module__}:{type(model).__name__}", _OWN)
    config: dict[str, Any] = {}
    if name != _OWN:
        ours: Any = model
        with torch.random.fork_rng(devices=[]):
            unchanged = _parts(type(ours)(ours.config)) == _parts(model)
        name, config = (name, asdict(ours.config)) if unchanged else (_OWN, {})
    write_weights(Weights(name, config, model.state_dict()), Path(path))


def _grown(small: Tensor, fresh: Tensor) -> Tensor:
    """A wider layer whose old outputs ignore its new inputs, and so do as they did."""
    grown = fresh.clone()
    if small.ndim:
        grown[: len(small)] = 0
    grown[tuple(map(slice, small.shape))] = small
    return grown


def start_from(model: nn.Module, name_or_path: str, *, widen: bool = False) -> None:
    """Copy in another model's weights. Parts that it lacks stay as they are.

    With `widen`, its layers may be narrower than the model's.
    """
    try:
        tensors, fresh = load_model(name_or_path).state_dict(), model.state_dict()
        if widen:
            tensors = {name: _grown(x, fresh.get(name, x)) for name, x in tensors.items()}
        foreign = model.load_state_dict(tensors, strict=False).unexpected_keys
    except RuntimeError as error:
        raise InputError(f"{name_or_path} has layers of other sizes than the recipe's") from error
    if foreign:
        raise InputError(
            f"{name_or_path} has parts that the recipe's model lacks, such as {foreign[0]}"
        )


@lru_cache(maxsize=6)
def _kept(path: Path, _modified: int, device: torch.device) -> nn.Module:
    allow_graphs(model := load_model(path).requires_grad_(False).to(device))
    return model


@plain_float32()
def prepare_model(
    model: str | Path | nn.Module, kinds: type | tuple[type, ...], device: torch.device
) -> Any:
    """A job's model on its device. Named ones are loaded once, and no caller sees that copy."""
    if isinstance(model, str | Path):
        path = locate_model(model).absolute()
        model = _kept(path, path.stat().st_mtime_ns, device)
    if not isinstance(model, kinds):
        raise InputError(f"a {type(model).__name__} network cannot do this job")
    return model if device_of(model) == device else copy.deepcopy(model).to(device)
