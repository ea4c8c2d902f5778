"""The photometric loss, as convolutions."""

import torch
import torch.nn.functional as F
from torch import Tensor

from splatdepth.geometry.constants import constant
from splatdepth.ops.structure import CONTRAST_FLOOR, LUMINANCE_FLOOR, RADIUS, WINDOW


def photometric_loss(picture: Tensor, photo: Tensor, structure: float) -> Tensor:
    """See `splatdepth.ops.photometric.photometric_loss`."""
    x, y, window = picture, photo.detach(), constant(tuple(WINDOW), picture).expand(12, 1, 1, -1)
    moments = torch.cat([x, y, x * x + y * y, x * y])[None]
    moments = F.conv2d(moments, window, padding=(0, RADIUS), groups=12)
    moments = F.conv2d(moments, window.mT, padding=(RADIUS, 0), groups=12)
    mean_x, mean_y, squares, product = moments[0].chunk(4)
    mean_squares, mean_product = mean_x**2 + mean_y**2, mean_x * mean_y
    luminance = (2 * mean_product + LUMINANCE_FLOOR) / (mean_squares + LUMINANCE_FLOOR)
    contrast = (2 * (product - mean_product) + CONTRAST_FLOOR) / (
        squares - mean_squares + CONTRAST_FLOOR
    )
    return (x - y).abs().lerp(1 - luminance * contrast, structure).mean()
