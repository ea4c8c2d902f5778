"""Muon: momentum, orthogonalised for matrices, with Adam for all other parameters.

On budgets of a few thousand steps it gets much further than Adam alone. torch's own Muon takes no
convolution weights and always iterates in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al., "Muon", 2024
_MOMENTUM, _SECOND_MOMENT = 0.92, 0.99


def orthogonalise(matrix: Float[Tensor, "row column"]) -> Float[Tensor, "row column"]:
    """Move every singular value to about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    # With a smaller floor, momentum that has all but died away would still take full steps.
    matrix = matrix / (matrix.norm() + 1e-5)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(
        self, parameters: Iterable[Tensor], lr: float, weight_decay: float, *, reduced: bool = False
    ) -> None:
        """`reduced` orthogonalises in bfloat16."""
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if reduced else torch.float32

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    update = self._update(parameter, parameter.grad, group["weight_decay"])
                    parameter.sub_(update, alpha=group["lr"])
        return loss

    def _update(self, parameter: Tensor, grad: Tensor, weight_decay: float) -> Tensor:
        state = self.state[parameter]
        momentum = state.setdefault("momentum", torch.zeros_like(grad)).lerp_(grad, 1 - _MOMENTUM)
        if grad.ndim > 1 and len(grad) > 2:
            matrix = grad.lerp(momentum, _MOMENTUM).flatten(1)
            # Scaled to the size of Adam's steps, so that one learning rate serves both.
            update = orthogonalise(matrix.to(self.dtype)).float() * 0.2 * max(matrix.shape) ** 0.5
            return update.reshape(grad.shape).add(parameter, alpha=weight_decay)
        state["steps"] = steps = state.get("steps", 0) + 1
        square = state.setdefault("square", torch.zeros_like(grad))
        square.lerp_(grad.square(), 1 - _SECOND_MOMENT)
        spread = (square / (1 - _SECOND_MOMENT**steps)).sqrt()
        return momentum / (1 - _MOMENTUM**steps) / (spread + 1e-8)
