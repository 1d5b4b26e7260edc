"""Signals and standard output, so that a command's exit status tells the truth."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Turn a request to terminate into an orderly exit, which removes the temporary files."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    numbers = [n for n in numbers if is_main and signal.getsignal(n) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def buffered_stdout() -> Iterator[None]:
    """Under ``python -u``, a write that is cut short, as by a full disk, raises no error."""
    out = sys.stdout
    is_original = out is sys.__stdout__
    if not (is_original and isinstance(getattr(out, "buffer", None), io.FileIO)):
        yield
        return
    with (
        open(out.fileno(), "w", encoding=out.encoding, errors=out.errors, closefd=False) as stream,
        redirect_stdout(stream),
    ):
        yield


def discard_unwritten_output() -> None:
    """Python would try again on exit to write what standard output has refused."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
