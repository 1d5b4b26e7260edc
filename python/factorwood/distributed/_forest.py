"""A forest on a cluster: one worker bins all the rows, each grows ranges of trees, one joins them.

A tree depends only on the seed and its index, so the result is the forest of a local fit, and Dask
can recompute the results of a lost worker. The client receives only the final model.
"""

from __future__ import annotations

import warnings
from itertools import pairwise
from operator import itemgetter
from typing import Any

from dask.delayed import delayed
from distributed import as_completed
from sklearn.base import is_classifier

from .. import _core
from .._forest import _Forest
from .._running import to_json
from ._shards import Part, whole_dataset

# Short ranges even out slow workers, and bound the work lost with a failed one.
RANGES_PER_THREAD = 4


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    params = to_json(estimator._params(estimator.random_state))
    _core.check_forest(params, is_classifier(estimator))
    binned = client.compute(delayed(_bin)(parts, estimator, params))
    job = client.submit(itemgetter(0), binned)
    for warning in client.submit(itemgetter(1), binned).result():
        warnings.warn(warning, stacklevel=3)
    del binned

    trees = int(estimator.n_estimators)
    count = min(trees, RANGES_PER_THREAD * max(1, sum(client.nthreads().values())))
    bounds = list(pairwise(trees * at // count for at in range(count + 1)))
    # By default, the scheduler would keep every range on the worker that has the binned rows.
    workers = sorted(client.nthreads()) or [None]
    ranges = [
        client.submit(
            _grow, job, *bound, estimator, workers=worker, allow_other_workers=bool(worker)
        )
        for at, bound in enumerate(bounds)
        for worker in [workers[at % len(workers)]]
    ]
    for done, _ in enumerate(as_completed(ranges), start=1):
        run.report("tree", trees * done // count, trees)
    model: _core.Model = client.submit(_join, job, ranges, estimator).result()
    return model


def _bin(parts: list[Part], estimator: _Forest, params: str) -> tuple[bytes, list[str]]:
    """All the shards, in order, as one table of bins; and the warnings about it."""
    with estimator._running() as run:
        dataset, told = whole_dataset(parts, estimator, run)
        return _core.forest_job(dataset, params, run), told


def _grow(job: bytes, first: int, end: int, estimator: _Forest) -> bytes:
    with estimator._running() as run:
        return _core.grow_trees(job, first, end, run)


def _join(job: bytes, ranges: list[bytes], estimator: _Forest) -> _core.Model:
    with estimator._running() as run:
        return _core.join_trees(job, ranges, run)
