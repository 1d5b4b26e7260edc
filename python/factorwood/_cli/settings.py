"""``NAME=VALUE`` pairs from the command line, as Python arguments."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Collection, Sequence
from typing import Any

import factorwood

from .._files.options import ReadOptions

_NAME_LISTS = ("categorical", "numeric", "ignore", "text", "missing")
_TEXTS = (
    "user",
    "item",
    "format",
    "separator",
    "encoding",
    "decimal",
    "quote",
    "sheet",
    "comment",
    "date_format",
    "validate_by",
)
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def parse(pairs: Sequence[str], option: str) -> dict[str, Any]:
    found = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"{option} takes NAME=VALUE, got {pair!r}")
        name = name.strip().replace("-", "_")
        found[name] = _value(name, text)
    return found


def require_known(names: Collection[str], known: Collection[str], owner: str) -> None:
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {near[0]}?" if near else f"it takes {', '.join(sorted(known))}"
            raise ValueError(f"{owner} takes no {name!r}; {hint}")


def read_options(pairs: Sequence[str]) -> dict[str, Any]:
    options = parse(pairs, "--read")
    require_known(options, ReadOptions.__optional_keys__ | {"sheet"}, "--read")
    return options


def _value(name: str, text: str) -> Any:
    if name in _TEXTS or (name == "time" and text.lower() not in _WORDS):
        return _SEPARATORS.get(text, text) if name == "separator" else text
    if name in _NAME_LISTS:
        items = text.removeprefix("[").removesuffix("]") if text.startswith("[") else text
        return [item.strip().strip("\"'") for item in items.split(",") if item.strip()]
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        value = _literal(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        return text
    return (value,) if name == "hidden_layers" and isinstance(value, int) else value


def _literal(node: ast.expr) -> Any:
    """A Python literal, or one of our estimators made of them: ``CRFScanner(shape=(8,8))``."""
    match node:
        case ast.Call(ast.Name(name), arguments, keywords) if (
            name in factorwood.__all__ and name[0].isupper()
        ):
            named = {str(keyword.arg): _literal(keyword.value) for keyword in keywords}
            return getattr(factorwood, name)(*map(_literal, arguments), **named)
    return ast.literal_eval(node)
