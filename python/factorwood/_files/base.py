"""What every kind of data file offers to the models and the command line."""

from __future__ import annotations

import difflib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .runtime import lazy_frame


@dataclass(frozen=True)
class SparseBatch:
    """Rows of a libsvm or libffm file. Indices are as written; a label left out is NaN."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int64]
    values: NDArray[np.float64]
    fields: NDArray[np.int64] | None
    target: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.target)


class DataFile(ABC):
    """An opened file, or the parts of one table. It holds no handle, and can be read again."""

    name: str
    """The path or pattern as the user gave it."""
    schema: pl.Schema
    """The columns of ``frames``."""
    target: str | None = None
    """The name of the file's own target, which only libsvm and libffm files have."""
    rows: int | None = None
    """The number of rows, if opening the file showed it."""

    @property
    def columns(self) -> list[str]:
        return self.schema.names()

    @abstractmethod
    def frames(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows in order, a few megabytes at a time."""

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame | SparseBatch]:
        """The rows in the form that a model takes."""
        return self.frames(columns)

    def written(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Like ``frames``, with the same rows in each frame, but with text left as it is."""
        return self.frames(columns)

    @abstractmethod
    def locate(self, row: int) -> str:
        """Where a row, counted from zero, stands: ``"clicks.csv, line 12"``."""

    def lazy(self) -> pl.LazyFrame:
        return lazy_frame(self.schema, self.frames)

    def require(self, columns: Sequence[str]) -> None:
        """Raise unless the file has these columns."""
        for name in columns:
            if name not in self.schema:
                raise no_column(self.name, name, self.columns)


def no_column(path: str, name: str, names: Sequence[str]) -> ValueError:
    return ValueError(f"{path} has no column {name!r}; {nearest_names(name, names)}")


def nearest_names(name: str, names: Sequence[str]) -> str:
    """The end of a message about a column that isn't among ``names``."""
    if len(names) > 1 and all(found == f"column_{i + 1}" for i, found in enumerate(names)):
        return f"it has no header, so its columns are 'column_1' to {names[-1]!r}"
    folded = {found.casefold(): found for found in names[:10_000]}
    if near := difflib.get_close_matches(name.casefold(), folded, n=3):
        return "the nearest names are " + ", ".join(repr(folded[found]) for found in near)
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return "its columns are " + ", ".join(repr(found[:40]) for found in names[:8]) + more
