"""The options of ``read`` and ``scan``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, get_args

Format = Literal["csv", "parquet", "libsvm", "libffm"]
# For each column, the name of one of the core's roles, or a hint that a fitted model gave.
Roles = Mapping[str, Any]
# The role of the columns that each of an estimator's options lists.
OPTION_ROLES = {
    "categorical": "category",
    "numeric": "number",
    "ignore": "verbatim",
    "text": "verbatim",
}


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of ``read`` and ``scan``."""

    format: Format | None
    separator: str | None
    header: bool | None
    skip_lines: int | None
    encoding: str | None
    decimal: str | None
    quote: str
    comment: str
    missing: Sequence[str]
    text: Sequence[str]
    numeric: Sequence[str]
    date_format: str | None


def date_format_roles(date_format: object) -> dict[str, Any]:
    """The hint that gives a model's ``date_format`` to the columns with no role of their own."""
    if date_format is None:
        return {}
    return {"": ["any", {"date_format": _typed("date_format", date_format)}]}


def checked(options: ReadOptions) -> dict[str, Any]:
    """The options that are set. The core checks the values that aren't checked here."""
    known = list(ReadOptions.__annotations__)
    for name in options.keys() - known:
        raise TypeError(f"there is no option {name!r}; the options are {', '.join(known)}")
    given = {name: _typed(name, value) for name, value in options.items() if value is not None}
    if (format := given.get("format", "csv")) not in get_args(Format):
        raise ValueError(f"format must be one of {', '.join(get_args(Format))}, got {format!r}")
    try:
        "".encode(encoding := given.get("encoding", "utf-8"))
    except LookupError:
        expected = 'a text encoding such as "utf-8" or "cp1252"'
        raise ValueError(f"encoding must be {expected}, got {encoding!r}") from None
    return given


def _typed(name: str, value: Any) -> Any:
    if name in ("missing", "text", "numeric"):
        items = [value] if isinstance(value, str) else value
        if isinstance(items, list | tuple | set) and all(isinstance(i, str) for i in items):
            return tuple(items)
        raise TypeError(f"{name} must be a list of strings, got {value!r}")
    expected = {"header": bool, "skip_lines": int}.get(name, str)
    if not isinstance(value, expected):
        raise TypeError(f"{name} must be of type {expected.__name__}, got {value!r}")
    return value
