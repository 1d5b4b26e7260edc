"""Parquet files, which carry their own types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from .base import DataFile
from .paths import File
from .runtime import require_polars

# polars decodes only the row groups that a slice touches.
SLICE_CELLS = 4_000_000


class ParquetTable(DataFile):
    def __init__(
        self, name: str, files: list[File], text: Sequence[str], numeric: Sequence[str]
    ) -> None:
        require_polars()
        self.name = name
        self._parts: list[tuple[File, int]] = []
        schemas = []
        for file in files:
            with _naming_errors(file):
                frame = pl.scan_parquet(file.path, glob=False)
                schemas.append(frame.collect_schema())
                self._parts.append((file, frame.select(pl.len()).collect().item()))
            if odd := set(schemas[0]) ^ set(schemas[-1]):
                raise ValueError(f"only one of {files[0].name} and {file.name} has {min(odd)!r}")
        self.rows = sum(rows for _, rows in self._parts)
        if self.rows == 0:
            raise ValueError(f"{name} has no rows")
        empty = [pl.DataFrame(schema=schema).select(schemas[0].names()) for schema in schemas]
        with _naming_errors(files[-1]):
            self.schema = pl.concat(empty, how="vertical_relaxed").schema
        self.require([*text, *numeric])
        self.schema.update(dict.fromkeys(text, pl.String()))
        self.schema.update(dict.fromkeys(numeric, pl.Float64()))

    def _scan(self, file: File, columns: Sequence[str]) -> pl.LazyFrame:
        frame = pl.scan_parquet(file.path, glob=False)
        # A name such as "^x$" would be taken for a pattern.
        positions = {name: i for i, name in enumerate(frame.collect_schema())}
        return frame.select(pl.nth(positions[name]).cast(self.schema[name]) for name in columns)

    def frames(
        self, columns: Sequence[str] | None = None, verbatim: bool = False
    ) -> Iterator[pl.DataFrame]:
        require_polars()
        self.require(columns or [])
        step = max(SLICE_CELLS // len(self.schema), 1000)
        for file, rows in self._parts:
            for start in range(0, rows, step):
                with _naming_errors(file):
                    frame = self._scan(file, columns or self.columns).slice(start, step).collect()
                yield frame

    def lazy(self) -> pl.LazyFrame:
        return pl.concat([self._scan(file, self.columns) for file, _ in self._parts])

    def locate(self, row: int) -> str:
        for file, rows in self._parts:
            if row < rows:
                return f"{file.name}, row {row}"
            row -= rows
        return self.name


@contextmanager
def _naming_errors(file: File) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{file.name} cannot be read as Parquet: {cause}") from None
