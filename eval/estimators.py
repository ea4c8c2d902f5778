"""How well monocular estimators tell depth from a photo alone."""

from collections.abc import Callable
from pathlib import Path

import torch
import tyro
from torch import Tensor

from splatdepth.benchmarks.datasets.pairs import pair_frames
from splatdepth.benchmarks.report import mean_scores, table
from splatdepth.models.monocular.loading import prepare_estimator


def relative_error(relative: Tensor, truth: Tensor) -> float:
    """After a least-squares fit of scale and shift to inverse depth.

    No depth is taken to be more than twice the farthest true one.
    """
    relative, truth = relative[truth > 0].double(), truth[truth > 0].double()
    terms = torch.stack([relative, torch.ones_like(relative)], 1)
    inverse_depth = terms @ torch.linalg.lstsq(terms, 1 / truth).solution
    return (1 / inverse_depth.clamp(min=0.5 / truth.max()) / truth - 1).abs().mean().item()


def vertical_ramp(images: Tensor) -> Tensor:
    return torch.arange(images.shape[2])[:, None].expand_as(images[:, :1])


@torch.no_grad()
def main(root: Path, /, names: tuple[str, ...] = ("monocular", "dinov2-small")) -> None:
    """ROOT is in the layout of `splatdepth eval pairs`."""
    frames, rows = [source.read() for source in pair_frames(root)], {}
    estimators: dict[str, Callable[[Tensor], Tensor]] = {"a vertical ramp": vertical_ramp}
    estimators |= {name: prepare_estimator(name, torch.device("cpu")) for name in names}
    for name, estimator in estimators.items():
        errors = [relative_error(estimator(frame.images), frame.truth) for frame in frames]
        rows[name] = mean_scores([{"relative error": error} for error in errors])
    print(table(rows))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
