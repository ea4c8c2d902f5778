"""What each part of refinement is worth to completion."""

from dataclasses import replace
from pathlib import Path

import tyro

import splatdepth
from splatdepth.benchmarks.datasets.pairs import pair_frames
from splatdepth.benchmarks.report import mean_scores, table
from splatdepth.completion.settings import FieldSettings, Settings

FITTING = FieldSettings.fitting
ABLATIONS = {
    "fitting": FieldSettings(replace(FITTING, steps=0)),
    "further looks": FieldSettings(replace(FITTING, looks=FITTING.looks[:1])),
    "its first prediction": FieldSettings(replace(FITTING, first_prediction=0)),
    "smoothness": FieldSettings(replace(FITTING, smoothness=0)),
    "the network's own answer": FieldSettings(network=0),
    "edges": FieldSettings(inpainting=replace(FieldSettings.inpainting, rounds=0)),
}


def main(root: Path, /, every: int = 1, estimator: str | None = None, terms: bool = True) -> None:
    """ROOT is in the layout of `splatdepth eval pairs`. Only missing pixels are scored."""
    frames, rows = [source.read() for source in pair_frames(root)[::every]], {}
    variants = {"feed-forward": None, "refined": FieldSettings()}
    variants |= {f"    without {name}": each for name, each in ABLATIONS.items() if terms}
    for label, field in variants.items():
        refine = splatdepth.Refinement(estimator=estimator) if field else False
        settings, errors = replace(Settings(), field=field or FieldSettings()), []
        for frame in frames:
            photo, sparse, truth = frame.images[0], frame.sparse[0, 0], frame.truth[0, 0]
            dense = splatdepth.complete(photo, sparse, refine=refine, settings=settings).depth
            error = (dense - truth)[(truth > 0) & (sparse == 0)]
            rmse, mae = error.square().mean().sqrt(), error.abs().mean()
            errors.append({"rmse": rmse.item(), "mae": mae.item()})
        rows[label] = mean_scores(errors)
    print(table(rows))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
