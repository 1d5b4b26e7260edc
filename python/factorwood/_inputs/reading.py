"""How an input is read for a model whose columns are already decided."""

from __future__ import annotations

import json
from typing import Any

from .. import _core
from .._files.table import with_dates_as_written
from .labels import aligned
from .source import Source, is_file


class Reading:
    """``schema`` is a fitted model, or the dataset that one is being fitted to."""

    def __init__(self, schema: _core.Model | _core.Dataset) -> None:
        self._schema = schema
        read = [
            (name, kind) for name, kind in schema.columns() if kind not in ("ignored", "row_id")
        ]
        self.wanted = dict.fromkeys(name for name, _ in read) if schema.is_named else None
        self._labels = schema.labels
        self._classify = schema.classes is not None
        self._counts_from_one = schema.counts_from_one
        self.ids = any(kind in ("category", "list", "text") for _, kind in read)

    def roles(self, target: object = None) -> dict[str, Any]:
        """How a text file's columns are read, with the target if that is a name."""
        roles, target_role = json.loads(self._schema.hints())
        return dict(roles | ({target: target_role} if isinstance(target, str) else {}))

    def source(self, X: Any, y: Any, sample_weight: Any, threads: int) -> Source:
        if self.wanted is None:
            X = aligned(X, self._labels)
        X = with_dates_as_written(X, self.roles)
        roles = self.roles(y) if is_file(X) else None
        source = Source(X, y, sample_weight, roles=roles, threads=threads, classify=self._classify)
        # Only a first fit records them.
        source.labels = []
        is_sparse_file = source.file is not None and source.file.target is not None
        if is_sparse_file != self._counts_from_one:
            source.check = self._schema.index_warning
        source.reads_ordinals = lambda name: self._reads_ordinals(name, source.y)
        if self.wanted is not None and source.names is not None:
            source.require(self.wanted)
        return source

    def _reads_ordinals(self, name: str, target: object) -> bool:
        """A model that learned numbers does. One of format 1 learned periods in Parquet so."""
        role, spelling = self.roles(target).get(name.strip(), ("number", None))
        is_target = isinstance(target, str) and name == target
        return role != "time" and (spelling is None or (role == "number" and not is_target))
