"""One capture, written in each layout from that layout's description."""

import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
import torch
from support import psnr

from splatdepth import InputError, load_views, reconstruct, render
from splatdepth.formats.images import write_picture
from splatdepth.formats.videos import write_video


@pytest.fixture
def views(scene):
    """With the one centred, square-pixelled camera that every layout can hold."""
    intrinsics = torch.tensor([[120.0, 0, 64], [0, 120, 48], [0, 0, 1]]).double().repeat(4, 1, 1)
    return replace(scene.views, cameras=replace(scene.views.cameras, intrinsics=intrinsics))


def photos(views, folder, pattern="shot {}.png"):
    for index, image in enumerate(views.images):
        write_picture(image, folder / pattern.format(index))
    return views.cameras.camera_to_world.numpy()


def colmap(views, root, write="write_binary"):
    model = pycolmap.Reconstruction()
    camera = pycolmap.Camera(
        camera_id=7, model="PINHOLE", width=128, height=96, params=[120, 120, 64, 48]
    )
    model.add_camera_with_trivial_rig(camera)
    poses = photos(views, root / "images")
    for index, pose in enumerate(poses):
        keypoints = np.zeros((int(index == 0), 2))
        image = pycolmap.Image(f"shot {index}.png", keypoints, camera_id=7, image_id=9 - index)
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(np.linalg.inv(pose)[:3]))
    track = pycolmap.Track([pycolmap.TrackElement(9, 0)])
    model.add_point3D((poses[0] @ [10.5 / 40, -20.5 / 40, 3, 1])[:3], track)
    (root / "sparse/0").mkdir(parents=True)
    getattr(model, write)(root / "sparse/0")


def colmap_text(views, root):
    colmap(views, root, "write_text")


def blender(views, root):
    poses = photos(views, root / "train") * [1, -1, -1, 1]
    frames = [
        {"file_path": f"./train/shot {i}", "transform_matrix": x.tolist()}
        for i, x in enumerate(poses)
    ]
    document = {"camera_angle_x": 2 * math.atan(64 / 120), "frames": frames}
    (root / "transforms_train.json").write_text(json.dumps(document))


def llff(views, root):
    right, down, forward, position = photos(views, root / "images_4")[:, :3].transpose(2, 0, 1)
    rows = np.stack([down, right, -forward, position, [[384, 512, 480]] * 4], 2).reshape(4, 15)
    np.save(root / "poses_bounds.npy", np.hstack([rows, np.ones((4, 2))]))


def mvsnet(views, root):
    (root / "cams").mkdir()
    for index, pose in enumerate(photos(views, root / "images", "{:08}.png")):
        extrinsic = "\n".join(" ".join(map(str, row)) for row in np.linalg.inv(pose))
        text = f"extrinsic\n{extrinsic}\n\nintrinsic\n30 0 16\n0 30 12\n0 0 1\n\n425 2.5\n"
        (root / f"cams/{index:08}_cam.txt").write_text(text)


def re10k(views, root):
    poses = np.linalg.inv(photos(views, root / "clip", "{}00000.png"))
    rows = [
        [i * 100_000, 120 / 128, 120 / 96, 0.5, 0.5, 0, 0, *x[:3].ravel()]
        for i, x in enumerate(poses)
    ]
    (root / "clip.txt").write_text(
        "\n".join(["address", *(" ".join(map(str, row)) for row in rows)])
    )


def re10k_video(views, root, repeats=1):
    re10k(views, root)
    shutil.rmtree(root / "clip")
    write_video(views.images.repeat_interleave(repeats, 0), root / "clip.MP4")


def re10k_whole_video(views, root):
    re10k_video(views, root, 3)


WRITERS = [colmap, colmap_text, blender, llff, mvsnet, re10k, re10k_video, re10k_whole_video]


@pytest.mark.parametrize("write", WRITERS)
def test_every_layout_gives_the_same_views_however_its_text_was_saved(write, views, tmp_path):
    write(views, tmp_path)
    (tmp_path / "notes.txt").write_text("stray")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    for encoding in ("utf-8", "utf-16"):
        for path in (*tmp_path.rglob("*.txt"), *tmp_path.rglob("*.json")):
            path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
        found = load_views(tmp_path)
        torch.testing.assert_close(vars(found.cameras), vars(views.cameras))
        assert psnr(found.images, views.images) > 30


@pytest.mark.parametrize("write", [colmap, colmap_text])
def test_colmap_s_points_become_depth_in_the_photos_that_saw_them(write, views, tmp_path):
    write(views, tmp_path)
    depth = load_views(tmp_path).depth
    assert depth.nonzero().tolist() == [[0, 27, 74]] and depth.max().item() == pytest.approx(3)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        *((colmap, f"sparse/0/{name}.bin") for name in ("cameras", "images", "points3D")),
        (llff, "poses_bounds.npy"),
        (mvsnet, "cams/00000002_cam.txt"),
        (re10k, "clip.txt"),
        (re10k, "clip/100000.png"),
        (re10k_video, "clip.MP4"),
    ],
)
def test_a_truncated_file_is_named(write, name, views, tmp_path):
    write(views, tmp_path)
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(InputError, match=name):
        load_views(tmp_path)


def test_a_folder_with_nothing_to_go_on_says_so(tmp_path):
    with pytest.raises(InputError, match="holds no capture"):
        load_views(tmp_path)


@pytest.mark.parametrize(
    ("name", "inputs", "target"),
    [
        ("colmap_can", [2, 4], 3),
        ("instant_ngp_fox", [1, 3], 2),
        ("llff_fern", [1, 3], 2),
        ("re10k", [6, 8], 7),
    ],
)
def test_real_captures_render_a_left_out_view_better_than_a_photo(shared, name, inputs, target):
    views = load_views(shared / "data/layouts" / name, select=[*inputs, target], megapixels=0.08)
    picture = render(reconstruct(views[:2]).gaussians, views.cameras[2]).rgb[0]
    assert psnr(picture, views.images[2]) > 3 + max(
        psnr(x, views.images[2]) for x in views.images[:2]
    )
