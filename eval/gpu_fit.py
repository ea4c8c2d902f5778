"""Our fit beside gsplat's own method, on a CUDA device, with every eighth photo held out.

The baseline is gsplat's `DefaultStrategy` with the rates and loss of its example trainer, which is
not in gsplat's wheel. It starts from points of ours, as it would from those of COLMAP.
"""

import math
from pathlib import Path

import torch
import tyro
from gsplat import DefaultStrategy, rasterization
from torch import nn

import splatdepth
from splatdepth.benchmarks.measure import wait_for
from splatdepth.geometry.photometry import psnr
from splatdepth.ops.photometric import photometric_loss

DEVICE = torch.device("cuda")
RATES = {"means": 1.6e-4, "scales": 5e-3, "quats": 1e-3, "opacities": 5e-2, "sh0": 2.5e-3}


def _report(name: str, seconds: float, found: splatdepth.Gaussians, test: splatdepth.Views) -> None:
    score = psnr(splatdepth.render(found, test.cameras).rgb.clamp(0, 1), test.images).mean()
    print(f"{name:24} {seconds:6.1f} s {score:6.2f} dB {len(found):9,} Gaussians", flush=True)


def _baseline(
    start: splatdepth.Gaussians, views: splatdepth.Views, test: splatdepth.Views, steps: int
) -> None:
    cameras = views.cameras
    reach = 1.1 * (cameras.positions - cameras.positions.mean(0)).norm(dim=1).max().item()
    nearest = torch.cdist(start.means, start.means).topk(4, largest=False).values[:, 1:]
    tables = nn.ParameterDict(
        {
            "means": start.means.clone(),
            "scales": nearest.square().mean(1, True).sqrt().log().repeat(1, 3),
            "quats": torch.rand_like(start.wxyz),
            "opacities": torch.full_like(start.opacities, 0.1).logit(),
            "sh0": start.harmonics[:, :1].clone(),
            "shN": start.means.new_zeros(len(start), 15, 3),
        }
    )
    rates = RATES | {"means": RATES["means"] * reach, "shN": RATES["sh0"] / 20}
    optimisers = {n: torch.optim.Adam([tables[n]], r, eps=1e-15) for n, r in rates.items()}
    decay = torch.optim.lr_scheduler.ExponentialLR(optimisers["means"], 0.01 ** (1 / steps))
    strategy, poses = DefaultStrategy(), cameras.camera_to_world.inverse().float()
    state, seconds, began = strategy.initialize_state(reach), 0.0, wait_for(DEVICE)
    for step, view in enumerate(torch.randint(len(views), (steps,)).tolist()):
        shape = tables["means"], tables["quats"], tables["scales"].exp()
        values = *shape, tables["opacities"].sigmoid(), torch.cat([tables["sh0"], tables["shN"]], 1)
        camera = poses[view, None], cameras.intrinsics[view, None].float()
        size, degree = (cameras.width, cameras.height), min(step // 1000, 3)
        picture, _, info = rasterization(*values, *camera, *size, sh_degree=degree, packed=False)
        if step + 1 == steps or (step >= 1000 and math.log2(step / 1000).is_integer()):
            seconds += wait_for(DEVICE) - began
            found = splatdepth.Gaussians(*(x.detach() for x in values))
            _report(f"gsplat, {step} steps", seconds, found, test)
            began = wait_for(DEVICE)
        strategy.step_pre_backward(tables, optimisers, state, step, info)
        photometric_loss(picture[0].permute(2, 0, 1), views.images[view], 0.2).backward()
        for optimiser in optimisers.values():
            optimiser.step()
            optimiser.zero_grad()
        decay.step()
        strategy.step_post_backward(tables, optimisers, state, step, info, packed=False)


def main(capture: Path, /, steps: int = 7000) -> None:
    everything = splatdepth.load_views(capture).to(DEVICE)
    views, test = everything[torch.arange(len(everything)) % 8 > 0], everything[::8]
    first = splatdepth.reconstruct(views, quality="draft", check=False).gaussians  # compiles
    for quality in ("draft", "standard", "best"):
        began = wait_for(DEVICE)
        scene = splatdepth.reconstruct(views, quality=quality, check=False)
        _report(quality, wait_for(DEVICE) - began, scene.gaussians, test)
    _baseline(first[torch.randperm(len(first))[:10_000]], views, test, steps)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
