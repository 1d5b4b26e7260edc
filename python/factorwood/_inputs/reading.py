"""How an input is read for a model whose columns are already decided."""

from __future__ import annotations

from typing import Any

from .._files.options import Role
from .source import Source

_ROLES: dict[str, Role] = {
    "number": "number",
    "time": "time",
    "ignored": "verbatim",
    "row_id": "verbatim",
}


class Reading:
    """``columns`` gives each training column's name and kind, and whether its keys were text."""

    def __init__(self, columns: list[tuple[str, str, bool]], named: bool) -> None:
        read = [column for column in columns if column[1] not in ("ignored", "row_id")]
        self.wanted = dict.fromkeys(name for name, _, _ in read) if named else None
        self.ids = any(kind in ("category", "list") for _, kind, _ in read)
        self.roles: dict[str, Role] = {
            name: _ROLES.get(kind, "text" if was_text else "category")
            for name, kind, was_text in columns
            if named
        }

    def source(self, X: Any, y: Any, sample_weight: Any, target: Role, threads: int) -> Source:
        """``target`` is the role of a target that is given by name."""
        roles = {**self.roles, y: target} if isinstance(y, str) else self.roles
        source = Source(X, y, sample_weight, roles=roles, threads=threads)
        if self.wanted is not None and source.names is not None:
            source.require(self.wanted)
        return source
