"""``inspect``."""

from __future__ import annotations

import os

import click

from .. import _core
from .._inputs.columns import label_key
from .._saving import load

SHOWN = 100
_METRICS = {"log_loss": "log loss", "rmse": "RMSE", "r2": "R2"}


def held_out_score(model: _core.Model) -> str | None:
    """The score that the fit measured on held-out rows, and how those were chosen."""
    found = _core.held_out_score(model)
    return found and f"{_METRICS.get(found[0], found[0])} {found[1]:.6g} ({found[2]})"


def inspect(file: str) -> None:
    estimator = load(file)
    model = estimator._fitted
    facts = {
        "file": f"{file} ({os.path.getsize(file):,} bytes)",
        "model": f"{model.kind} ({type(estimator).__name__})",
        "task": "regression" if model.classes is None else "classification",
        "target": model.target,
    }
    if model.classes is not None:
        labels = [label_key(label) for label in model.classes]
        facts["classes"] = ", ".join(labels[:SHOWN]) + _more(len(labels))
    if model.is_sparse:
        facts["features"] = f"{len(model.fields()):,}, sparse"
    facts["score"] = held_out_score(model)
    _table([(name, value) for name, value in facts.items() if value is not None])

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


def _more(count: int) -> str:
    return f" and {count - SHOWN:,} more" if count > SHOWN else ""


def _table(rows: list[tuple[str, str]]) -> None:
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        # Names come from a file, and must not steer the terminal.
        line = f"{name:<{width}}  {value}"
        click.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in line))
