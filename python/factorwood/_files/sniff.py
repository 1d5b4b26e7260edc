"""Detects a file's format, its separator and where its table starts, from its first lines."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from .._core import MAX_COLUMNS, TextReader, describe_cells
from .header import column_names, is_header, shows_header
from .options import Format, Options

SAMPLE_ROWS = 200
# Where two fit equally well, the rarer character is less likely to be part of a cell.
SEPARATORS = ["\t", "::", ";", "|", ",", " "]
COMMENTS = ("#", "//", "%")
# A character that no text holds, for a file of one column.
NO_SEPARATOR = "\0"

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")
_LABEL = r"(?:[-+.\d][-+.,\deE]*[ \t]+)?(?:qid:\S+[ \t]+)?"
_SPARSE: dict[Format, re.Pattern[str]] = {
    "libsvm": re.compile(_LABEL + r"\d+:[^\s:,;]+(?:[ \t]+\d+:|\s*$)"),
    "libffm": re.compile(_LABEL + r"\d+:\d+:[^\s:,;]+(?:[ \t]+\d+:|\s*$)"),
}
_CLOCK = re.compile(r"(?:\S+\s+)?\d\d:[0-5]\d(?::[0-5]\d)?")


@dataclass(frozen=True)
class Layout:
    """How a table is written. Its rows begin at byte ``start``, on ``line``."""

    separator: str
    names: list[str]
    header: list[str]
    start: int
    line: int


@dataclass
class Row:
    line: int
    start: int
    end: int
    cells: list[str]

    @cached_property
    def kinds(self) -> str:
        return describe_cells(self.cells)

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(COMMENTS)

    @property
    def is_title(self) -> bool:
        """One cell of text, which a spreadsheet pads with separators."""
        return self.kinds[0] in "wv" and not any(self.cells[1:])


def sniff_format(head: str, name: str) -> Format:
    lines = (found[0].partition("#")[0].strip() for found in _LINE.finditer(head))
    sample = list(islice(filter(None, lines), SAMPLE_ROWS))
    # A row with no features is a label alone, which shows nothing.
    telling = [line for line in sample if describe_cells([line]) != "n" or " " in line]
    for format, pattern in _SPARSE.items():
        named = format.removeprefix("lib") in name.lower().rpartition("/")[2].partition(".")[2]
        matches = [line for line in telling if pattern.match(line)]
        if 2 * len(matches) > len(telling) and (named or not all(map(_CLOCK.fullmatch, matches))):
            return format
    if sample and re.match(r'\[?\s*\{\s*"|<\?xml|<!doctype|<html', head.lstrip(), re.IGNORECASE):
        raise ValueError(f"{name} is JSON, XML or HTML, not a table; convert it to CSV or Parquet")
    return "csv"


def skipped(head: str, lines: int) -> tuple[str, int]:
    """``head`` without its first lines, and their length in bytes."""
    length = sum(len(found[0]) for found in islice(_LINE.finditer(head), lines))
    return head[length:], len(head[:length].encode())


def sniff_table(
    head: str, whole: bool, name: str, options: Options, known: Collection[str]
) -> Layout | None:
    """The layout, or ``None`` if there are no lines. ``known`` names are expected as columns."""
    lines = options.skip_lines or 0
    separator = options.separator
    # Excel's own way to name the separator.
    if options.skip_lines is None and (told := re.match(r'"?sep=(.)"?[\r\n]', head)):
        lines, separator = 1, separator or told[1]
    head, offset = skipped(head, lines)

    def split(separator: str) -> list[Row]:
        reader = TextReader(options.dialect(separator), name, [], [])
        # The head may end inside a quoted cell.
        text = head if whole else head.encode()[: reader.cut(head.encode())[0]].decode() or head
        return [Row(*row) for row in reader.sample(text, SAMPLE_ROWS)]

    if separator is None:
        splits = {s: split(s) for s in SEPARATORS if s in head and s != options.quote}
        separator = _best_separator(splits)
    rows = split(separator)
    if not any(any(row.cells) for row in rows):
        if whole and len(rows) < SAMPLE_ROWS:
            return None
        raise ValueError(f"{name} has no values in its first lines; pass skip_lines=")
    opening, first = rows[0], 0
    if options.skip_lines is None:
        first = _table_start(rows)
        if first and options.separator is None and separator == ",":
            _refuse_split_decimals(rows, first, name)
    untitled = all(len(row.cells) > 1 and not any(row.cells) for row in rows[:first])
    rows = rows[first:]

    top, place = rows[0], f"{name}, line {rows[0].line + lines}"
    if len(top.cells) > MAX_COLUMNS:
        raise ValueError(f"{place}: more than the limit of {MAX_COLUMNS} columns")
    width = len(top.cells)
    body = [row for row in rows[1:] if any(row.cells)]
    # Some programs end each row with a separator, though not the header.
    if body and all(len(row.cells) == width + 1 and not row.cells[-1] for row in body):
        top.cells.append("")
    # numpy writes its header as a comment.
    if top.cells[0] == "#" and separator == " " and body and len(body[0].cells) == width - 1:
        del top.cells[0]
    cells = [top.cells[0].removeprefix("# "), *top.cells[1:]]
    header = options.header
    if header is None:
        header = is_header(cells, [row.cells for row in body], known, place)
    if not header:
        names = column_names([""] * len(cells), place)
        # With no header and no title, lines of separators at the top are rows like any other.
        top = opening if untitled else top
        return Layout(separator, names, [], offset + top.start, lines + top.line)
    breaks = len(re.findall(r"\r\n|\r|\n", "|".join(cells)))
    names = column_names(cells, place)
    return Layout(separator, names, cells, offset + top.end, lines + top.line + breaks + 1)


def _usual_width(rows: list[Row]) -> tuple[int, int]:
    """The commonest count of cells (on a tie the earliest, unless that is one) and its rows."""
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width > 1))
    return width, widths[width]


def _telling(rows: list[Row]) -> list[Row]:
    """The rows that say something about the table's shape."""
    filled = [row for row in rows if any(row.cells)]
    return [row for row in filled if not row.is_comment] or filled


