"""SGD models on a cluster: summarise the shards, pack them, and train in rounds.

Each worker keeps a replica of the model. In a round, each shard sends the records that it changed,
each worker merges one partition of them, and all apply the merged records to their replicas.

Every task is a pure function of futures, so Dask can recompute the results of a lost worker.
The client receives only the columns' kinds, the losses and the final model.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import count, takewhile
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
# Shards drift apart fastest at first, so the first epoch has this many rounds, and each later one
# half as many. A round must repay its tasks with so many rows, and its traffic with a row for every
# so many bytes of the model.
FIRST_ROUNDS, MIN_ROUND_ROWS, BYTES_PER_ROW = 16, 2_000, 400
# An MLP's copies go on drifting apart, so its epochs keep this many.
MLP_ROUNDS = 8
# The least part of a model that is worth a partition, which takes a task for each shard.
PARTITION_BYTES = 1 << 18

# A round's number, and the rounds in its epoch.
_Round = tuple[int, int]


@dataclass(frozen=True)
class _Replica:
    """A model with its size, by which Dask knows not to move it."""

    model: _core.Model
    size: int

    def __sizeof__(self) -> int:
        return self.size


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


class _Rounds:
    """Submits the rounds of one fit. ``replicas`` are the futures of each worker's model."""

    def __init__(self, tasks: _Tasks, shards: list[Any], initial: Any) -> None:
        self._client, self._estimator = tasks.client, tasks.estimator
        holders = self._client.who_has(shards)
        self._homes = [min(holders[shard.key], default="") for shard in shards]
        self.initial = dict.fromkeys(self._homes, initial)
        self.model_bytes: int = tasks.submit(attrgetter("size"), initial).result()
        self._mergers = list(self.initial)[: 1 + self.model_bytes // PARTITION_BYTES]

    def _on(self, worker: str, task: Callable[..., Any], *arguments: Any) -> Any:
        placed = {"workers": worker or None, "allow_other_workers": bool(worker)}
        return self._client.submit(task, *arguments, pure=False, **placed)

    def on_shard(
        self, at: int, task: Callable[..., Any], shards: list[Any], replicas: Any, *arguments: Any
    ) -> Any:
        """Runs a task on one shard, with the replica beside it."""
        home = self._homes[at]
        return self._on(home, task, shards[at], replicas[home], *arguments, self._estimator)

    def each(self, task: Callable[..., Any], shards: list[Any], *arguments: Any) -> list[Any]:
        return [self.on_shard(at, task, shards, *arguments) for at in range(len(shards))]

    def train(
        self, shards: list[Any], replicas: dict[str, Any], round: _Round | None
    ) -> tuple[dict[str, Any], list[str]]:
        """The replicas after one round, and each shard's training loss."""
        results = self.each(_learn, shards, replicas, round, len(self._mergers))

        def items(at: int) -> list[Any]:
            pairs = zip(self._homes, results, strict=True)
            return [self._on(home, itemgetter(at), result) for home, result in pairs]

        changes = [items(at) for at in range(len(self._mergers))]
        reports: list[str] = self._client.gather(items(-1))
        merged = [
            self._on(worker, _merge, replicas[worker], partition, reports)
            for worker, partition in zip(self._mergers, changes, strict=True)
        ]
        updated = {w: self._on(w, _apply, own, merged, reports) for w, own in replicas.items()}
        return updated, reports


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    estimator._learner()
    tasks = _Tasks(client, estimator)
    submit, each = tasks.submit, tasks.each
    plan, shards = _packed(tasks, parts)
    sizes, held_out = zip(*client.gather(each(attrgetter("rows"), shards)), strict=True)
    features = submit(_union, each(attrgetter("trained_features"), shards))
    refits, adapts = submit(attrgetter("last_steps"), plan).result()

    largest = sizes.index(max(sizes))
    rule = submit(methodcaller("early_stopping", sum(sizes)), plan)
    early_stopping = _core.EarlyStopping(rule.result())
    rounds = _Rounds(tasks, shards, submit(_initialize, shards[largest], estimator))

    def until(epochs: float) -> Iterator[tuple[float, _Round]]:
        fewest = MLP_ROUNDS if hasattr(estimator, "hidden_layers") else 1
        schedule = _schedule(max(sizes), rounds.model_bytes, fewest)
        return takewhile(lambda step: step[0] <= epochs, schedule)

    best = replicas = rounds.initial
    best_epoch = 0.0
    for epoch, round in until(estimator.max_epochs):
        replicas, trained = rounds.train(shards, replicas, round)
        validated = client.gather(rounds.each(_validate, shards, replicas, features))
        is_best, stalled = early_stopping.observe(epoch, trained, validated)
        run.report("epoch", int(epoch), estimator.max_epochs)
        if is_best:
            best, best_epoch = replicas, epoch
        if stalled:
            break

    # Only a holdout by time has both steps.
    if refits and adapts:
        best_epoch += early_stopping.epochs_within_drift()
    if refits:
        best, whole = rounds.initial, each(methodcaller("without_holdout"), shards)
        for epoch, round in until(best_epoch + 1e-9):
            best, _ = rounds.train(whole, best, round)
            run.report("refit", int(epoch), math.ceil(best_epoch))
    if adapts:
        best, _ = rounds.train(shards, best, None)
    share = sum(held_out) / (sum(held_out) + sum(sizes))
    rows = submit(methodcaller("describe_holdout", share), plan).result()
    model = rounds.on_shard(largest, _with_importances, shards, best).result()
    return _core.sgd_with_history(model, early_stopping, rows)


def _schedule(rows: int, model_bytes: int, fewest: int) -> Iterator[tuple[float, _Round]]:
    """Every round for shards of up to ``rows`` rows, with the epochs that are done after it."""
    affordable = rows // max(MIN_ROUND_ROWS, model_bytes // BYTES_PER_ROW)
    for epoch in count():
        wanted = max(FIRST_ROUNDS >> epoch, fewest)
        parts = max(math.ceil(rows / ROUND_ROWS), min(wanted, affordable))
        for part in range(parts):
            yield epoch + (part + 1) / parts, (epoch * parts + part, parts)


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


def _initialize(shard: _core.Shard, estimator: Iterative) -> _Replica:
    with estimator._running() as run:
        model = shard.initial_model(estimator._learner(), run)
    return _Replica(model, _core.sgd_state_bytes(model))


def _learn(
    shard: _core.Shard,
    replica: _Replica,
    round: _Round | None,
    partitions: int,
    estimator: Iterative,
) -> tuple[bytes | str, ...]:
    """The changes of each partition, and then the training loss."""
    with estimator._running() as run:
        changes, report = shard.train_round(replica.model, round, partitions, run)
    return *changes, report


def _merge(replica: _Replica, changes: list[bytes], reports: list[str]) -> bytes:
    return _core.sgd_merge(replica.model, changes, reports)


def _apply(replica: _Replica, merged: list[bytes], reports: list[str]) -> _Replica:
    return _Replica(_core.sgd_with_changes(replica.model, merged, reports), replica.size)


def _validate(shard: _core.Shard, replica: _Replica, features: bytes, estimator: Iterative) -> str:
    with estimator._running() as run:
        return shard.validate(replica.model, features, run)


def _with_importances(shard: _core.Shard, replica: _Replica, estimator: Iterative) -> _core.Model:
    with estimator._running() as run:
        return shard.with_importances(replica.model, run)
