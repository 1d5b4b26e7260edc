"""JSON Lines: one object on each line.

polars parses blocks of lines. A first pass over all of them finds the keys and their types, so
neither depends on where in the file they first appear, and memory doesn't grow with the file.
"""

from __future__ import annotations

import codecs
import copy
import io
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, Self

import polars as pl

from .base import are_fitted
from .content import UNPACKING_ERRORS, unpacked
from .options import Roles
from .paths import File
from .typed import POLARS_ERRORS, Part, TypedTable, merged

BLOCK_BYTES = 4 << 20

_KINDS = {bool: "a boolean", int: "a number", float: "a number", list: "a list", dict: "an object"}


class JsonLinesTable(TypedTable):
    title = "JSON Lines"

    def __init__(self, name: str, files: list[File], options: Mapping[str, Any]) -> None:
        for option in sorted(options.keys() - {"text", "numeric"}):
            raise ValueError(f"{name} is JSON Lines, to which the option {option} doesn't apply")
        self._files = files
        super().__init__(name, files, options)

    def _survey(self, file: File) -> Part:
        schema, rows = pl.Schema(file.table_keys), 0
        for frame in _parsed(file, None):
            schema, rows = merged([schema, frame.schema]), rows + frame.height
        return Part(file, schema, rows)

    @property
    def keys(self) -> pl.Schema:
        """The lines' own keys and types, in which objects are still nested."""
        return self._keys

    def with_roles(self, roles: Roles, threads: int) -> Self:
        """A key that a fitted model reads is missing in a line that lacks it, even if all do."""
        read = [name for name, role in roles.items() if role[0] != "verbatim"]
        present = {name.strip() for name in self.schema}
        absent = [name for name in read if name not in present]
        if not are_fitted(roles) or len(absent) in (0, len(read)):
            return self
        listed = ", ".join(map(repr, absent[:10])) + ", ..." * (len(absent) > 10)
        warnings.warn(f"no line of {self.name} has {listed}; it counts as missing", stacklevel=6)
        other = copy.copy(self)
        other.schema = pl.Schema({**self.schema, **dict.fromkeys(absent, pl.Null())})
        return other

    def _common_schema(self) -> pl.Schema:
        self._keys = merged([part.schema for part in self._parts])
        self._paths: dict[str, tuple[str, ...]] = {}
        schema = pl.Schema()
        for path, dtype in _leaves(self._keys):
            if (name := ".".join(path)) in schema:
                raise ValueError(f"{self.name} has {name!r} both as a key and inside an object")
            self._paths[name], schema[name] = path, dtype
        if not schema:
            raise ValueError(f"{self.name} has only empty objects")
        return schema

    def _frames_of(self, part: Part, columns: Sequence[str]) -> Iterator[pl.LazyFrame]:
        # Without any column, a frame would lose its number of rows.
        names = [name for name in columns if name in self._paths] or self.columns[:1]
        keys = {key: self._keys[key] for key in (self._paths[name][0] for name in names)}
        stored = {name: at for at, name in enumerate(names)}
        for frame in _parsed(part.file, keys):
            flat = pl.DataFrame([_leaf(frame, self._paths[name]).alias(name) for name in names])
            yield flat.lazy().select(self._column(part, name, stored) for name in columns)

    def _locate_in(self, file: File, row: int) -> str:
        found = next(islice(_numbered(file), row, None), None)
        return file.name if found is None else f"{file.name}, line {found[0]}"

    @contextmanager
    def _naming_errors(self, name: str) -> Iterator[None]:
        with super()._naming_errors(name):
            try:
                yield
            except POLARS_ERRORS:
                _refuse_mixed_kinds(self._files)
                raise


def _leaves(
    keys: Mapping[str, Any], path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], pl.DataType]]:
    """The path and type of each value that is no object."""
    for key, dtype in keys.items():
        if isinstance(dtype, pl.Struct):
            yield from _leaves(dtype.to_schema(), (*path, key))
        else:
            yield (*path, key), dtype


def _leaf(frame: pl.DataFrame, path: tuple[str, ...]) -> pl.Series:
    column = frame.get_column(path[0])
    return column if len(path) == 1 else _leaf(column.struct.unnest(), path[1:])


def _blocks(file: File) -> Iterator[tuple[int, bytes]]:
    """Whole lines, a few megabytes at a time, with the number of the first."""
    number = 1
    try:
        with unpacked(file.path) as stream:
            while block := stream.read(BLOCK_BYTES) + stream.readline():
                yield number, block.removeprefix(codecs.BOM_UTF8)
                number += block.count(b"\n")
    except UNPACKING_ERRORS as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"{file.name} is damaged or cut short: {error}") from None


def _lines(first: int, block: bytes) -> Iterator[tuple[int, bytes]]:
    return ((at, line) for at, line in enumerate(block.split(b"\n"), first) if line.strip())


def _numbered(file: File) -> Iterator[tuple[int, bytes]]:
    return (line for block in _blocks(file) for line in _lines(*block))


def _parsed(file: File, keys: Mapping[str, Any] | None) -> Iterator[pl.DataFrame]:
    def parse(block: bytes) -> pl.DataFrame:
        return pl.read_ndjson(io.BytesIO(block), schema=keys, infer_schema_length=None)

    for first, block in _blocks(file):
        if block.isspace() or not block:
            continue
        try:
            frame = parse(block)
        except POLARS_ERRORS:
            # Python's parser finds the bad line, and takes the NaN that Python itself writes.
            rows = (_object(file, *line) for line in _lines(first, block))
            frame = parse("\n".join(map(json.dumps, rows)).encode())
        yield frame


def _object(file: File, number: int, line: bytes) -> dict[str, Any]:
    def constant(word: str) -> None:
        if word != "NaN":
            raise ValueError("found infinity; use a finite number, or null for a missing one")

    try:
        row = json.loads(line.decode(), parse_constant=constant)
        if isinstance(row, dict):
            return row
        reason = "found no object, and each line must hold one"
    except json.JSONDecodeError as error:
        reason = f"not a whole JSON object ({error.msg}, at character {error.pos + 1})"
    except UnicodeDecodeError:
        reason = "the text is not UTF-8, as JSON must be"
    except (ValueError, RecursionError) as error:
        reason = str(error)
    raise ValueError(f"{file.name}, line {number}: {reason}")


def _refuse_mixed_kinds(files: list[File]) -> None:
    """Raise at the first key whose values have no common type."""
    first: dict[str, tuple[str, str]] = {}

    def check(name: str, value: Any, place: str) -> None:
        if kind := _KINDS.get(type(value)):
            earlier, where = first.setdefault(name, (kind, place))
            if earlier != kind:
                raise ValueError(f"{place}: {name!r} holds {kind}, but {earlier} in {where}")
        for key, inner in value.items() if isinstance(value, dict) else ():
            check(f"{name}.{key}", inner, place)
        for item in value if isinstance(value, list) else ():
            check(f"{name}[]", item, place)

    for file in files:
        for number, line in _numbered(file):
            for key, value in _object(file, number, line).items():
                check(key, value, f"{file.name}, line {number}")
