import io
import re
import time
from dataclasses import replace

import layouts
import pytest
import torch
from lightning.pytorch.strategies import SingleDeviceStrategy
from support import ROOT, python, write_capture, write_recipe
from tqdm import tqdm

from splatdepth import InputError, Views, load_model, save_model
from splatdepth.benchmarks.options import Cluster
from splatdepth.formats.record import RECORD
from splatdepth.models.loading import start_from
from splatdepth.models.monocular.small import Monocular, MonocularConfig
from splatdepth.training import loop
from splatdepth.training.clip_batches import ClipBatchConfig, ClipBatches, ViewSampler
from splatdepth.training.completion import CompletionTask
from splatdepth.training.module import Training
from splatdepth.training.networks import resumed_network
from splatdepth.training.order import Share
from splatdepth.training.recipe import SEEDS, Schedule, read_recipe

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
        path,
        "completion.yaml",
        completion=task,
        schedule=schedule,
        checkpoint_every=2,
        validation_batches=1,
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
        ("lite-sixth.yaml", "lite"),
        ("completion-longer.yaml", "completion"),
        ("monocular.yaml", "monocular"),
        ("dino-head.yaml", "dino-head"),
    ],
)
def test_the_shipped_weights_have_their_recipe_s_configuration(recipe, model):
    config = load_model(model).config
    if model == "completion":  # calibrated after training
        config = replace(config, calibration=())
    assert read_recipe(ROOT / "configs" / recipe).task.build_model().config == config


def test_lite_resumes_exactly(cli, refused, tmp_path):
    changes = {
        "initial_weights": None,
        "validation_batches": 1,
        "replay": {"uses": 3, "gap": 1},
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
    assert [event.step for event in events.Scalars("validation/psnr")] == [0, 4]


@pytest.mark.slow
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
    changes = {
        "reconstruction": {"data": {"scenes": 2, "sizes": [[32, 32]]}},
        "validation_batches": 1,
    }
    recipe = write_recipe(
        tmp_path / "a.yaml",
        "lite-matching.yaml",
        schedule={"steps": 1, "gradient_clip": 1e9},
        **changes,
    )
    alone = cli("train", recipe, "--out", tmp_path / "one", *CPU)
    one_task = {"SLURM_NTASKS": "1", "SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0"}
    options = ("--out", tmp_path / "two", "--devices", 2, *CPU)
    together = python("-m", "splatdepth", "train", recipe, *options, **one_task)
    assert len(list((tmp_path / "two").glob(".*"))) == 1  # the record, and no process's stage
    first, second = (float(re.findall(r"step 0: loss ([^,]+)", x)[0]) for x in (alone, together))
    assert first == pytest.approx(second, rel=0.05)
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
    recipe = replace(read_recipe(tiny_completion(tmp_path / "a.yaml")), validation_batches=0)
    assert loop.train(recipe, tmp_path).skipped == 2
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())


def test_a_time_budget_ends_the_run_and_the_schedule_and_the_bar_fit_it(tmp_path, monkeypatch):
    bar = tqdm(total=1, file=io.StringIO())
    monkeypatch.setattr(loop, "track", lambda *given, **_: bar.reset(given[2]) or bar)
    recipe = replace(
        read_recipe(tiny_completion(tmp_path / "a.yaml", steps=10**6, minutes=0.005)),
        mixed_precision=True,
    )
    steps = loop.train(recipe, tmp_path).global_step
    assert bar.n == bar.total > 1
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
        validation_batches=1,
    )
    printed = cli("train", recipe, "--out", tmp_path)
    assert "after 2 steps, of which 0" in printed and "validation at step 2: loss" in printed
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
        "validation_batches": 1,
        "pretrained_parts": [],
        "novel_views": {"data": data},
        "schedule": {"steps": 2},
    }
    run = loop.train(read_recipe(write_recipe(tmp_path / "a.yaml", name, **changes)), tmp_path)
    assert (run.global_step, run.skipped) == (2, 0)
    assert "validation/psnr" in (tmp_path / "logs/version_0/metrics.csv").read_text()
    first = next(
        x for key, x in run.model.named_parameters() if "encoder" in key or "backbone" in key
    )
    # Either optimiser's running mean of the gradient, which stays 0 unless one arrives.
    state = run.trainer.optimizers[0].state[first]
    assert state.get("exp_avg", state.get("momentum")).abs().max() > 0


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


def test_held_out_frames_of_a_capture_are_validated_on_and_never_trained_on(scene, tmp_path):
    shades = torch.arange(14.0)[:, None, None, None].expand(14, 3, 16, 16) / 255
    write_capture(Views(shades, scene.views.cameras[[0, 1] * 7].resized(16, 16)), tmp_path / "a")
    sampler = ViewSampler((2, 4), (2, 4))
    config, seen = ClipBatchConfig("captures", tmp_path, 20, (16, 16), sampler), {}
    for held_out, part in ((False, slice(None)), (True, slice(2, None))):
        batch = ClipBatches(config, 0, Share(), held_out=held_out)[0]
        seen[held_out] = {round(255 * x.max().item()) for v in batch.scenes for x in v.images[part]}
    assert len(seen[True]) == 2 and seen[False] == set(range(14)) - seen[True]


