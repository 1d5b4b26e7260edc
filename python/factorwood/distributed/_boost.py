"""Boosted trees on a cluster: each task reads all the rows, and trains the model of one fold.

A fold's model depends only on the rows, the parameters and the seed, so the result is that of a
local fit, and Dask can recompute the results of a lost worker.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from itertools import cycle
from operator import itemgetter
from typing import Any, TypeVar

from distributed import as_completed
from sklearn.base import is_classifier

from .. import _core
from ._shards import Part, whole_dataset

T = TypeVar("T")


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    _core.check_boost(estimator._params(0, []), is_classifier(estimator))
    shards = client.compute(parts)
    # By default, the scheduler would keep every task on the worker that has the most rows.
    workers = cycle(sorted(client.nthreads()) or [None])

    def submit(step: Callable[..., Any], *arguments: Any) -> Any:
        worker = next(workers)
        placed = {"workers": worker, "allow_other_workers": bool(worker)}
        done = client.submit(_run, step, shards, estimator, *arguments, **placed)
        return client.submit(itemgetter(0), done)

    (folds, candidates), found = client.submit(_run, _core.boost_size, shards, estimator).result()
    for warning in found:
        warnings.warn(warning, stacklevel=3)
    members, chosen = [], 0
    if candidates > 1:
        trials = [submit(_core.boost_member, 0, candidate) for candidate in range(candidates)]
        chosen = client.submit(_core.boost_best, trials).result()
        members.append(trials[chosen])
    members += [submit(_core.boost_member, fold, chosen) for fold in range(len(members), folds)]
    for done, _ in enumerate(as_completed(members), start=1):
        run.report("fold", done, folds)
    model: _core.Model = submit(_core.boost_join, members).result()
    return model


def _run(
    step: Callable[..., T], parts: list[Part], estimator: Any, *arguments: Any
) -> tuple[T, list[str]]:
    """Call ``step(dataset, params, *arguments, run)`` on a worker, and add the data's warnings."""
    with estimator._running() as run:
        dataset, told = whole_dataset(parts, estimator, run)
        params = estimator._params(estimator.random_state, dataset.columns())
        return step(dataset, params, *arguments, run), told
