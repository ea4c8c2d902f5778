import math
from dataclasses import replace

import pytest
import torch
from support import psnr

from splatdepth import (
    DepthMaps,
    ReconstructionSettings,
    Refinement,
    load_model,
    reconstruct,
    render,
)
from splatdepth.geometry.resampling import resize_depth
from splatdepth.models.monocular.budget import Budget
from splatdepth.models.planning.bounds import Limits
from splatdepth.models.planning.plan import PlanSettings
from splatdepth.procedural.scenes import generate_scene
from splatdepth.reconstruction.field.filling import FillingSettings, fill_unsure
from splatdepth.reconstruction.placing import PlacingSettings, place_gaussians


def _depth_error_and_psnr(scene, refine):
    views = scene.views.resized(48, 64)
    result = reconstruct(views[:2], refine=refine)
    truth = resize_depth(scene.depth[:2, None], (48, 64))[:, 0]
    rendered = render(result.gaussians, views.cameras[2:]).rgb
    return (result.depth / truth).log().abs().mean(), psnr(rendered, views.images[2:])


def test_refinement_is_better_on_average_and_spoils_no_scene_s_renders(scene):
    scenes = [scene, *(generate_scene(seed, views=3, height=96, width=128) for seed in range(3))]
    before, after = (
        torch.tensor([_depth_error_and_psnr(each, refine) for each in scenes])
        for refine in (False, True)
    )
    assert after[:, 0].mean() < 0.9 * before[:, 0].mean()
    gains = after[:, 1] - before[:, 1]
    assert gains.mean() > 0.3
    assert gains.min() > -0.2


@torch.no_grad()
def test_hedging_adds_gaussians_only_where_depth_is_disputed_and_blocks_as_much_light(scene):
    model = load_model("lite")
    plan = model.plan(scene.views[:2].resized(48, 64), Limits(), PlanSettings())
    first, rig = model.match(plan), plan.pairing.rig(plan.views.cameras, 1)
    inverse_depth = first.inverse_depth.clone()
    inverse_depth[0, 0, :10] += rig.pixel_step(inverse_depth)[0, 0, :10]
    plain, disputed = (
        place_gaussians(model, plan, maps, first, PlacingSettings(backdrop=None)).gaussians
        for maps in (first, replace(first, inverse_depth=inverse_depth))
    )
    assert len(disputed) - len(plain) == 640
    both = torch.stack([disputed.opacities[:640], disputed.opacities[-640:]])
    assert (1 - (1 - both).prod(0)).mean().item() == pytest.approx(
        plain.opacities[:640].mean().item(), abs=0.1
    )


def test_the_field_mends_unsure_depth_and_leaves_sure_depth_alone(scene):
    views, truth = scene.views[:2], 1 / scene.depth[:2, None]
    unsure = torch.zeros_like(truth, dtype=torch.bool)
    unsure[0, :, 30:60, 40:80] = True
    maps = DepthMaps(truth * (1 + 2 * unsure), 5 - 12.0 * unsure)
    refinement = Refinement(steps=12, estimator="monocular")
    filled = fill_unsure(maps, views, refinement, Budget(refinement), FillingSettings())
    error = (filled.inverse_depth / truth).log().abs()
    assert error[unsure].mean() < 0.6 * math.log(3) and error[~unsure].mean() < 0.002


def test_a_time_budget_ends_the_steps_with_their_progress_complete(monkeypatch):
    clock = iter(range(10**6))
    budget = Budget(Refinement(seconds=100))
    monkeypatch.setattr(Budget, "spent", property(lambda _: next(clock) / 100))
    progress = list(budget.progress(10**4, 0.5))
    assert len(progress) < 30 and progress == sorted(progress) and progress[-1] > 0.9


def test_idesplat_s_gaussians_follow_its_refined_depth(scene, idesplat):
    views, options = scene.views[:2].resized(32, 48), {"model": idesplat, "near": 0.5, "far": 100}
    options["settings"] = ReconstructionSettings(placing=PlacingSettings(disputed=None))
    plain, refined = (reconstruct(views, refine=x, **options) for x in (False, Refinement(steps=2)))
    before, after = (
        (x.gaussians.means[:1536] - views.cameras.positions[0]).norm(dim=1)
        for x in (plain, refined)
    )
    assert not torch.equal(plain.depth, refined.depth)
    change = (refined.depth / plain.depth)[0].flatten()
    assert ((after / before) - change).abs().mean() < 0.1 * (change - 1).abs().mean()
