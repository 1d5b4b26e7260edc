"""One column of polars, pandas or numpy, as a tagged tuple for the core.

Nothing here runs a polars query, which would hang in a forked child, or needs pyarrow.
"""

from __future__ import annotations

import datetime
import decimal
import itertools
import numbers
import sys
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from .._core import TextBatch

Spec = tuple[Any, ...]


def is_pandas(value: object, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def plain(values: Any, dtype: DTypeLike) -> NDArray[Any]:
    """The array itself if it is aligned, in C order and of this type, and otherwise a copy."""
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.aligned else array.copy()


def as_array(values: Any) -> NDArray[Any]:
    """Any column as a numpy array."""
    return np.asarray(pl.Series(values) if isinstance(values, TextBatch) else values)


def column_spec(values: Any, what: str) -> Spec:
    """``what`` names the column in an error."""
    if isinstance(values, pl.Series):
        dtype = values.dtype
        if isinstance(dtype, pl.Object) or getattr(dtype, "inner", None) == pl.Null:
            return _objects(values.to_list(), what)
        return ("arrow", values)
    if isinstance(values, TextBatch):
        return ("text", values)
    if is_pandas(values, "Series", "Index"):
        return _pandas(values, what)
    if isinstance(values, list | tuple):
        return _objects(list(values), what)
    return _numpy(np.asarray(values), what)


def _numpy(array: NDArray[Any], what: str) -> Spec:
    match array.dtype.kind:
        case "f" if array.dtype.itemsize == 4:
            return ("float32", ("floats", plain(array, np.float64)))
        case "f":
            return ("floats", plain(array, np.float64))
        case "u" if array.size and int(array.max()) >= 2**63:
            return ("digits", [str(number) for number in array.tolist()])
        case "i" | "u":
            return ("integers", plain(array, np.int64))
        case "b":
            return ("bools", array != 0)
        case "M":
            return ("times", _seconds(array, "M8[s]"))
        case "m":
            return ("floats", _seconds(array, "m8[s]"))
        case "c":
            raise ValueError(f"Complex data not supported, and {what} is complex")
        case _:
            return _objects(array.tolist(), what)


def _seconds(array: NDArray[Any], whole_type: str) -> NDArray[np.float64]:
    """Whole seconds and the rest apart, as the core does, so that the unit doesn't show."""
    whole = array.astype(whole_type)
    rest = (array - whole) / np.timedelta64(1, "s")
    return plain(whole.astype(np.int64) + rest, np.float64)


def _pandas(series: Any, what: str) -> Spec:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = plain(series.array.codes, np.int64)
        return ("categorical", ("coded", codes, column_spec(dtype.categories, what)))
    if isinstance(dtype, pandas.StringDtype):
        codes, words = series.factorize()
        return ("coded", plain(codes, np.int64), ("texts", words.tolist()))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _numpy(series.array.tz_convert(None).to_numpy(), what)
    if isinstance(dtype, pandas.PeriodDtype):
        return _numpy(series.array.to_timestamp().to_numpy(), what)
    if isinstance(dtype, pandas.IntervalDtype):
        return _pandas(series.astype("string"), what)
    if isinstance(dtype, np.dtype | pandas.SparseDtype):
        return _numpy(series.to_numpy(), what)
    if dtype.kind in "iubf":
        filled = series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0).item())
        return ("masked", ~np.asarray(series.isna()), _numpy(filled, what))
    return _objects(series.tolist(), what)


def _is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _objects(values: list[Any], what: str) -> Spec:
    if set(map(type, values)) == {str}:
        return ("texts", values)
    present = [not _is_missing(value) for value in values]
    kept = list(itertools.compress(values, present))
    kinds = set(map(type, kept))
    lists = (list, tuple, set, frozenset, np.ndarray)
    if not kept:
        return ("absent", len(values))
    if any(issubclass(kind, lists) for kind in kinds):
        rows = [list(value) if isinstance(value, lists) else [value] for value in values]
        ends = list(itertools.accumulate(map(len, rows)))
        return ("lists", ends, _objects(list(itertools.chain.from_iterable(rows)), what))
    filled = [value if there else kept[0] for value, there in zip(values, present, strict=True)]
    return ("masked", np.array(present), _scalars(filled, kinds, what))


def _scalars(values: list[Any], kinds: set[type], what: str) -> Spec:
    def only(*allowed: type) -> bool:
        return all(issubclass(kind, allowed) for kind in kinds)

    if only(bool, np.bool_):
        return ("bools", np.array(values))
    if only(numbers.Integral, np.bool_):
        if min(values) >= -(2**63) and max(values) < 2**63:
            return ("integers", np.array(values, np.int64))
        return ("digits", [str(int(value)) for value in values])
    if only(numbers.Real, decimal.Decimal, np.bool_):
        return ("floats", np.array(values, np.float64))
    if only(datetime.date, np.datetime64):
        return _numpy(np.array([_in_utc(value) for value in values], "M8[us]"), what)
    if only(datetime.time):
        spans = [
            datetime.timedelta(0, t.second, t.microsecond, 0, t.minute, t.hour) for t in values
        ]
        return _numpy(np.array(spans, "m8[us]"), what)
    if only(datetime.timedelta):
        return _numpy(np.array(values, "m8[us]"), what)
    return ("texts", [_text(value, what) for value in values])


def _in_utc(time: Any) -> Any:
    if getattr(time, "tzinfo", None) is None:
        return time
    return time.astimezone(datetime.UTC).replace(tzinfo=None)


def _text(value: object, what: str) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str | numbers.Real | np.bool_) or type(value).__name__ == "UUID":
        return label_key(value)
    raise TypeError(
        f"{what} holds a {type(value).__name__}, but each argument must be a string, a number, "
        "a time or a list of them"
    )


def label_key(label: object) -> str:
    """A class or a category, spelt as the core spells it."""
    if isinstance(label, bool | np.bool_):
        return "true" if label else "false"
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)
