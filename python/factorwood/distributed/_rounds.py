"""SGD models on a cluster: summarise the shards, pack them, and train in rounds.

Every task is a pure function of futures, so Dask can recompute the results of a lost worker.
The client receives only the columns' kinds, the losses and the final model.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

from dask.delayed import delayed

from .. import _core
from .._base import encode_rows
from .._errors import NoTargetError
from .._iterative import Iterative
from .._running import to_json
from ._shards import Part, partition_in_errors

# The most rows that a shard trains on between merges.
ROUND_ROWS = 2_000_000

Summary = tuple[bytes, dict[str, int | None]]


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    estimator._learner()
    if estimator.validate_by is not None:
        raise ValueError(
            "a fit on a cluster takes no validate_by, since each shard holds out rows of its own; "
            "leave it unset, or stream the files on one machine with fit"
        )

    def submit(task: Callable[..., Any], *arguments: Any) -> Any:
        return client.submit(task, *arguments, pure=False)

    def each(task: Callable[..., Any], futures: list[Any], *arguments: Any) -> list[Any]:
        return [submit(task, future, *arguments) for future in futures]

    def on_parts(task: Callable[..., Any], parts: list[Any], *arguments: Any) -> list[Any]:
        # Assign shards to workers round-robin. Later tasks run where their shard is.
        workers = sorted(client.nthreads()) or [None]
        return [
            client.compute(
                delayed(task)(part, *arguments), workers=worker, allow_other_workers=bool(worker)
            )
            for at, part in enumerate(parts)
            for worker in [workers[at % len(workers)]]
        ]

    for _ in range(2):
        summaries = on_parts(_summarize, parts, estimator)
        columns = client.gather(each(_columns, summaries))
        if not _unify_column_kinds(estimator, [found for found in columns if found is not None]):
            break
    parts = [part for part, found in zip(parts, columns, strict=True) if found is not None]
    planned = submit(_plan, summaries, estimator, list(next(filter(None, columns), {})))
    for warning in submit(itemgetter(1), planned).result():
        warnings.warn(warning, stacklevel=3)
    shards = on_parts(_pack, parts, submit(itemgetter(0), planned), estimator)
    sizes = [rows for rows, _ in client.gather(each(attrgetter("rows"), shards))]

    per_epoch, early_stopping = math.ceil(max(sizes) / ROUND_ROWS), _core.EarlyStopping(max(sizes))
    best = model = submit(_initialize, shards[sizes.index(max(sizes))], estimator)
    for round in range(estimator.max_epochs * per_epoch):
        copies = each(_learn, shards, model, (round, per_epoch), estimator)
        model = submit(_merge, copies, model, estimator)
        reports = [
            submit(_validate, *pair, model, estimator) for pair in zip(shards, copies, strict=True)
        ]
        trained, validated = zip(*client.gather(reports), strict=True)
        is_best, stalled = early_stopping.observe(
            (round + 1) / per_epoch, list(trained), list(validated)
        )
        run.report("epoch", (round + 1) // per_epoch, estimator.max_epochs)
        best = model if is_best else best
        if stalled:
            model = submit(_core.sgd_with_lower_rate, best)
            if not submit(bool, model).result():
                break
            best = model
    final = submit(_merge, each(_learn, shards, best, None, estimator), best, estimator)
    return _core.sgd_with_history(final.result(), early_stopping)


def _unify_column_kinds(estimator: Any, shards: list[dict[str, int | None]]) -> bool:
    """Fix the kind of each column that is numeric in only some shards. Return whether any was.

    As in one file, any text makes a column categorical. Shards in which it is empty are ignored.
    """
    mixed = False
    for name in shards[0] if shards else ():
        sizes = [shard.get(name, 0) for shard in shards]
        if None in sizes and any(size is not None for size in sizes):
            option, mixed = "categorical" if any(sizes) else "numeric", True
            setattr(estimator, option, [*estimator._chosen(option), name])
    return mixed


def _summarize(part: Part, estimator: Iterative) -> Summary | int:
    """The shard's summary, and each column's number of categories, or None for numbers.

    A shard in which no row has a target gives only its number of rows.
    """
    if not part.is_file and len(part.X) == 0:
        return 0
    with (
        estimator._running() as run,
        partition_in_errors(part),
        warnings.catch_warnings(action="ignore"),
    ):
        try:
            dataset = estimator._dataset(*part[1:], run, extent="shard")
        except NoTargetError as error:
            return int(error.args[1])
        sizes = {name: size for name, _, size in dataset.fields()}
        columns = {
            name: sizes[name] if kind in ("category", "list", "text") else None
            for name, kind in dataset.columns()
        }
        return _core.sgd_summarize(dataset, run), columns


def _columns(summary: Summary | int) -> dict[str, int | None] | None:
    return None if isinstance(summary, int) else summary[1]


def _plan(
    summaries: list[Summary | int], estimator: Iterative, names: list[str]
) -> tuple[_core.Plan, list[str]]:
    found = [summary[0] for summary in summaries if not isinstance(summary, int)]
    rows = sum(summary for summary in summaries if isinstance(summary, int))
    left_out = [f"{rows} rows are left out, in shards where no row has a target"] if rows else []
    with estimator._running() as run:
        if left_out and not found:
            raise ValueError("the target is missing in every row")
        encoding = to_json(estimator._encoding(names))
        plan, told = _core.sgd_plan(estimator._learner(), found, encoding, run)
    return plan, told + left_out


def _pack(part: Part, plan: _core.Plan, estimator: Iterative) -> _core.Shard:
    dataset = plan.dataset()
    with estimator._running() as run, partition_in_errors(part):
        encode_rows(dataset, dataset.append, part.X, part.y, part.sample_weight, run)
        return plan.pack(dataset, part.number, run)


def _initialize(shard: _core.Shard, estimator: Iterative) -> _core.Model:
    with estimator._running() as run:
        return shard.initial_model(estimator._learner(), run)


def _learn(
    shard: _core.Shard, model: _core.Model, round: tuple[int, int] | None, estimator: Iterative
) -> tuple[_core.Model, str]:
    with estimator._running() as run:
        return shard.train_round(model, round, run)


def _merge(
    copies: list[tuple[_core.Model, str]], model: _core.Model, estimator: Iterative
) -> _core.Model:
    with estimator._running() as run:
        return _core.sgd_merge(model, copies, run)


def _validate(
    shard: _core.Shard, copy: tuple[_core.Model, str], model: _core.Model, estimator: Iterative
) -> tuple[str, str]:
    """The shard's training loss in this round, and its validation loss for the merged model."""
    with estimator._running() as run:
        return copy[1], shard.validate(model, run)
