"""The viser page: splats, camera frusta, and a panel with each view's maps."""

import math
import re
from functools import partial
from typing import Any
from unittest.mock import patch

import viser
from websockets.asyncio import server as sockets

from splatdepth.geometry.cameras import Cameras
from splatdepth.geometry.rotations import matrix_to_quaternion
from splatdepth.pipelines.saved import SavedScene
from splatdepth.rendering.trajectory import orbit
from splatdepth.viewer.content import DISTANCE, Stage, view_pictures

LOOPBACK = "127.0.0.1"
MOST_FRUSTA = 300
_OWN_PAGES = re.compile(r"http://(127\.0\.0\.1|localhost)(:\d+)?")


def _start(port: int) -> viser.ViserServer:
    # Any site open in the user's browser may dial a loopback socket, and viser has no option to
    # check who is calling. Its socket library has one.
    with patch.object(sockets, "serve", partial(sockets.serve, origins=[_OWN_PAGES])):
        server = viser.ViserServer(LOOPBACK, port, "splatdepth", verbose=False)
    server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
    return server


def _field_of_view(camera: Cameras) -> float:
    return 2 * math.atan(camera.height / 2 / camera.focal_lengths[0, 1].item())


def _stand_at(viewpoint: Any, camera: Cameras) -> None:
    _, down, forward, position = camera.camera_to_world[0, :3].numpy().T
    viewpoint.position, viewpoint.look_at = position, position + DISTANCE * forward
    viewpoint.fov, viewpoint.near, viewpoint.far = (
        _field_of_view(camera),
        DISTANCE / 200,
        DISTANCE * 1e3,
    )
    setattr(viewpoint, "up_direction" if isinstance(viewpoint, viser.CameraHandle) else "up", -down)


def _add_views(server: viser.ViserServer, saved: SavedScene, cameras: Cameras) -> None:
    frames = saved.capture.frames if saved.capture else []
    slider = server.gui.add_slider("View", 0, max(len(frames) - 1, 1), 1, 0)
    frusta, shown = (
        server.scene.add_frame("/cameras", show_axes=False),
        server.gui.add_checkbox("Cameras", True),
    )
    shown.on_update(lambda _: setattr(frusta, "visible", shown.value))
    panel: list[Any] = []

    def choose(view: int, client: viser.ClientHandle | None) -> None:
        view = min(view, len(frames) - 1)
        if client:
            with client.atomic():
                _stand_at(client.camera, cameras[view])
        while panel:
            panel.pop().remove()
        pictures = view_pictures(saved.file.parent, frames[view], view)
        panel.extend(server.gui.add_image(picture, label) for label, picture in pictures.items())

    slider.on_update(lambda event: choose(slider.value, event.client))
    for view in range(0, len(frames), len(frames) // MOST_FRUSTA + 1):
        camera = cameras[view]
        frustum = server.scene.add_camera_frustum(
            f"/cameras/{view}",
            _field_of_view(camera),
            camera.width / camera.height,
            scale=DISTANCE / 40,
            thickness=1.5,
            thickness_units="screen",
            color=(255, 170, 40),
            wxyz=matrix_to_quaternion(camera.rotations[0]).numpy(),
            position=camera.positions[0].numpy(),
        )
        frustum.on_click(lambda event, view=view: choose(view, event.client))  # type: ignore[misc]
    choose(0, None)


def serve(saved: SavedScene, *, port: int, up: str) -> viser.ViserServer:
    """Start the page, at the first camera. `up` serves a scene that has no cameras."""
    cameras = saved.capture.cameras() if saved.capture else orbit(saved.gaussians, up, 4)
    stage, server = Stage.from_scene(saved.gaussians, cameras), _start(port)
    server.scene.set_up_direction(stage.up.numpy())
    _stand_at(server.initial_camera, stage.cameras[0])
    splats = stage.centres, stage.covariances, stage.colours, stage.opacities[:, None]
    server.scene.add_gaussian_splats("/scene", *(values.numpy() for values in splats))
    if saved.capture:
        _add_views(server, saved, stage.cameras)
    return server
