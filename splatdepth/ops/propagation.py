"""Message passing on a Gaussian Markov random field over pixels.

A Gaussian is held in information form, as the pair (precision x mean, precision), so that
multiplying Gaussians is adding them and zeros mean "nothing known".
"""

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float
from torch import Tensor

from splatdepth.geometry.constants import constant
from splatdepth.ops.dispatch import backend, has_kernels
from splatdepth.ops.reference import propagation as reference
from splatdepth.ops.scan import sweep_straight


def sweep(
    evidence: Float[Tensor, "image height width 2"],
    messages: Float[Tensor, "image height width 2 8"],
    weight: Float[Tensor, "image height width 8"],
    difference: Float[Tensor, "image height width 8"],
    damping: Float[Tensor, "image height width 4"],
    *,
    diagonals: bool = True,
) -> Float[Tensor, "image height width 2 8"]:
    """Update the local messages by serial sweeps to the right, down, left and up.

    Messages and edges are stored at the receiver, in the order of `grid.NEIGHBOURS`. An edge says,
    with precision `weight` > 0, that the receiver exceeds that neighbour by `difference`. `damping`
    is the share of the old message that each sweep keeps.

    `diagonals=False` promises that the diagonal edges and messages are next to nothing. Where there
    is no kernel, a scan then takes the place of the loop over lines.
    """
    scanned = not diagonals and not has_kernels(evidence)
    run = sweep_straight if scanned else backend("propagation", evidence).sweep
    return run(evidence, messages, weight, difference, damping)


def pass_non_local(
    belief: Float[Tensor, "image height width 2"],
    offset: Float[Tensor, "image height width edge 2"],
    weight: Float[Tensor, "image height width edge"],
    difference: Float[Tensor, "image height width edge"],
) -> Float[Tensor, "image height width 2 edge"]:
    """One-way messages to all pixels at once, from the beliefs `offset` (right, down) away."""
    _, height, width, _ = belief.shape
    rows, columns = (torch.arange(n, device=belief.device) + 0.5 for n in (height, width))
    centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)[:, :, None]
    grid = (centres + offset) * constant((2 / width, 2 / height), belief) - 1
    senders = F.grid_sample(belief.permute(0, 3, 1, 2), grid.flatten(2, 3), align_corners=False)
    senders = rearrange(senders, "n two h (w edge) -> n h w two edge", w=width)
    return reference.pass_message(senders, weight, difference)
