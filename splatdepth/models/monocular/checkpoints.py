"""The names that the authors' files and transformers' give to these networks' tensors."""

import re
from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn

from splatdepth.models.monocular.estimators import DepthAnything
from splatdepth.models.monocular.vit import VisionTransformer

Rename = tuple[str, str | Callable[[re.Match[str]], str]]

UNUSED = r"mask_token|refinenet4\.resConfUnit1|fusion_stage\.layers\.0\.residual_layer1"

AUTHORS: tuple[Rename, ...] = (
    (r"^pretrained", "vit"),
    (r"patch_embed\.proj", "patches"),
    (r"(blocks\.\d+)\.(attn\.(?=qkv)|mlp\.)", r"\1."),
    (r"\.attn\.proj", ".merge"),
    (r"ls(\d)\.gamma", r"scale\1"),
    (r"^depth_head(\.scratch)?", "dpt"),
    (r"projects\.(\d)", r"taps.\1.0"),
    (r"resize_layers\.(\d)", r"taps.\1.1"),
    (r"layer(\d)_rn", lambda m: f"taps.{int(m[1]) - 1}.2"),
    (r"refinenet(\d)", lambda m: f"fusions.{int(m[1]) - 1}"),
    (r"resConfUnit1", "side"),
    (r"resConfUnit2", "main"),
    (r"out_conv", "out"),
    (r"output_conv1", "narrow"),
    (r"output_conv2", "out"),
)

_TRANSFORMERS: tuple[Rename, ...] = (
    (r"^(backbone\.)?(?=embeddings|encoder|layernorm)", "vit."),
    (r"embeddings\.patch_embeddings\.projection", "patches"),
    (r"embeddings\.position_embeddings", "pos_embed"),
    (r"embeddings\.", ""),
    (r"encoder\.layer", "blocks"),
    (r"layernorm", "norm"),
    (r"attention\.output\.dense", "merge"),
    (r"attention\.attention\.", ""),
    (r"layer_scale(\d)\.lambda1", r"scale\1"),
    (r"^neck\.reassemble_stage\.layers\.(\d)\.projection", r"dpt.taps.\1.0"),
    (r"^neck\.reassemble_stage\.layers\.(\d)\.resize", r"dpt.taps.\1.1"),
    (r"^neck\.convs\.(\d)", r"dpt.taps.\1.2"),
    (r"^neck\.fusion_stage\.layers\.(\d)", lambda m: f"dpt.fusions.{3 - int(m[1])}"),
    (r"residual_layer1", "side"),
    (r"residual_layer2", "main"),
    (r"convolution(\d)", r"conv\1"),
    (r"\.projection", ".out"),
    (r"^head\.conv1", "dpt.narrow"),
    (r"^head\.conv2", "dpt.out.0"),
    (r"^head\.conv3", "dpt.out.2"),
)


def renamed(name: str, renames: Iterable[Rename]) -> str:
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name


def translate(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Depth Anything V2's or DINOv2's tensors, under vit. and dpt."""
    own = {
        renamed(name, (*_TRANSFORMERS, *AUTHORS)): tensor
        for name, tensor in state.items()
        if not re.search(UNUSED, name)
    }
    for name in [name for name in own if ".query." in name]:
        parts = [own.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        own[name.replace("query", "qkv")] = torch.cat(parts)
    return own


def build_estimator(state: Mapping[str, Tensor]) -> tuple[nn.Module, dict[str, Tensor]]:
    """The network that these tensors are for, and all of its own. KeyError if there is none."""
    tensors = translate(state)
    if "vit.pos_embed" not in tensors:
        raise KeyError("pos_embed")
    if "dpt.narrow.weight" in tensors:
        return DepthAnything(), tensors
    return VisionTransformer(), {name.removeprefix("vit."): x for name, x in tensors.items()}
