import functools
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from jaxtyping import install_import_hook

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

# Shapes are checked at run time everywhere but in compiled kernels.
_CHECKED = ["geometry", "models", "rendering", "ops.warp", "ops.propagation", "ops.reference"]
install_import_hook([f"splatdepth.{name}" for name in _CHECKED], "shape_checker.check")

settings.register_profile("quick", max_examples=12, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    torch.set_flush_denormal(False)  # the train command sets it, for what is then this process


@pytest.fixture(autouse=True, scope="session")
def _no_download_by_default():
    """`refine=True` takes the shipped estimator, as it does offline."""
    from splatdepth.models.monocular import loading

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            loading, "_default", functools.wraps(loading._default.__wrapped__)(lambda: "monocular")
        )
        yield


@pytest.fixture(scope="session")
def shared():
    """Real data and golden vectors that cannot be part of the repository."""
    if not os.environ.get("SPLATDEPTH_SHARED"):
        pytest.skip("SPLATDEPTH_SHARED is not set")
    return Path(os.environ["SPLATDEPTH_SHARED"]).resolve()


@pytest.fixture(scope="session")
def scene():
    """Two input views, and two between them."""
    from splatdepth.procedural.scenes import generate_scene

    return generate_scene(1022, views=4, height=96, width=128)


@pytest.fixture
def capture(scene, tmp_path):
    from support import write_capture

    return write_capture(scene.views, tmp_path / "capture")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns what it printed."""
    from splatdepth.cli import main

    def run(*arguments):
        main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return run


@pytest.fixture
def refused(cli):
    """Asserts that a command fails with one line that matches a pattern."""

    def run(pattern, *arguments):
        with pytest.raises(SystemExit, match=rf"\Aerror: [^\n]*{pattern}[^\n]*\Z"):
            cli(*arguments)

    return run


@pytest.fixture(scope="session")
def idesplat():
    """The published architecture, with weights that depend only on their names."""
    from support import seeded_idesplat

    return seeded_idesplat()


@pytest.fixture(scope="session")
def offline_vgg(tmp_path_factory):
    """Stands in for the hub's VGG with seeded weights under the same names."""
    import torchvision
    from safetensors.torch import save_file

    torch.manual_seed(0)
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    for layer in features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    path = tmp_path_factory.mktemp("vgg") / "model.safetensors"
    save_file(features.state_dict(prefix="features."), path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("splatdepth.benchmarks.image_metrics.fetch", lambda *_: path)
        yield features
