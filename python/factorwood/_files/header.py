"""Tells a header from a first row of data, and names the columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from .._core import describe_cells

# Enough to judge by, however wide the table is.
JUDGED_COLUMNS = 2000

_UNNAMED = re.compile(r"column_\d+")


def column_names(cells: list[str], place: str) -> list[str]:
    names = [cell.strip() or f"column_{i + 1}" for i, cell in enumerate(cells)]
    for name, count in Counter(names).items():
        if count > 1:
            first = names.index(name)
            raise ValueError(
                f"{place}: the header has {name!r} twice, as columns {first + 1} and "
                f"{names.index(name, first + 1) + 1}; rename one, or pass header=False if this "
                "line is data"
            )
    return names


class _Evidence:
    """The first row's cells, sorted by how they compare with the columns below them."""

    def __init__(self, first: list[str], body: list[list[str]]) -> None:
        half = JUDGED_COLUMNS // 2
        rows = [first, *(row for row in body if len(row) == len(first))]
        if len(first) > JUDGED_COLUMNS:
            rows = [row[:half] + row[-half:] for row in rows]
        self.names: list[str] = []  # text above values
        self.values: list[tuple[str, list[str]]] = []  # values, with their columns
        self.texts: list[tuple[str, list[str]]] = []  # text above text
        self.gaps = 0
        for cell, *below in zip(*rows, strict=True):
            kind, kinds = describe_cells([cell]), describe_cells(below).replace("-", "")
            if kind == "-":
                self.gaps += 1
            elif kind != "w":
                self.values.append((cell, below))
            elif kinds and 2 * kinds.count("w") <= len(kinds) - 1 and not _is_like(cell, below):
                self.names.append(cell)
            else:
                self.texts.append((cell, below))


def shows_header(first: list[str], body: list[list[str]]) -> bool:
    """Whether ``first`` is plainly a header: names above numbers, and no numbers itself."""
    evidence = _Evidence(first, body)
    return bool(evidence.names) and not evidence.values


def is_header(first: list[str], body: list[list[str]], known: Collection[str], place: str) -> bool:
    """Whether ``first`` names the columns. It raises if that can't be told."""
    named = {name for name in known if not _UNNAMED.fullmatch(name)}
    cells = {cell.strip() for cell in first}
    if named and (named <= cells or "w" in describe_cells(sorted(named & cells))):
        return True
    if all(map(_UNNAMED.fullmatch, first)):
        return True
    found = _Evidence(first, body)
    numbers = [_number(cell) for cell, _ in found.values]
    if found.names:
        # Numbers can be names too, as years and wavelengths are. They come in order.
        ordered = all(a < b for a, b in pairwise(numbers))
        words = [name for name in found.names if not re.search(r"\d", name)]
        if len(found.names) > len(numbers) or (ordered and (words or len(numbers) > 2)):
            return True
        if not words:
            return False
        raise ValueError(
            f"{place}: {words[0]!r} stands above numbers, as in a header, but the line also holds "
            "numbers, as a row does; pass header=True or header=False"
        )
    if numbers:
        return _are_labels(numbers, found)
    if known and not named:
        return False
    like_data = sum(_is_like(cell, below) for cell, below in found.texts)
    return 3 * like_data < len(found.texts) and 2 * found.gaps <= len(first)


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return float("nan")


def _are_labels(numbers: list[float], found: _Evidence) -> bool:
    """Whether a row's numbers are the positions that pandas writes, or years above amounts."""
    steps = all(b == a + 1 for a, b in pairwise(numbers))
    if not steps or len(numbers) < 2 or not all(cell.isdecimal() for cell, _ in found.values):
        return False
    if any(_is_like(cell, below) for cell, below in found.texts):
        return False
    below = [[_number(cell) for cell in column] for _, column in found.values]
    strange = [
        bool(column) and not (min(column) <= n <= max(column) and any(v % 1 == 0 for v in column))
        for n, column in zip(numbers, below, strict=True)
    ]
    if numbers[0] == 0:
        fractions = any(value % 1 > 0 for column in below for value in column)
        return len(below[0]) > 4 and (len(numbers) > 4 or (fractions and all(strange[:-1])))
    return 1900 <= numbers[0] <= 2100 and all(strange)


def _is_like(cell: str, column: list[str]) -> bool:
    """Whether ``cell`` recurs in its column, or has the pattern of its codes: ``u17``, ``u5``."""
    if cell in column:
        return True
    if not re.search(r"\d", cell):
        return False
    pattern = re.sub(r"\d+", "0", cell)
    if any(re.sub(r"\d+", "0", other) == pattern for other in column):
        return True
    # Hashes and other codes share only their length.
    if len(cell) < 5 or (re.search(r"[^\W\d]{3}", cell) and not re.fullmatch(r"[0-9a-f]+", cell)):
        return False
    return len(column) > 1 and all(len(c) == len(cell) and c.isalnum() for c in [cell, *column])
