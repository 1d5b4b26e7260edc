"""From what the user typed to files that can be opened as often as needed."""

from __future__ import annotations

import bz2
import errno
import glob
import gzip
import lzma
import os
import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from typing import IO, Any, TypeAlias

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Sequence[Path]

_REFUSED = {
    b"\x28\xb5\x2f\xfd": "is compressed with zstd; unpack it, or compress it with gzip",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook; save it as CSV",
    b"ARROW1\0": "is an Arrow file; read it with polars.scan_ipc and pass the frame",
}


class File:
    """One file, perhaps compressed."""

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
            self.magic = raw.read(10)
        for magic, cause in _REFUSED.items():
            if self.magic.startswith(magic):
                raise ValueError(f"{name} {cause}")

    def _copy_pipe(self) -> None:
        """A pipe can be read only once, and a table takes two passes."""
        handle, copy = tempfile.mkstemp(prefix="factorwood-")
        weakref.finalize(self, _remove, copy, os.getpid())
        with open(handle, "wb") as out, open(self.path, "rb") as pipe:
            shutil.copyfileobj(pipe, out)
        self.path = copy

    @property
    def is_parquet(self) -> bool:
        # The name of a first column may start with the same four letters.
        return self.magic.startswith(b"PAR1") and not self.magic.decode("latin-1").isprintable()

    @contextmanager
    def open(self) -> Iterator[IO[bytes] | BufferedIOBase]:
        """The content, unpacked. Compression is told from the first bytes, not from the name."""
        try:
            with ExitStack() as stack:
                raw = stack.enter_context(open(self.path, "rb"))
                if self.magic.startswith(b"\x1f\x8b"):
                    yield stack.enter_context(gzip.GzipFile(fileobj=raw))
                elif self.magic.startswith(b"BZh") and self.magic.endswith(b"1AY&SY"):
                    yield stack.enter_context(bz2.BZ2File(raw))
                elif self.magic.startswith(b"\xfd7zXZ\0"):
                    yield stack.enter_context(lzma.LZMAFile(raw))
                elif self.magic.startswith(b"PK\3\4"):
                    archive = stack.enter_context(zipfile.ZipFile(raw))
                    yield stack.enter_context(self._only_member(archive))
                else:
                    yield raw
        except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile) as e:
            raise ValueError(f"{self.name} is cut short or damaged ({e})") from None

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
        if "[Content_Types].xml" in names or "content.xml" in names:
            raise ValueError(f"{self.name} is a spreadsheet workbook; save it as CSV")
        if len(names) != 1:
            raise ValueError(f"{self.name} is a zip of {len(names)} files; unpack the one to read")
        try:
            return archive.open(names[0])
        except RuntimeError:
            raise ValueError(f"{self.name} is encrypted or oddly packed; unpack it") from None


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
