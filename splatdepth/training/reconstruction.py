"""Training `lite`: depth losses on every round, and a rendering loss on held-out views."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from numpy.random import Generator
from torch import Tensor

from splatdepth.geometry.depth_maps import DepthMaps
from splatdepth.geometry.filters import blur
from splatdepth.geometry.gaussians import Gaussians
from splatdepth.geometry.photometry import psnr
from splatdepth.geometry.views import Views
from splatdepth.models.backdrop import BackdropSettings, backdrop
from splatdepth.models.lite.gaussian_head import GaussianHead
from splatdepth.models.lite.network import Lite, LiteConfig, final_maps
from splatdepth.ops.rasterise import rasterise_each
from splatdepth.rendering.colour_maps import colour_depth
from splatdepth.rendering.footprints import widened
from splatdepth.training.batches import SceneBatch, SceneBatchConfig, SceneBatches
from splatdepth.training.depth_loss import round_loss
from splatdepth.training.order import Share

_NEAR = 0.02  # metres. No procedural camera stands so close to anything.


def structural_similarity(
    a: Float[Tensor, "view 3 h w"], b: Float[Tensor, "view 3 h w"]
) -> Float[Tensor, ""]:
    """SSIM over 5 x 5 boxes. Unlike squared error, it punishes blur."""
    mean_a, mean_b, squares, product = (blur(x, 2) for x in (a, b, a * a + b * b, a * b))
    mean_squares, mean_product = mean_a**2 + mean_b**2, mean_a * mean_b
    luminance = (2 * mean_product + 1e-4) / (mean_squares + 1e-4)
    return (
        luminance * (2 * (product - mean_product) + 9e-4) / (squares - mean_squares + 9e-4)
    ).mean()


def _assemble(head: GaussianHead, batch: SceneBatch, maps: DepthMaps) -> Gaussians:
    """`Lite.assemble` for all scenes at once, since a GPU spends its time on launching work."""
    scenes, cameras = len(batch.targets[0]), batch.rig.cameras
    views = Views(batch.images, cameras)
    pixels = head(batch.images, maps, batch.rig)
    behind = backdrop(views, maps.inverse_depth, 4, BackdropSettings(), batch.rig.neighbours)
    tables = (
        torch.cat([x.unflatten(0, (scenes, -1)) for x in parts], 1).flatten(0, 1)
        for parts in zip(vars(pixels).values(), vars(behind).values(), strict=True)
    )
    gaussians = Gaussians(*tables)
    means = gaussians.means.detach().view(scenes, 1, -1, 3)
    distance = (means - cameras.positions.float().reshape(scenes, -1, 1, 3)).norm(dim=3)
    footprints = distance / cameras.focal_lengths.float().mean(1).view(scenes, -1, 1)
    return widened(gaussians, footprints.amin(1).flatten())


@dataclass(frozen=True)
class ReconstructionTask:
    model: LiteConfig
    data: SceneBatchConfig

    def __post_init__(self) -> None:
        if bool(self.model.head) != bool(self.data.targets):
            raise ValueError("a model with a head needs targets to render, and targets need a head")

    def build_model(self) -> Lite:
        return Lite(self.model)

    def batches(self, seed: int, share: Share, *, held_out: bool = False) -> SceneBatches:
        """Scenes of another seed are held out as they are."""
        return SceneBatches(self.data, seed, share, self.model.neighbours)

    def varied(self, batch: SceneBatch, rng: Generator) -> SceneBatch:
        return batch.varied(rng)

    def losses(
        self, model: Lite, batch: SceneBatch
    ) -> tuple[dict[str, Tensor], Callable[[], Tensor]]:
        """The total under "loss", figures to watch, and a function that draws a preview."""
        estimates = model.estimate(batch.images, batch.rig, batch.bounds)
        terms, figures, renders = [], {}, []
        for number, estimate in enumerate(estimates, 1):
            loss, figures[f"right_{number}"] = round_loss(estimate, batch.inverse_depth, batch.rig)
            terms.append(loss)
        if model.head:
            # Depth has its own loss, so no gradient reaches it from the pictures.
            maps = final_maps(estimates)
            maps = replace(maps, inverse_depth=maps.inverse_depth.detach())
            gaussians = _assemble(model.head, batch, maps)
            drawn = [rasterise_each(gaussians, views.cameras, _NEAR) for views in batch.targets]
            pictures = torch.cat(drawn)[:, :3].contiguous()
            truth = torch.cat([targets.images for targets in batch.targets])
            log_error = ((pictures - truth).square().mean((1, 2, 3)) + 1e-4).log10().mean()
            terms.append(log_error - 3 * structural_similarity(pictures, truth))
            figures["psnr"] = psnr(pictures.detach(), truth).mean()
            renders = [pictures[0], truth[0]]

        def preview() -> Tensor:
            depth = (
                1
                / F.interpolate(estimates[-1].inverse_depth.detach(), batch.images.shape[2:])[0, 0]
            )
            exact = 1 / batch.inverse_depth[0, 0]
            return torch.cat(
                [batch.images[0], colour_depth(depth, exact), colour_depth(exact), *renders], 2
            )

        return {"loss": torch.stack(terms).sum(), **figures}, preview
