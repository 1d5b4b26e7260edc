"""``inspect``, and the report of a fit."""

from __future__ import annotations

import os
import time
from typing import Any

import click

from .. import _core
from .._files import DataFile
from .._inputs.columns import label_key
from .._saving import load

SHOWN = 100
_METRICS = {"log_loss": "log loss", "rmse": "RMSE", "r2": "R2"}


def held_out_score(estimator: Any) -> str | None:
    """The score that the fit measured on held-out rows, and how those were chosen."""
    if estimator._fitted.kind == "recommender" and (rows := estimator.validation_.rows()):
        (_, ndcg, recall, users, events), (_, *popular, _, _) = rows
        return (
            f"NDCG@20 {ndcg:.4f} and recall@20 {recall:.4f}, against popularity's "
            f"{popular[0]:.4f} and {popular[1]:.4f} ({events}, {users:,} users)"
        )
    found = _core.held_out_score(estimator._fitted)
    return found and f"{_METRICS.get(found[0], found[0])} {found[1]:.6g} ({found[2]})"


def report_fit(
    verb: str, estimator: Any, file: DataFile, out: str, started: float, with_score: bool = False
) -> None:
    rows = "" if file.rows is None else f" on {file.rows:,} rows"
    click.echo(f"{verb} {type(estimator).__name__}{rows} in {time.perf_counter() - started:.1f} s")
    if estimator._fitted.kind == "auto":
        _leaderboard(estimator)
    if with_score and (score := held_out_score(estimator)):
        click.echo(f"held-out {score}")
    click.echo(f"saved {out} ({os.path.getsize(out):,} bytes)")


def inspect(file: str) -> None:
    estimator = load(file)
    model = estimator._fitted
    facts = {
        "file": f"{file} ({os.path.getsize(file):,} bytes)",
        "model": f"{model.kind} ({type(estimator).__name__})",
        "task": "regression" if model.classes is None else "classification",
        "target": model.target,
        "weights": model.weight,
    }
    if model.kind == "recommender":
        facts["task"] = "recommendation"
    if model.classes is not None:
        labels = [label_key(label) for label in model.classes]
        facts["classes"] = ", ".join(labels[:SHOWN]) + _more(len(labels))
    if model.is_sparse:
        facts["features"] = f"{len(model.fields()):,}, sparse"
    facts["score"] = held_out_score(estimator)
    _table([(name, value) for name, value in facts.items() if value is not None])

    if model.kind == "auto":
        click.echo()
        _leaderboard(estimator)

    click.echo("\nparameters")
    params = estimator.get_params(deep=False).items()
    _table([(f"  {name}", " ".join(repr(value).split())) for name, value in params])
    if not model.is_sparse:
        schema = estimator.schema_
        click.echo("\ncolumns")
        _table(
            [
                (f"  {name}", kind if size is None else f"{kind} ({size:,} values)")
                for name, kind, size in schema.head(SHOWN).iter_rows()
            ]
        )
        if more := _more(schema.height):
            click.echo(f" {more}")


def _leaderboard(estimator: Any) -> None:
    def line(*cells: str) -> str:
        return "".join(f"{cell:>10}" for cell in cells)

    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    metric = "RMSE" if estimator._fitted.classes is None else "log loss"
    rows = [("member", line(metric, "weight", "seconds", "folds"))]
    for member, *numbers in estimator.leaderboard_.iter_rows():
        rows.append((member, line(*map(shown, numbers, (".5g", ".2f", ".1f", "d")))))
    _table(rows)


def _more(count: int) -> str:
    return f" and {count - SHOWN:,} more" if count > SHOWN else ""


def _table(rows: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        # Names come from a file, and must not steer the terminal.
        line = f"{name:<{width}}  {value}"
        click.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in line))
