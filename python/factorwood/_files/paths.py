"""From what the user typed to files that can be opened as often as needed."""

from __future__ import annotations

import errno
import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]


class File:
    """One regular file."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = os.path.abspath(os.path.expanduser(name))
        if os.path.isdir(self.path):
            message = f"Is a directory; name a file, or parts like {os.path.join(name, '*.csv')}"
            raise IsADirectoryError(errno.EISDIR, message, name)
        if not os.path.exists(self.path):
            hint = "; download the file first" if "://" in name else ""
            raise FileNotFoundError(errno.ENOENT, f"No such file{hint}", name)
        if not os.path.isfile(self.path):
            self._copy_pipe()
        with open(self.path, "rb") as raw:
            magic = raw.read(10)
        # The name of a first column may start with the same four letters.
        self.is_parquet = magic.startswith(b"PAR1") and not magic.decode("latin-1").isprintable()

    def _copy_pipe(self) -> None:
        """A pipe can be read only once, and a table takes two passes."""
        handle, copy = tempfile.mkstemp(prefix="factorwood-")
        weakref.finalize(self, _remove, copy, os.getpid())
        with open(handle, "wb") as out, open(self.path, "rb") as pipe:
            shutil.copyfileobj(pipe, out)
        self.path = copy


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        os.remove(path)


def expand(paths: Paths) -> list[File]:
    """The files of a path, a glob or a list of them. ``part-2`` comes before ``part-10``."""
    given: Sequence[Any] = paths if isinstance(paths, list | tuple) else [paths]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise TypeError(f"path must be a path, a glob or a list of them, got {paths!r:.60}")
    files: list[File] = []
    for path in map(os.fsdecode, given):
        pattern = os.path.expanduser(path)
        if os.path.exists(pattern) or not set(path) & set("*?[") or "://" in path:
            files.append(File(path))
        elif found := [p for p in glob.glob(pattern, recursive=True) if not os.path.isdir(p)]:
            files.extend(map(File, sorted(found, key=_natural)))
        else:
            raise FileNotFoundError(errno.ENOENT, "No file matches", path)
    return files


def _natural(path: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path
