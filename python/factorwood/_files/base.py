"""What every kind of data file offers to the models and the command line."""

from __future__ import annotations

import difflib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import polars as pl

from .. import _core
from .options import Roles
from .runtime import lazy_frame

# What must be free for the next batches of a table to be read, parsed and converted.
READING_BYTES = 128e6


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
    partitions: Sequence[str] = ()
    """The columns that come from the names of folders, such as ``year=2024``."""

    @property
    def columns(self) -> list[str]:
        return self.schema.names()

    @property
    def categories(self) -> Sequence[str]:
        """The columns of numbers that the file marks as categories."""
        return ()

    @abstractmethod
    def frames(
        self, columns: Sequence[str] | None = None, verbatim: bool = False
    ) -> Iterator[pl.DataFrame]:
        """The rows in order, a few megabytes at a time. ``verbatim`` leaves text cells as text."""

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[object]:
        """The same rows in the form that a model takes."""
        return self.frames(columns)

    def with_roles(self, roles: Roles, threads: int) -> DataFile:
        """The same file, with these columns read by these roles."""
        return self

    @abstractmethod
    def locate(self, row: int) -> str:
        """Where a row, counted from zero, stands: ``"clicks.csv, line 12"``."""

    def whole(self) -> pl.DataFrame:
        frames = self._collected(self.frames())
        if len(frames) > 1:
            size = sum(frame.estimated_size() for frame in frames)
            _core.check_more_memory(f"joining the parts of {self.name} (scan streams it)", size)
        return pl.concat(frames, rechunk=True)

    def _collected(self, frames: Iterator[pl.DataFrame]) -> list[pl.DataFrame]:
        """All the frames. It raises before memory runs out, which would abort the process."""
        held, rows = [], 0
        for frame in frames:
            held.append(frame)
            rows += frame.height
            if len(held) > 1 and rows != self.rows:
                what = f"reading {self.name} beyond its first {rows:,} rows (scan streams it)"
                _core.check_more_memory(what, max(READING_BYTES, 4 * frame.estimated_size()))
        return held

    def lazy(self) -> pl.LazyFrame:
        return lazy_frame(self.schema, self.frames)

    def require(self, columns: Sequence[str]) -> None:
        """Raise unless the file has these columns."""
        for name in columns:
            if name not in self.schema:
                hint = nearest_names(name, self.columns)
                raise ValueError(f"{self.name} has no column {name!r}; {hint}")


def are_fitted(roles: Roles) -> bool:
    """Whether a fitted model gave these roles. It leaves all other columns, named "", verbatim."""
    return bool(roles.get("", [None])[0] == "verbatim")


def nearest_names(name: str, names: Sequence[str]) -> str:
    """The end of a message about a column that isn't among ``names``."""
    if len(names) > 1 and all(found == f"column_{i + 1}" for i, found in enumerate(names)):
        return f"it has no header, so its columns are 'column_1' to {names[-1]!r}"
    folded = {found.casefold(): found for found in names[:10_000]}
    if near := difflib.get_close_matches(name.casefold(), folded, n=3):
        return "the nearest names are " + ", ".join(repr(folded[found]) for found in near)
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return "its columns are " + ", ".join(repr(found[:40]) for found in names[:8]) + more
