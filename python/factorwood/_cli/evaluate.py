"""``evaluate``."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Sequence
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from .. import _core
from .._base import Estimator, Scores
from .._errors import NoTargetError
from .._files import nearest_names
from .._inputs import Source, Spec
from .._inputs.columns import label_key
from .._inputs.source import as_weights
from .._saving import load
from . import drift, lists
from .inputs import Labelled, open_data, open_labelled
from .score import PART_VALUES

# The keys that only --details prints, since programs take each key but ``unseen`` for a number.
DETAILS = ("weight", "missing", "training")


def evaluate(
    file: str,
    data: str,
    as_json: bool,
    details: bool,
    target: str | None,
    weight: str | None,
    unweighted: bool,
    read: Sequence[str],
    k: int | None,
) -> None:
    estimator = load(file)
    makes_lists = estimator._fitted.kind == "recommender"
    if makes_lists and (target or weight):
        raise ValueError(f"{file} holds a recommender, which has no --target or --weight")
    if makes_lists:
        events = open_data(data, read, estimator._reading.roles())
        report = lists.evaluate(estimator, events, k or 20)
    elif k is not None:
        raise ValueError(f"{file} holds no recommender, so -k has no meaning")
    else:
        rows = open_labelled(estimator, data, read, target, weight, unweighted)
        report = _measure_if_labelled(estimator, rows)
    if as_json:
        if not (details or makes_lists):
            drift.warn_of_missing(report)
            report = {key: value for key, value in report.items() if key not in DETAILS}
        click.echo(json.dumps(report))
    else:
        (lists.show if makes_lists else show)(report)


def _measure_if_labelled(estimator: Estimator, rows: Labelled) -> dict[str, Any]:
    if rows.target is not None:
        try:
            return measure(estimator, rows)
        except NoTargetError as error:
            reason = str(error)
    elif name := estimator._fitted.target:
        reason = (
            f"{rows.file.name} has no column {name!r} ({nearest_names(name, rows.file.columns)})"
        )
    else:
        reason = "the model's target had no name in training"
    warnings.warn(f"{reason}, so nothing is scored against it; --target names one", stacklevel=1)
    return measure(estimator, rows._replace(target=None))


def measure(estimator: Estimator, rows: Labelled) -> dict[str, Any]:
    """A figure that is undefined on these rows is ``None``."""
    model = estimator._fitted
    labels = [label_key(label) for label in model.classes or []]
    counts = np.zeros((len(model.watched_columns()), 4), np.uint64)

    def count_cells(data: Spec, first: int, _: Scores, run: _core.Run) -> None:
        if first == 0:
            counts[:] += np.array(model.count_cells(data, run), np.uint64)

    options = {"explain": count_cells, "max_rows": max(1, PART_VALUES // model.outputs)}
    if rows.target is None:
        weights = _weights(rows)
        total, sums = 0, np.zeros(model.outputs)
        for part in estimator._scored(rows.file, **options):
            end = total + len(part.scores)
            sums += part.scores.sum(axis=0) if weights is None else weights[total:end] @ part.scores
            total = end
        means = sums / (total if weights is None else weights.sum())
        figures = {"mean_prediction": _by_class(means, labels)}
    else:
        parts = list(estimator._scored(*rows, labels="known", **options))
        scores = np.concatenate([part.scores for part in parts])
        observed = np.concatenate([part.targets for part in parts])
        listed = [part.weights for part in parts if part.weights is not None]
        weights, total = _checked(np.concatenate(listed), rows) if listed else None, len(scores)
        del parts
        if labels:
            figures = _classification(scores, observed.astype(np.int64), weights, labels)
        else:
            figures = _regression(scores[:, 0], observed, weights)
    return {"rows": total, "weight": rows.weight, **figures, **drift.shares(model, counts)}


def _weights(rows: Labelled) -> Scores | None:
    """The weights of a file that has no target."""
    if rows.weight is None:
        return None
    batches = Source(rows.file, sample_weight=rows.weight).batches(())
    return _checked(np.concatenate([as_weights(b.column(rows.weight)) for b in batches]), rows)


def _checked(weights: Scores, rows: Labelled) -> Scores:
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= 1e30)))):
        found = "a missing value" if np.isnan(weights[bad[0]]) else weights[bad[0]]
        raise ValueError(f"column {rows.weight!r} has {found}, but a weight must be from 0 to 1e30")
    if not weights.any():
        raise ValueError(f"every weight in column {rows.weight!r} is zero")
    return weights


def _by_class(values: Scores, labels: list[str]) -> Any:
    """The one value, that of the second of two classes, or those of more by their labels."""
    return (
        dict(zip(labels, values.tolist(), strict=True))
        if len(labels) not in (0, 2)
        else float(values[-1])
    )


def _regression(predicted: Scores, observed: Scores, weights: Scores | None) -> dict[str, Any]:
    def measured(metric: Any) -> float:
        return float(metric(observed, predicted, sample_weight=weights))

    varies = np.ptp(observed if weights is None else observed[weights > 0]) > 0
    return {
        "rmse": measured(metrics.root_mean_squared_error),
        "mae": measured(metrics.mean_absolute_error),
        "r2": measured(metrics.r2_score) if varies else None,
        "mean_prediction": float(np.average(predicted, weights=weights)),
        "observed_mean": float(np.average(observed, weights=weights)),
    }


def _classification(
    scores: Scores, truth: NDArray[np.int64], weights: Scores | None, labels: list[str]
) -> dict[str, Any]:
    """With more than two classes, the AUC is the mean over classes of each against the rest."""
    classes, totals = np.arange(len(labels)), np.bincount(truth, weights, len(labels))
    shares = totals / totals.sum()
    means = scores.mean(axis=0) if weights is None else weights @ scores / weights.sum()
    judged = [k for k in (classes[1:] if len(labels) == 2 else classes) if 0 < shares[k] < 1]
    aucs = [metrics.roc_auc_score(truth == k, scores[:, k], sample_weight=weights) for k in judged]
    chosen = scores[np.arange(len(truth)), truth]
    return {
        "auc": float(np.mean(aucs)) if aucs else None,
        "log_loss": float(np.average(-np.log(chosen.clip(math.ulp(1.0), 1)), weights=weights)),
        "accuracy": float(np.average(truth == scores.argmax(axis=1), weights=weights)),
        "mean_prediction": _by_class(means, labels),
        "observed_mean": _by_class(shares, labels),
    }


def show(report: dict[str, Any]) -> None:
    def line(name: str, text: str) -> None:
        click.echo(f"{name:<16} {text}")

    weighted = f", weighted by {report['weight']!r}" if report["weight"] else ""
    line("rows", f"{report['rows']:,}{weighted}")
    for name in ("auc", "log_loss", "accuracy", "rmse", "mae", "r2"):
        if name in report:
            line(name, "undefined" if report[name] is None else f"{report[name]:.6g}")
    predicted, observed = report["mean_prediction"], report.get("observed_mean")
    if isinstance(predicted, dict):
        for label, mean in predicted.items():
            beside = "" if observed is None else f" (observed {observed[label]:.4f})"
            line("mean prediction", f"{mean:.4f}{beside} for {label!r}")
    else:
        beside = "" if observed is None else f" (observed {observed:.6g})"
        line("mean prediction", f"{predicted:.6g}{beside}")
    for name, text in drift.lines(report):
        line(name, text)
