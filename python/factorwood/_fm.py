"""Factorization machines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from . import _core
from ._base import Classifier, Columns, Regressor, documented
from ._explaining import Explainable
from ._iterative import CLASS_WEIGHT, SHARED_PARAMETERS, Iterative
from ._running import RandomState

_PARAMETERS = f"""\
rank : int, default=32
        The length of each feature's factor vector. Zero gives a linear model.
    learning_rate : float, optional
        AdaGrad's learning rate for the factors. By default a few are tried on validation rows.
    l2 : float, optional
        The L2 penalty, applied at each step to that row's features. By default it is searched too.
    lock_free : bool, default=False
        Let all threads update the model at once. That pays on many cores, but the same seed then
        no longer gives the same model.
    {SHARED_PARAMETERS}"""


def _feature_name(kind: str, value: str | None) -> str | None:
    if kind in ("unseen", "missing"):
        return f"({kind})"
    return value if kind in ("category", "knot", "sparse") else f"{kind}={value}"


class _FM(Iterative, Explainable):
    _kind = "fm"

    def interactions(self, X: Any, n: int = 20, *, label: Any = None) -> pl.DataFrame:
        """The pairs of features that move the scores of these rows the most.

        Ranking pairs by their factors alone would mostly find pairs that never occur. Two million
        pairs are tracked; beyond that the weaker ones are dropped, and counts are lower bounds.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
        n : int, default=20
            How many pairs to return.
        label : optional
            As for :meth:`contributions`.

        Returns
        -------
        polars.DataFrame
            ``column_a``, ``value_a``, ``column_b`` and ``value_b``; the ``rows`` that hold both;
            the pair's mean ``effect`` on their scores; and its ``importance``, which is the summed
            size of those effects and orders the frame.
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(f"n must be a positive integer, got {n!r}")
        self = self._snapshot()
        model, output, pairs = self._fitted, self._output(label), _core.Pairs()
        for _ in self._scored(
            X, explain=lambda data, _, __, run: pairs.add(model, data, output, run)
        ):
            pass
        named = {
            id: (column, _feature_name(kind, value))
            for id, column, kind, value in zip(*_core.sgd_features(model), strict=True)
        }
        rows = [
            (*named[a], *named[b], count, total / count, size)
            for a, b, count, total, size in pairs.top(n)
        ]
        texts = dict.fromkeys(("column_a", "value_a", "column_b", "value_b"), pl.String)
        numbers = {"rows": pl.Int64, "effect": pl.Float64, "importance": pl.Float64}
        return pl.DataFrame(rows, {**texts, **numbers}, orient="row")


@documented(parameters=_PARAMETERS, class_weight=CLASS_WEIGHT)
class FMClassifier(_FM, Classifier):
    """A factorization machine (Rendle, 2010) for two classes or many.

    It scores a row by a weight for each feature and a dot product for each pair of features, so it
    learns pairs of categories that were never seen together.

    Parameters
    ----------
    {parameters}
    {class_weight}

    Examples
    --------
    >>> import factorwood as fw
    >>> clicks = fw.datasets.make_clicks(5_000, random_state=0)
    >>> model = fw.FMClassifier(random_state=0).fit(clicks, "label")
    >>> model.predict_proba(clicks.head(3)).shape
    (3, 2)
    """

    def __init__(
        self,
        rank: int = 32,
        *,
        learning_rate: float | None = None,
        l2: float | None = None,
        lock_free: bool = False,
        max_epochs: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        bins: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        min_count: int = 1,
        hash_buckets: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
        half_life: float | None = None,
        max_categories: int | None = None,
    ) -> None:
        self._store(locals())


@documented(parameters=_PARAMETERS)
class FMRegressor(_FM, Regressor):
    """A factorization machine (Rendle, 2010) for a numeric target of any scale.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import factorwood as fw
    >>> ratings = fw.datasets.make_ratings(5_000, random_state=0)
    >>> model = fw.FMRegressor(random_state=0).fit(ratings, "rating")
    >>> model.schema_["kind"].to_list()
    ['category', 'category']
    """

    def __init__(
        self,
        rank: int = 32,
        *,
        learning_rate: float | None = None,
        l2: float | None = None,
        lock_free: bool = False,
        max_epochs: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.1,
        bins: int | None = None,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        min_count: int = 1,
        hash_buckets: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
        half_life: float | None = None,
        max_categories: int | None = None,
    ) -> None:
        self._store(locals())