def test_a_run_keeps_others_weights_and_the_caller_s_seed(refused, cli, tmp_path):
    out, recipe = tmp_path / "run", tiny_completion(tmp_path / "a.yaml", steps=3)
    command, state = ("train", recipe, "--out", out, *CPU), torch.get_rng_state()
    printed = cli(*command, "--stop-at", 2)
    assert torch.equal(state, torch.get_rng_state())

    saved = load_model(out / loop.WEIGHTS)  # the average, which is what is validated too
    task = read_recipe(recipe).task
    figures, _ = task.losses(saved, task.batches(SEEDS, Share(), held_out=True)[0])
    assert f"validation at step 2: loss {figures['loss']:.4g}," in printed

    (out / RECORD).unlink()  # as release 0.2.0 left a run
    assert "after 3 steps" in cli(*command)
    trained = (out / loop.WEIGHTS).read_bytes()
    (out / loop.WEIGHTS).write_text("mine")
    refused("model.safetensors would be overwritten.*--overwrite", *command)
    (out / loop.WEIGHTS).write_bytes(trained)
    (out / loop.CHECKPOINT).unlink()
    refused("has no checkpoint.*--overwrite", *command)
    further = write_recipe(tmp_path / "b.yaml", recipe, initial_weights=str(out / loop.WEIGHTS))
    refused("is an input", "train", further, "--out", out, "--overwrite")
    assert (out / loop.WEIGHTS).read_bytes() == trained
    assert "after 1 steps" in cli(*command, "--overwrite", "--stop-at", 1)


def test_the_weight_average_is_kept_on_the_device_that_trains(tmp_path, monkeypatch):
    monkeypatch.setattr(
        SingleDeviceStrategy, "root_device", property(lambda _: "meta", lambda *_: 0)
    )
    recipe = read_recipe(tiny_completion(tmp_path / "a.yaml"))
    trainer = loop._trainer(recipe, tmp_path, Cluster("cpu"), None)
    trainer.callbacks[0].setup(trainer, Training(recipe, 0), "fit")
    assert next(trainer.callbacks[0]._average_model.parameters()).is_meta


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("schedule: {learning_rat: 1}", "learning_rat"),
        ("schedule: {learning_rate: .nan}", "learning_rate must be positive"),
        ("schedule: {minutes: 0}", "minutes must be positive"),
        ("schedule: {weight_averaging: 1}", "weight_averaging"),
        ("checkpoint_every: 0", "checkpoint_every"),
        ("seed: -1", "seed must be from 0"),
        ("seed: 1\nseed: 2", "seed is given twice"),
        ("seed: 2027-13-01", "month"),
        ("reconstruction: {data: {sizes: [[128]]}}", "a size is"),
        ("seed: " + "[" * 600, "nested too deeply"),
        ("seed: &loop [*loop]", "more than 10000 values"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_recipe_gets_one_line(refused, tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(f"extends: {ROOT / 'configs/lite.yaml'}\n{text}")
    refused(f"a.yaml.*{cause}", "train", tmp_path / "a.yaml", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_widened_layer_gives_its_old_outputs_whatever_its_new_inputs_are(tmp_path):
    narrow, wide = (Monocular(MonocularConfig(widths)) for widths in ((4, 8), (6, 12)))
    save_model(narrow, path := str(tmp_path / "narrow.safetensors"))
    with pytest.raises(InputError, match="other sizes"):
        start_from(wide, path)
    start_from(wide, path, widen=True)
    photo = torch.rand(1, 3, 16, 16)
    torch.testing.assert_close(wide.encode(photo)[1][:, :8], narrow.encode(photo)[1])
    assert wide.encode(photo)[1][:, 8:].std() > 0.01


def test_a_recipe_for_a_narrower_lite_fine_tunes_the_shipped_one_and_resumes(tmp_path):
    changes = {"initial_weights": "lite", "validation_batches": 0, "schedule": {"steps": 2}}
    changes["reconstruction"] = {"data": {"scenes": 1, "sizes": [[32, 32]]}}
    recipe = read_recipe(write_recipe(tmp_path / "a.yaml", "lite.yaml", **changes))
    loop.train(recipe, tmp_path, stop_at=1)
    run = loop.train(recipe, tmp_path)
    assert run.global_step == 2 and run.model.config == load_model("lite").config


def test_fine_tuning_that_release_0_2_paused_resumes_with_that_release_s_network(tmp_path):
    torch.save({"state_dict": {}}, path := tmp_path / "checkpoint.ckpt")
    network = resumed_network(read_recipe(ROOT / "configs/lite-finetune.yaml"), path)
    assert network.config == read_recipe(ROOT / "configs/lite-photos.yaml").task.model
