"""Encodes a log of events and a table of items, and reads later events by a model's columns."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse

from .. import _core
from .._files import require_polars, stacked
from .._inputs import Labelled, Source, column_spec
from .._inputs.building import build
from .._inputs.columns import is_pandas
from .._ratings.pairs import column_name
from .._running import to_json

SURVEYED_ROWS = 1_000


class Table(Source):
    """An input with no target. A sparse matrix is users by items, and stores their events."""

    def __init__(self, X: Any, threads: int, roles: dict[str, Any] | None = None) -> None:
        if scipy.sparse.issparse(X) and X.ndim == 2:
            X = np.column_stack(X.tocsr().nonzero())
        elif is_pandas(X, "DataFrame"):
            # A named index is a column like any other: often that of the items or of the time.
            levels = [name for name in X.index.names if name is not None and name not in X.columns]
            X = X.reset_index(levels) if levels else X
        super().__init__(X, roles=roles, threads=threads)
        if self.names is None and self.streamed:
            raise ValueError("a recommender reads tables, and not libsvm or libffm files")
        self.given: Any = X if self.file is None else self.file
        self.columns = self.names or [f"x{position}" for position in range(np.shape(X)[1])]

    def typed_columns(self) -> list[tuple[str, bool]]:
        """Each column's name, and whether its type is that of instants."""
        X = self.given
        if self.file is not None or isinstance(X, pl.DataFrame | pl.LazyFrame):
            schema = X.collect_schema() if self.file is None else self.file.schema
            are_instants = [dtype in (pl.Date, pl.Datetime) for dtype in schema.dtypes()]
        elif is_pandas(X, "DataFrame"):
            are_instants = [dtype.kind == "M" for dtype in X.dtypes]
        else:
            are_instants = [False] * len(self.columns)
        return list(zip(self.columns, are_instants, strict=True))

    def dates_among(self, names: list[str]) -> set[str]:
        """Those of these columns whose first cells a model would read as dates."""
        found = set()
        for batch in islice(self.batches(names), 1 if self.names else 0):
            for name in names:
                with contextlib.suppress(TypeError, ValueError):
                    if _core.holds_instants(column_spec(batch.column(name)[:SURVEYED_ROWS], name)):
                        found.add(name)
        return found

    def id_column(self, name: str) -> str:
        """The only column, or else the one of this name."""
        if len(self.columns) == 1:
            return self.columns[0]
        if name not in self.columns:
            self.require([name])
        return name

    def labelled(self, wanted: Collection[str] | None = None) -> Iterator[Labelled]:
        return (Labelled(batch, np.zeros(batch.rows), None) for batch in self.batches(wanted))

    def encoded(self, encoding: dict[str, Any], run: _core.Run) -> _core.Dataset:
        ids = encoding["categorical"]
        roles = dict.fromkeys(encoding["ignore"], "verbatim") | dict.fromkeys(ids, "category")
        table = self if self.file is None else Table(self.file, run.threads, roles)
        stored = self.file.categories if self.file is not None else ()
        marked = [name for name in stored if name not in roles]
        settings = to_json(encoding | {"categorical": ids + marked})
        wanted = [name for name in self.columns if name not in encoding["ignore"]]
        return build(_core.Builder(False, settings), table, None, wanted, True, run, settings)

    def whole(self, names: list[str]) -> list[Any]:
        """These columns, in memory."""
        if self.file is not None:
            return list(map(stacked(self.file.frames(names)).get_column, names))
        if isinstance(self.given, pl.LazyFrame):
            require_polars()
            return self.given.select(names).collect().get_columns()
        if self.names is None:
            array = np.asarray(self.given, None if isinstance(self.given, np.ndarray) else object)
            return [array[:, self.columns.index(name)] for name in names]
        (batch,) = self.batches()
        return [batch.column(name) for name in names]


def log_params(log: Table, user: Any, item: Any, time: Any) -> dict[str, Any]:
    """The core's parameters for the caller's choice of columns."""
    chosen = {"user": user, "item": item, "time": None if time is False else time}
    names = {role: column_name(log, log.columns, role, column) for role, column in chosen.items()}
    return {**names, "use_time": time is not False}


def encoding_of(
    table: Table, params: dict[str, Any], events: _core.Dataset | None = None
) -> dict[str, Any]:
    """The core's ``Encoding`` for a log or, given its ``events``, for a table of its items."""
    return _encoding(params, table.typed_columns(), events)


def log_encoding(log: Table, params: dict[str, Any]) -> dict[str, Any]:
    """If no name or type shows a time, the text of the other columns is searched for one."""
    encoding = encoding_of(log, params)
    others = encoding["ignore"]
    if params["use_time"] and others and len(others) + 2 == len(log.columns):
        dates = log.dates_among(others)
        return _encoding(
            params, [(name, known or name in dates) for name, known in log.typed_columns()], None
        )
    return encoding


def _encoding(
    params: dict[str, Any], columns: list[tuple[str, bool]], events: _core.Dataset | None
) -> dict[str, Any]:
    return dict(json.loads(_core.log_encoding(to_json(params), columns, events)))


def later_pairs(X: Any, columns: dict[str, Any], roles: dict[str, Any], threads: int) -> list[Any]:
    """The users and the items of a log, under their names in training if it has those."""
    log = Table(X, threads, roles)
    known = {side: columns[side] for side in ("user", "item") if columns[side] in log.columns}
    return log.whole(encoding_of(log, known)["categorical"])
