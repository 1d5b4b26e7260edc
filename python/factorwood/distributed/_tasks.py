"""Tasks that each read all the rows, for models whose parts are fitted independently."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from itertools import cycle
from operator import itemgetter
from typing import Any, TypeVar

from ._shards import Part, whole_dataset

T = TypeVar("T")


class Tasks:
    """Submits ``step(dataset, params, *arguments, run)`` to each worker in turn."""

    def __init__(self, estimator: Any, parts: list[Any], client: Any) -> None:
        self._client, self._given = client, (client.compute(parts), estimator)
        # By default, the scheduler would keep every task on the worker that has the most rows.
        self._workers = cycle(sorted(client.nthreads()) or [None])

    def submit(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """The future of a step's result."""
        worker = next(self._workers)
        placed = {"workers": worker, "allow_other_workers": bool(worker)}
        done = self._client.submit(_run, step, *self._given, *arguments, **placed)
        return self._client.submit(itemgetter(0), done)

    def first(self, step: Callable[..., T], *arguments: Any) -> T:
        """The result of a first step, after the warnings about the data."""
        result: T
        result, found = self._client.submit(_run, step, *self._given, *arguments).result()
        for warning in found:
            warnings.warn(warning, stacklevel=4)
        return result


def _run(
    step: Callable[..., T], parts: list[Part], estimator: Any, *arguments: Any
) -> tuple[T, list[str]]:
    with estimator._running() as run:
        dataset, told = whole_dataset(parts, estimator, run)
        params = estimator._params(estimator.random_state, dataset.columns())
        return step(dataset, params, *arguments, run), told
