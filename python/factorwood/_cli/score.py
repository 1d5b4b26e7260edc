"""``predict``."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import polars as pl

from .._base import Scores
from .._inputs.columns import label_key
from .._saving import load
from .explain import Explanation
from .inputs import check_output, open_data
from .output import destination, write_csv

# Rows are scored and written in parts of about this many numbers.
PART_VALUES = 500_000


def predict(
    file: str,
    data: str,
    out: str | None,
    keep: list[str],
    read: Sequence[str],
    explain: bool,
    label: str | None,
) -> None:
    estimator = load(file)
    labels = pl.Series(map(label_key, estimator._fitted.classes or []), dtype=pl.String)
    names = ["prediction", *(f"proba_{label}" for label in labels)]
    explanation = Explanation(estimator, file, label) if explain else None
    if clash := set(keep) & {*names, *(explanation.names if explanation else ())}:
        raise ValueError(f"--keep {min(clash)} would clash with the output column of that name")
    if out not in (None, "-"):
        check_output(out, data, file)
    rows = open_data(data, read, dict.fromkeys(keep, "verbatim") | estimator._reading.roles())
    rows.require(keep)
    frames, kept = rows.frames(keep, verbatim=True) if keep else iter(()), pl.DataFrame()
    max_rows = max(1, PART_VALUES // (len(names) + len(explanation.names if explanation else ())))
    parts: Iterator[tuple[Scores, list[pl.Series]]] = (
        explanation.of(rows, max_rows)
        if explanation
        else ((part.scores, []) for part in estimator._scored(rows, max_rows=max_rows))
    )
    with destination(out) as stream:
        for number, (scores, more) in enumerate(parts):
            columns = [pl.Series(column) for column in scores.T]
            if len(labels):
                columns.insert(0, labels.gather(scores.argmax(axis=1)))
            frame = pl.DataFrame(dict(zip(names, columns, strict=True))).hstack(more)
            if keep:
                # The parts of a batch take their rows from one frame of kept columns.
                kept = kept if kept.height else next(frames)
                frame, kept = kept[: frame.height].hstack(frame), kept[frame.height :]
            write_csv(frame, stream, header=number == 0)
