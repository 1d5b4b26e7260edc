"""Letting the whole of a stream's column decide its type, as the whole of a text file's does."""

from __future__ import annotations

from collections.abc import Iterator

from .. import _core
from .columns import Spec
from .source import Source

Counted = Iterator[tuple[Spec, int]]


def surveyed(batches: Counted, source: Source, encoding: str) -> Counted:
    """These examples and their counts of rows, the first with what the whole stream holds.

    The stream is read a second time only if it has several batches, and then only for the columns
    that could be dates, amounts or counts by the first.
    """
    if (first := next(batches, None)) is None:
        return
    (data, *labels), rows = first
    undecided = _core.FrameSurvey(encoding).add(data)
    second = next(batches, None) if undecided else None
    if second is not None:
        survey = _core.FrameSurvey(encoding)
        for batch in source.batches(undecided):
            if not (undecided := survey.add(source.features(batch, undecided, False))):
                break
        first = ((("surveyed", data, survey), *labels), rows)
    yield first
    yield from [second] if second else []
    del first, second, data, labels
    yield from batches
