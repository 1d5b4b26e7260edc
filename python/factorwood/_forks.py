"""Noticing a fork after which polars would hang."""

import os
import re
import sys
from pathlib import Path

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
