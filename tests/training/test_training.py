import time
from dataclasses import replace

import layouts
import pytest
import torch
from support import ROOT, python, write_recipe

from splatdepth import load_model
from splatdepth.training import loop
from splatdepth.training.clip_batches import ViewSampler
from splatdepth.training.completion import CompletionTask
from splatdepth.training.recipe import Schedule, read_recipe

RECIPES = sorted(
    str(path.relative_to(ROOT / "configs")) for path in (ROOT / "configs").rglob("*.yaml")
)
CPU = ("--device", "cpu")


def tiny_completion(path, steps=6, **changes):
    task = {
        "model": {"stages": [{"widths": [8, 16], "sees_depth": True}]},
        "data": {"frames": 2, "size": [24, 32]},
    }
    schedule = {"steps": steps, "warmup_steps": 2, "weight_averaging": 0.5} | changes
    return write_recipe(
        path, "completion.yaml", completion=task, schedule=schedule, checkpoint_every=2
    )


def weights(folder):
    return load_model(folder / loop.WEIGHTS).state_dict()


def assert_same_weights(a, b):
    torch.testing.assert_close(weights(a), weights(b), rtol=0, atol=0)


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_parses(name):
    assert read_recipe(ROOT / "configs" / name).schedule.steps > 100


@pytest.mark.parametrize(
    ("recipe", "model"),
    [
        ("lite-photos.yaml", "lite"),
        ("completion-streets.yaml", "completion"),
        ("monocular.yaml", "monocular"),
    ],
)
def test_the_shipped_weights_have_their_recipe_s_configuration(recipe, model):
    assert read_recipe(ROOT / "configs" / recipe).task.model == load_model(model).config


def test_lite_resumes_exactly(cli, refused, tmp_path):
    changes = {
        "initial_weights": None,
        "reconstruction": {"data": {"scenes": 1, "sizes": [[32, 40]]}},
    }
    recipe = write_recipe(tmp_path / "a.yaml", "lite.yaml", schedule={"steps": 4}, **changes)
    cli("train", recipe, "--out", tmp_path / "whole", *CPU)
    assert "after 2 steps" in cli(
        "train", recipe, "--out", tmp_path / "parts", "--stop-at", 2, *CPU
    )
    assert not torch.equal(*(weights(tmp_path / x)["head.head.weight"] for x in ("whole", "parts")))
    for _ in range(2):  # the second time there is nothing left to do
        assert "after 4 steps, of which 0" in cli(
            "train", recipe, "--out", tmp_path / "parts", *CPU
        )
        assert_same_weights(tmp_path / "whole", tmp_path / "parts")
    refused(
        "another recipe", "train", tiny_completion(tmp_path / "b.yaml"), "--out", tmp_path / "parts"
    )

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(tmp_path / "whole/logs")).Reload()
    assert len(events.Scalars("psnr")) == 4 and events.Tags()["images"] == ["preview"]


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path):
    command = (
        "-m",
        "splatdepth",
        "train",
        tiny_completion(tmp_path / "a.yaml", steps=40),
        *CPU,
        "--out",
    )
    whole, run = (python(*command, tmp_path / name, wait=False) for name in ("whole", "killed"))
    while not (tmp_path / "killed" / loop.CHECKPOINT).exists() and run.poll() is None:
        time.sleep(0.01)
    time.sleep(0.1)
    run.kill()
    assert run.wait() != 0 and not (tmp_path / "killed" / loop.WEIGHTS).exists()
    python(*command, tmp_path / "killed", "--workers", 1)
    assert whole.wait() == 0
    assert_same_weights(tmp_path / "whole", tmp_path / "killed")


def test_two_processes_get_the_gradients_of_one(cli, tmp_path):
    changes = {"reconstruction": {"data": {"scenes": 2, "sizes": [[32, 32]]}}}
    recipe = write_recipe(
        tmp_path / "a.yaml",
        "lite-matching.yaml",
        schedule={"steps": 1, "gradient_clip": 1e9},
        **changes,
    )
    cli("train", recipe, "--out", tmp_path / "one", *CPU)
    python("-m", "splatdepth", "train", recipe, "--out", tmp_path / "two", "--devices", 2, *CPU)
    # After one step, the momentum is a multiple of the gradient.
    one, two = (
        torch.cat(
            [
                state["momentum"].flatten()
                for state in torch.load(tmp_path / x / loop.CHECKPOINT)["optimizer_states"][0][
                    "state"
                ].values()
            ]
        )
        for x in ("one", "two")
    )
    assert (one - two).norm() < 1e-3 * one.norm()


