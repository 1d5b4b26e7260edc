"""Conversion between the caller's ids and the core's codes. Nothing here runs a polars query."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import _core
from .._inputs import column_spec
from .._inputs.columns import is_pandas, label_key

USERS, ITEMS = 0, 1
NAMES = ("user", "item")
UNKNOWN = 2**32 - 1

Codes = NDArray[np.uint32]


class EncodedIds(NamedTuple):
    codes: Codes
    unknown: list[str | None]
    """The text of each id whose code is ``UNKNOWN``, or None where it is missing."""


def encode_ids(model: _core.Lists, side: int, ids: Any, what: str) -> EncodedIds:
    """The codes of one id, or of any collection of ids. ``what`` names the argument in errors."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        ids = [ids]
    elif hasattr(ids, "columns") or getattr(ids, "ndim", 1) > 1:
        raise TypeError(f"{what} must be one id or a flat list of ids, got a table")
    elif isinstance(ids, np.ndarray):
        ids = np.atleast_1d(ids)
    elif not isinstance(ids, pl.Series) and not is_pandas(ids, "Series", "Index"):
        ids = list(ids)
    try:
        return EncodedIds(*model.codes(side, column_spec(ids, what)))
    except ValueError as error:
        raise ValueError(f"{what}: {error}") from None


def decode_ids(
    model: _core.Lists, side: int, encoded: EncodedIds, name: str, repeats: Any = 1
) -> pl.Series:
    """Each id, ``repeats`` times, in its training type; or all as text if one doesn't fit it."""
    known = encoded.codes != UNKNOWN
    distinct, positions = np.unique(encoded.codes[known], return_inverse=True)
    kind = type(model.ids(side, np.zeros(1, np.uint32))[0])
    ids, extra = model.ids(side, distinct), [_parse_key(key, kind) for key in encoded.unknown]
    ids += extra
    dtype: Any = {str: pl.String, float: pl.Float64, bool: pl.Boolean, int: pl.Int64}[kind]
    if kind is int:
        size = max((max(key, ~key) for key in ids if type(key) is int), default=0)
        dtype = pl.Int64 if size < 2**63 else pl.Int128 if size < 2**127 else pl.String
    if kind is not str and (dtype == pl.String or any(type(key) is str for key in extra)):
        ids, dtype = [None if key is None else label_key(key) for key in ids], pl.String

    order = np.empty(len(known), np.intp)
    order[known], order[~known] = positions, np.arange(len(distinct), len(ids))
    order = np.repeat(order, repeats)
    if dtype == pl.Int64 and None not in extra:
        return pl.Series(name, np.array(ids, np.int64)[order])
    return pl.Series(name, np.array(ids, object)[order].tolist(), dtype)


def _parse_key(key: str | None, kind: type) -> Any:
    """The value of type ``kind`` whose text is exactly ``key``, or else ``key`` itself."""
    with contextlib.suppress(TypeError, ValueError):
        value = key == "true" if kind is bool else kind(key)
        if key is not None and label_key(value) == key:
            return value
    return key


def all_ids(model: _core.Lists, side: int) -> EncodedIds:
    return EncodedIds(np.arange(model.count(side), dtype=np.uint32), [])


def by_id(model: _core.Model, side: int, **columns: NDArray[Any]) -> pl.DataFrame:
    """A frame with a row for each user or item."""
    lists = _core.Lists(model)
    ids = decode_ids(lists, side, all_ids(lists, side), NAMES[side])
    return pl.DataFrame([ids, *(pl.Series(name, values) for name, values in columns.items())])


def numbered(ids: EncodedIds, unknown: dict[str | None, int]) -> NDArray[np.int64]:
    """The codes, with a negative number for each unknown id, which ``unknown`` remembers."""
    numbers = ids.codes.astype(np.int64)
    numbers[ids.codes == UNKNOWN] = [unknown.setdefault(key, ~len(unknown)) for key in ids.unknown]
    return numbers


def warn_of_unknown(ids: EncodedIds, what: str, consequence: str, stacklevel: int = 3) -> None:
    warnings.warn(
        f"{len(ids.unknown)} of {len(ids.codes)} {what} are unknown to the model, such as "
        f"{ids.unknown[0]!r}; {consequence}",
        stacklevel=stacklevel,
    )
