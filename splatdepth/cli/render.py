"""`splatdepth render`."""

from pathlib import Path

from splatdepth.errors import InputError

_STILLS, _VIDEOS = (".png", ".jpg", ".jpeg"), (".mp4", ".mov", ".mkv")


def render(
    scene: Path,
    /,
    *,
    out: Path,
    cameras: Path | None = None,
    views: tuple[int, ...] = (),
    frames: int = 120,
    device: str | None = None,
) -> None:
    """Render a scene as stills or a video.

    Args:
        scene: A folder written by reconstruct, or a .ply file.
        out: A .mp4 for a fly-through, a .png or .jpg for one still, or a folder for one per camera.
        cameras: A capture to take the cameras from. The one beside the scene if left out.
        views: The cameras to use, counted from 0. All of them if left out.
        frames: The length of a video, at 30 frames a second.
        device: A torch device, such as cpu or cuda:1. A GPU if there is one, when left out.
    """
    from splatdepth.formats.atomic import staged_file, staged_folder
    from splatdepth.formats.capture import Capture
    from splatdepth.formats.images import write_picture
    from splatdepth.formats.nerfstudio import FILE_NAME
    from splatdepth.formats.ply import load_gaussians
    from splatdepth.pipelines.models import choose_device
    from splatdepth.pipelines.outputs import SCENE_FILE, pictures, write_fly_through

    if frames < 1:
        raise InputError("--frames must be at least 1")
    ply = scene / SCENE_FILE if scene.is_dir() else scene
    gaussians = load_gaussians(ply).to(choose_device(device))
    if cameras is None and not ply.with_name(FILE_NAME).exists():
        raise InputError(f"there is no {FILE_NAME} beside {ply}. Name a capture with --cameras.")
    capture = Capture.open(cameras or ply.parent, views or None)
    chosen, inputs, suffix = capture.cameras(), (ply, *capture.files), out.suffix.lower()

    if suffix in _VIDEOS:
        with staged_file(out, inputs) as staged:
            write_fly_through(gaussians, chosen, frames, staged)
    elif suffix in _STILLS:
        if len(chosen) > 1:
            raise InputError(
                f"{out} holds one picture, not {len(chosen)}. Use --views, or a folder."
            )
        with staged_file(out, inputs) as staged:
            write_picture(next(pictures(gaussians, chosen)), staged)
    elif suffix[1:2].isalpha() and not out.is_dir():
        raise InputError(f"{out}: use a folder, or one of {', '.join(_STILLS + _VIDEOS)}")
    else:
        with staged_folder(out, inputs) as stage:
            for view, picture in enumerate(pictures(gaussians, chosen)):
                write_picture(picture, stage / f"{views[view] if views else view:04}.png")
    print(f"wrote {out}")
