"""The options of ``read`` and ``scan``."""

from __future__ import annotations

import codecs
import json
import string
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, TypedDict

Format = Literal["csv", "parquet", "libsvm", "libffm"]
FORMATS = ("csv", "parquet", "libsvm", "libffm")
Role = Literal["verbatim", "text", "category", "number", "time"]
# The role of the columns that each of an estimator's options lists.
OPTION_ROLES: dict[str, Role] = {
    "categorical": "category",
    "numeric": "number",
    "ignore": "verbatim",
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


@dataclass(frozen=True)
class Options:
    """Checked options. ``None`` leaves the matter to detection."""

    format: Format | None = None
    separator: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    encoding: str | None = None
    decimal: str | None = None
    quote: str = '"'
    comment: str = ""
    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    numeric: Sequence[str] = ()

    @classmethod
    def of(cls, given: ReadOptions) -> Options:
        known = [field.name for field in fields(cls)]
        values: dict[str, Any] = {}
        for name, value in given.items():
            if name not in known:
                raise TypeError(f"there is no option {name!r}; the options are {', '.join(known)}")
            if value is not None:
                values[name] = _typed(name, value)
        options = cls(**values)
        options._check()
        return options

    def _check(self) -> None:
        def require(ok: bool, name: str, expected: str) -> None:
            if not ok:
                raise ValueError(f"{name} must be {expected}, got {getattr(self, name)!r}")

        require(self.format in (None, *FORMATS), "format", f"one of {', '.join(FORMATS)}")
        require(self.decimal in (None, ".", ","), "decimal", '"." or ","')
        require((self.skip_lines or 0) >= 0, "skip_lines", "zero or more")
        marks = ["", *string.punctuation.replace("\\", "")]
        require(self.quote in marks, "quote", 'one punctuation mark, or "" for none')
        if self.separator is not None:
            plain = not set(self.separator) & {"\n", "\r", self.quote}
            expected = 'text with no line end or quote (" " for runs of spaces)'
            require(plain and self.separator != "", "separator", expected)
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                require(False, "encoding", 'a text encoding such as "utf-8" or "cp1252"')
        if both := set(self.text) & set(self.numeric):
            raise ValueError(f"column {min(both)!r} is in both text and numeric")

    def dialect(self, separator: str, *, backslash: bool = False) -> str:
        """The dialect as the core takes it."""
        return json.dumps(
            {
                "separator": "" if separator == " " else separator.strip(" "),
                "quote": ord(self.quote) if self.quote else None,
                "backslash": backslash,
                "comment": self.comment,
                "missing": list(self.missing),
            }
        )


def _typed(name: str, value: object) -> object:
    if name in ("missing", "text", "numeric"):
        items = [value] if isinstance(value, str) else value
        if isinstance(items, list | tuple | set) and all(isinstance(i, str) for i in items):
            return tuple(items)
        raise TypeError(f"{name} must be a list of strings, got {value!r}")
    expected = {"header": bool, "skip_lines": int}.get(name, str)
    if not isinstance(value, expected):
        raise TypeError(f"{name} must be of type {expected.__name__}, got {value!r}")
    return value
