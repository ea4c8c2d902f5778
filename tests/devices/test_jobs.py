"""Every job obeys a GPU's rules, and gives there what it gives on the CPU."""

from dataclasses import replace
from functools import cache

import pytest
import torch
from stand_in import DeviceFault, StandIn
from support import moved, random_gaussians, seeded_idesplat, tilted_camera

from splatdepth import (
    Cameras,
    Gaussians,
    InputError,
    Refinement,
    Views,
    complete,
    load_model,
    reconstruct,
    render,
)
from splatdepth.procedural.scenes import generate_scene
from splatdepth.reconstruction.settings import ReconstructionSettings

MAP_COORDINATES = (500_000.0, 4_000_000.0, 100.0)


@cache
def small_scene():
    return generate_scene(1022, views=4, height=32, width=48)


def pair(device):
    return reconstruct(small_scene().views[:2], check=False, device=device).depth


def refined_pair(device):
    usual = ReconstructionSettings.one_pass(refined=True)
    return reconstruct(
        small_scene().views[:2],
        refine=Refinement(steps=1),
        settings=replace(usual, fit=replace(usual.fit, steps=2)),
        check=False,
        device=device,
    ).depth


def fused_and_fitted(device, views=None):
    """With each of the fit's corrections, and long enough to split Gaussians."""
    settings = ReconstructionSettings.for_capture(4, "draft", 2000)
    fit = replace(settings.fit, steps=6, moves=replace(settings.fit.moves, every=4))
    scene = reconstruct(
        views or small_scene().views,
        settings=replace(settings, survey=replace(settings.survey, key_views=3), fit=fit),
        check=False,
        device=device,
    )
    return render(scene.gaussians, scene.cameras).rgb


def fitted_with_depth_alpha_and_masks(device):
    views, depth = small_scene().views, small_scene().depth
    mask = torch.ones_like(depth, dtype=torch.bool).triu(-24)
    alpha = (depth < depth.quantile(0.9)).float()
    return fused_and_fitted(device, replace(views, depth=depth * mask, alpha=alpha, mask=mask))


def forward_and_backward(device):
    model, views = load_model("lite").requires_grad_().to(device), small_scene().views
    predictions = model([views[:2], views[2:]])
    loss = sum(render(each.gaussians, views.cameras[1]).rgb.mean() for each in predictions)
    loss.backward()
    return torch.cat([x.grad.flatten() for x in model.parameters() if x.grad is not None])


published_network = cache(seeded_idesplat)


def idesplat(device):
    views, model = small_scene().views[:2], published_network()
    return reconstruct(views, model=model, near=0.5, far=100, check=False, device=device).depth


def rendering(device):
    leaves = [x.to(device).requires_grad_() for x in vars(random_gaussians(50)).values()]
    frames = render(Gaussians(*leaves), tilted_camera())
    (frames.rgb.sum() + frames.depth.sum()).backward()
    return torch.cat([frames.rgb.flatten(), *(x.grad.flatten() for x in leaves)])


def completion(device, **options):
    scene = small_scene()
    sparse = scene.depth[0] * (torch.rand(32, 48, dtype=torch.float32) < 0.1)
    return complete(scene.views.images[0], sparse, device=device, **options).depth


def refined_completion(device):
    return completion(device, refine=Refinement(steps=1))


JOBS = [
    pair,
    refined_pair,
    fused_and_fitted,
    fitted_with_depth_alpha_and_masks,
    forward_and_backward,
    idesplat,
    rendering,
    completion,
    refined_completion,
]


def seeded(job, device):
    small_scene()  # which is made only once, and must not use up the seed
    torch.manual_seed(0)
    return job(device).detach().cpu()


@cache
def on_the_cpu(job):
    return seeded(job, "cpu")


@pytest.mark.parametrize("job", JOBS)
def test_a_job_gives_on_a_gpu_what_it_gives_on_the_cpu(job, stand_in):
    expected = on_the_cpu(job)
    with stand_in:
        found = seeded(job, stand_in.device)
    assert stand_in.operations > 20
    assert (found - expected).norm() < 1e-2 * expected.norm()


@pytest.mark.parametrize("job", [pair, fused_and_fitted, completion])
def test_a_job_gives_the_same_whatever_its_caller_has_set(job):
    expected = on_the_cpu(job)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"), torch.inference_mode():
            found = seeded(job, "cpu")
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(found, expected)


def test_a_scene_in_map_coordinates_is_as_exact_as_on_the_cpu(stand_in):
    views = moved(small_scene().views[:2], 1, MAP_COORDINATES)
    expected = reconstruct(views, check=False, device="cpu").gaussians
    with stand_in:
        found = reconstruct(views, check=False, device=stand_in.device).gaussians
        picture = render(found.to(stand_in.device), views.cameras).rgb.cpu()
    assert (found.means - expected.means).abs().median() < 1e-3  # float32 has steps of 0.25 there
    assert (picture - render(expected, views.cameras).rgb).abs().mean() < 1e-3


def test_views_that_lie_on_the_device_give_a_scene_there(stand_in):
    views = small_scene().views[:2]
    with stand_in:
        arrays = (
            views.images,
            views.cameras.camera_to_world.float(),
            views.cameras.intrinsics.float(),
        )
        there = Views.from_arrays(
            *(x.to(stand_in.device) for x in arrays), axes="opencv", direction="camera_to_world"
        )
        scene = reconstruct(there, device=stand_in.device)
        assert scene.depth.device == scene.gaussians.means.device == stand_in.device


def test_poses_that_mps_would_round_are_not_moved_there():
    views = moved(small_scene().views, 1, MAP_COORDINATES)
    with StandIn("mps"), pytest.raises(InputError, match="Keep the views on the CPU"):
        views.to("mps")


def test_a_mistake_planted_deep_in_a_job_is_caught(stand_in, monkeypatch):
    rays = Cameras.rays
    monkeypatch.setattr(Cameras, "rays", lambda self: rays(self.to("cpu")))
    with stand_in, pytest.raises(DeviceFault, match="mixed"):
        pair(stand_in.device)
