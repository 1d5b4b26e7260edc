"""Splits an input into shards, which the workers load themselves."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import polars as pl
from dask.delayed import delayed

from .. import _core
from .._files.json_lines import JsonLinesTable
from .._files.paths import File, expand, warn_of_unread_keys
from .._files.typed import merged
from .._inputs.source import is_path


class Part(NamedTuple):
    """One shard as a task gets it: a file or a pandas frame, with its target and weights."""

    number: int
    X: Any
    y: Any
    sample_weight: Any

    @property
    def is_file(self) -> bool:
        return isinstance(self.X, File)


def split(X: Any, y: Any, sample_weight: Any, wanted: Collection[str], client: Any) -> list[Any]:
    """A delayed ``Part`` for each file or partition. ``wanted`` names columns that are needed."""
    # Dask's optimizer fuses the partitions of a frame and of its series in different ways.
    optimize = all(isinstance(values, str | None) for values in (y, sample_weight))
    if is_path(X):
        shards: list[Any] = _files(
            X, [*wanted, *(c for c in (y, sample_weight) if isinstance(c, str))]
        )
        if len(shards) > 1 and any(file.format == "jsonl" for file in shards):
            _share_keys(shards, client)
    elif hasattr(X, "to_delayed") and hasattr(X, "columns"):
        shards = X.to_delayed(optimize_graph=optimize)
    else:
        raise TypeError(
            f"X must be a list or glob of files, or a Dask frame, got {type(X).__name__}"
        )

    def per_shard(values: Any, name: str) -> list[Any]:
        if values is None or isinstance(values, str):
            return [values] * len(shards)
        if is_path(X) or getattr(values, "npartitions", None) != len(shards):
            raise TypeError(
                f"{name} must be the name of a column, or a Dask series with the partitions of X"
            )
        return list(values.to_delayed(optimize_graph=optimize))

    columns = zip(shards, per_shard(y, "y"), per_shard(sample_weight, "sample_weight"), strict=True)
    return [delayed(Part)(number, *column) for number, column in enumerate(columns)]


def _files(X: Any, wanted: list[str]) -> list[File]:
    files = expand(X, wanted)
    # Spark writes a part for each task, even if it has no rows.
    files = [file for file in files if not _is_empty(file)] or files
    if (first := files[0]).unread_keys:
        stored = pl.read_parquet_schema(first.path) if first.format == "parquet" else {}
        warn_of_unread_keys(first, {*stored, *first.partitions})
    return files


def _share_keys(files: list[File], client: Any) -> None:
    """Give each shard of JSON Lines the keys of all, since it may lack some or order them anew."""
    keys = merged(client.gather(client.map(_keys_of, files, pure=False)))
    for file in files:
        file.format, file.table_keys = "jsonl", keys


def _keys_of(file: File) -> pl.Schema:
    return JsonLinesTable(file.name, [file], {}).keys


def _is_empty(file: File) -> bool:
    if file.format == "parquet":
        with suppress(pl.exceptions.PolarsError):
            return not pl.scan_parquet(file.path, glob=False).select(pl.len()).collect().item()
    return os.path.getsize(file.path) == 0


def whole_dataset(
    parts: list[Part], estimator: Any, run: _core.Run
) -> tuple[_core.Dataset, list[str]]:
    """All the shards, in order, as one dataset; and the warnings about it, for the client."""
    X, y, weights = (_concatenate([part[at] for part in parts], at == 1) for at in (1, 2, 3))
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as told:
        dataset = estimator._dataset(X, y, weights, run)
    return dataset, [str(warning.message) for warning in told]


def _concatenate(pieces: list[Any], are_files: bool) -> Any:
    if isinstance(pieces[0], File | str | None):
        return pieces if are_files else pieces[0]
    import pandas

    return pandas.concat([piece for piece in pieces if len(piece)] or pieces, ignore_index=True)


@contextmanager
def partition_in_errors(part: Part) -> Iterator[None]:
    """Prefix a ``ValueError`` with the partition's number. A file's errors already name it."""
    try:
        yield
    except ValueError as error:
        if part.is_file:
            raise
        raise ValueError(f"partition {part.number}: {error}") from None
