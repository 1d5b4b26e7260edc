"""Columns that pandas wrote to Parquet in types of its own, as the values that its frame had."""

from __future__ import annotations

import json
import uuid
import warnings

import polars as pl


def is_period(column: object) -> bool:
    return _extension(column) == "pandas.period"


def _extension(column: object) -> str | None:
    dtype = column.dtype if isinstance(column, pl.Series) else None
    return dtype.ext_name() if isinstance(dtype, pl.Extension) else None


def restored(column: object) -> object:
    """A period, an interval or a UUID as pandas holds it. Any other column is given back."""
    if not isinstance(column, pl.Series):
        return column
    if column.dtype == pl.Binary:
        return [None if cell is None else _text(cell) for cell in column]
    kind = _extension(column)
    if not isinstance(column.dtype, pl.Extension) or kind not in (
        "pandas.period",
        "pandas.interval",
    ):
        return column
    try:
        import pandas
    except ImportError:
        warnings.warn(
            f"column {column.name!r} is a {kind}; install pandas to read it as one", stacklevel=2
        )
        return column
    detail, stored = json.loads(column.dtype.ext_metadata() or "{}"), column.ext.storage()
    if kind == "pandas.period":
        ordinals = stored.fill_null(pandas.NaT.value).to_numpy()
        return pandas.PeriodIndex.from_ordinals(ordinals, freq=detail["freq"])
    left, right = (pandas.Index(ends.to_list()) for ends in stored.struct.unnest())
    return pandas.IntervalIndex.from_arrays(left, right, detail["closed"])


def _text(cell: bytes) -> str | bytes:
    """polars gives a UUID as its 16 bytes, which unlike a word of that length are not printable."""
    text = cell.decode(errors="replace")
    is_word = text.isprintable() and "\ufffd" not in text
    return cell if is_word or len(cell) != 16 else str(uuid.UUID(bytes=cell))
