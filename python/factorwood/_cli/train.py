"""``fit`` and ``update``."""

from __future__ import annotations

import inspect
import time
from collections.abc import Sequence
from typing import Any

import click

from .._files import DataFile, nearest_names
from .._files.options import OPTION_ROLES
from .._iterative import UPDATABLE
from .._registry import KINDS, estimator_class
from .._saving import load
from . import lists
from .describe import report_fit
from .evaluate import measure, show
from .inputs import Labelled, check_output, open_data, open_labelled
from .settings import parse, require_known
from .task import read_task


def fit(
    model: str,
    data: str,
    target: str | None,
    out: str,
    valid: str | None,
    task: str | None,
    weight: str | None,
    resumable: bool,
    settings: Sequence[str],
    read: Sequence[str],
    items: str | None,
) -> None:
    started = time.perf_counter()
    params = parse(settings, "--set")
    if model == "recommender":
        unused = {"target": target, "task": task, "weight": weight, "resumable": resumable}
        for option in filter(unused.get, unused):
            raise ValueError(f"recommender learns from the events alone, and takes no --{option}")
        return lists.fit(data, items, out, valid, params, read)
    if items is not None:
        raise ValueError(f"{model} takes no --items; only recommender does")
    rates = KINDS[model][0] is None
    if rates and task == "classification":
        raise ValueError(f"{model} predicts ratings, not classes; try fm")
    kinds = [estimator_class(model, classify) for classify in {False, not rates}]
    require_known(params, {name for kind in kinds for name in kind._get_param_names()}, model)
    if resumable and not hasattr(kinds[0], "partial_fit"):
        raise ValueError(f"{model} can't be updated, so it takes no --resumable")
    check_output(out, data, valid)

    roles = ({target: "any"} if target else {}) | _roles(params)
    amounts = [weight, target if rates or task == "regression" else None]
    roles.update(dict.fromkeys(filter(None, amounts), "number"))
    file = open_data(data, read, roles)
    target = target or file.target
    if target is None:
        hint = nearest_names("label", file.columns)
        hint += ". For a log with no ratings, use: factorwood fit recommender" if rates else ""
        raise ValueError(f"--target must name the column of {file.name} to predict; {hint}")
    file.require([target])

    if task or rates:
        classify, reason = task == "classification", ""
    else:
        classify, reason = read_task(file, target)
        reason = f" ({target!r} {reason}; --task overrides)"
    click.echo(f"task: {'classification' if classify else 'regression'}{reason}")
    if rates:
        params = _user_and_item(file, target, weight, params) | params
    kind = estimator_class(model, classify)
    require_known(params, kind._get_param_names(), kind.__name__)
    if model == "forest" and valid is None and _draws_rows(params):
        params = {"oob_score": True} | params
    estimator = kind(**params)

    extras: dict[str, Any] = {"sample_weight": weight} if weight else {}
    if valid is not None:
        held_out = open_data(valid, read, roles | _roles_of(file))
        held_out.require([target])
        valid_weight = weight if weight in held_out.schema else None
        if "eval_set" in inspect.signature(kind.fit).parameters:
            extras["eval_set"] = (held_out, target, valid_weight)
    estimator.fit(file, target, **extras)
    estimator.save(out, resumable=resumable)
    report_fit("fitted", estimator, file, out, started, with_score=valid is None)
    if valid is not None:
        click.echo(f"on {held_out.name}:")
        show(measure(estimator, Labelled(held_out, target, valid_weight)))


def update(
    file: str,
    data: str,
    out: str,
    target: str | None,
    weight: str | None,
    unweighted: bool,
    settings: Sequence[str],
    read: Sequence[str],
) -> None:
    started = time.perf_counter()
    estimator = load(file)
    if not hasattr(estimator, "partial_fit"):
        raise ValueError(
            f"{file} holds a {estimator._fitted.kind} model, and only fm, ffm, wide-deep and "
            "deepfm can be updated; fit it again on all the rows"
        )
    check_output(out, data)
    params = parse(settings, "--set")
    require_known(params, (*UPDATABLE, "n_jobs", "verbose"), "update")
    rows, target, weight = open_labelled(estimator, data, read, target, weight, unweighted)
    if not (target := target or estimator._fitted.target):
        raise ValueError("the model's target had no name in training; name it with --target")
    rows.require([target])
    if weight:
        click.echo(f"weights: {weight!r}")
    try:
        estimator.set_params(**params)
        estimator.partial_fit(rows, target, sample_weight=1 if unweighted else weight)
    except ValueError as error:
        if "resumable=True" not in str(error):
            raise
        raise ValueError(f"{file} lacks the optimizer's state; fit it with --resumable") from None
    estimator.save(out, resumable=True)
    report_fit("updated", estimator, rows, out, started)


def _draws_rows(params: dict[str, Any]) -> bool:
    """Whether a forest has a bootstrap, so that an out-of-bag score doesn't change its trees."""
    if params.get("bootstrap") is not None:
        return bool(params["bootstrap"])
    return bool(params.get("kind", "random") == "random" or params.get("max_samples"))


def _roles(params: dict[str, Any]) -> dict[str, str]:
    roles = {name: role for option, role in OPTION_ROLES.items() for name in params.get(option, [])}
    return roles | {params[side]: "category" for side in ("user", "item") if side in params}


def _roles_of(file: DataFile) -> dict[str, str]:
    """The roles that read another file as this one was read."""
    roles: dict[str, str] = {}
    for name, dtype in file.schema.items():
        if dtype.is_float():
            roles[name] = "number"
        elif not dtype.is_temporal():
            roles[name] = "text" if dtype.to_python() is str else "category"
    return roles


def _user_and_item(
    file: DataFile, target: str, weight: str | None, params: dict[str, Any]
) -> dict[str, str]:
    """Rating files with no header start with the user and the item; a timestamp often follows."""
    features = [name for name in file.columns if name not in (target, weight)]
    if (
        len(features) < 3
        or features[:2] != ["column_1", "column_2"]
        or {"user", "item"} & {*params}
    ):
        return {}
    click.echo("user: column_1, item: column_2 (--set user=COLUMN item=COLUMN overrides)")
    return {"user": "column_1", "item": "column_2"}
