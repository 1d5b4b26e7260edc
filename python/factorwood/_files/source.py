"""A text file in any encoding, as blocks of whole records in UTF-8."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NamedTuple, TypeVar

from .._core import TextReader
from .paths import File

T = TypeVar("T")

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 1 << 17
MAX_LINE_BYTES = 64 << 20

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
# Windows-1252 leaves five bytes undefined. As Latin-1 they stay distinct from every other.
_WINDOWS = "".join(bytes([b]).decode("cp1252", "ignore") or chr(b) for b in range(256))
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")


def _is_binary(start: bytes) -> bool:
    # Hive separates cells with the byte 1.
    return 50 * (len(_CONTROL.findall(start)) - start.count(1)) > len(start)


class Block(NamedTuple):
    text: bytes
    line: int


class Source:
    """A file whose encoding is given, or else is taken for UTF-8 until a byte shows otherwise."""

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file = file
        self.name = file.name.encode(errors="replace").decode()
        self.encoding = codecs.lookup(encoding).name if encoding else self._wide_encoding()

    def _wide_encoding(self) -> str | None:
        with self.file.open() as stream:
            start = stream.read(4096)
        for mark, encoding in _MARKS:
            if start.startswith(mark):
                return encoding
        # Without a mark, UTF-16 shows in the zero that goes with each ASCII character.
        even, odd = start[::2].count(0), start[1::2].count(0)
        if max(even, odd) > len(start) // 4 and min(even, odd) <= len(start) // 100:
            return "utf-16-be" if even > odd else "utf-16-le"
        return None

    def settle(self, attempt: Callable[[], T]) -> T:
        """Run ``attempt``, and again in Windows-1252 if it meets bytes that aren't UTF-8."""
        try:
            return attempt()
        except UnicodeError:
            self._refuse_damaged_utf8()
        self.encoding = "cp1252"
        return attempt()

    def _refuse_damaged_utf8(self) -> None:
        """Accents of another encoding seldom form valid UTF-8, so many that do show damage."""
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        good = bad = 0
        line, found = 1, False
        for chunk in self._chunks(BLOCK_BYTES):
            text = decoder.decode(chunk)
            if not text.isascii():
                escaped = re.findall("[\udc80-\udcff]", text)
                bad += len(escaped)
                good += len(text) - len(text.encode("ascii", "ignore")) - len(escaped)
                if escaped and not found:
                    line, found = line + text.count("\n", 0, text.index(escaped[0])), True
            line += 0 if found else text.count("\n")
        if good >= max(bad, 1):
            raise ValueError(
                f"{self.name}, line {line}: this line is not UTF-8, though others are; save the "
                "file in one encoding, or name it with encoding="
            ) from None

    def _chunks(self, size: int) -> Generator[bytes, None, None]:
        """The content in UTF-8, unchecked if the encoding is unknown, without a byte-order mark."""
        decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")()
        first, line = True, 1
        with self.file.open() as stream:
            while True:
                chunk = raw = stream.read(size)
                if self.encoding == "cp1252":
                    if not raw.isascii():
                        raw = raw.removeprefix(codecs.BOM_UTF8) if first else raw
                        chunk = codecs.charmap_decode(raw, "strict", _WINDOWS)[0].encode()
                elif self.encoding is not None:
                    try:
                        chunk = decoder.decode(raw, final=not raw).encode()
                    except UnicodeError as error:
                        line += raw.count(b"\n", 0, getattr(error, "start", 0))
                        raise ValueError(
                            f"{self.name}, line {line}: the text is not valid {self.encoding}; "
                            "name the right one with encoding="
                        ) from None
                    line += chunk.count(b"\n")
                if not raw:
                    return
                yield chunk.removeprefix(codecs.BOM_UTF8) if first else chunk
                first = False

    def head(self, lines: int) -> tuple[str, bool]:
        """Whole lines from the start, ``lines`` or more, and whether they are all there are."""
        pieces: list[bytes] = []
        size, whole = 0, True
        with closing(self._chunks(HEAD_BYTES)) as chunks:
            for chunk in chunks:
                if not pieces and _is_binary(chunk[:4096]):
                    raise ValueError(
                        f"{self.name} is a binary file, not CSV, Parquet, libsvm or libffm"
                    )
                if lines <= 0 or size > MAX_LINE_BYTES:
                    whole = False
                    break
                pieces.append(chunk)
                size += len(chunk)
                lines -= max(chunk.count(b"\n"), chunk.count(b"\r"))
        head = b"".join(pieces)
        if not whole:
            head = head[: max(head.rfind(b"\n"), head.removesuffix(b"\r").rfind(b"\r")) + 1]
            if not head:
                raise self._too_long(1, quoted=False)
        return head.decode().removesuffix("\x1a"), whole

    def blocks(
        self, reader: TextReader, *, start: int = 0, line: int = 1, size: int = BLOCK_BYTES
    ) -> Iterator[Block]:
        """The records from byte ``start`` on, which is the start of ``line``."""
        pieces: list[bytes] = []
        held = carried = 0
        for chunk in self._chunks(size):
            chunk, start = chunk[start:], max(0, start - len(chunk))
            pieces.append(chunk)
            held += len(chunk)
            # A long record is looked at again only when what is held of it has doubled.
            if held < 2 * carried and held <= MAX_LINE_BYTES:
                continue
            text = b"".join(pieces)
            end, lines = reader.cut(text)
            if end:
                yield self._block(text[:end], line)
            line += lines
            pieces = [text[end:]]
            held = carried = len(text) - end
            if carried > MAX_LINE_BYTES:
                raise self._too_long(line, quoted=text.find(b"\n", end) >= 0)
        # DOS programs end a file with Ctrl-Z.
        if text := b"".join(pieces).removesuffix(b"\x1a"):
            yield self._block(text, line)

    def _block(self, text: bytes, line: int) -> Block:
        if (zero := text.find(b"\0")) >= 0:
            line += text.count(b"\n", 0, zero)
            raise ValueError(f"{self.name}, line {line}: a zero byte, which text never holds")
        return Block(text, line)

    def _too_long(self, line: int, *, quoted: bool) -> ValueError:
        what = "a quote that opens here is not closed within" if quoted else "the line is beyond"
        limit = f"the limit of {MAX_LINE_BYTES >> 20} MB"
        return ValueError(f"{self.name}, line {line}: {what} {limit}")
