"""What the formats that carry their own types share: parts, partitions, and one schema for all."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import polars as pl

from .base import DataFile
from .paths import File
from .runtime import require_polars

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Part(NamedTuple):
    file: File
    schema: pl.Schema
    rows: int


class TypedTable(DataFile):
    """A subclass reads one file with polars."""

    title: ClassVar[str]
    """The format's name in messages."""

    def __init__(self, name: str, files: list[File], options: Mapping[str, Any]) -> None:
        require_polars()
        self.name = name
        self._parts = []
        self._stamps = [_stamp(file) for file in files]
        for file in files:
            with self._naming_errors(file.name):
                self._parts.append(self._survey(file))
        self.rows = sum(part.rows for part in self._parts)
        if self.rows == 0:
            raise ValueError(f"{name} has no rows")
        with self._naming_errors(name):
            self.schema = self._common_schema()
        self.partitions = [key for key in files[0].partitions if key not in self.schema]
        for key in self.partitions:
            self.schema[key] = pl.Series([file.partitions.get(key) for file in files]).dtype
        text, numeric = options.get("text", ()), options.get("numeric", ())
        self.require([*text, *numeric])
        self.schema.update(dict.fromkeys(text, pl.String()))
        self.schema.update(dict.fromkeys(numeric, pl.Float64()))

    @abstractmethod
    def _survey(self, file: File) -> Part: ...

    @abstractmethod
    def _common_schema(self) -> pl.Schema:
        """The columns of all the parts, each in a type that holds its values in every one."""

    @abstractmethod
    def _frames_of(self, part: Part, columns: Sequence[str]) -> Iterator[pl.LazyFrame]:
        """A part's rows, a few megabytes at a time, with these columns as ``schema`` has them."""

    def _column(self, part: Part, name: str, stored: Mapping[str, int]) -> pl.Expr:
        """A column in its common type, given the positions of those that the part stores."""
        # A name such as "^x$" would be taken for a pattern.
        constant = pl.repeat(part.file.partitions.get(name), pl.len())
        found = pl.nth(stored[name]) if name in stored else constant
        return found.cast(self.schema[name]).alias(name)

    def frames(
        self, columns: Sequence[str] | None = None, verbatim: bool = False
    ) -> Iterator[pl.DataFrame]:
        require_polars()
        self.require(columns or [])
        for part, stamp in zip(self._parts, self._stamps, strict=True):
            with self._naming_errors(part.file.name), _unchanged(part.file, stamp):
                for query in self._frames_of(part, columns or self.columns):
                    with _unchanged(part.file, stamp):
                        frame = query.collect()
                    yield frame

    def locate(self, row: int) -> str:
        for part in self._parts:
            if row < part.rows:
                return self._locate_in(part.file, row)
            row -= part.rows
        return self.name

    def _locate_in(self, file: File, row: int) -> str:
        return f"{file.name}, row {row}"

    @contextmanager
    def _naming_errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except POLARS_ERRORS as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"{name} cannot be read as {self.title}: {cause}") from None


def _stamp(file: File) -> tuple[int, int]:
    status = os.stat(file.path)
    return status.st_size, status.st_mtime_ns


@contextmanager
def _unchanged(file: File, stamp: tuple[int, int]) -> Iterator[None]:
    """Refuse what was read, or failed to be, if the file is no longer the one that was opened."""
    try:
        yield
    except (ValueError, *POLARS_ERRORS):
        if _stamp(file) == stamp:
            raise
    if _stamp(file) != stamp:
        raise OSError(
            f"{file.name}: it has changed since it was opened; open it again, and while another "
            "program writes to it, read a copy"
        )


def merged(schemas: Sequence[pl.Schema]) -> pl.Schema:
    """All the columns, in polars' common type for each."""
    types: dict[str, dict[pl.DataType, None]] = {}
    for schema in schemas:
        for name, dtype in schema.items():
            types.setdefault(name, {})[dtype] = None

    def common(dtypes: list[pl.DataType]) -> pl.DataType:
        if len(dtypes) == 1:
            return dtypes[0]
        empty = [pl.DataFrame(schema={"x": dtype}) for dtype in dtypes]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]

    return pl.Schema({name: common(list(dtypes)) for name, dtypes in types.items()})
