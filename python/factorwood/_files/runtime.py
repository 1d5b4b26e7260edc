"""Threads, forks, and the unstable parts of polars, each behind one function."""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")
U = TypeVar("U")

# More threads than this parse faster than any model can take the rows.
MAX_THREADS = 4

_polars_ran_at_fork = False
_polars_would_hang = False


def _before_fork() -> None:
    global _polars_ran_at_fork
    _polars_ran_at_fork = "polars" in sys.modules
    if _polars_ran_at_fork:
        # Importing polars starts no workers, and Linux can tell whether a query has.
        try:
            names = [(task / "comm").read_text() for task in Path("/proc/self/task").iterdir()]
        except (OSError, ValueError):
            return
        _polars_ran_at_fork = any(re.match(r"polars-\d|async-executor|tokio", n) for n in names)


def _in_child() -> None:
    global _polars_would_hang
    _polars_would_hang |= _polars_ran_at_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def require_polars() -> None:
    """Raise if a polars query would wait for ever on threads that a fork left behind."""
    if _polars_would_hang:
        raise RuntimeError(
            "polars cannot run in a process that was forked after polars was used; load the data "
            'before the fork, or start processes with multiprocessing.get_context("spawn")'
        )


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


def default_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit) > 0:
        return int(limit)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
