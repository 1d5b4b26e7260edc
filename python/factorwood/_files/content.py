"""Telling a file's format from its first bytes, and unpacking those that polars reads as text."""

from __future__ import annotations

import bz2
import codecs
import gzip
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Literal

Content = Literal["parquet", "workbook", "jsonl", "text"]

UNPACKING_ERRORS = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
MAX_LINE_BYTES = 64 << 20

_PACKED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZIP, _OLD_WORKBOOK = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def format_of(path: str, name: str) -> Content:
    """The core tells the kinds of ``"text"`` apart, and reports a file that is damaged."""
    with open(path, "rb") as raw:
        magic = raw.read(10)
    # The name of a first column may start with the same four letters.
    if magic.startswith(b"PAR1") and not magic.decode("latin-1").isprintable():
        return "parquet"
    if magic.startswith(_OLD_WORKBOOK):
        return "workbook"
    try:
        if magic.startswith(_ZIP):
            with zipfile.ZipFile(path) as archive:
                if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
                    return "workbook"
        with unpacked(path) as stream:
            return "jsonl" if _holds_json_lines(stream, name.lower()) else "text"
    except (*UNPACKING_ERRORS, ValueError):
        return "text"


def _holds_json_lines(stream: IO[bytes], name: str) -> bool:
    head = stream.read(1024).removeprefix(codecs.BOM_UTF8).lstrip()
    if not head.startswith(b"{"):
        return False
    if re.search(r"\.(jsonl|ndjson)\b", name):
        return True
    first, _, rest = (head + stream.readline(MAX_LINE_BYTES)).partition(b"\n")
    row = json.loads(first)
    if (rest + stream.read(1024)).strip():
        return True
    # One object alone may be a whole document, such as the columns that pandas' to_json writes.
    values = row.values()
    is_flat = not any(isinstance(v, dict) or (isinstance(v, list) and _nests(v)) for v in values)
    return (
        is_flat
        and not all(isinstance(v, list) for v in values)
        and not re.search(r"\.[ct]sv\b", name)
    )


def _nests(items: list[Any]) -> bool:
    return any(isinstance(item, dict | list) for item in items)


@contextmanager
def unpacked(path: str) -> Iterator[IO[bytes]]:
    """The bytes of a file that may be compressed with gzip, bzip2 or xz, or be alone in a zip."""
    with open(path, "rb") as raw:
        magic = raw.peek(8)
        if magic.startswith(_ZIP):
            with zipfile.ZipFile(raw) as archive:
                names = archive.namelist()
                (member,) = (n for n in names if not n.endswith("/") and "__MACOSX/" not in n)
                with archive.open(member) as stream:
                    yield stream
        elif opener := next((f for start, f in _PACKED.items() if magic.startswith(start)), None):
            with opener(raw) as stream:
                yield stream
        else:
            yield raw
