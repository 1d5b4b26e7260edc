"""How Spark, Hive and their like lay a table out: folders such as ``year=2024``, and markers."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

_MARKER = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(committed|started)_.*|_temporary|_spark_metadata"
    r"|.*\.crc|.*_\$folder\$|~\$.*|\.DS_Store"
)
_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")
# As in a text file, a number with leading zeros is text, so that 007 and 7 stay apart.
_TYPES: dict[str, Callable[[str], Any]] = {
    r"0|-?[1-9][0-9]{0,17}": int,
    r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?": float,
    r"(?i)true|false": lambda text: text.lower() == "true",
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}": datetime.date.fromisoformat,
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+)?": datetime.datetime.fromisoformat,
}


def is_marker(path: str, start: int | None = None) -> bool:
    """Whether a path's last name, or any from ``start`` on, is a writer's own and holds no rows."""
    names = [os.path.basename(path)] if start is None else path[start:].split(os.sep)
    return any(map(_MARKER.fullmatch, names))


def is_hidden(name: str) -> bool:
    """Whether readers of a folder pass over this name in it."""
    return is_marker(name) or name[0] == "." or (name[0] == "_" and "=" not in name)


def read_partitions(
    paths: Sequence[str], roots: Sequence[str]
) -> tuple[list[str], list[dict[str, Any]]]:
    """The keys below the folder that ``roots`` share, and each file's value of every key."""
    levels = zip(*(root.rstrip(os.sep).split(os.sep) for root in roots), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    below: dict[str, None] = {}
    found: list[dict[str, str]] = [{} for _ in paths]
    for path, own in zip(paths, found, strict=True):
        for depth, name in enumerate(os.path.dirname(path).split(os.sep)):
            key, equals, value = map(unquote, name.partition("="))
            if key and equals:
                own[key] = value
                below |= {key: None} if depth >= shared else {}
    keys = dict.fromkeys(key for own in found for key in own)
    columns = {key: _typed([own.get(key, "") for own in found]) for key in keys}
    return list(below), [{key: columns[key][at] for key in keys} for at in range(len(paths))]


def _typed(texts: list[str]) -> list[Any]:
    """The values in the first type that fits them all, and else as text."""
    for pattern, parse in _TYPES.items():
        if all(text in _MISSING or re.fullmatch(pattern, text) for text in texts):
            try:
                return [None if text in _MISSING else parse(text) for text in texts]
            except ValueError:
                break
    return [None if text in _MISSING else text for text in texts]
