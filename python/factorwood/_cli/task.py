"""Whether a target holds classes or amounts."""

from __future__ import annotations

import re

from .._files import DataFile

FEW_CLASSES = 20
NUMBERED_CLASSES = 100

_AMOUNT = re.compile(r"rating|stars|score|price|amount|quantity|(?<![a-z])(count|age)(?![a-z])")
_CLASS = re.compile(r"label|class|category")


def read_task(file: DataFile, target: str) -> tuple[bool, str]:
    """Whether to classify, and why, in words that follow the target's name."""
    if not file.schema[target].is_numeric():
        if file.schema[target].is_temporal():
            return False, "holds times"
        return True, "holds categories"
    values: set[float] = set()
    for frame in file.frames([target]):
        column = frame.to_series().drop_nulls().drop_nans()
        values.update(map(float, column.unique().head(NUMBERED_CLASSES + 1)))
        if len(values) > NUMBERED_CLASSES:
            return False, "has many values"
    count = f"has {len(values)} value{'s' * (len(values) != 1)}"
    if not all(value.is_integer() for value in values):
        return False, "has fractions"
    if values <= {-1, 0, 1} and len(values) <= 2:
        return True, count
    if _AMOUNT.search(target.lower()):
        return False, "is named like an amount"
    # Ratings are published with no header, as user, item, rating and perhaps a time.
    if target == "column_3" and len(file.columns) <= 4 and max(values) in (5, 10):
        return False, "looks like ratings"
    numbered = max(values) - min(values) == len(values) - 1 and _CLASS.search(target.lower())
    # A few rows of a continuous target have few values too, but not small ones.
    few = len(values) == 2 or (len(values) <= FEW_CLASSES and max(values) - min(values) < 100)
    return bool(few or numbered), count
