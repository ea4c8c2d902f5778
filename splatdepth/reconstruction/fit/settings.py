"""What the fit does, and for how long."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Rates:
    """Adam's step for each kind of parameter."""

    position: float
    """In pixels."""
    rotation: float
    log_scale: float
    opacity_logit: float
    colour: float
    harmonics: float


@dataclass(frozen=True)
class LossSettings:
    structure: float = 0.2
    """SSIM's share, beside absolute error. It punishes the blur that the other puts up with."""
    squared: float = 0.0
    """The weight of squared error, under which a pixel that is nearly right stays as it is."""
    alpha: float = 0.5
    """Of the difference from a photo's own alpha. Colour alone cannot tell black from empty."""
    depth: float = 0.5
    """Of the distance from the matched depth at first. It falls to 0, as the photos take over.
    Without it a bright sky leaks through walls, and few views are fitted with floaters."""
    depth_tolerance: float = 0.03
    """As a share of the typical inverse depth. Matching is no finer, and the photos are."""
    only_where_sure: bool = False
    """Count colour by the depth's confidence, where an error is more likely one of depth."""


@dataclass(frozen=True)
class MoveSettings:
    """Of moving Gaussians to where the error is."""

    every: int = 50
    """Steps, in which the halves of a split Gaussian settle."""
    grown_by: float = 0.6
    until: float = 0.8
    """Shares of the fit: by which the budget is reached, and after which nothing more is split."""
    split_opacity: float = 0.7
    """Each half's share of the optical depth. They overlap, but not wholly."""
    clear_within: float = 0.5
    widest_there: float = 0.05
    """Within this share of the typical distance from a camera, a Gaussian's deviation is at most
    this share of its own. A wider one tints a single photo, and veils views from beside it."""


@dataclass(frozen=True)
class ExposureSettings:
    rate: float = 0.5
    """How far a photo's gain follows each new estimate of it. 0 corrects nothing."""
    neighbours: int = 8
    """The photos that each is compared with, itself among them."""
    tolerance: float = 0.03
    """The log of a gain that is left alone. Such a difference is more often light than exposure."""


@dataclass(frozen=True)
class PoseSettings:
    rate: float = 0.4
    """In pixels for each visit to a view, at first. 0 corrects nothing."""
    pull: float = 0.1
    """Towards the given pose, for each pixel from it. A blank photo's would otherwise wander."""
    start: float = 0.05
    trial: float = 0.45
    """Shares of the fit: from which the scene is sharp enough to judge by, and until which every
    correction is given the benefit of the doubt."""
    least_shift: float = 0.6
    """In pixels. A smaller correction is noise, and its camera goes back to the given pose."""


@dataclass(frozen=True)
class FitSettings:
    steps: int = 1300
    gaussians: int = 130_000
    """The most that there will be."""
    pixels: int = 600_000
    """Larger photos are reduced to this, since a step's time grows with it."""
    degree: int = 1
    """Of the harmonics. Each further one needs more photos, and makes the file much larger."""
    half_size: float = 0.5
    """The share of steps that come first, at half the size, and cost half as much."""
    first_rates: Rates = Rates(0.5, 0.025, 0.04, 0.15, 0.04, 0.006)
    last_rates: Rates = Rates(0.02, 0.005, 0.008, 0.04, 0.005, 0.001)
    """Far above 3DGS's, since there are few steps and the start is close."""
    betas: tuple[float, float] = (0.8, 0.99)
    """Little momentum, since each step is of another view."""
    floor: float = 1e-6
    """The gradient, summed over pixels, below which a parameter moves less than a full step."""
    fading: float = 0.005
    """A constant pull on opacity, which clears away what no photo needs."""
    faint: float = 0.03
    """The opacity below which a Gaussian is dropped."""
    longest: float = 6.0
    """A Gaussian's length over its width, at most. Needles fit photos, and look wrong between."""
    loss: LossSettings = LossSettings()
    moves: MoveSettings | None = MoveSettings()
    exposure: ExposureSettings = ExposureSettings()
    poses: PoseSettings = PoseSettings()
    on_the_clock: bool = False
    """Whether a refinement's `seconds` cut it short."""

    def rates(self, step: int, done: float) -> Rates:
        """Falling geometrically, and corrected for the bias of Adam's young moments."""
        young = (1 - self.betas[1] ** (step + 1)) ** 0.5 / (1 - self.betas[0] ** (step + 1))
        ends = zip(astuple(self.first_rates), astuple(self.last_rates), strict=True)
        return Rates(*(young * first ** (1 - done) * last**done for first, last in ends))

    @property
    def effort(self) -> float:
        """The whole fit's time, in that of one of its first steps."""
        return self.steps * (2 - self.half_size if self.half_size else 1)


POLISH = FitSettings(
    steps=16,
    half_size=0,
    first_rates=Rates(0.3, 0, 0.1, 0.6, 0.06, 0.06),
    last_rates=Rates(0.05, 0, 0.02, 0.12, 0.012, 0.012),
    betas=(0.3, 0.9),
    floor=0.2,
    fading=0,
    loss=LossSettings(squared=20, depth=0, only_where_sure=True),
    moves=None,
    exposure=ExposureSettings(rate=0),
    poses=PoseSettings(rate=0),
    on_the_clock=True,
)
"""For a pair's own Gaussians, which the head made without seeing how they blend. More steps would
paint over errors of depth, which a new viewpoint then exposes."""
