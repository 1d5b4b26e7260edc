"""A blend on a cluster: each task reads all the rows, and fits one member without one fold.

A trial's outcome depends only on the rows, the parameters and the seed, so the result is that of a
local fit, and Dask can recompute the results of a lost worker.
"""

from __future__ import annotations

from typing import Any

from distributed import as_completed

from .. import _core
from .._auto import warned
from ._tasks import Tasks


def fit(estimator: Any, parts: list[Any], client: Any, run: _core.Run) -> _core.Model:
    _core.check_auto(estimator._params(0))
    tasks = Tasks(estimator, parts, client)
    outcomes: list[Any] = []
    trials = tasks.first(_core.auto_trials, [])
    while trials:
        running = [tasks.submit(_core.auto_outcome, trial) for trial in trials]
        for done, _ in enumerate(as_completed(running), start=len(outcomes) + 1):
            run.report("model", done, len(outcomes) + len(running))
        outcomes = outcomes + running
        trials = tasks.submit(_core.auto_trials, outcomes).result()
    return warned(tasks.submit(_core.auto_join, outcomes).result())