def test_steps_that_are_not_finite_are_skipped_and_counted(tmp_path, monkeypatch):
    losses, factors = CompletionTask.losses, iter([1, torch.nan, 1, torch.inf, 1, 1])

    def sometimes_broken(*arguments):
        figures, preview = losses(*arguments)
        return {"loss": figures["loss"] * next(factors)}, preview

    monkeypatch.setattr(CompletionTask, "losses", sometimes_broken)
    assert loop.train(read_recipe(tiny_completion(tmp_path / "a.yaml")), tmp_path).skipped == 2
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())


def test_a_time_budget_ends_the_run_and_the_schedule_fits_it(tmp_path):
    recipe = replace(
        read_recipe(tiny_completion(tmp_path / "a.yaml", steps=10**6, minutes=0.005)),
        mixed_precision=True,
    )
    steps = loop.train(recipe, tmp_path).global_step
    assert 0 < steps < 1000 and loop.train(recipe, tmp_path).global_step == steps
    for one_cycle in (False, True):
        schedule = Schedule(10**6, 1.0, minutes=1, one_cycle=one_cycle, decay_share=1)
        assert [schedule.factor(50, seconds) for seconds in (0, 30, 60)] == pytest.approx(
            [1, 0.5, 0], abs=1e-3
        )


@pytest.mark.parametrize("benchmark", ["nyu", "kitti"])
def test_the_paper_s_completion_recipes_train_and_their_weights_evaluate(cli, tmp_path, benchmark):
    root = getattr(layouts, benchmark)(tmp_path / "data")
    data = {"root": str(root), "frames": 1, "size": [32, 48]}
    recipe = write_recipe(
        tmp_path / "a.yaml",
        f"gbpn-{benchmark}.yaml",
        completion={"data": data},
        schedule={"steps": 2},
    )
    assert "after 2 steps, of which 0" in cli("train", recipe, "--out", tmp_path)
    assert "scored 2" in cli(
        "eval", "kitti", layouts.kitti(root), "--model", tmp_path / loop.WEIGHTS, "--out", tmp_path
    )


@pytest.mark.parametrize(
    "name",
    [
        "idesplat-propagation.yaml",
        "lite-finetune.yaml",
        *(
            pytest.param(x, marks=pytest.mark.slow)
            for x in RECIPES
            if "ablations" in x or x.endswith(("-acid.yaml", "-re10k.yaml"))
        ),
    ],
)
def test_recipes_for_real_clips_train(scene, tmp_path, offline_vgg, name):
    root = layouts.raw_re10k(
        tmp_path / "data", {"short": scene.views[:2], "clip": scene.views[[0, 2, 1]]}
    )
    sampler = {"first_gaps": [2, 2], "last_gaps": [2, 2], "targets": 1}
    data = {"source": "re10k", "root": str(root), "scenes": 1, "size": [32, 32], "sampler": sampler}
    changes = {
        "initial_weights": None,
        "pretrained_parts": [],
        "novel_views": {"data": data},
        "schedule": {"steps": 2},
    }
    run = loop.train(read_recipe(write_recipe(tmp_path / "a.yaml", name, **changes)), tmp_path)
    assert (run.global_step, run.skipped) == (2, 0)
    first = next(
        x for key, x in run.model.named_parameters() if "encoder" in key or "backbone" in key
    )
    assert next(iter(run.trainer.optimizers[0].state[first].values())).any()


def test_depth_anything_s_own_file_initialises_the_transformer(idesplat, tmp_path):
    import copy

    from splatdepth.training.novel_views import load_pretrained_part

    state = {
        "pretrained.blocks.3.ls2.gamma": torch.rand(384),
        "depth_head.scratch.layer2_rn.weight": torch.rand(64, 96, 3, 3),
    }
    torch.save(state | {"pretrained.mask_token": torch.zeros(1, 384)}, tmp_path / "a.pth")
    load_pretrained_part(model := copy.deepcopy(idesplat), tmp_path / "a.pth")
    torch.testing.assert_close(
        [model.depth.vit.blocks[3].scale2, model.depth.dpt.taps[1][2].weight], list(state.values())
    )


@pytest.mark.parametrize(("step", "gaps"), [(0, (25, 45)), (15_000, (35, 90)), (10**6, (45, 99))])
def test_the_view_sampler_widens_its_gap(step, gaps):
    import numpy as np

    rng = np.random.default_rng(0)
    draws = np.array([ViewSampler().sample(rng, 100, step) for _ in range(1500)])
    assert ((draws[:, 1] - draws[:, 0]).min(), (draws[:, 1] - draws[:, 0]).max()) == gaps
    assert (draws[:, :1] <= draws).all() and (draws <= draws[:, 1:2]).all() and draws.max() == 99


def test_a_misspelt_setting_is_named(refused, tmp_path):
    refused(
        "learning_rat",
        "train",
        write_recipe(tmp_path / "a.yaml", "lite.yaml", schedule={"learning_rat": 1}),
    )
