"""Calibrate a completion model's confidence, on procedural scenes alone. Run it after training."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import tyro
from jaxtyping import Bool, Float
from torch import Tensor

from splatdepth.benchmarks.datasets.depth_examples import DepthExamples
from splatdepth.completion.confidence import TOLERANCE, signs_of_trouble
from splatdepth.completion.inputs import Observation
from splatdepth.completion.judging import judge_measurements
from splatdepth.completion.pipeline import Completer
from splatdepth.completion.propagation import propagate
from splatdepth.formats.weights import Weights, write_weights
from splatdepth.geometry.cameras import pixel_rays
from splatdepth.models.completion.judge import shipped_judge
from splatdepth.procedural.sensors import roughness
from splatdepth.progress import track
from splatdepth.training.completion_batches import procedural_frame
from splatdepth.training.completion_judge import SIZE, street_frame

PER_FRAME = 600  # pixels
STREETS = 0.15  # of the frames that are as the network is trained on
SCANS = 0.3  # streets under a traced scanner, for each of those frames
ASTRAY = 2 / 3  # of those scans, the share that are off the truth as well as off the photo


def _scanned_street(rng: np.random.Generator) -> DepthExamples:
    """With a calibration that is a few pixels out."""
    frame = street_frame(rng)
    relief = roughness(rng, frame.truth)  # for foliage, which the streets' own shapes lack
    frame = replace(frame, sparse=frame.sparse * relief, truth=frame.truth * relief)
    shift = rng.integers(-2, 3, 2).tolist()
    if rng.random() < ASTRAY:
        return replace(frame, sparse=frame.sparse.roll(shift, (2, 3)))
    return replace(frame, images=frame.images.roll(shift, (2, 3)))


@torch.no_grad()
def gather_examples(
    completer: Completer, frames: int, seed: int
) -> tuple[Float[Tensor, "pixel sign"], Bool[Tensor, " pixel"]]:
    """Pixels' signs, and whether their depth is right. Beyond the sensor's range it never is."""
    network, judging, signs, right = completer.network, completer.settings.judge, [], []
    for number in track(range(round(frames * (1 + SCANS))), "completing scenes"):
        rng = np.random.default_rng([seed, number])
        if number < frames:
            frame = procedural_frame(rng, seed, number, *SIZE, STREETS)
        else:
            frame = _scanned_street(rng)
        seen = Observation(frame.images, frame.sparse, pixel_rays(frame.intrinsics, *SIZE))
        if judging:
            seen = judge_measurements(seen, shipped_judge(completer.device), judging)
        dense, chosen = propagate(seen, network, 1), rng.integers(np.prod(SIZE), size=PER_FRAME)
        signs.append(torch.cat(signs_of_trouble(dense), 1)[0].flatten(1).T[chosen])
        right.append(
            ((dense.depth - frame.truth).abs() < TOLERANCE * frame.truth).flatten()[chosen]
        )
    return torch.cat(signs), torch.cat(right)


def fit(
    signs: Float[Tensor, "pixel sign"], right: Bool[Tensor, " pixel"]
) -> Float[Tensor, "sign sign"]:
    """The quadratic form of a logistic regression, by Newton's method."""
    row, column = torch.triu_indices(signs.shape[1], signs.shape[1])
    terms = (signs[:, row] * signs[:, column]).double()
    weights, ridge = terms.new_zeros(len(row)), torch.eye(len(row))
    for _ in range(12):
        chance = F.sigmoid(terms @ weights)
        curvature = terms.T @ (terms * (chance * (1 - chance))[:, None]) + ridge
        weights += torch.linalg.solve(curvature, terms.T @ (right.double() - chance) - weights)
    return signs.new_zeros(signs.shape[1], signs.shape[1]).index_put((row, column), weights.float())


def main(model: Path, /, out: Path | None = None, frames: int = 384, seed: int = 1) -> None:
    """MODEL is a .safetensors file. It is rewritten by default, with the same tensors."""
    completer = Completer.prepare(model, device="cpu")
    form = fit(*gather_examples(completer, frames, seed)).double().round(decimals=5)
    config = replace(completer.network.config, calibration=tuple(map(tuple, form.tolist())))
    write_weights(Weights("gbpn", asdict(config), completer.network.state_dict()), out or model)


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
