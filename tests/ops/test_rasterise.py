import types

import pytest
import torch
from support import (
    assert_same_values_and_gradients,
    import_file,
    psnr,
    random_gaussians,
    tilted_camera,
)

from splatdepth import Cameras, Gaussians, render, save_gaussians
from splatdepth.ops.cpu import rasterise as cpu
from splatdepth.ops.cuda import rasterise as cuda
from splatdepth.ops.reference import rasterise as reference


@pytest.mark.parametrize(
    ("coefficients", "size"), [(1, (45, 70)), (4, (32, 32)), (9, (7, 33)), (16, (45, 70))]
)
def test_cpu_kernel_matches_the_reference(coefficients, size):
    def through(backend):
        return lambda *values: backend.rasterise(
            Gaussians(*values), tilted_camera(*size), 0.5, coefficients == 4
        )

    inputs = list(vars(random_gaussians(200, coefficients)).values())
    assert_same_values_and_gradients(through(cpu), through(reference), inputs)


def test_the_nearer_gaussian_is_blended_first_and_depth_is_along_the_axis():
    camera = Cameras(
        torch.eye(4)[None], torch.tensor([[[10, 0, 2.5], [0, 10, 2.5], [0, 0, 1]]]), 5, 5
    )
    harmonics = (torch.eye(3)[:2, None] - 0.5) / 0.28209479
    means = torch.tensor([[0, 0, 4.0], [0, 0, 2]])
    frames = render(
        Gaussians(means, torch.ones(2, 4), torch.ones(2, 3), torch.full((2,), 0.5), harmonics),
        camera,
    )
    assert frames.rgb[0, :, 2, 2].tolist() == pytest.approx([0.25, 0.5, 0], abs=1e-5)
    assert (frames.alpha[0, 2, 2].item(), frames.depth[0, 2, 2].item()) == pytest.approx(
        (0.75, 0.75 / (0.5 / 2 + 0.25 / 4)), abs=1e-5
    )


def test_broken_gaussians_are_left_out_and_none_at_all_give_black():
    gaussians, camera = random_gaussians(), tilted_camera()
    expected = render(gaussians[4:], camera, near=0.1).rgb
    gaussians.means[0] = torch.nan
    gaussians.scales[1] = torch.inf
    gaussians.wxyz[2] = 0
    gaussians.opacities[3] = torch.nan
    assert torch.equal(render(gaussians, camera, near=0.1).rgb, expected)
    assert not render(gaussians[:0], camera).alpha.any()


def test_several_cameras_equal_one_at_a_time(scene):
    gaussians, cameras = random_gaussians(), scene.views.cameras
    singly = torch.cat([render(gaussians, cameras[view]).rgb for view in range(len(cameras))])
    assert singly.any()
    assert torch.equal(render(gaussians, cameras).rgb, singly)


def test_a_saved_file_looks_the_same_to_an_independent_renderer(shared, tmp_path):
    oracle = import_file(shared / "tools/splat_oracle.py")
    gaussians = random_gaussians()
    camera = tilted_camera()
    save_gaussians(gaussians, tmp_path / "a.ply")
    picture = oracle.render(
        oracle.read_ply(tmp_path / "a.ply"),
        camera.camera_to_world[0].numpy(),
        camera.intrinsics[0].numpy(),
        45,
        70,
    )
    assert psnr(torch.from_numpy(picture).permute(2, 0, 1), render(gaussians, camera).rgb[0]) > 70


@pytest.mark.parametrize("inverse_depth", [False, True])
def test_gsplat_is_handed_the_scene_that_the_reference_draws(monkeypatch, inverse_depth):
    """gsplat's own PyTorch projection and harmonics, fed by our call, stand in for its kernels."""
    import inspect

    import gsplat
    from gsplat.cuda._torch_impl import (
        _fully_fused_projection,
        _quat_scale_to_covar_preci,
        _spherical_harmonics,
    )

    signature = inspect.signature(gsplat.rasterization)

    def rasterization(**arguments):
        call = types.SimpleNamespace(**signature.bind(**arguments).arguments)
        for name in ("means", "quats", "scales", "opacities", "colors", "viewmats", "Ks"):
            (only_scene,) = getattr(call, name)
            setattr(call, name, only_scene)
        covariances, _ = _quat_scale_to_covar_preci(call.quats, call.scales, compute_preci=False)
        _, centres, depths, conics, _ = _fully_fused_projection(
            call.means,
            covariances,
            call.viewmats,
            call.Ks,
            call.width,
            call.height,
            call.eps2d,
            call.near_plane,
        )
        directions = call.means - call.viewmats[0].inverse()[:3, 3]
        values = call.colors
        if call.sh_degree is not None:
            values = (_spherical_harmonics(call.sh_degree, directions, values) + 0.5).clamp(min=0)
        values = torch.cat([values, depths.T], 1) if call.render_mode == "RGB+D" else values
        order = depths[0].argsort()[(depths[0] <= call.near_plane).sum() :]
        pixels = (
            torch.cartesian_prod(torch.arange(call.height), torch.arange(call.width)).flip(1) + 0.5
        )
        values = torch.cat([values, torch.ones_like(depths.T)], 1)[order]
        offsets = pixels.view(call.height, call.width, 1, 2) - centres[0, order]
        spreads = conics[0, order][:, [0, 1, 1, 2]].view(-1, 2, 2).inverse()
        picture = reference._composite(offsets, spreads, call.opacities[order], values)
        return *picture[None, None].split([4, 1], -1), {}

    monkeypatch.setattr(gsplat, "rasterization", rasterization)
    scene = random_gaussians(60, 9), tilted_camera(), 0.5, inverse_depth
    assert (cuda.rasterise(*scene)[0] - cpu.rasterise(*scene)).abs().mean() < 1e-5
