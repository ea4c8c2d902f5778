"""Files in different folders that belong together because they share a name."""

from collections.abc import Collection
from pathlib import Path

from splatdepth.errors import InputError

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")


def files_by_name(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """Hidden files and other kinds of file are passed over."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and path.is_file():
            if path.stem in files:
                raise InputError(f"{files[path.stem]} and {path.name} share a name. Keep one.")
            files[path.stem] = path
    if not files:
        raise InputError(f"{folder} has no {', '.join(suffixes)} files")
    return files


def pair_by_name(*folders: tuple[Path, Collection[str]]) -> dict[str, tuple[Path, ...]]:
    """One file from each folder, for every name that any of them has."""
    listings = [files_by_name(*folder) for folder in folders]
    names = sorted(set().union(*listings))
    for (folder, _), files in zip(folders, listings, strict=True):
        if missing := [name for name in names if name not in files]:
            raise InputError(
                f"{folder} has no file named {missing[0]} ({len(missing)} unpaired in all)"
            )
    return {name: tuple(files[name] for files in listings) for name in names}
