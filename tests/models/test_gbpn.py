import re

import pytest
import torch

from splatdepth.models.blocks.belief_propagation import PropagationConfig
from splatdepth.models.completion.gbpn import GBPN, DenseDepth, GBPNConfig
from splatdepth.models.completion.plane_fit import PlaneFit
from splatdepth.models.completion.stage import StageConfig
from splatdepth.training.completion_loss import probabilistic_loss

SWITCHES = [
    {},
    {"attention_stride": None},
    {"propagation": None},
    {"propagation": PropagationConfig(dynamic=False)},
    {"propagation": PropagationConfig(non_local_edges=0, diagonals=False)},
    {"sees_depth": True, "plane_cells": (3,)},
]


def frames(count=2):
    truth = 1 + torch.rand(count, 1, 19, 25)
    return torch.rand(count, 3, 19, 25), truth * (torch.rand_like(truth) < 0.1), truth


@pytest.mark.parametrize("switch", SWITCHES)
def test_every_parameter_of_every_ablation_gets_a_gradient(switch):
    model = GBPN(GBPNConfig((StageConfig((8, 16, 16), **switch),) * 2))
    (images, sparse, truth) = frames()
    sum(probabilistic_loss(answer, truth, 1.0) for answer in model(images, sparse)).backward()
    idle = [
        name
        for name, x in model.named_parameters()
        if x.grad is None or not x.grad.isfinite().all() or not x.grad.any()
    ]
    # A first stage with no plane fit has no slope to follow.
    slopeless = "plane_cells" not in switch
    assert [x for x in idle if not (slopeless and re.match("stages.0.*follow_slope", x))] == []


@pytest.mark.parametrize("diagonals", [(True, False), (False, True)])
def test_messages_pass_between_stages_with_and_without_diagonals(diagonals):
    stages = (StageConfig((8, 16), propagation=PropagationConfig(diagonals=x)) for x in diagonals)
    model, (images, sparse, _) = GBPN(GBPNConfig(tuple(stages))), frames()
    assert model.stages[1].continues and model(images, sparse)[1].depth.isfinite().all()


def test_a_batch_equals_one_frame_at_a_time():
    model, (images, sparse, _) = GBPN(GBPNConfig((StageConfig((8, 16, 16)),) * 2)), frames()
    singly = torch.cat([model(images[[i]], sparse[[i]])[-1].depth for i in range(2)])
    torch.testing.assert_close(model(images, sparse)[-1].depth, singly, atol=1e-4, rtol=0)


def test_the_paper_s_first_stage_never_sees_depth_and_hands_its_messages_on():
    model, (images, sparse, _), seen = GBPN(GBPNConfig((StageConfig((8, 16)),) * 2)), frames(), []
    for stage in model.stages:
        stage.propagation.register_forward_hook(
            lambda _, inputs, beliefs: seen.append((inputs, beliefs))
        )
    model(images, sparse), model(images, sparse.flip(3))
    (first, beliefs), (second, _), (first_again, _), (second_again, _) = seen
    assert torch.equal(first[0], first_again[0])
    assert not torch.equal(second[0], second_again[0])
    assert second[3] is beliefs


def test_a_plane_fit_follows_a_slope_between_sparse_points():
    y, x = torch.meshgrid(torch.arange(40.0), torch.arange(50.0), indexing="ij")
    plane, fit = (0.02 * x - 0.01 * y)[None, None], PlaneFit(8, 4).requires_grad_(False)
    fit.log_falloff.fill_(-2)
    known = (torch.rand_like(plane) < 0.1).float()
    planes = fit(torch.zeros(1, 8, 40, 50), torch.zeros(1, 3, 40, 50), plane * known, known)
    assert (planes.value - plane)[..., 8:-8, 8:-8].abs().mean() < 0.005
    assert planes.slope.mean((0, 2, 3)).tolist() == pytest.approx([0.02, -0.01], rel=0.3)


def test_the_probabilistic_loss_follows_its_formula():
    depth, logit, truth = (
        torch.tensor(x).view(1, 1, 1, 3) for x in ([3.0, 2, 9], [0.0, 0, 0], [1.0, 1, 0])
    )
    costs = (4 + 0.1 * 2) / 2, (1 + 0.1) / 2
    expected = 0.5 * sum(costs) / 2 + torch.tensor(2.0).log()
    torch.testing.assert_close(probabilistic_loss(DenseDepth(depth, logit), truth, 0.1), expected)
