"""Splits an input into shards, which the workers load themselves."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from dask.delayed import delayed

from .._files.paths import expand
from .._inputs.source import is_path


class Part(NamedTuple):
    """One shard as a task gets it: a path or a pandas frame, with its target and weights."""

    number: int
    X: Any
    y: Any
    sample_weight: Any

    @property
    def is_file(self) -> bool:
        return isinstance(self.X, str)


def split(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """A delayed ``Part`` for each file or partition."""
    # Dask's optimizer fuses the partitions of a frame and of its series in different ways.
    optimize = all(isinstance(values, str | None) for values in (y, sample_weight))
    if is_path(X):
        shards: list[Any] = [os.path.abspath(os.path.expanduser(file.name)) for file in expand(X)]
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


@contextmanager
def partition_in_errors(part: Part) -> Iterator[None]:
    """Prefix a ``ValueError`` with the partition's number. A file's errors already name it."""
    try:
        yield
    except ValueError as error:
        if part.is_file:
            raise
        raise ValueError(f"partition {part.number}: {error}") from None
