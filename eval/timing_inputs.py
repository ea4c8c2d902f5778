"""Inputs to time jobs on: procedural scenes that no model was trained on."""

from pathlib import Path

import numpy as np
import torch

import splatdepth
from splatdepth.formats.images import write_picture
from splatdepth.formats.layouts.nerfstudio import write_transforms
from splatdepth.models.idesplat.network import IDESplat, IDESplatConfig
from splatdepth.procedural.scenes import generate_scene


def write_capture(folder: Path, views: int, height: int, width: int) -> None:
    scene = generate_scene(1022, views=views, height=height, width=width)
    names = [f"images/{i}.png" for i in range(views)]
    folder.mkdir()
    for name, image in zip(names, scene.views.images, strict=True):
        write_picture(image, folder / name)
    write_transforms(scene.views.cameras, names, folder / "transforms.json")


def write_frame(folder: Path, height: int, width: int, points: int) -> None:
    folder.mkdir()
    scene = generate_scene(1022, views=1, height=min(height, 750), width=min(width, 1000))
    depth = torch.nn.functional.interpolate(scene.depth[None], (height, width))[0, 0]
    write_picture(scene.views.resized(height, width).images[0], folder / "photo.png")
    np.save(folder / "depth.npy", depth * (torch.rand_like(depth) < points / depth.numel()))


def random_idesplat() -> IDESplat:
    """Time does not depend on what the weights have learned."""
    torch.manual_seed(0)
    return IDESplat(IDESplatConfig()).eval().requires_grad_(False)


def write_inputs(root: Path) -> None:
    torch.manual_seed(0)
    write_capture(pair := root / "pair", 2, 256, 256)
    write_capture(root / "large", 2, 576, 1024)
    write_frame(root / "nyu", 228, 304, 500)
    write_frame(root / "kitti", 352, 1216, 20_000)
    write_frame(root / "phone", 3000, 4000, 49_152)
    splatdepth.save_model(random_idesplat(), pair / "idesplat.safetensors")
    gaussians = splatdepth.reconstruct(splatdepth.load_views(pair)).gaussians
    splatdepth.save_gaussians(gaussians[: 2 * 256 * 256], pair / "scene.ply")
