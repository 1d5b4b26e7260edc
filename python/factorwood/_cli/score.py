"""``predict`` and ``recommend``."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from .._inputs.columns import label_key
from .._saving import load
from .inputs import check_output, open_data
from .output import destination, write_csv


def predict(file: str, data: str, out: str | None, keep: list[str], read: Sequence[str]) -> None:
    estimator = load(file)
    labels = pl.Series(map(label_key, estimator._fitted.classes or []), dtype=pl.String)
    names = ["prediction", *(f"proba_{label}" for label in labels)]
    if clash := set(keep) & set(names):
        raise ValueError(f"--keep {min(clash)} would clash with the output column of that name")
    if out not in (None, "-"):
        check_output(out, data, file)
    rows = open_data(data, read, dict.fromkeys(keep, "verbatim") | estimator._reading.roles())
    rows.require(keep)
    kept = rows.frames(keep, verbatim=True) if keep else None
    with destination(out) as stream:
        for number, (scores, *_) in enumerate(estimator._scored(rows)):
            columns = [pl.Series(column) for column in scores.T]
            if len(labels):
                columns.insert(0, labels.gather(scores.argmax(axis=1)))
            frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
            write_csv(next(kept).hstack(frame) if kept else frame, stream, header=number == 0)


def recommend(file: str, users: Sequence[str], n: int) -> None:
    estimator = load(file)
    if not hasattr(estimator, "recommend"):
        raise ValueError(
            f"{file} holds a {estimator._fitted.kind} model, and only pmf, rsvd, accams, awmf and "
            "mrmf recommend"
        )
    with destination(None) as stream:
        write_csv(estimator.recommend(list(users), n=n), stream, header=True)
