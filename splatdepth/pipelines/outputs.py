"""The files that a reconstruction or a rendering leaves in a folder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor
from tqdm import trange

from splatdepth.errors import InputError
from splatdepth.formats.images import write_picture, write_video
from splatdepth.formats.nerfstudio import FILE_NAME, write_transforms
from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.pipelines.scene import Scene
from splatdepth.rendering.colour_maps import colour_depth, colour_ramp
from splatdepth.rendering.renderer import render
from splatdepth.rendering.trajectory import fly_through

SCENE_FILE = "scene.ply"
_PREVIEW_ROWS, _PREVIEW_PIXELS, _VIDEO_PIXELS = 4, 480 * 360, 1920 * 1080


def refuse_foreign_capture(folder: Path) -> None:
    """An earlier result may be replaced, but not somebody's cameras and photos."""
    if (folder / FILE_NAME).exists() and not (folder / SCENE_FILE).exists():
        raise InputError(
            f"{folder} holds a capture, which would be overwritten. Choose another output."
        )


def preview(scene: Scene) -> Float[Tensor, "3 height width"]:
    """For each of the first views: photo, depth, confidence, and a render halfway to the next."""
    size = scene.views.cameras.size_within(_PREVIEW_PIXELS, 1)
    cameras, rows = scene.views.cameras.resized(*size), []
    for view in range(min(len(cameras), _PREVIEW_ROWS)):
        maps = torch.stack([scene.depth[view], scene.confidence[view]])[None].cpu()
        depth, confidence = F.interpolate(maps, size, mode="nearest-exact")[0]
        halfway = fly_through(cameras[[view, (view + 1) % len(cameras)]], 4)[1]
        photo, novel = scene.views[view].resized(*size).images, render(scene.gaussians, halfway).rgb
        rows.append(
            torch.cat(
                [photo[0].cpu(), colour_depth(depth), colour_ramp(confidence), novel[0].cpu()], 2
            )
        )
    return torch.cat(rows, 1)


def write_scene_folder(scene: Scene, folder: Path) -> None:
    """The folder is itself a capture, holding the photos as they were used."""
    scene.save(folder / SCENE_FILE)
    photos = [f"images/{view:04}.jpg" for view in range(len(scene.views))]
    write_transforms(scene.views.cameras, photos, folder / FILE_NAME)
    for view in trange(len(photos), desc="writing", unit="view", delay=2):
        write_picture(scene.views.images[view], folder / photos[view])
        for name, maps in (("depth", scene.depth), ("confidence", scene.confidence)):
            (folder / name).mkdir(exist_ok=True)
            np.save(folder / name / f"{view:04}.npy", maps[view].numpy(force=True))
    write_picture(preview(scene), folder / "preview.png")


def pictures(gaussians: Gaussians, cameras: Cameras) -> Iterator[Float[Tensor, "3 height width"]]:
    """One at a time, with a progress bar."""
    for view in trange(len(cameras), desc="rendering", unit="frame", delay=1):
        yield render(gaussians, cameras[view]).rgb[0]


def write_fly_through(gaussians: Gaussians, cameras: Cameras, frames: int, path: Path) -> None:
    cameras = cameras.resized(*cameras.size_within(_VIDEO_PIXELS, 1))
    write_video(pictures(gaussians, fly_through(cameras, frames)), path)
