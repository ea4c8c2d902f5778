"""Outputs that appear whole or not at all, and never replace an input."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from splatdepth.errors import InputError


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Compares files rather than names, so links and case-blind disks are covered."""

    def identities(paths: Iterable[Path]) -> dict[tuple[int, int], Path]:
        return {(path.stat().st_dev, path.stat().st_ino): path for path in paths if path.exists()}

    protected = identities(inputs)
    for identity, path in identities(outputs).items():
        if identity in protected:
            raise InputError(f"{path} is an input and would be overwritten. Choose another output.")


@contextmanager
def staged_folder(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder. Its files move into `folder` once all of them have been written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file, but the output needs a folder there")
    with tempfile.TemporaryDirectory(prefix=".splatdepth-", dir=existing) as name:
        stage = Path(name)
        yield stage
        moves = {p: folder / p.relative_to(stage) for p in stage.rglob("*") if p.is_file()}
        refuse_overwriting(moves.values(), inputs)
        for target in moves.values():
            if target.is_dir():
                raise InputError(f"{target} is a folder, but the output needs a file there")
            target.parent.mkdir(parents=True, exist_ok=True)
        for source, target in moves.items():
            source.replace(target)


@contextmanager
def staged_file(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a path to write to. The file moves to `path` if no error is raised."""
    refuse_overwriting([path], inputs)
    with staged_folder(path.parent) as stage:
        yield stage / path.name