def _best_separator(splits: dict[str, list[Row]]) -> str:
    """The one that gives the most rows the same width; then the one that frees most numbers."""
    scores: dict[str, tuple[float, float]] = {}
    for separator, found in splits.items():
        rows = _telling(found)
        parted = [row for row in rows if len(row.cells) > 1]
        if not rows or 2 * len(parted) < len(rows):
            continue
        kinds = "".join(row.kinds for row in parted)
        numbers = 1 - kinds.count("w") / len(kinds)
        regular = _usual_width(parted)[1] / len(rows)
        if separator == " ":
            # Spaces are common in text, so they must do better than all else, or be the only hope.
            if any(numbers <= other[1] for other in scores.values()):
                continue
            if regular < 1 and (regular < 0.5 or numbers < 0.3):
                continue
        scores[separator] = (regular, numbers)
    if not scores:
        return NO_SEPARATOR
    # A title or a bad line may cost the right separator a row or two that a wrong one keeps.
    best = max(regular for regular, _ in scores.values())
    return max((s for s in scores if scores[s][0] >= 0.7 * best), key=lambda s: scores[s][::-1])


def _table_start(rows: list[Row]) -> int:
    """How many rows are titles and comments. A row that may be data is never skipped."""
    width = _usual_width(_telling(rows))[0]

    def heads_table(i: int) -> bool:
        fits = i < len(rows) and len(rows[i].cells) == width
        return fits and shows_header(rows[i].cells, [row.cells for row in rows[i + 1 :]])

    def is_full(row: Row) -> bool:
        return len(row.cells) == width and any(row.cells[1:]) and not row.is_comment

    full = next((i for i, row in enumerate(rows) if is_full(row)), None)
    if full is not None and heads_table(full):
        above = (row.kinds for row in rows[:full] if not row.is_comment)
        if not any(kinds.count("n") > 1 and "w" not in kinds for kinds in above):
            return full
    comments_are_data = 2 * sum(row.is_comment for row in rows) > len(rows) and all(
        len(row.cells) == width for row in rows
    )
    for i, row in enumerate(rows[:-1]):
        if not any(row.cells):
            continue
        if row.is_comment and not comments_are_data:
            as_header = len(row.cells) in (width, width + (row.cells[0] == "#"))
            last = not rows[i + 1].is_comment and not (width == 1 and rows[i + 1].is_title)
            if as_header and last and (width > 1 or " " not in row.cells[0]):
                return i
            continue
        # One word and then gaps is more likely a row with missing values.
        may_be_row = len(row.cells) == width and " " not in row.cells[0]
        if width == 1 or not row.is_title or may_be_row:
            return i
    return len(rows) - 1


def _refuse_split_decimals(rows: list[Row], first: int, name: str) -> None:
    """``price`` above ``1,5`` may be a title above two columns, or a header above one."""
    above = rows[first - 1]
    one_word = len(above.cells) == 1 and " " not in above.cells[0] and not above.is_comment
    halves = all(row.kinds in ("nn", "n") and "." not in row.cells[0] for row in rows[first:])
    if one_word and halves:
        raise ValueError(
            f"{name}, line {above.line}: {above.cells[0]!r} may be a title above two columns, or "
            f'the header of one with decimal commas; pass skip_lines={above.line} or separator=";"'
        )
