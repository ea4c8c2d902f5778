"""How a neural depth field is fitted and used. The command line reads these without torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Look:
    scale: float = 1.0
    """Of the picture that the estimator gets, over its usual size."""
    mirrored: bool = False
    degrees: float = 0.0
    crop: float = 1.0
    """The share of each side that is seen."""
    position: tuple[float, float] = (0.0, 0.0)
    """Of that part, from -1 at the left or top edge to 1 at the other."""


LOOKS = (
    Look(),
    Look(1.1, mirrored=True, degrees=3),
    Look(0.9, degrees=4, crop=0.8, position=(-1, 0.5)),
    Look(0.9, mirrored=True, degrees=-4, crop=0.8, position=(1, -0.5)),
)


@dataclass(frozen=True)
class FittingSettings:
    looks: tuple[Look, ...] = LOOKS
    """The first must show the whole photo."""
    steps: int = 60
    """For one photo. Several take fewer each, since they share the head."""
    enough: float = 130.0
    """Sure pixels. Fewer get fewer steps, or the field would bend itself round each one."""
    rate: float = 0.8
    """A share of the estimator's usual one."""
    pixels: int = 20_000
    """At which the loss is taken. The estimators resolve no finer."""
    small: float = 0.02
    """An error up to which the cost is squared, and past which it is absolute."""
    first_prediction: float = 0.03
    """The pull towards the shapes that the estimator gave before it was fitted."""
    smoothness: float = 0.1
    relief: float = 0.15
    """The evidence, as a sum of squared nearness, that it takes to change the relief."""


@dataclass(frozen=True)
class InpaintingSettings:
    edge: float = 2.0
    """The precision of an edge inside one surface. The field's own term has 1."""
    colour: float = 10.0
    step: float = 30.0
    """How fast an edge weakens with the change across it of colour, and of the field's nearness."""
    rounds: int = 2
