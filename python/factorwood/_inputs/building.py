"""Encoding an input's rows, with their targets, as a dataset."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from .. import _core
from .columns import Spec
from .reading import Reading
from .source import Source
from .survey import surveyed

# A wide table may give a warning for each column.
MAX_WARNINGS = 10


def build(
    builder: _core.Builder,
    source: Source,
    read: Any,
    wanted: Any,
    ids: bool,
    run: _core.Run,
    encoding: str = "",
) -> _core.Dataset:
    """``read`` are the columns that a stream must give, and ``wanted`` those that are converted.

    Given the ``encoding`` of a first fit, the whole of a stream decides its columns' types.
    """
    if source.labels:
        builder.set_labels(source.labels)
    if source.weight_name is not None:
        builder.set_weight_name(source.weight_name)
    with source.locating():
        if source.streamed:
            rows = 0
            parts = ((source.examples(p, wanted, ids), p.batch.rows) for p in source.labelled(read))
            for examples, count in surveyed(parts, source, encoding) if encoding else parts:
                builder.push(examples, run)
                rows += count
                run.report("rows read", rows, source.rows)
            dataset = builder.finish(run)
        else:
            (part,) = source.labelled()
            dataset = builder.finish_with(source.examples(part, wanted, ids), run)
    dataset.count_unlabelled(source.unlabelled)
    doubts = dataset.warnings
    if len(doubts) > MAX_WARNINGS:
        more = len(doubts) - MAX_WARNINGS
        doubts = [*doubts[: MAX_WARNINGS - 1], f"{doubts[-1]} ({more} more warnings are not shown)"]
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=4)
    return dataset


def add_validation(dataset: _core.Dataset, eval_set: Any, run: _core.Run) -> None:
    """Encode ``(X, y)`` or ``(X, y, sample_weight)`` as the rows that early stopping monitors."""
    if isinstance(eval_set, list) and len(eval_set) == 1 and isinstance(eval_set[0], tuple):
        eval_set = eval_set[0]
    if not isinstance(eval_set, tuple | list) or len(eval_set) not in (2, 3):
        raise TypeError("eval_set must be (X, y) or (X, y, sample_weight)")
    X, y, weights = (*eval_set, None)[:3]
    try:
        source = encode_rows(dataset, dataset.add_validation, X, y, weights, run)
    except ValueError as error:
        raise ValueError(f"eval_set: {error}") from None
    source.warn_of_unlabelled("eval_set")


def encode_rows(
    dataset: _core.Dataset,
    add: Callable[[Spec, _core.Run], None],
    X: Any,
    y: Any,
    sample_weight: Any,
    run: _core.Run,
) -> Source:
    """Read rows by the schema of ``dataset``, and give each batch to ``add``."""
    reading = Reading(dataset)
    source = reading.source(X, y, sample_weight, run.threads)
    with source.locating():
        for part in source.labelled(reading.wanted):
            add(source.examples(part, reading.wanted, reading.ids), run)
    return source
