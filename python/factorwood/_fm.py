"""Factorization machines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._base import Classifier, Columns, Regressor, documented
from ._iterative import CLASS_WEIGHT, SHARED_PARAMETERS, Iterative
from ._running import RandomState

_PARAMETERS = f"""\
rank : int, default=32
        The length of each feature's factor vector. Zero gives a linear model.
    learning_rate : float, optional
        AdaGrad's step for the factors. By default a few are raced on validation rows.
    l2 : float, optional
        The penalty on a row's own factors at each step. By default it is raced too.
    lock_free : bool, default=False
        Let all threads update the model at once. That pays on many cores, but the same seed then
        no longer gives the same model.
    {SHARED_PARAMETERS}"""


class _FM(Iterative):
    _kind = "fm"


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
        *,
        rank: int = 32,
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
        *,
        rank: int = 32,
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
    ) -> None:
        self._store(locals())
