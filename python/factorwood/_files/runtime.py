"""The number of threads, and the unstable parts of polars, each behind one function."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from .._core import core_count
from .._forks import require_polars as require_polars

if TYPE_CHECKING:
    import polars as pl


def lazy_batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Run a query once, and yield its rows in order without holding them all."""
    require_polars()
    yield from frame.collect_batches(maintain_order=True)


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One frame of these chunks. ``polars.concat`` would hang in a forked child."""
    first, *rest = frames
    whole = first.clone()
    for frame in rest:
        whole.vstack(frame, in_place=True)
    return whole


def lazy_frame(
    schema: pl.Schema, frames: Callable[[list[str] | None], Iterator[pl.DataFrame]]
) -> pl.LazyFrame:
    """A LazyFrame over ``frames(columns)``, which is called each time that it is collected."""
    from polars.io.plugins import register_io_source

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        # A frame of no columns would lose the count of rows.
        for frame in frames(columns if columns != [] else schema.names()[:1]):
            if rows is not None:
                frame = frame.head(rows)
                rows -= frame.height
            yield frame if predicate is None else frame.filter(predicate)
            if rows == 0:
                return

    return register_io_source(source, schema=schema)


# Asking reads several files, which would outweigh a small prediction.
cores = cache(core_count)


def useful_threads(wanted: int) -> int:
    """Far more threads than cores change no result, but crowd out the one that handles Ctrl-C."""
    return min(wanted, max(8, 2 * cores()))


def default_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit) > 0:
        return useful_threads(int(limit))
    return cores()
