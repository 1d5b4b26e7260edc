"""``recommend`` and ``similar``, and ``fit`` and ``evaluate`` for the recommender."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import click
import polars as pl

from .. import _core
from .._lists.ids import ITEMS, USERS, all_ids, decode_ids
from .._recommender import Recommender
from .._recommender.evaluation import evaluate as evaluate
from .._saving import load
from .describe import report_fit
from .inputs import check_output, open_data
from .output import destination, write_csv
from .settings import require_known

# Lists are made and written in batches of about this many rows.
BATCH_ROWS = 1_000_000


def fit(
    data: str,
    items: str | None,
    out: str,
    valid: str | None,
    params: dict[str, Any],
    read: Sequence[str],
) -> None:
    started = time.perf_counter()
    require_known(params, Recommender._get_param_names(), "recommender")
    check_output(out, data, items, valid)
    log, later = open_data(data, read, {}), valid and open_data(valid, read, {})
    estimator = Recommender(**params).fit(log, items and open_data(items, (), {}))
    found = (f"{role}: {name!r}" for role, name in estimator.columns_.items())
    click.echo(f"{', '.join(found)} (--set user=COLUMN item=COLUMN time=COLUMN overrides)")
    estimator.save(out)
    report_fit("fitted", estimator, log, out, started, with_score=True)
    if later:
        click.echo(f"on {later.name}:")
        show(evaluate(estimator, later, 20))


def show(report: dict[str, Any]) -> None:
    lines = [(name, f"{report[name]:,}") for name in ("rows", "users")]
    lines += [(f"{name}@{report['k']}", f"{report[name]:.6g}") for name in ("ndcg", "recall")]
    lines.append(("coverage", f"{report['coverage']:.2%} of the items"))
    lines += [("unseen", f"{share:.2%} of {name!r}") for name, share in report["unseen"].items()]
    for name, text in lines:
        click.echo(f"{name:<16} {text}")


def recommend(file: str, users: Sequence[str], history: Sequence[str], **options: Any) -> None:
    estimator, out, arguments = _prepare(file, **options)
    if not history:
        return _write(estimator.recommend, users or _everyone(estimator, USERS), out, arguments)
    if not isinstance(estimator, Recommender):
        raise ValueError(f"{file} holds a rating model, and only a recommender takes --history")
    with destination(out) as stream:
        write_csv(estimator.recommend_for(list(history), **arguments), stream, header=True)


def similar(file: str, items: Sequence[str], **options: Any) -> None:
    estimator, out, arguments = _prepare(file, **options)
    _write(estimator.similar_items, items or _everyone(estimator, ITEMS), out, arguments)


def _prepare(
    file: str, n: int, out: str | None, candidates: str | None, exclude: str | None
) -> tuple[Any, str | None, dict[str, Any]]:
    estimator = load(file)
    if not hasattr(estimator, "recommend"):
        raise ValueError(
            f"{file} holds a {estimator._fitted.kind} model, and only pmf, rsvd, accams, awmf, "
            "mrmf and recommender make lists"
        )
    if out not in (None, "-"):
        check_output(out, file, candidates, exclude)
    filters = {"candidates": candidates, "exclude": exclude}
    return estimator, out, {"n": n} | {name: _ids(path) for name, path in filters.items() if path}


def _ids(path: str) -> pl.DataFrame | pl.Series:
    """A table with a header: of items, or of pairs."""
    table = open_data(path, ["header=true"], {})
    frame = pl.concat(table.frames(verbatim=True))
    return frame.to_series() if frame.width == 1 else frame


def _everyone(estimator: Any, side: int) -> pl.Series:
    model = _core.Lists(estimator._fitted)
    return decode_ids(model, side, all_ids(model, side), "id")


def _write(
    make: Callable[..., pl.DataFrame], ids: Any, out: str | None, arguments: dict[str, Any]
) -> None:
    step = max(1, BATCH_ROWS // arguments["n"])
    with destination(out) as stream:
        for first in range(0, len(ids), step):
            write_csv(make(ids[first : first + step], **arguments), stream, header=first == 0)
