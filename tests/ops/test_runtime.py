import importlib
import multiprocessing
import sys
import weakref

import numba
import numpy as np
import pytest
import torch
from support import ROOT, python

from splatdepth.ops.cpu.runtime import kernel
from splatdepth.ops.cpu.threads import launch

SOURCES = {
    "__init__": "",
    "constants": "STEP = 1",
    "helpers": """
from toy.constants import STEP
from splatdepth.ops.cpu.runtime import inlined
advance = inlined(lambda x: x + STEP)
""",
    "main": """
from toy.helpers import advance
from splatdepth.ops.cpu.runtime import kernel
@kernel
def step(x):
    return advance(x)
""",
    "unrelated": "STEP = 1",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "toy"
    folder.mkdir()
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return folder


def run_afresh():
    """The kernel's answer, and whether it came from the disk."""
    try:
        importlib.import_module("toy.unrelated")
        step = importlib.import_module("toy.main").step
        return step(10), bool(step.stats.cache_hits)
    finally:
        for name in ("toy", *(f"toy.{name}" for name in SOURCES)):
            sys.modules.pop(name, None)


@pytest.mark.parametrize("read_only", [False, True])
def test_a_kernel_is_compiled_again_just_when_a_file_that_it_imports_changes(
    package, read_only, monkeypatch
):
    if read_only:
        (package / "__pycache__").touch()  # unlike a permission, this also stops root
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(package.parent / "elsewhere"))
    assert run_afresh() == (11, False)
    (package / "unrelated.py").write_text("STEP = 2")
    assert run_afresh() == (11, True)
    (package / "constants.py").write_text("STEP = 2")
    assert run_afresh() == (12, False)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the user's cache cannot be moved")
def test_kernels_run_where_nothing_can_be_written(package, monkeypatch):
    (package / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(package / "__pycache__"))
    assert [run_afresh(), run_afresh()] == [(11, False)] * 2


@kernel
def count_up(first, stop, values, rounds):
    for index in range(first, stop):
        for _ in range(rounds):
            values[index] = values[index] + 1


def counted(rounds):
    values = torch.zeros(4)
    launch(count_up, len(values), values, rounds)
    return values.tolist()


@pytest.mark.parametrize("threads", [1, 2, 3, 9])
def test_every_task_is_done_once_on_any_number_of_threads(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    assert counted(1) == [1] * 4


def test_an_error_on_another_thread_reaches_the_caller(monkeypatch):
    def loop(first, stop):
        if first:
            raise MemoryError

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    with pytest.raises(MemoryError):
        launch(loop, 2)


def test_a_launch_keeps_no_array_alive(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    values = np.zeros(4, np.float32)
    alive = weakref.ref(values)
    counted(1)  # compiling leaves cycles of its own
    launch(count_up, len(values), values, 1)
    del values
    assert alive() is None


def in_a_new_process(code, **environment):
    """Numba chooses and starts its pool once in a process."""
    start = f"import sys; sys.path.append({str(ROOT / 'tests')!r}); from ops.test_runtime import *"
    return python("-c", start + code, **environment).split()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs_a_kernel_that_its_parent_has_run():
    assert counted(3) == [3] * 4
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(int(counted(7)[-1]))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 7


def test_two_threads_launch_at_once_on_the_plainest_pool():
    code = """
from concurrent.futures import ThreadPoolExecutor
torch.set_num_threads(2)
with ThreadPoolExecutor(2) as threads:
    print({sum(values) for values in threads.map(counted, [1_000_000] * 20)})
"""
    assert in_a_new_process(code, NUMBA_THREADING_LAYER="workqueue") == ["{4000000.0}"]


def test_kernels_leave_the_host_s_thread_counts_alone():
    code = """
torch.set_num_threads(2)
counted(1)
print(torch.get_num_threads(), numba.get_num_threads())
"""
    assert in_a_new_process(code, NUMBA_NUM_THREADS="3") == ["2", "3"]
