"""Boosted trees on a cluster: each task reads all the rows, and trains the model of one fold.

A fold's model depends only on the rows, the parameters and the seed, so the result is that of a
local fit, and Dask can recompute the results of a lost worker.
"""

from __future__ import annotations

from typing import Any

from distributed import as_completed
from sklearn.base import is_classifier

from .. import _core
from ._tasks import Tasks


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    _core.check_boost(estimator._params(0, []), is_classifier(estimator))
    tasks = Tasks(estimator, parts, client)
    submit, (folds, candidates) = tasks.submit, tasks.first(_core.boost_size)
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
