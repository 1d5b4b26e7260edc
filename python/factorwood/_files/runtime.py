"""Threads and the unstable parts of polars, each behind one function."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from .._core import core_count
from .._forks import require_polars as require_polars

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
U = TypeVar("U")

# More threads than this parse faster than any model can take the rows.
MAX_THREADS = 4


def lazy_batches(frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Run a query once, and yield its rows in order without holding them all."""
    require_polars()
    yield from frame.collect_batches(maintain_order=True)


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


def default_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit) > 0:
        return int(limit)
    return cores()


def map_ahead(work: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """Like ``map``, but a few items ahead on other threads. ``work`` should release the GIL."""
    threads = min(threads, MAX_THREADS)
    rest = iter(items)
    first = list(islice(rest, 2)) if threads > 1 else []
    if len(first) < 2:
        yield from map(work, chain(first, rest))
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="factorwood-read")
    try:
        pending: deque[Future[U]] = deque(pool.submit(work, item) for item in first)
        for item in rest:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
