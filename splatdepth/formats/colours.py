"""HDR and wide-gamut pictures, brought to ordinary colours by ITU-R BT.2100's curves."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, UInt8, UInt16

_SRGB, _PQ, _HLG = 13, 16, 18
_GAMMA = 2.4  # of ordinary video, by BT.1886
_WHITE = 203  # in candelas a square metre: where BT.2408 puts white paper in an HDR picture
_KNEE = 0.8  # of that white. Brighter light is compressed, so that highlights keep some detail.
_TO_BT709 = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0982]],
}  # from BT.2020, and from Display P3


def _light(signal: Float[np.ndarray, " level"], curve: int) -> Float[np.ndarray, " level"]:
    """As a display gives it off, with 1 for white."""
    if curve == _PQ:
        power = signal ** (32 / 2523)
        ratio = (power - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * power)
        return 10_000 / _WHITE * ratio ** (8192 / 1305)
    if curve == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return 1000 / _WHITE * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    if curve == _SRGB:
        return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return signal**_GAMMA


@dataclass(frozen=True)
class Colours:
    """By the numbers of ITU-T H.273, which videos and some photos carry."""

    curve: int
    primaries: int

    @property
    def are_ordinary(self) -> bool:
        return self.curve not in (_PQ, _HLG) and self.primaries not in _TO_BT709

    def to_ordinary(self, picture: UInt16[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "h w 3"]:
        """One fixed mapping, so that a surface has the same colour in every frame."""
        light = _light(np.linspace(0, 1, 2**16), self.curve).astype(np.float32)[picture]
        if self.primaries in _TO_BT709:
            light = light @ np.array(_TO_BT709[self.primaries], np.float32).T
        if self.curve in (_PQ, _HLG):
            excess = (light - _KNEE).clip(0)
            light -= excess**2 / (excess + 1 - _KNEE)
        light = light.clip(0, 1)
        signal = light ** (1 / _GAMMA)
        if self.curve == _SRGB:
            signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * signal - 0.055)
        return (255 * signal).round().astype(np.uint8)
