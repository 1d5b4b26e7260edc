"""Parquet files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from .paths import File
from .typed import Part, TypedTable, merged

# polars decodes only the row groups that a slice touches.
SLICE_CELLS = 4_000_000
# Beyond this, a float can't tell whole numbers apart.
LARGEST_EXACT = 2**53


class ParquetTable(TypedTable):
    title = "Parquet"

    def _survey(self, file: File) -> Part:
        frame = _scan(file)
        return Part(file, frame.collect_schema(), frame.select(pl.len()).collect().item())

    def _common_schema(self) -> pl.Schema:
        first = self._parts[0]
        for part in self._parts:
            if odd := set(first.schema) ^ set(part.schema):
                names = f"{first.file.name} and {part.file.name}"
                raise ValueError(f"only one of {names} has {min(odd)!r}")
        schema = merged([part.schema for part in self._parts])
        # One missing value makes pandas write a part's integer ids as floats.
        self._whole_floats = set()
        for name, dtype in list(schema.items()):
            floats = [part for part in self._parts if part.schema[name].is_float()]
            others = [part for part in self._parts if not part.schema[name].is_float()]
            if floats and dtype == pl.String:
                self._whole_floats.add(name)
            elif floats and (exact := _with_large_integers(others, name)):
                _require_whole(floats, name, exact)
                self._whole_floats.add(name)
                schema[name] = merged([part.schema for part in others])[name]
        return schema

    @property
    def categories(self) -> Sequence[str]:
        """polars reads a pandas ``Categorical`` of numbers as the numbers themselves."""
        with self._naming_errors(self.name):
            described = pl.read_parquet_metadata(self._parts[0].file.path).get("pandas", "{}")
        columns = json.loads(described).get("columns", [])
        names = (c.get("field_name") for c in columns if c.get("pandas_type") == "categorical")
        return [name for name in names if name in self.schema and self.schema[name].is_numeric()]

    def _column(self, part: Part, name: str, stored: Mapping[str, int]) -> pl.Expr:
        if name not in self._whole_floats or not part.schema[name].is_float():
            return super()._column(part, name, stored)
        values, dtype = pl.nth(stored[name]).fill_nan(None), self.schema[name]
        whole = pl.when(_is_exact(values)).then(values).cast(pl.Int64)
        return pl.coalesce(whole.cast(dtype), values.cast(dtype)).alias(name)

    def _select(
        self, part: Part, columns: Sequence[str], rows: slice = slice(None)
    ) -> pl.LazyFrame:
        stored = {name: at for at, name in enumerate(part.schema)}
        # With the schema, a file that is rewritten before the query runs is matched by name.
        frame = _scan(part.file, part.schema)[rows]
        return frame.select(self._column(part, name, stored) for name in columns)

    def _frames_of(self, part: Part, columns: Sequence[str]) -> Iterator[pl.LazyFrame]:
        step = max(SLICE_CELLS // len(self.schema), 1000)
        for start in range(0, part.rows, step):
            yield self._select(part, columns, slice(start, start + step))

    def lazy(self) -> pl.LazyFrame:
        return pl.concat([self._select(part, self.columns) for part in self._parts])


def _scan(file: File, schema: pl.Schema | None = None) -> pl.LazyFrame:
    return pl.scan_parquet(file.path, glob=False, hive_partitioning=False, schema=schema)


def _values(part: Part, name: str) -> pl.Expr:
    return pl.nth(part.schema.names().index(name))


def _is_exact(floats: pl.Expr) -> pl.Expr:
    return (floats == floats.floor()) & (floats.abs() <= LARGEST_EXACT)


def _with_large_integers(parts: list[Part], name: str) -> Part | None:
    for part in parts:
        if part.schema[name].is_integer():
            is_large = _values(part, name).cast(pl.Float64).abs() >= LARGEST_EXACT
            if _scan(part.file).select(is_large.any()).collect().item():
                return part
    return None


def _require_whole(parts: list[Part], name: str, exact: Part) -> None:
    for part in parts:
        are_exact = _is_exact(_values(part, name).fill_nan(None)).all()
        if not _scan(part.file).select(are_exact).collect().item():
            raise ValueError(
                f"column {name!r} holds integers beyond 2^53 in {exact.file.name} and floats in "
                f"{part.file.name}, and floats would merge them; write the parts in one type"
            )
