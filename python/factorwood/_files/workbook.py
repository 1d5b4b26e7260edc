"""Workbooks. polars reads a sheet, and the core's text reader then takes its cells.

So a title above the table, ids with leading zeros and words like ``NA`` mean what they do in a CSV
file, and an error's line is the sheet's row.
"""

from __future__ import annotations

import copy
import re
from datetime import datetime
from typing import Any

import polars as pl

from .paths import File
from .runtime import require_polars

AS_WRITTEN = {"format": "csv", "separator": ",", "encoding": "utf-8", "quote": '"'}

# A workbook counts days from here, so a time of day falls on this date.
_DAY_ZERO = "1899-12-31 "
_MIDNIGHT = " 00:00:00"


def as_text(file: File, sheet: str | int | None) -> File:
    """One sheet, as a temporary CSV file under the workbook's name."""
    require_polars()
    try:
        import fastexcel
    except ImportError:
        raise ValueError(
            f"{file.name} is an Excel workbook; install factorwood with its extra 'excel' "
            "(the package fastexcel), or save the sheet as CSV"
        ) from None
    with open(file.path, "rb") as raw:
        content = raw.read()
    try:
        name = _choose(fastexcel.read_excel(content), file, sheet)
        texts, numbers = (_cells(content, name, dtype) for dtype in ("string", "float"))
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{file.name} cannot be read as an Excel workbook: {cause}") from None
    pairs = zip(texts, numbers, strict=True)
    table = pl.DataFrame([_written(*pair) for pair in pairs if pair[0].count()])
    if table.is_empty():
        raise ValueError(f"{file.name}: the sheet {name!r} is empty")
    text = copy.copy(file)
    with open(text.redirect(), "wb") as out:
        # An empty row of the sheet becomes a blank line, which is no row of the table.
        out.write(re.sub(r"(?m)^,+$", "", table.write_csv(include_header=False)).encode())
    return text


def _choose(book: Any, file: File, sheet: str | int | None) -> str:
    names: list[str] = book.sheet_names
    if isinstance(sheet, str) and sheet in names:
        return sheet
    if sheet is not None:
        if str(sheet).isdecimal() and int(sheet) < len(names):
            return names[int(sheet)]
        raise ValueError(f"{file.name} has no sheet {sheet!r}; its sheets are {_listed(names)}")

    def is_shown_and_filled(name: str) -> bool:
        cells = book.load_sheet(name, header_row=None, n_rows=1, dtypes="string")
        return bool(cells.width and cells.visible == "visible")

    filled = list(filter(is_shown_and_filled, names)) if len(names) > 1 else names
    if len(filled) > 1:
        raise ValueError(
            f'{file.name} has the sheets {_listed(filled)}; choose one, as in sheet="{filled[0]}"'
        )
    return (filled or names)[0]


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _cells(content: bytes, sheet: str, dtype: str) -> pl.DataFrame:
    return pl.read_excel(
        content,
        sheet_name=sheet,
        has_header=False,
        read_options={"dtypes": dtype, "skip_rows": 0},
        drop_empty_rows=False,
        drop_empty_cols=False,
        raise_if_empty=False,
    )


def _written(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """A column's cells as a CSV file would hold them, given their text and their values."""
    numbers = numbers.cast(pl.Float64)
    # The text of a number has been rounded to nine decimals.
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    times = texts.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d").fill_null(False)
    instants = texts.filter(times)
    if instants.str.starts_with(_DAY_ZERO).all():
        changed = texts.str.strip_prefix(_DAY_ZERO)
    elif instants.str.contains("^(1899|1900)-").all():
        # Durations of a day or more, in seconds.
        ends = texts.str.to_datetime("%F %T%.f", time_unit="ms", strict=False)
        changed = (ends - datetime.fromisoformat(_DAY_ZERO.strip())).dt.total_seconds().cast(str)
    elif instants.str.ends_with(_MIDNIGHT).all():
        changed = texts.str.strip_suffix(_MIDNIGHT)
    else:
        changed = texts
    exact = numbers.cast(pl.String).zip_with(is_rounded, texts)
    return changed.zip_with(times, exact).alias(texts.name)
