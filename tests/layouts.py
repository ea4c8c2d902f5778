"""Procedural frames in the benchmarks' own layouts, built from their published descriptions."""

import json
from functools import cache

import h5py
import numpy as np
from PIL import Image
from support import ROOT, import_file

from splatdepth.formats.images import to_bytes, write_picture
from splatdepth.procedural.scenes import generate_scene

DRIVE = "2011_09_26_drive_0002_sync"


@cache
def frame(seed, height, width):
    scene = generate_scene(1022 + seed, views=1, height=height // 4, width=width // 4)
    truth = np.kron(scene.depth[0].numpy().clip(max=60), np.ones((4, 4), np.float32))
    views = scene.views.resized(height, width)
    measured = np.random.default_rng(seed).random(truth.shape) < 0.03
    return to_bytes(views.images[0]), truth * measured, truth, views.cameras.intrinsics[0].numpy()


def write_frame(seed, photo, sparse, truth=None, intrinsics=None):
    image, *depths, matrix = frame(seed, 64, 96)
    for path in filter(None, (photo, sparse, truth, intrinsics)):
        path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(photo)
    for path, depth in zip(filter(None, (sparse, truth)), depths, strict=False):
        Image.fromarray((depth * 256).round().astype(np.uint16)).save(path)
    if intrinsics:
        np.savetxt(intrinsics, matrix.reshape(1, 9))


def nyu(root):
    for seed, name in enumerate(
        ["train/room_0001/00001", "train/room_0001/00006", "val/official/00001"]
    ):
        path, (image, _, truth, _) = root / f"nyudepthv2/{name}.h5", frame(seed, 480, 640)
        path.parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(path, "w") as file:
            file["rgb"], file["depth"] = image.transpose(2, 0, 1), truth
    return root


def kitti(root):
    val = root / "depth_selection/val_selection_cropped"
    test = root / "depth_selection/test_depth_completion_anonymous"
    for seed, camera in enumerate(["image_02", "image_03"]):
        files = [
            val / kind / f"{DRIVE}_{kind}_0000000005_{camera}.png"
            for kind in ("image", "velodyne_raw", "groundtruth_depth")
        ]
        write_frame(seed, *files, val / f"intrinsics/{files[0].stem}.txt")
        name = f"{seed:010}"
        write_frame(
            seed,
            test / f"image/{name}.png",
            test / f"velodyne_raw/{name}.png",
            None,
            test / f"intrinsics/{name}.txt",
        )
        write_frame(
            seed,
            root / f"kitti_raw/2011_09_26/{DRIVE}/{camera}/data/0000000005.png",
            root
            / f"data_depth_velodyne/train/{DRIVE}/proj_depth/velodyne_raw/{camera}/0000000005.png",
            root
            / f"data_depth_annotated/train/{DRIVE}/proj_depth/groundtruth/{camera}/0000000005.png",
        )
    lines = [
        "calib_time: 09-Jan-2012 13:57:47",
        *(f"P_rect_0{i}: {80 + i} 0 48 7 0 80 32 0 0 0 1 0" for i in range(4)),
    ]
    (root / "kitti_raw/2011_09_26/calib_cam_to_cam.txt").write_text("\n".join(lines))
    return root


def void(root):
    release, kinds = root / "void_release", ("image", "sparse_depth", "ground_truth")
    names = [f"void_1500/data/desk0/{kind}/1552097915.5257.png" for kind in kinds] + [
        "void_1500/data/desk0/K.txt"
    ]
    write_frame(0, *(release / name for name in names))
    for kind, name in zip((*kinds, "intrinsics"), names, strict=True):
        (release / f"void_1500/test_{kind}.txt").write_text(name + "\n")
    return root


def pairs(root):
    for seed in range(3):
        write_frame(seed, *(root / kind / f"{seed}.png" for kind in ("rgb", "sparse", "gt")))
    (root / "set.json").write_text(json.dumps({"depth_scale": 256}))
    return root


def raw_re10k(root, clips):
    """Converts views, by name, into chunks under `root`/test, with a link for the train split."""
    (root / "cameras").mkdir(parents=True)
    for key, views in clips.items():
        cameras, lines = views.cameras.resized(1, 1), ["https://example.com/video"]
        (root / "frames" / key).mkdir(parents=True)
        for stamp, (image, pose) in enumerate(
            zip(views.images, cameras.camera_to_world, strict=True)
        ):
            write_picture(image, root / f"frames/{key}/{stamp}00.png")
            numbers = [
                *cameras.focal_lengths[stamp],
                *cameras.principal_points[stamp],
                0,
                0,
                *pose.inverse()[:3].flatten(),
            ]
            lines.append(" ".join([f"{stamp}00", *(str(float(x)) for x in numbers)]))
        (root / f"cameras/{key}.txt").write_text("\n".join(lines))
    import_file(ROOT / "data/convert.py").re10k(
        root / "cameras", root / "frames", out=root / "test"
    )
    (root / "train").symlink_to(root / "test")
    return root
