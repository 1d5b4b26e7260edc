"""SGD models on a cluster: summarise the shards, pack them, and train in rounds.

Every task is a pure function of futures, so Dask can recompute the results of a lost worker.
The client receives only the columns' kinds, the losses and the final model.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from functools import reduce
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import numpy as np
from dask.delayed import delayed

from .. import _core
from .._base import encode_rows
from .._iterative import Iterative
from . import _planning
from ._shards import Part, partition_in_errors

# The most rows that a shard trains on between merges.
ROUND_ROWS = 2_000_000


class _Tasks:
    """Submits the tasks of one fit."""

    def __init__(self, client: Any, estimator: Iterative) -> None:
        self.client, self.estimator = client, estimator

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return self.client.submit(task, *arguments, pure=False)

    def each(self, task: Callable[..., Any], futures: list[Any], *arguments: Any) -> list[Any]:
        return [self.submit(task, future, *arguments) for future in futures]

    def on_parts(self, task: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
        """Assigns shards to workers round-robin. Later tasks run where their shard is."""
        workers = sorted(self.client.nthreads()) or [None]
        return [
            self.client.compute(
                delayed(task)(*own, self.estimator),
                workers=worker,
                allow_other_workers=bool(worker),
            )
            for at, own in enumerate(arguments)
            for worker in [workers[at % len(workers)]]
        ]

    def train(
        self, shards: list[Any], model: Any, round: tuple[int, int] | None
    ) -> tuple[Any, list[Any]]:
        """The merged model after one round, and each shard's copy."""
        copies = self.each(_learn, shards, model, round, self.estimator)
        return self.submit(_merge, copies, model, self.estimator), copies


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    estimator._learner()
    tasks = _Tasks(client, estimator)
    submit, each = tasks.submit, tasks.each
    plan, shards = _packed(tasks, parts)
    sizes, held_out = zip(*client.gather(each(attrgetter("rows"), shards)), strict=True)
    features = submit(_union, each(attrgetter("trained_features"), shards))

    per_epoch, early_stopping = math.ceil(max(sizes) / ROUND_ROWS), _core.EarlyStopping(max(sizes))
    initial = best = model = submit(_initialize, shards[sizes.index(max(sizes))], estimator)
    best_rounds: list[int] = []
    for round in range(estimator.max_epochs * per_epoch):
        model, copies = tasks.train(shards, model, (round, per_epoch))
        reports = [
            submit(_validate, *pair, model, features, estimator)
            for pair in zip(shards, copies, strict=True)
        ]
        trained, validated = zip(*client.gather(reports), strict=True)
        is_best, stalled = early_stopping.observe(
            (round + 1) / per_epoch, list(trained), list(validated)
        )
        run.report("epoch", (round + 1) // per_epoch, estimator.max_epochs)
        if is_best:
            best, best_rounds = model, list(range(round + 1))
        if stalled:
            break

    refits, adapts = submit(attrgetter("last_steps"), plan).result()
    # Only a holdout by time has both steps.
    if refits and adapts:
        more = int(early_stopping.epochs_within_drift() * per_epoch)
        best_rounds += range(round + 1, round + 1 + more)
    if refits:
        best, whole = initial, each(methodcaller("without_holdout"), shards)
        for done, round in enumerate(best_rounds, start=1):
            best, _ = tasks.train(whole, best, (round, per_epoch))
            submit(bool, best).result()
            run.report("refit", done, len(best_rounds))
    if adapts:
        best, _ = tasks.train(shards, best, None)
    share = sum(held_out) / (sum(held_out) + sum(sizes))
    rows = submit(methodcaller("describe_holdout", share), plan).result()
    return _core.sgd_with_history(best.result(), early_stopping, rows)


def _packed(tasks: _Tasks, parts: list[Any]) -> tuple[Any, list[Any]]:
    """The futures of the plan, and of each shard that has rows."""
    estimator: Any = tasks.estimator
    for _ in range(3):
        passes = tasks.on_parts(_planning.summarize, [(part,) for part in parts])
        summaries = tasks.each(itemgetter(0), passes)
        columns = tasks.client.gather(tasks.each(_planning.columns_of, summaries))
        if date_format := tasks.submit(_planning.needed_date_format, summaries, estimator).result():
            estimator.date_format = date_format
        elif not _planning.unify_column_kinds(estimator, [c for c in columns if c is not None]):
            break
    names = list(next(filter(None, columns), {}))
    planned = tasks.submit(_planning.plan, summaries, estimator, names)
    for warning in tasks.submit(itemgetter(1), planned).result():
        warnings.warn(warning, stacklevel=4)
    plan = tasks.submit(itemgetter(0), planned)
    filled = zip(parts, tasks.each(itemgetter(1), passes), columns, strict=True)
    arguments = [(part, keys, plan) for part, keys, found in filled if found is not None]
    return plan, tasks.on_parts(_pack, arguments)


def _union(features: list[bytes]) -> bytes:
    flags = (np.frombuffer(shard, np.uint8) for shard in features)
    return reduce(np.bitwise_or, flags).tobytes()


def _pack(part: Part, split_keys: Any, plan: _core.Plan, estimator: Iterative) -> _core.Shard:
    dataset = plan.dataset(split_keys)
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
    shard: _core.Shard,
    copy: tuple[_core.Model, str],
    model: _core.Model,
    features: bytes,
    estimator: Iterative,
) -> tuple[str, str]:
    """The shard's training loss in this round, and its validation loss for the merged model."""
    with estimator._running() as run:
        return copy[1], shard.validate(model, features, run)
