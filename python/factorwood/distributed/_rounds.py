"""The FM's family on a cluster: survey the shards, pack them, and train in rounds.

Every task is a pure function of futures, so Dask can compute again whatever a worker takes with it.
This process sees only the columns' kinds, the losses and the final model.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

from dask.delayed import delayed

from .. import _core
from .._base import feed
from .._iterative import Iterative
from .._running import to_json
from ._shards import Part, naming

# The most rows that a shard learns between merges.
ROUND_ROWS = 2_000_000

Survey = tuple[bytes, dict[str, int | None]]


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    estimator._learner()

    def submit(task: Callable[..., Any], *arguments: Any) -> Any:
        return client.submit(task, *arguments, pure=False)

    def each(task: Callable[..., Any], futures: list[Any], *arguments: Any) -> list[Any]:
        return [submit(task, future, *arguments) for future in futures]

    def on_parts(task: Callable[..., Any], parts: list[Any], *arguments: Any) -> list[Any]:
        # Shards are dealt out evenly, and later tasks follow them.
        workers = sorted(client.nthreads()) or [None]
        return [
            client.compute(
                delayed(task)(part, *arguments), workers=worker, allow_other_workers=bool(worker)
            )
            for at, part in enumerate(parts)
            for worker in [workers[at % len(workers)]]
        ]

    for _ in range(2):
        surveys = on_parts(_survey, parts, estimator)
        columns = client.gather(each(_columns, surveys))
        if not _reconcile(estimator, [found for found in columns if found is not None]):
            break
    parts = [part for part, found in zip(parts, columns, strict=True) if found is not None]
    planned = submit(_plan, surveys, estimator, list(next(filter(None, columns), {})))
    for warning in submit(itemgetter(1), planned).result():
        warnings.warn(warning, stacklevel=3)
    shards = on_parts(_pack, parts, submit(itemgetter(0), planned), estimator)
    sizes = [rows for rows, _ in client.gather(each(attrgetter("rows"), shards))]

    per_epoch, referee = math.ceil(max(sizes) / ROUND_ROWS), _core.Referee(max(sizes))
    best = model = submit(_begin, shards[sizes.index(max(sizes))], estimator)
    for round in range(estimator.max_epochs * per_epoch):
        learned = each(_learn, shards, model, (round, per_epoch), estimator)
        model = submit(_merge, learned, model, estimator)
        judged = [
            submit(_judge, *pair, model, estimator) for pair in zip(shards, learned, strict=True)
        ]
        trained, validated = zip(*client.gather(judged), strict=True)
        is_best, stalled = referee.observe((round + 1) / per_epoch, list(trained), list(validated))
        run.report("epoch", (round + 1) // per_epoch, estimator.max_epochs)
        best = model if is_best else best
        if stalled:
            model = submit(_core.fm_slowed, best)
            if not submit(bool, model).result():
                break
            best = model
    final = submit(_merge, each(_learn, shards, best, None, estimator), best, estimator)
    return _core.fm_with_history(final.result(), referee)


def _reconcile(estimator: Any, shards: list[dict[str, int | None]]) -> bool:
    """Settle the columns that are numbers in some shards alone, and say whether there were any.

    As in one file, text anywhere makes a column text. A shard in which it is empty has no say.
    """
    mixed = False
    for name in shards[0] if shards else ():
        sizes = [shard.get(name, 0) for shard in shards]
        if None in sizes and any(size is not None for size in sizes):
            option, mixed = "categorical" if any(sizes) else "numeric", True
            setattr(estimator, option, [*estimator._chosen(option), name])
    return mixed


def _survey(part: Part, estimator: Iterative) -> Survey | None:
    """The survey, and each column's number of categories, or None for numbers."""
    if not part.is_file and len(part.X) == 0:
        return None
    with estimator._running() as run, naming(part), warnings.catch_warnings(action="ignore"):
        dataset = estimator._dataset(*part[1:], run, min_count=1, drop_row_ids=False)
        sizes = {name: size for name, _, size in dataset.fields()}
        columns = {
            name: sizes[name] if kind in ("category", "list") else None
            for name, kind, _ in dataset.columns()
        }
        return _core.fm_survey(dataset, run), columns


def _columns(survey: Survey | None) -> dict[str, int | None] | None:
    return None if survey is None else survey[1]


def _plan(
    surveys: list[Survey | None], estimator: Iterative, names: list[str]
) -> tuple[_core.Plan, list[str]]:
    found = [survey[0] for survey in surveys if survey is not None]
    with estimator._running() as run:
        return _core.fm_plan(estimator._learner(), found, to_json(estimator._encoding(names)), run)


def _pack(part: Part, plan: _core.Plan, estimator: Iterative) -> _core.Shard:
    dataset = plan.dataset()
    with estimator._running() as run, naming(part):
        feed(dataset, dataset.append, part.X, part.y, part.sample_weight, run)
        return plan.pack(dataset, part.number, run)


def _begin(shard: _core.Shard, estimator: Iterative) -> _core.Model:
    with estimator._running() as run:
        return shard.begin(estimator._learner(), run)


def _learn(
    shard: _core.Shard, model: _core.Model, round: tuple[int, int] | None, estimator: Iterative
) -> tuple[_core.Model, str]:
    with estimator._running() as run:
        return shard.learn(model, round, run)


def _merge(
    learned: list[tuple[_core.Model, str]], model: _core.Model, estimator: Iterative
) -> _core.Model:
    with estimator._running() as run:
        return _core.fm_merged(model, learned, run)


def _judge(
    shard: _core.Shard, learned: tuple[_core.Model, str], model: _core.Model, estimator: Iterative
) -> tuple[str, str]:
    """The shard's reports of this round: on training, and on validating the merged model."""
    with estimator._running() as run:
        return learned[1], shard.validate(model, run)
