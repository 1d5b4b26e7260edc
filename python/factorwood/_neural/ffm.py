"""Field-aware factorization machines."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base import Classifier, Columns, Regressor, documented
from .._iterative import CLASS_WEIGHT, SHARED_PARAMETERS, Iterative
from .._running import RandomState
from .parameters import FIELDS, Fields

_PARAMETERS = f"""\
rank : int, default=8
        The length of the vector that each feature has for each field.
    learning_rate : float, optional
        AdaGrad's learning rate for the vectors. By default a few are tried on validation rows.
    l2 : float, optional
        The L2 penalty, applied at each step to that row's vectors. The default is 0.003.
    {FIELDS}
    {SHARED_PARAMETERS}"""


class _FFM(Iterative):
    _kind = "ffm"


@documented(parameters=_PARAMETERS, class_weight=CLASS_WEIGHT)
class FFMClassifier(_FFM, Classifier):
    """A field-aware factorization machine (Juan et al., 2016) for two classes or many.

    Each feature has a vector for each field, so time and memory grow with the number of fields.

    Parameters
    ----------
    {parameters}
    {class_weight}

    Examples
    --------
    >>> import factorwood as fw
    >>> clicks = fw.datasets.make_clicks(5_000, random_state=0)
    >>> model = fw.FFMClassifier(rank=4, random_state=0).fit(clicks, "label")
    >>> model.predict_proba(clicks.head(3)).shape
    (3, 2)
    """

    def __init__(
        self,
        rank: int = 8,
        *,
        learning_rate: float | None = None,
        l2: float | None = None,
        fields: Fields = None,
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
class FFMRegressor(_FFM, Regressor):
    """A field-aware factorization machine (Juan et al., 2016) for a numeric target of any scale.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import factorwood as fw
    >>> ratings = fw.datasets.make_ratings(5_000, random_state=0)
    >>> model = fw.FFMRegressor(rank=4, random_state=0).fit(ratings, "rating")
    >>> len(model.embeddings_["embedding"][0])  # a vector for each of the two fields
    8
    """

    def __init__(
        self,
        rank: int = 8,
        *,
        learning_rate: float | None = None,
        l2: float | None = None,
        fields: Fields = None,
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
