"""Plain data, from YAML or JSON, as checked dataclasses."""

from pathlib import Path
from typing import Any, TypeVar

import dacite

from splatdepth.errors import InputError

Settings = TypeVar("Settings")
# YAML reads 1e-3 as text, hence the cast to float.
_RULES = dacite.Config(strict=True, cast=[tuple, float, Path])


def parse_settings(kind: type[Settings], data: Any, source: Path) -> Settings:
    try:
        return dacite.from_dict(kind, data, _RULES)
    except (dacite.DaciteError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from error
