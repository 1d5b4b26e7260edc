"""Scoring an input batch by batch, and the warnings about rows that are unlike training's."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import Labelled, Reading, Source, Spec, column_spec
from ._inputs.columns import as_array, label_key

Scores = NDArray[np.float64]
Labels = Literal["unread", "any", "known"]
"""Whether the targets are read, and if so, whether a label must be one of the classes."""
Explain = Callable[[Spec, int, Scores, _core.Run], Any]
"""More work on a batch, given its features, the first row that was scored, and the scores."""

# Fewer rows or values than this say too little for a warning.
ENOUGH = 100


class Scored(NamedTuple):
    """One batch's scores. If targets were asked for, it has only the rows that have one."""

    scores: Scores
    targets: Any = None
    """Values, or positions among the classes. An unknown label has the one after the last."""
    weights: Scores | None = None
    explained: Any = None
    """What ``explain`` gave for the batch."""


def score_batches(
    model: _core.Model,
    reading: Reading,
    source: Source,
    run: _core.Run,
    *,
    labels: Labels = "unread",
    explain: Explain | None = None,
    best_class: bool = False,
    max_rows: int = sys.maxsize,
) -> Iterator[Scored]:
    """Score each batch, in parts of at most ``max_rows`` rows.

    With ``best_class``, a row has the position of its likeliest class in place of its scores.
    """
    parts = (
        (Labelled(batch, None, None) for batch in source.batches(reading.wanted))
        if labels == "unread"
        else source.labelled(reading.wanted)
    )
    targets = None if labels == "unread" else _Targets(model, source, labels == "known")
    rows = 0
    all_unseen: Any = None
    always_empty: set[int] = set()
    for part in parts:
        with source.locating(rows):
            features = source.features(part.batch, reading.wanted, reading.ids)
        for first in range(0, max(part.batch.rows, 1), max_rows):
            end = min(first + max_rows, part.batch.rows)
            with source.locating(rows):
                scores, unseen, empty = model.predict(features, (first, end), best_class, run)
                scored = Scored(scores, explained=explain and explain(features, first, scores, run))
                if targets is not None:
                    scored = targets.attach(scored, part, rows, first)
            all_unseen = unseen if all_unseen is None else np.add(all_unseen, unseen)
            always_empty = always_empty.intersection(empty) if rows + first else set(empty)
            yield scored
        rows += part.batch.rows
        if source.streamed:
            run.report("rows scored", rows, source.rows)
    if targets is not None:
        targets.warn(rows)
    if rows >= ENOUGH:
        _warn_of_unseen(model, all_unseen)
        _warn_of_empty(model, always_empty, rows)


class _Targets:
    """Reads the targets to score against, and counts the labels that are none of the classes."""

    def __init__(self, model: _core.Model, source: Source, must_be_known: bool) -> None:
        self._model, self._source, self._must_be_known = model, source, must_be_known
        self._classes = [label_key(label) for label in model.classes or []]
        self._unknown, self._example = 0, ""

    def attach(self, scored: Scored, part: Labelled, earlier_rows: int, first: int) -> Scored:
        """``scored`` has the batch's rows from ``first`` on."""
        kept = np.arange(first, first + len(scored.scores), dtype=np.uintp)
        if part.has_target is not None:
            kept = kept[part.has_target[kept]]
        targets = self._model.targets(column_spec(part.y, "y"), kept)
        if self._classes and len(unknown := kept[targets == len(self._classes)]):
            label = label_key(as_array(part.y)[unknown[0]])
            if self._must_be_known:
                place = self._source.locate(earlier_rows + int(unknown[0]))
                raise ValueError(f"{place}: the target is {label!r}, and {self._listing()}")
            self._unknown, self._example = self._unknown + len(unknown), self._example or label
        weights = None if part.weights is None else part.weights[kept]
        return Scored(scored.scores[kept - first], targets, weights, scored.explained)

    def warn(self, rows: int) -> None:
        self._source.warn_of_unlabelled("the score")
        if self._unknown:
            warnings.warn(
                f"{self._unknown} of {rows - self._source.unlabelled} labels, such as "
                f"{self._example!r}, were not in training and count as wrong; {self._listing()}",
                stacklevel=6,
            )

    def _listing(self) -> str:
        first = ", ".join(map(repr, self._classes[:10]))
        return f"the model's classes are {first}" + ", ..." * (len(self._classes) > 10)


def _unseen_by_column(model: _core.Model, unseen: Any) -> dict[str, tuple[int, int]]:
    """Each column's counts of unseen and of all values. Those of a text count its terms."""
    if model.is_sparse:
        return {"features": (int(unseen[0][0]), int(unseen[0][1]))}
    columns = model.columns()
    counts: dict[str, tuple[int, int]] = {}
    for (_, position, _), (new, total) in zip(model.fields(), unseen, strict=True):
        name, kind = columns[position]
        # A text's terms are its last field.
        if kind in ("category", "list", "text"):
            counts[name] = (int(new), int(total))
    return counts


def _warn_of_unseen(model: _core.Model, unseen: Any) -> None:
    def is_mostly_new(new: int, total: int) -> bool:
        return total >= ENOUGH and new >= 0.95 * total

    # Listing the columns takes longer than a small batch's scores.
    if not any(is_mostly_new(*counts) for counts in unseen):
        return
    counts = _unseen_by_column(model, unseen)
    if names := [name for name in counts if is_mostly_new(*counts[name])]:
        new, total = counts[names[0]]
        what = "features" if model.is_sparse else f"values of {names[0]!r}"
        others = f", as are nearly all of {_listed(names[1:])}" * (len(names) > 1)
        warnings.warn(
            f"{new} of {total} {what} are unknown to the model{others}; "
            "check that they are written as they were in training",
            stacklevel=6,
        )


def _warn_of_empty(model: _core.Model, fields: set[int], rows: int) -> None:
    if fields:
        columns, described = model.columns(), model.fields()
        names = _listed([columns[described[field][1]][0] for field in sorted(fields)])
        warnings.warn(
            f"all {rows} rows lack a value in {names}, which training had mostly filled; "
            "check how the rows were prepared",
            stacklevel=6,
        )


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + f" and {len(names) - 10} more" * (len(names) > 10)
