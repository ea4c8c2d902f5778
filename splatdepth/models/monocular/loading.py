"""The monocular estimator that a depth field starts from, which may be named as on the hub."""

import logging
import re
from functools import cache
from pathlib import Path

import torch
from torch import nn

from splatdepth.errors import InputError
from splatdepth.models.loading import download_model, locate_model, prepare_model
from splatdepth.models.monocular.dino_head import DinoHead
from splatdepth.models.monocular.estimators import DinoDepth
from splatdepth.models.monocular.small import Estimator
from splatdepth.models.monocular.vit import VisionTransformer

_HUB_NAME = re.compile(r"\w[\w-]*/\w[\w.-]*(?<!\.safetensors)(?<!\.pth)")
_BACKBONE, _HEAD = "dinov2-small", "dino-head"

_log = logging.getLogger(__name__)


@cache
def _default() -> str:
    try:
        locate_model(_BACKBONE)
    except InputError:
        _log.warning(
            "DINOv2 could not be downloaded, so refinement uses a smaller, weaker estimator"
        )
        return "monocular"
    return _BACKBONE


def prepare_estimator(name: str | Path | nn.Module | None, device: torch.device) -> Estimator:
    """DINOv2 alone gets the shipped head, and a head alone gets DINOv2."""
    if isinstance(name, str) and _HUB_NAME.fullmatch(name) and not Path(name).exists():
        name = download_model(name)
    kinds = Estimator, VisionTransformer, DinoHead
    model = prepare_model(_default() if name is None else name, kinds, device)
    if isinstance(model, VisionTransformer):
        return DinoDepth(model, prepare_model(_HEAD, DinoHead, device))
    if isinstance(model, DinoHead):
        return DinoDepth(prepare_model(_BACKBONE, VisionTransformer, device), model)
    return model
