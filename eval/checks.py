"""How often the check on views is right about real photos, as they are and with planted faults."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import tyro
from torch import Tensor

from splatdepth import InputError, Views, load_views
from splatdepth.benchmarks.datasets.captures import Captures
from splatdepth.benchmarks.report import table
from splatdepth.geometry.cameras import swap_opengl_and_opencv as swap_axes
from splatdepth.geometry.rotations import quaternion_to_matrix
from splatdepth.reconstruction.pose_checks import CheckSettings, judge_views


@dataclass(frozen=True)
class Example:
    kind: str
    views: Views
    wrong: frozenset[int] | None = frozenset()
    """The views to leave out. None if the capture is to be refused."""


def posed(views: Views, poses: Tensor) -> Views:
    return replace(views, cameras=replace(views.cameras, camera_to_world=poses))


def roughened(views: Views, degrees: float) -> Views:
    """Each camera turned at random, by so much as a root mean square."""
    halves = torch.randn(len(views), 3).deg2rad() * degrees / 2 / 3**0.5
    poses = views.cameras.camera_to_world.clone()
    poses[:, :3, :3] @= quaternion_to_matrix(torch.cat([halves[:, :1] ** 0, halves], 1).double())
    return posed(views, poses)


def pair_examples(views: Views) -> Iterator[Example]:
    poses = views.cameras.camera_to_world
    yield Example("pair", views)
    yield Example("pair, poses off by 0.5 degrees", roughened(views, 0.5))
    yield Example("pair, inverted", posed(views, poses.inverse()), None)
    in_opengl = swap_axes(swap_axes(poses).inverse())
    yield Example("pair, inverted in OpenGL's axes", posed(views, in_opengl), None)
    yield Example("pair, axes swapped", posed(views, swap_axes(poses)), None)


def faults_among(views: Views, stranger: Tensor) -> Iterator[Example]:
    one, other = random.sample(range(len(views)), 2)
    poses, label = views.cameras.camera_to_world, f"{len(views)} views"
    yield Example(f"{label}, poses off by 0.5 degrees", roughened(views, 0.5))
    far_off = poses[[one]].clone()
    far_off[:, :3, 3] += 1000 * views.cameras.positions.std(0).norm() * torch.randn(3)
    for kind, at, planted in [
        ("one pose inverted", [one], poses[[one]].inverse()),
        ("one camera far off", [one], far_off),
        ("two poses swapped", [one, other], poses[[other, one]]),
    ]:
        changed = poses.index_copy(0, torch.tensor(at), planted)
        yield Example(f"{label}, {kind}", posed(views, changed), frozenset(at))
    turn = torch.eye(4, dtype=poses.dtype)
    turn[:3, :3] = quaternion_to_matrix(torch.tensor([1, 0.06, 0.06, 0.06], dtype=poses.dtype))
    changed = poses.clone()
    changed[[one, other]] = poses[one] @ turn @ poses[one].inverse() @ poses[[one, other]]
    yield Example(f"{label}, two in another frame", posed(views, changed), frozenset([one, other]))
    for kind, photo in [("one black", 0 * stranger), ("one of another scene", stranger)]:
        images = views.images.index_copy(0, torch.tensor([one]), photo[None])
        yield Example(f"{label}, {kind}", replace(views, images=images), frozenset([one]))


def case_examples(root: Path) -> Iterator[Example]:
    """Cases are widened with the frames nearest to their pair."""
    captures, strangers = Captures(root), {}
    for case in (cases := captures.cases(root / "index.json")):
        strangers[case.scene] = captures.clip(case.scene).read(case.context[:1]).images[0]
    for case in cases:
        clip = captures.clip(case.scene)
        distances = (clip.positions - clip.positions[list(case.context)].mean(0)).norm(dim=1)
        frames = list(dict.fromkeys([*case.context, *distances.argsort().tolist()]))
        views = clip.read(frames[:6])
        yield from pair_examples(views[:2])
        yield Example("3 views", views[:3])
        yield Example("6 views", views)
        stranger = random.choice([x for scene, x in strangers.items() if scene != case.scene])
        yield from faults_among(views[:5], stranger)


def outcome(example: Example) -> str:
    try:
        left_out = set(judge_views(example.views, CheckSettings()))
    except InputError:
        return "right" if example.wrong is None else "wrongly refused"
    if example.wrong is not None and left_out - example.wrong:
        return "wrongly left out"
    return "right" if left_out == example.wrong else "missed"


def main(cases: Path, /, captures: tuple[Path, ...] = ()) -> None:
    """`cases` is in the layout of `splatdepth eval captures`. `captures` are judged whole."""
    random.seed(0)
    torch.manual_seed(0)
    whole = (Example("whole capture", load_views(folder)) for folder in captures)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    seconds, views = defaultdict[str, float](float), Counter[str]()
    for examples in (case_examples(cases), whole):
        for example in examples:
            start = time.process_time()
            counts[example.kind][outcome(example)] += 1
            seconds[example.kind] += time.process_time() - start
            views[example.kind] += len(example.views)
    columns = "right", "missed", "wrongly refused", "wrongly left out"
    rows = {
        kind: {name: float(count[name]) for name in columns}
        | {"CPU ms a view": round(1000 * seconds[kind] / views[kind], 1)}
        for kind, count in counts.items()
    }
    print(table(rows))


if __name__ == "__main__":
    tyro.cli(main)
