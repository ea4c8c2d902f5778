"""What each part of refinement is worth in new views. Every row is a changed setting."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import tyro
from cases import read_cases, score

import splatdepth
from splatdepth.benchmarks.report import mean_scores, table
from splatdepth.models.monocular.settings import InpaintingSettings
from splatdepth.reconstruction.field.filling import FillingSettings
from splatdepth.reconstruction.field.observations import ObservationSettings
from splatdepth.reconstruction.field.stage import FieldSettings
from splatdepth.reconstruction.placing import PlacingSettings

WHOLE = splatdepth.ReconstructionSettings.one_pass(refined=True)
STAGES = {
    "refined": WHOLE,
    "without observations": replace(WHOLE, depth_field=FieldSettings(ObservationSettings(()))),
    "without the field": replace(WHOLE, depth_field=FieldSettings(filling=None)),
    "without hedging": replace(WHOLE, placing=PlacingSettings(disputed=None)),
    "without the fit": replace(WHOLE, fit=None),
}


def field_alone(**changes: Any) -> splatdepth.ReconstructionSettings:
    filling = replace(FillingSettings(), **changes)
    return replace(WHOLE, depth_field=FieldSettings(ObservationSettings(()), filling), fit=None)


FITTING = FillingSettings.fitting
TERMS = {
    "the field alone": field_alone(),
    "    without fitting": field_alone(fitting=replace(FITTING, steps=0)),
    "    without its first prediction": field_alone(fitting=replace(FITTING, first_prediction=0)),
    "    without smoothness": field_alone(fitting=replace(FITTING, smoothness=0)),
    "    without edges": field_alone(inpainting=InpaintingSettings(rounds=0)),
}


def main(root: Path, /, every: int = 1, terms: bool = False) -> None:
    """ROOT is in the layout of `splatdepth eval captures`."""
    variants = {"feed-forward": None} | STAGES | (TERMS if terms else {})
    rows: dict[str, list[dict[str, float]]] = {label: [] for label in variants}
    for inputs, targets in read_cases(root, every):
        for label, settings in variants.items():
            scene = splatdepth.reconstruct(inputs, refine=bool(settings), settings=settings)
            rows[label].append({"psnr": score(scene.gaussians, targets)})
    print(table({label: mean_scores(each) for label, each in rows.items()}))


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
