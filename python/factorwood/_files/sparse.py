"""libsvm and libffm files. They have no column types to settle, so they are read in one pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from .._core import TextReader
from .base import DataFile, SparseBatch
from .options import Options
from .runtime import map_ahead, require_polars
from .sniff import skipped
from .source import Block, Source


class SparseFile(DataFile):
    def __init__(
        self, name: str, sources: list[Source], options: Options, with_fields: bool, threads: int
    ) -> None:
        self.name = name
        self.target = "label"
        self.with_fields = with_fields
        lists = {"fields": pl.Int64, "indices": pl.Int64, "values": pl.Float64}
        if not with_fields:
            del lists["fields"]
        self.schema = pl.Schema({"label": pl.Float64} | {n: pl.List(t) for n, t in lists.items()})
        self._sources = sources
        self._skip = options.skip_lines or 0
        self._dialect = replace(options, quote="", comment="#").dialect(" ")
        self._threads = threads
        for source in sources:
            # Only a comment can hold more than ASCII, and this encoding refuses no byte.
            source.encoding = source.encoding or "cp1252"

    def _blocks(self) -> Iterator[tuple[Source, TextReader, Block]]:
        for source in self._sources:
            reader = TextReader(self._dialect, source.name, [], [])
            start = skipped(source.head(self._skip + 1)[0], self._skip)[1] if self._skip else 0
            for block in source.blocks(reader, start=start, line=self._skip + 1):
                yield source, reader, block

    def _parse(self, item: tuple[Source, TextReader, Block]) -> SparseBatch:
        _, reader, block = item
        return SparseBatch(*reader.parse_sparse(*block, self.with_fields))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[SparseBatch]:
        empty = True
        for batch in filter(len, map_ahead(self._parse, self._blocks(), self._threads)):
            empty = False
            yield batch
        if empty:
            raise ValueError(f"{self.name} has no rows")

    def frames(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        self.require(columns or [])
        for batch in self.batches():
            yield pl.DataFrame([_column(batch, name) for name in columns or self.columns])

    def locate(self, row: int) -> str:
        for item in self._blocks():
            source, reader, block = item
            found, number = reader.find_row(*block, row)
            if found:
                return f"{source.name}, line {number}"
            row -= number
        return self.name


def _column(batch: SparseBatch, name: str) -> pl.Series:
    if name == "label":
        return pl.Series(name, batch.target, nan_to_null=True)
    require_polars()
    spans = pl.DataFrame({"start": batch.indptr[:-1], "end": batch.indptr[1:]})
    flat = pl.Series(np.asarray(getattr(batch, name)))
    lists = pl.int_ranges("start", "end").list.eval(pl.lit(flat).gather(pl.element()))
    return spans.select(lists.alias(name)).to_series()
