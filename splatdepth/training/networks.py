"""The network that a run trains. A shipped model may have grown since its recipe was written."""

import json
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import nn

from splatdepth.formats.text import parse_settings
from splatdepth.formats.torch_files import read_torch_file
from splatdepth.models.completion.gbpn import GBPNConfig
from splatdepth.models.loading import SHIPPED, load_model, start_from
from splatdepth.training.novel_views import load_pretrained_part
from splatdepth.training.recipe import Recipe

_log = logging.getLogger(__name__)


def _fits(small: nn.Module, into: nn.Module) -> bool:
    shapes = {name: tensor.shape for name, tensor in into.state_dict().items()}
    return all(shapes.get(name) == tensor.shape for name, tensor in small.state_dict().items())


def starting_network(recipe: Recipe) -> nn.Module:
    model, name = recipe.task.build_model(), recipe.initial_weights
    for path in recipe.pretrained_parts:
        load_pretrained_part(model, path)
    if not name:
        return model
    if name in (path.stem for path in SHIPPED.iterdir()) and not recipe.widen:
        shipped = load_model(name)
        if type(shipped) is type(model) and not _fits(shipped, model):
            _log.warning("%s has other layers than the recipe lists, and keeps its own", name)
            config = shipped.config
            if isinstance(config, GBPNConfig):  # training outdates it
                config = replace(config, calibration=())
            model = type(model)(config)
    start_from(model, name, widen=recipe.widen)
    return model


def describe(model: Any) -> str:
    """For a checkpoint, so that its run can go on whatever is shipped by then."""
    return json.dumps(asdict(model.config))


def _lite_of_release_0_2(config: dict[str, Any]) -> dict[str, Any]:
    """Its checkpoints describe no network, and fine-tuning's recipes only name one."""
    first, second, third = config["rounds"]
    first |= {"refiner_widths": [16, 24, 32], "field_widths": [32, 48, 48, 64], "reasons": False}
    return config | {
        "encoder_widths": [16, 24, 48, 64, 96],
        "rounds": [first, second | {"field_widths": [16, 24]}, third],
        "head": config["head"] | {"detail_width": 0},
    }


def resumed_network(recipe: Recipe, path: Path) -> nn.Module:
    """Without its weights, which Lightning restores."""
    model, checkpoint = recipe.task.build_model(), read_torch_file(path)
    config = json.loads(checkpoint.get("network") or describe(model))
    if "network" not in checkpoint and recipe.novel_views and recipe.novel_views.lite == "lite":
        config = _lite_of_release_0_2(config)
    return type(model)(parse_settings(type(model.config), config, path))
