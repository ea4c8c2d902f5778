"""What the page is sent: splats in a frame that suits a browser, and each view's pictures."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from splatdepth.formats.depth_maps import read_depth
from splatdepth.formats.frame_reading import read_views
from splatdepth.formats.frames import Frame
from splatdepth.formats.images import to_bytes
from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.harmonics import harmonic_basis
from splatdepth.geometry.rotations import quaternion_to_matrix
from splatdepth.pipelines.outputs import view_files
from splatdepth.rendering.colour_maps import colour_depth, colour_ramp

MOST_GAUSSIANS = 6_000_000
DISTANCE = 100.0
"""Of the typical Gaussian from the first camera. viser keeps covariances in half precision, in
which a pixel-sized Gaussian a few units away would round to nothing."""
_PICTURE_PIXELS = 400 * 300


@dataclass(frozen=True)
class Stage:
    """A scene centred on its first camera, at a standard scale."""

    centres: Float[Tensor, "gaussian 3"]
    covariances: Float[Tensor, "gaussian 3 3"]
    colours: Float[Tensor, "gaussian 3"]
    opacities: Float[Tensor, " gaussian"]
    cameras: Cameras

    @classmethod
    def from_scene(cls, gaussians: Gaussians, cameras: Cameras) -> Self:
        if len(gaussians) > MOST_GAUSSIANS:
            logging.getLogger(__name__).info("showing the %d most opaque Gaussians", MOST_GAUSSIANS)
            kept = gaussians.opacities.topk(MOST_GAUSSIANS, sorted=False).indices
            gaussians = gaussians[
                torch.zeros(len(gaussians), dtype=torch.bool).index_fill(0, kept, True)
            ]
        origin, poses = cameras.positions[0], cameras.camera_to_world.clone()
        centres = (gaussians.means - origin).float()
        scale = DISTANCE / centres.norm(dim=1).nanmedian()
        poses[:, :3, 3] = (cameras.positions - origin) * scale
        centres *= scale
        axes = (
            quaternion_to_matrix(gaussians.wxyz)
            * (scale * gaussians.scales).clamp(max=200)[:, None]
        )
        # The page has no harmonics, so each Gaussian gets its colour as seen from the cameras.
        directions = F.normalize(centres - poses[:, :3, 3].mean(0).float())
        basis = harmonic_basis(directions, gaussians.harmonics.shape[1])
        colours = (0.5 + (basis[:, None] @ gaussians.harmonics)[:, 0]).clamp(0, 1)
        cameras = replace(cameras, camera_to_world=poses)
        return cls(centres, axes @ axes.mT, colours, gaussians.opacities, cameras)

    @property
    def up(self) -> Float[Tensor, "3"]:
        """The way that the tops of the photos point, on average."""
        return F.normalize(
            1e-3 * -self.cameras.rotations[0, :, 1] - self.cameras.rotations[:, :, 1].mean(0), dim=0
        )


def view_pictures(folder: Path, frame: Frame, view: int) -> dict[str, np.ndarray]:
    """Those of a view's photo, depth and confidence that are in a reconstruction's folder."""
    photo, *maps = (folder / name for name in view_files(view))
    if not frame.photo.exists():
        return {}
    pictures = {"Photo": read_views([frame], _PICTURE_PIXELS).images[0]}
    for label, path, colour in zip(
        ("Depth", "Confidence"), maps, (colour_depth, colour_ramp), strict=True
    ):
        if path.exists() and photo.exists() and photo.samefile(frame.photo):
            values = torch.tensor(read_depth(path), dtype=torch.float32)[None, None]
            pictures[label] = colour(F.interpolate(values, pictures["Photo"].shape[1:])[0, 0])
    return {label: to_bytes(picture) for label, picture in pictures.items()}
