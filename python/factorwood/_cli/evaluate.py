"""``evaluate``."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from .._base import Estimator, Scores
from .._files import DataFile
from .._inputs.columns import label_key
from .._saving import load
from .._scoring import unseen_by_column
from . import lists
from .inputs import open_data, open_labelled

# The text report lists this many of the columns that have unseen values.
SHOWN_COLUMNS = 10


def evaluate(
    file: str, data: str, as_json: bool, target: str | None, read: Sequence[str], k: int | None
) -> None:
    estimator = load(file)
    makes_lists = estimator._fitted.kind == "recommender"
    if makes_lists and target is not None:
        raise ValueError(f"{file} holds a recommender, which has no --target")
    if makes_lists:
        events = open_data(data, read, estimator._reading.roles())
        report = lists.evaluate(estimator, events, k or 20)
    elif k is not None:
        raise ValueError(f"{file} holds no recommender, so -k has no meaning")
    else:
        report = measure(estimator, *open_labelled(estimator, data, read, target))
    if as_json:
        click.echo(json.dumps(report))
    else:
        (lists.show if makes_lists else show)(report)


def measure(estimator: Estimator, file: DataFile, target: str) -> dict[str, Any]:
    """A figure that is undefined on these rows is ``None``."""
    model = estimator._fitted
    parts = list(estimator._scored(file, target, labels="known"))
    scores = np.concatenate([part.scores for part in parts])
    observed = np.concatenate([part.targets for part in parts])
    if model.classes is None:
        figures = _regression(scores[:, 0], observed)
    else:
        labels = [label_key(label) for label in model.classes]
        figures = _classification(scores, observed.astype(np.int64), labels)
    counts = unseen_by_column(model, np.sum([part.unseen for part in parts], axis=0))
    unseen = {name: new / seen for name, (new, seen) in counts.items() if seen}
    return {"rows": len(scores), **figures, "unseen": unseen}


def _regression(predicted: Scores, observed: Scores) -> dict[str, Any]:
    varies = observed.min() < observed.max()
    return {
        "rmse": float(metrics.root_mean_squared_error(observed, predicted)),
        "mae": float(metrics.mean_absolute_error(observed, predicted)),
        "r2": float(metrics.r2_score(observed, predicted)) if varies else None,
        "mean_prediction": float(predicted.mean()),
        "observed_mean": float(observed.mean()),
    }


def _classification(scores: Scores, truth: NDArray[np.int64], labels: list[str]) -> dict[str, Any]:
    """With more than two classes, the AUC is the mean over classes of each against the rest."""
    classes = np.arange(len(labels))
    shares, means = np.bincount(truth, minlength=len(labels)) / len(truth), scores.mean(axis=0)
    judged = [k for k in (classes[1:] if len(labels) == 2 else classes) if 0 < shares[k] < 1]
    aucs = [metrics.roc_auc_score(truth == k, scores[:, k]) for k in judged]
    chosen = scores[np.arange(len(truth)), truth]

    def by_class(values: Scores) -> Any:
        named = dict(zip(labels, values.tolist(), strict=True))
        return named[labels[1]] if len(labels) == 2 else named

    return {
        "auc": float(np.mean(aucs)) if aucs else None,
        "log_loss": float(-np.log(chosen.clip(math.ulp(1.0), 1)).mean()),
        "accuracy": float(metrics.accuracy_score(truth, scores.argmax(axis=1))),
        "mean_prediction": by_class(means),
        "observed_mean": by_class(shares),
    }


def show(report: dict[str, Any]) -> None:
    def line(name: str, text: str) -> None:
        click.echo(f"{name:<16} {text}")

    figures = dict(report)
    line("rows", f"{figures.pop('rows'):,}")
    unseen, observed = figures.pop("unseen"), figures.pop("observed_mean")
    predicted = figures.pop("mean_prediction")
    for name, value in figures.items():
        line(name, "undefined" if value is None else f"{value:.6g}")
    if isinstance(predicted, dict):
        for label, mean in predicted.items():
            line("mean prediction", f"{mean:.4f} (observed {observed[label]:.4f}) for {label!r}")
    else:
        line("mean prediction", f"{predicted:.6g} (observed {observed:.6g})")
    worst = sorted(filter(unseen.get, unseen), key=unseen.get, reverse=True)
    for name in worst[:SHOWN_COLUMNS]:
        line("unseen", f"{unseen[name]:.2%} of {name!r}")
    if len(worst) > SHOWN_COLUMNS:
        line("unseen", f"less in {len(worst) - SHOWN_COLUMNS} more columns; --json lists all")
    elif unseen and not worst:
        line("unseen", "none")
