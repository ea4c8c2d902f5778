"""Every threshold of depth completion, with its reason. An ablation is a changed setting."""

from dataclasses import dataclass, field, replace

from splatdepth.models.monocular.settings import FittingSettings, InpaintingSettings


@dataclass(frozen=True)
class ScanSettings:
    drop_hidden: bool = True
    """Whether to drop the returns that the scanner saw and the camera cannot."""
    gap: float = 1.1
    """How many times nearer a surface must be to hide a point, or a slope would hide itself."""
    thickness: float = 1.5
    """How many times its own depth a surface is taken to reach back. A ray further back passes."""
    margin: float = 0.25
    """Degrees by which a surface may reach past its last return: half a 64-line scanner's step."""
    footprint: float = 2.0
    """Degrees around a return that it stands for, if no other is closer. A 16-line scanner's lines
    are this far apart."""


@dataclass(frozen=True)
class JudgeSettings:
    overrule_above: float = 0.14
    """The chance of being wrong past which a measurement is dropped. It is low since `trust` keeps
    the chances low, and a wrong one that is believed costs twice as much as a right one lost."""
    trust: float = 2.5
    """A frame's share of errors is taken to be this many times less than it seems. Right points on
    a thin thing all surprise together, and would otherwise pass for a faulty sensor."""
    lonely: float = 7.0
    """Measurements this many pixels from their neighbours get a share of errors of their own, or a
    dense map's good name would cover the strays in its holes."""


@dataclass(frozen=True)
class SizeSettings:
    most_pixels: int = 1_000_000
    """That the network works on in one frame. It bounds memory."""
    least_pixels: int = 50_000
    """That sparse input is shrunk to. Below it, edges lose more than the gaps gain."""
    reduction: int | None = None
    """Shrink by this factor, whatever the size and the gaps."""
    batch: int = 2_000_000
    """Pixels in a batch on a GPU, where each image's sweeps leave most of the device idle."""
    cpu_batch: int = 150_000
    """On a CPU, larger batches fall out of its caches."""
    bfloat16_from: int | None = 250_000
    """Pixels from which a CPU that has bfloat16 runs the network's U-Nets in it. Smaller frames
    are quick as it is, and keep float32's repeatability. None is never."""


@dataclass(frozen=True)
class FieldSettings:
    fitting: FittingSettings = field(default=FittingSettings())
    inpainting: InpaintingSettings = field(default=InpaintingSettings(edge=0.5))
    network: float = 2.0
    """The precision of the network's own answer where it is sure. The field's is 1."""
    measured: float = 100.0
    """And that of a measurement."""


@dataclass(frozen=True)
class Settings:
    scan: ScanSettings = ScanSettings()
    judge: JudgeSettings | None = JudgeSettings()
    """None believes every measurement."""
    size: SizeSettings = SizeSettings()
    field: FieldSettings = FieldSettings()
    cloud_confidence: float = 0.82
    """The least confidence of a cloud's points. Trails behind edges and the sky fall below it."""
    keep_measurements: bool = False
    """Put the measurements into the answer, even for a network that gives its own values there."""

    def keeping_measurements(self) -> "Settings":
        scan = replace(self.scan, drop_hidden=False)
        return replace(self, scan=scan, judge=None, keep_measurements=True)


DEFAULTS = Settings()
