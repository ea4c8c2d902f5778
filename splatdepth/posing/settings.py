"""The thresholds of posing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    most_photos: int = 2000
    side: int = 1280
    """The longer side at which features are found. A small subject needs as much."""
    small_side: int = 800
    """Doubling a picture finds finer features, which only one below this size is short of."""
    keyframes_per_second: float = 2
    """At a walk, views half a second apart differ by about 12 degrees, and still match well."""
    fewest_keyframes: int = 16
    most_keyframes: int = 150
    usual_focal: float = 0.85
    """In longer sides: between a phone's main camera and a kit lens."""
    calibrating: int = 5
    """So many photos tell a focal length better than their EXIF data do. Two tell nothing."""
    least_turn: float = 1
    """In degrees. Cameras that all face the same way within this cannot tell a focal length."""
    wide_turn: float = 5
    """Nor are those within this believed, if they halve or double it."""

    features: int = 3000
    contrast: float = 0.002
    """A third of COLMAP's least contrast, to find something on plain floors and walls."""
    reach: int = 3
    """Each picture is first matched with so many that follow it."""
    longer_reach: int = 8
    """For a keyframe that was lost: past a blur, but not round to a look-alike far side."""
    strangers: int = 40
    """A photo that was lost is matched with so many others."""

    loops: int = 3
    """Each picture is matched with so many more that the poses say show the same things."""
    thorough: int = 32
    """Up to so many photos are matched with all that the poses say show the same things."""
    loop_angle: float = 30
    """In degrees. SIFT seldom matches a point that is seen from directions further apart."""
    drift: float = 8
    """In degrees. A loop whose matches are further from where the poses put them is false."""

    surface_points: int = 20_000
    """So many triangulated points stand for all, when looking for floors and walls."""
    patches: int = 1000
    patch_points: int = 32
    """Enough for a plane to show through the noise of triangulation."""
    middle: float = 0.4
    """People keep their subject in this middle share of a picture's width and height."""
    distance: float = 4
    """From the cameras to the subject, in the world's unit: about where splat viewers start."""


SETTINGS = Settings()
