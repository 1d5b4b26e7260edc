"""Delimited text: surveyed whole when it is opened, then parsed block by block."""

from __future__ import annotations

import json
import re
import warnings
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import polars as pl

from .._core import TextColumn, TextReader, TextSurvey
from .base import DataFile, no_column
from .options import Options, Role
from .runtime import map_ahead
from .sniff import Layout, sniff_table
from .source import BLOCK_BYTES, Block, Source

DTYPES: dict[str, pl.DataType] = {
    "text": pl.String(),
    "id": pl.String(),
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "comma_float": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "utc": pl.Datetime("us", "UTC"),
    "time": pl.Time(),
}

TOTALS = re.compile(rb'^"?(?:grand total|totals?|sum):?"?[,;\t|]', re.IGNORECASE | re.MULTILINE)


@dataclass
class Part:
    """One file of a table."""

    source: Source
    layout: Layout
    dialect: str
    rows: int = 0
    ends_in_totals: bool = False
    """Whether the last line alone starts as a spreadsheet's row of totals does."""

    def reader(self) -> TextReader:
        return TextReader(self.dialect, self.source.name, self.layout.names, self.layout.header)

    def blocks(self, reader: TextReader) -> Iterator[Block]:
        # A block costs something for each column, so a wide table gets larger ones.
        size = min(max(BLOCK_BYTES, 8192 * len(self.layout.names)), 8 * BLOCK_BYTES)
        return self.source.blocks(reader, start=self.layout.start, line=self.layout.line, size=size)

    def survey(self, number: int, threads: int) -> TextSurvey:
        reader = self.reader()
        total = TextSurvey(len(self.layout.names))
        last: deque[bytes] = deque(maxlen=2)
        surveys = map_ahead(lambda b: (b, reader.survey(*b, number)), self.blocks(reader), threads)
        for (text, _), found in surveys:
            total.merge(found)
            last.append(text[-65536:])
        self.rows = total.rows()
        tail = b"".join(last).rstrip()
        starts = [found.start() for found in TOTALS.finditer(tail)]
        self.ends_in_totals = starts == [tail.rfind(b"\n") + 1]
        return total


class TextTable(DataFile):
    def __init__(
        self,
        name: str,
        sources: list[Source],
        options: Options,
        roles: Mapping[str, Role],
        known: Collection[str],
        threads: int,
    ) -> None:
        self.name = name
        self._threads = threads
        self._parts: list[Part] = []
        survey = None
        for source in sources:
            found = source.settle(lambda: self._survey(source, options, known))  # noqa: B023
            if found is not None:
                self._parts.append(found[0])
                if survey is None:
                    survey = TextSurvey(len(found[0].layout.names))
                survey.merge(found[1])
        if survey is None:
            raise ValueError(f"{name} is empty")
        self.rows = sum(part.rows for part in self._parts)
        if self.rows == 0:
            raise ValueError(f"{name} has a header but no rows")
        self._types = self._decide(survey, options, roles)
        self.schema = pl.Schema({name: DTYPES[kind] for name, (_, kind) in self._types.items()})
        for part in self._parts:
            if part.ends_in_totals:
                warnings.warn(
                    f"{part.source.name}: the last line looks like a row of totals, but is read as "
                    "data; delete it if it holds totals",
                    stacklevel=4,
                )

    def _survey(
        self, source: Source, options: Options, known: Collection[str]
    ) -> tuple[Part, TextSurvey] | None:
        head, whole = source.head(4 + (options.skip_lines or 0))
        first = self._parts[0] if self._parts else None
        if first is not None:
            known = first.layout.names
            options = options if first.layout.header else replace(options, header=False)
        layout = sniff_table(head, whole, source.name, options, known)
        if layout is None:
            return None
        if first is not None:
            layout = _like_first(layout, source, first)
        part = Part(source, layout, options.dialect(layout.separator))
        try:
            return part, part.survey(len(self._parts), self._threads)
        except UnicodeError:
            raise
        except ValueError as error:
            # Databases write a quote inside quotes as \" where CSV doubles it.
            part.dialect = options.dialect(layout.separator, backslash=True)
            try:
                return part, part.survey(len(self._parts), self._threads)
            except UnicodeError:
                raise
            except ValueError:
                raise error from None

    def _decide(
        self, survey: TextSurvey, options: Options, roles: Mapping[str, Role]
    ) -> dict[str, tuple[int, str]]:
        """Each column's position and type."""
        layout = self._parts[0].layout
        names, header = layout.names, layout.header
        for name in {*options.text, *options.numeric}.difference(names):
            raise no_column(self.name, name, names)
        roles = {**roles, **dict.fromkeys(options.text, "verbatim")}
        roles.update(dict.fromkeys(options.numeric, "number"))
        found, doubts = survey.decide(
            names,
            json.dumps([roles.get(name) for name in names]),
            layout.separator,
            options.decimal,
            [part.source.name for part in self._parts],
        )
        for doubt in doubts[:5]:
            warnings.warn(doubt, stacklevel=5)
        types: list[str] = json.loads(found)
        # A separator at the end of each line makes no column.
        while header and not header[len(types) - 1] and survey.is_blank(len(types) - 1):
            if len(types) == 1:
                break
            types.pop()
        # pandas and R write the row numbers under an empty name. As ids, models leave them out.
        if header and not header[0] and types[0] == "integer" and names[0] not in roles:
            types[0] = "id"
        return {names[i]: (i, kind) for i, kind in enumerate(types)}

    def frames(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        self.require(columns or [])
        return self._frames({name: self._types[name] for name in columns or self._types})

    def written(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        self.require(columns)
        return self._frames({name: (self._types[name][0], "text") for name in columns})

    def _frames(self, wanted: dict[str, tuple[int, str]]) -> Iterator[pl.DataFrame]:
        for part in self._parts:
            left = part.rows
            for rows, columns in self._parse(part, json.dumps(list(wanted.values()))):
                kept = min(rows, left)
                left -= kept
                if kept:
                    series = [pl.Series(c).alias(n) for n, c in zip(wanted, columns, strict=True)]
                    yield pl.DataFrame(series if kept == rows else [s.head(kept) for s in series])
            if left:
                raise OSError(f"{part.source.name} has lost rows since it was opened")

    def _parse(self, part: Part, wanted: str) -> Iterator[tuple[int, list[TextColumn]]]:
        reader = part.reader()
        return map_ahead(lambda b: reader.parse(*b, wanted), part.blocks(reader), self._threads)

    def locate(self, row: int) -> str:
        for part in self._parts:
            if row < part.rows:
                reader = part.reader()
                for block in part.blocks(reader):
                    found, number = reader.find_row(*block, row)
                    if found:
                        return f"{part.source.name}, line {number}"
                    row -= number
            row -= part.rows
        return self.name


def _like_first(layout: Layout, source: Source, first: Part) -> Layout:
    """A later part repeats the first one's header, or has none, as after ``split``."""
    names = first.layout.names
    if layout.names == names or (not layout.header and len(layout.names) == len(names)):
        return replace(layout, names=names)
    ours, theirs = next((a, b) for a, b in zip_longest(layout.names, names) if a != b)
    raise ValueError(
        f"{source.name} has {_column(ours)} where {first.source.name} has {_column(theirs)}; "
        "the parts of a table must have the same columns in the same order"
    )


def _column(name: str | None) -> str:
    return "no more columns" if name is None else f"column {name!r}"
