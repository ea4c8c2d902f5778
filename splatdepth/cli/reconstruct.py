"""`splatdepth reconstruct`."""

from pathlib import Path


def reconstruct(
    capture: Path,
    /,
    *,
    out: Path,
    views: tuple[int, ...] = (),
    model: str = "lite",
    near: float | None = None,
    far: float | None = None,
    device: str | None = None,
) -> None:
    """Turn posed photos into a Gaussian scene, with depth and confidence maps.

    Args:
        capture: A nerfstudio transforms.json, or the folder that holds one.
        out: The folder for the results.
        views: The frames to use, counted from 0. All of them if left out.
        model: lite, idesplat-re10k, idesplat-acid, idesplat-dl3dv, or a file.
        near: The least depth to search. Estimated if left out.
        far: The greatest depth to search. Estimated if left out.
        device: A torch device, such as cpu or cuda:1. A GPU if there is one, when left out.
    """
    from splatdepth.formats.capture import Capture
    from splatdepth.pipelines import outputs, reconstruction

    source = Capture.open(capture, views or None)
    reconstruction.check_view_count(len(source.frames))
    with outputs.result_folder(out, len(source.frames), source.files) as stage:
        scene = reconstruction.reconstruct(
            source.views(), model=model, near=near, far=far, device=device
        )
        outputs.write_scene_folder(scene, stage)
    print(f"wrote {len(scene.gaussians):,} Gaussians to {out / outputs.SCENE_FILE}")
