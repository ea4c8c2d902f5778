"""The 8-neighbour grid that belief propagation runs on."""

NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))
"""(down, right) steps to a pixel's neighbours. Entries k and 7 - k are opposite."""

SWEEPS = ((2, 4, 7), (5, 6, 7), (0, 3, 5), (0, 1, 2))
"""The neighbours that a pixel sends to, in sweeps that run right, down, left and up."""

STRAIGHT = (3, 1, 4, 6)
"""Without diagonals, the one neighbour that a pixel hears from in each of those sweeps."""


def course(k: int, height: int, width: int) -> tuple[int, int, int, int, int]:
    """Sweep k's first pixel, steps to the next line and along one, line count and length."""
    if k % 2 == 0:
        return (0 if k < 2 else width - 1), (1 if k < 2 else -1), width, width, height
    return (0 if k < 2 else (height - 1) * width), (width if k < 2 else -width), 1, height, width
