"""What real photos and poses get wrong, and a matcher must learn not to believe."""

import io
from dataclasses import replace

import numpy as np
import torch
from jaxtyping import Float
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from splatdepth.geometry.views import Views
from splatdepth.procedural.shapes import log_uniform, turn


def vignetted(rng: Generator, views: Views) -> Views:
    """Darker corners move with the camera, so on a blank wall they match at the wrong depth."""
    y, x = (torch.linspace(-1, 1, side).square() for side in views.images.shape[2:])
    return replace(views, images=views.images * (1 - (y[:, None] + x) * rng.uniform(0, 0.09)))


def _through_jpeg(image: Float[Tensor, "3 h w"], quality: int) -> Float[Tensor, "3 h w"]:
    file = io.BytesIO()
    pixels = image.permute(1, 2, 0).mul(255).round().byte().numpy()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality, subsampling=0)
    return torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1) / 255


def compressed(rng: Generator, views: Views) -> Views:
    quality = int(rng.integers(70, 98))
    return replace(views, images=torch.stack([_through_jpeg(x, quality) for x in views.images]))


def misaligned(rng: Generator, views: Views) -> Views:
    """Poses turned by a fraction of a pixel, as structure from motion leaves them."""
    angle = log_uniform(rng, 0.03, 0.35) / views.cameras.focal_lengths.mean().item()
    poses = views.cameras.camera_to_world.clone()
    for pose, (pitch, yaw) in zip(poses, rng.normal(size=(len(poses), 2)) * angle, strict=True):
        pose[:3, :3] = pose[:3, :3] @ torch.from_numpy(turn(0, pitch) @ turn(1, yaw / 3))
    return replace(views, cameras=replace(views.cameras, camera_to_world=poses))
