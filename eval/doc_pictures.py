"""Draw the docs' pictures of scikit-image's stereo pair and a procedural room. Needs Chromium."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from playwright.sync_api import sync_playwright
from torch import Tensor

import splatdepth
from splatdepth.completion.preview import preview
from splatdepth.formats.images import write_picture
from splatdepth.formats.saved import SavedScene
from splatdepth.procedural.places import varied_world
from splatdepth.procedural.scenes import generate_scene
from splatdepth.reconstruction.demo import demo_views
from splatdepth.reconstruction.outputs import write_scene_folder
from splatdepth.rendering.colour_maps import colour_depth, colour_ramp
from splatdepth.viewer.showing import Showing
from splatdepth.viewer.viewer import Viewer

FOLDER = Path(__file__).parents[1] / "docs/pictures"
BRIGHTEST_ERROR = 0.1
Map = Float[Tensor, "height width"]


def draw_capture() -> None:
    views = generate_scene(2013, views=25, height=360, width=520, kind=varied_world).views
    scene = splatdepth.reconstruct(views[torch.arange(25) != 12])
    found = splatdepth.render(scene.gaussians, views.cameras[12])
    row = [views.images[12], found.rgb[0], colour_depth(found.depth[0])]
    write_picture(torch.cat(row, 2), FOLDER / "capture.jpg")


def draw_demo(scene: splatdepth.Scene) -> None:
    camera = scene.views.cameras[0]
    camera.camera_to_world[0, :3, 3] = torch.tensor([0.1, -0.08, 0.3])
    new_view = splatdepth.render(scene.gaussians, camera).rgb[0]
    row = torch.cat([scene.views.images[0], colour_depth(scene.depth[0]), new_view], 2)
    small = F.interpolate(row[None], scale_factor=0.7, mode="bicubic", antialias=True)
    write_picture(small[0], FOLDER / "demo.jpg")


def draw_completion(photo: Float[Tensor, "3 height width"], truth: Map) -> None:
    torch.manual_seed(0)
    sparse = truth * (torch.rand_like(truth) < 500 / truth.numel())
    picture = preview(photo, sparse, splatdepth.complete(photo, sparse))
    write_picture(picture, FOLDER / "completion.jpg")


def _comparison(given: Tensor, depths: Iterable[Map], truth: Map) -> Tensor:
    row = [given]
    for depth in depths:
        error = (depth / truth - 1).abs().where(truth > 0, 0)
        row += [colour_depth(depth, like=truth), colour_ramp(error / BRIGHTEST_ERROR)]
    return torch.cat(row, 2)


def draw_refinement(views: splatdepth.Views, truth: Map) -> None:
    photo, holed = views.images[0], truth.clone()
    holed[40:140, 30:150] = holed[110:220, 210:330] = 0
    matched = (splatdepth.reconstruct(views, refine=x).depth[0] for x in (False, True))
    filled = (splatdepth.complete(photo, holed, refine=x).depth for x in (False, True))
    rows = _comparison(photo, matched, truth), _comparison(colour_depth(holed), filled, truth)
    write_picture(torch.cat(rows, 1), FOLDER / "refinement.jpg")


def draw_viewer(scene: splatdepth.Scene) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_scene_folder(scene, Path(folder))
        showing = Showing(SavedScene.open(Path(folder)), "demo", torch.device("cpu"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 700})
        with Viewer(showing, port=0) as viewer:
            page.goto(viewer.address)
            page.wait_for_function("() => !document.querySelector('[aria-busy=true]')", timeout=0)
            page.screenshot(path=FOLDER / "viewer.jpg", quality=80)


def main() -> None:
    views, truth = demo_views()
    scene = splatdepth.reconstruct(views)
    draw_capture()
    draw_viewer(scene)
    draw_demo(scene)
    small, small_truth = views.resized(250, 370), truth[::2, 1::2]
    draw_completion(small.images[0], small_truth)
    draw_refinement(small, small_truth)


if __name__ == "__main__":
    main()
