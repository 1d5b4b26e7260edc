"""From what the user typed to files that can be opened as often as needed."""

from __future__ import annotations

import errno
import glob
import os
import re
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Container, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, BinaryIO, TypeAlias

from .content import format_of
from .partitions import is_hidden, is_marker, read_partitions

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

# A folder with one of these keeps files of deleted rows too, and only its log tells which.
_LOGS = {"_delta_log": "a Delta Lake table", ".hoodie": "a Hudi table"}


class File:
    """One regular file: that of this name, or a copy of a pipe or of ``stream``."""

    def __init__(self, name: str, stream: BinaryIO | None = None) -> None:
        self.name = name
        self.path = _absolute(name)
        self.partitions: dict[str, Any] = {}
        """The values that folders such as ``year=2024`` give to each of its rows."""
        self.unread_keys: list[str] = []
        """The keys of such folders that a glob or a list passed through."""
        self.table_keys: Mapping[str, Any] = {}
        """For a shard of JSON Lines, the keys and types of the whole table."""
        if stream is None and not os.path.exists(self.path):
            hint = "; download the file first" if "://" in name else ""
            raise FileNotFoundError(errno.ENOENT, f"No such file{hint}", name)
        if stream is not None or not os.path.isfile(self.path):
            # A pipe can be read only once, and a table takes two passes.
            with (
                open(self.path, "rb") if stream is None else nullcontext(stream) as pipe,
                open(self.redirect(), "wb") as copy,
            ):
                shutil.copyfileobj(pipe, copy)
        self.format = format_of(self.path, name)

    def __fspath__(self) -> str:
        return self.path

    def redirect(self) -> int:
        """Point ``path`` at a new, open file that is removed with this object."""
        handle, self.path = tempfile.mkstemp(prefix="factorwood-")
        weakref.finalize(self, _remove, self.path, os.getpid())
        return handle


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:
        os.remove(path)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def expand(paths: Paths, wanted: Container[str] = ()) -> list[File]:
    """The files of a path, a folder, a glob or a list of them. ``part-2`` precedes ``part-10``.

    As in polars, only a named folder's partitions become columns, and any that are ``wanted``.
    """
    given: Sequence[Any] = paths if isinstance(paths, list | tuple) else [paths]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise TypeError(f"path must be a path, a glob or a list of them, got {paths!r:.60}")
    files: list[File] = []
    roots = []
    for path in [path for path in given if not is_marker(os.fsdecode(path))] or given:
        found, root = _expand_one(path)
        files += found
        roots.append(_absolute(root))
    by_folder = any(map(_is_folder, given))
    keys, values = read_partitions([file.path for file in files], roots)
    for file, own in zip(files, values, strict=True):
        chosen = [key for key in own if key in wanted or (by_folder and key in keys)]
        file.partitions = {key: own[key] for key in chosen} | file.partitions
        file.unread_keys = [key for key in keys if key not in file.partitions]
    return files


def warn_of_unread_keys(file: File, columns: Container[str]) -> None:
    if keys := [key for key in [*file.unread_keys, *file.partitions] if key not in columns]:
        remedy = (
            "name the table's folder instead"
            if file.format != "text"
            else "store the table as Parquet"
        )
        warnings.warn(
            f"the folders' names hold {', '.join(map(repr, keys))}, which the table lacks; "
            f"to read such partitions as columns, {remedy}",
            stacklevel=4,
        )


def _is_folder(path: Path) -> bool:
    return os.path.isdir(os.path.expanduser(path))


def _expand_one(given: Path) -> tuple[list[File], str]:
    """The files, and the folder that the path fixes."""
    if isinstance(given, File):
        return [given], os.path.dirname(given.path)
    path = os.fsdecode(given)
    pattern = os.path.expanduser(path)
    if os.path.isdir(pattern):
        return _parts_in(pattern), pattern
    if os.path.exists(pattern) or not set(path) & set("*?[") or "://" in path:
        return [File(path)], os.path.dirname(pattern)
    root = os.path.dirname(re.split(r"[*?[]", pattern)[0])
    matches = sorted(glob.glob(pattern, recursive=True), key=_natural)
    matches = [match for match in matches if not is_marker(match, len(root))]
    if found := [File(match) for match in matches if not os.path.isdir(match)]:
        return found, root
    hint = f"; to read a table in folders, name {root or '.'} itself" if matches else ""
    raise FileNotFoundError(errno.ENOENT, f"No file matches{hint}", path)


def _parts_in(folder: str) -> list[File]:
    """The Parquet files at any depth of a folder, or else those of JSON Lines."""
    names = []
    for place, folders, found in os.walk(folder, onerror=_raise, followlinks=True):
        for log in _LOGS.keys() & folders:
            raise ValueError(
                f"{place} is {_LOGS[log]}, whose files include deleted rows; "
                "open it with its own reader, such as polars.scan_delta, and pass the frame"
            )
        folders[:] = [name for name in folders if not is_hidden(name)]
        names += [os.path.join(place, name) for name in found if not is_hidden(name)]
    files = [File(name) for name in sorted(filter(_is_no_pipe, names), key=_natural)]
    for format in ("parquet", "jsonl"):
        if not (parts := [file for file in files if file.format == format]):
            continue
        # A damaged part must be refused, and not be taken for a note.
        suffixes = {os.path.splitext(part.name)[1] for part in parts}
        parts = [
            file
            for file in files
            if os.path.splitext(file.name)[1] in suffixes - {""} or file.format == format
        ]
        if others := sorted({file.name for file in files} - {part.name for part in parts}):
            more = f" and {len(others) - 1} more" * (len(others) > 1)
            warnings.warn(f"{others[0]}{more}: left out as no part of the table", stacklevel=6)
        return parts
    message = f"Is a directory; name a file, or parts like {os.path.join(folder, '*.csv')}"
    raise IsADirectoryError(errno.EISDIR, message, folder)


def _is_no_pipe(path: str) -> bool:
    """A link to nothing counts, so that a lost part is reported."""
    return os.path.isfile(path) or not os.path.exists(path)


def _raise(error: OSError) -> None:
    raise error


def _natural(path: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path)
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path
