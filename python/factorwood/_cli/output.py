"""Writing CSV that is safe to open in a spreadsheet, and never half written."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import polars as pl

# A spreadsheet takes a cell that starts so for a formula, unless it is a plain number.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def write_csv(frame: pl.DataFrame, stream: BinaryIO, *, header: bool) -> None:
    try:
        columns = [_as_text(column).alias(_name(column.name)) for column in frame.get_columns()]
        text = pl.DataFrame(columns).write_csv(include_header=header)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"cannot write these columns as CSV: {error}") from None
    stream.write(text.encode())


def _name(name: str) -> str:
    return f"'{name}" if re.match(_FORMULA, name) and not re.match(_NUMBER, name) else name


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return ("'" + text).zip_with(risky.fill_null(False), text) if risky.any() else text


@contextmanager
def destination(path: str | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that replaces ``path`` only once it is complete."""
    if path is None or path == "-":
        yield sys.stdout.buffer
    elif os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:
            yield device
    else:
        path = os.path.realpath(path)
        temporary = os.path.join(os.path.dirname(path), f".factorwood-{secrets.token_hex(6)}")
        try:
            with open(temporary, "xb") as stream:
                with suppress(FileNotFoundError):
                    shutil.copymode(path, temporary)
                yield stream
            os.replace(temporary, path)
        finally:
            with suppress(FileNotFoundError):
                os.remove(temporary)
