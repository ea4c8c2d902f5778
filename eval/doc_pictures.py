"""Draw the pictures in the docs, from scikit-image's stereo pair."""

from pathlib import Path

import torch
import torch.nn.functional as F

import splatdepth
from splatdepth.formats.images import write_picture
from splatdepth.pipelines.completion_files import preview
from splatdepth.pipelines.demo import demo_views
from splatdepth.rendering.colour_maps import colour_depth

FOLDER = Path(__file__).parents[1] / "docs/pictures"


def main() -> None:
    views, truth = demo_views()
    scene, camera = splatdepth.reconstruct(views), views.cameras[0]
    camera.camera_to_world[0, :3, 3] = torch.tensor([0.1, -0.08, 0.3])
    row = [
        views.images[0],
        colour_depth(scene.depth[0]),
        splatdepth.render(scene.gaussians, camera).rgb[0],
    ]
    write_picture(
        F.interpolate(torch.cat(row, 2)[None], scale_factor=0.7, mode="bicubic", antialias=True)[0],
        FOLDER / "demo.jpg",
    )

    torch.manual_seed(0)
    photo, truth = views[0].resized(250, 370).images[0], truth[::2, 1::2]
    sparse = (truth * (torch.rand_like(truth) < 500 / truth.numel())).numpy()
    result = splatdepth.complete(photo, sparse)
    write_picture(preview(photo, sparse, result), FOLDER / "completion.jpg")


if __name__ == "__main__":
    main()
