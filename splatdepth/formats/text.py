"""Text files: as text, as numbers, as tables, and as plain data in checked dataclasses."""

import csv
import json
import re
from collections.abc import Collection
from itertools import dropwhile, product
from pathlib import Path
from typing import Any

import dacite
import numpy as np
from jaxtyping import Float

from splatdepth.errors import InputError

# YAML reads 1e-3 as text, hence the cast to float.
_RULES = dacite.Config(strict=True, cast=[tuple, float, Path])
_TITLE_LINES = 20  # how far down a table's header is looked for
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_STARTS_WITH_NUMBER = re.compile(r"""[\s"'\[(]*([-+]?\.?\d|[-+]?inf\b|[-+]?nan\b)""", re.I)


def read_text(path: Path) -> str:
    """Unicode or Windows' western code page. Every kind of line end becomes a newline."""
    from bs4 import UnicodeDammit

    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if not data:
        return ""
    # In a fixed order: statistical guessing misreads a name among columns of numbers.
    decoded = UnicodeDammit(data, [json.detect_encoding(data), "windows-1252", "latin-1"])
    return re.sub(r"\r(\r?\n)?", "\n", decoded.unicode_markup or "")


def _with_decimal_points(cells: list[str]) -> list[str]:
    return [x.replace(",", ".") if _DECIMAL_COMMA.fullmatch(x) else x for x in cells]


def split_cells(line: str) -> list[str]:
    """A comma is a decimal one only on a line that something else divides."""
    cells = re.findall(r"""[^\s;"'\[\]()]+""", line)
    cells = _with_decimal_points(cells) if len(cells) > 1 else cells
    return [part for cell in cells for part in cell.split(",") if part]


def read_rows(path: Path) -> list[list[str]]:
    """The cells of each line, without comments and without any title above the first number."""
    lines = (line.partition("#")[0] for line in read_text(path).replace("\u2212", "-").split("\n"))
    rows = map(split_cells, dropwhile(lambda line: not _STARTS_WITH_NUMBER.match(line), lines))
    return list(filter(None, rows))


def read_numbers(path: Path) -> Float[np.ndarray, " number"]:
    cells = [cell for row in read_rows(path) for cell in row]
    try:
        return np.array(cells, float)
    except ValueError as error:
        raise InputError(f"{path} must hold only numbers: {error}") from error


def read_table(path: Path, columns: Collection[str]) -> list[dict[str, str]] | None:
    """The rows of a CSV below the header that has these columns, or None if it has no such header.

    Keys are in lower case, and empty cells are left out.
    """
    lines = read_text(path).replace("\u2212", "-").split("\n")
    for start, delimiter in product(range(min(len(lines), _TITLE_LINES)), ",;\t|"):
        header = [name.strip("\"'# \t").lower() for name in lines[start].split(delimiter)]
        if set(columns) <= set(header):
            break
    else:
        return None
    table = []
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise csv.Error("it has more cells than the header")
            cells = cells if delimiter == "," else _with_decimal_points(cells)
            if any(cells[1:]) or (any(cells) and not cells[0].startswith("#")):
                table.append({name: x for name, x in zip(header, cells, strict=False) if x})
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1 + reader.line_num}: {error}") from error
    return table


def read_json(path: Path, kind: type = dict) -> Any:
    text = read_text(path)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(document, kind):
        raise InputError(f"{path} must hold a JSON {'object' if kind is dict else 'list'}")
    return document


def parse_settings[Settings](kind: type[Settings], data: Any, source: Path) -> Settings:
    try:
        return dacite.from_dict(kind, data, _RULES)
    except (dacite.DaciteError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from error
