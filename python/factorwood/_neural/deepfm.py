"""DeepFM."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._base import Classifier, Columns, Regressor, documented
from .._iterative import CLASS_WEIGHT, SHARED_PARAMETERS, Iterative
from .._running import RandomState
from .parameters import DEEP, FIELDS, Fields, Optimizer

_PARAMETERS = f"""\
{DEEP}
    linear_learning_rate : float, optional
        FTRL's learning rate for the linear weights. The default is 0.05, or up to 0.15 on few rows.
    {FIELDS}
    {SHARED_PARAMETERS}"""


class _DeepFM(Iterative):
    _kind = "deepfm"


@documented(parameters=_PARAMETERS, class_weight=CLASS_WEIGHT)
class DeepFMClassifier(_DeepFM, Classifier):
    """DeepFM (Guo et al., 2017) for two classes or many.

    It adds a factorization machine's score to that of an MLP. Both read one table of embeddings.

    Parameters
    ----------
    {parameters}
    {class_weight}

    Examples
    --------
    >>> import factorwood as fw
    >>> clicks = fw.datasets.make_clicks(5_000, random_state=0)
    >>> model = fw.DeepFMClassifier(hidden_layers=(32,), random_state=0).fit(clicks, "label")
    >>> model.predict_proba(clicks.head(3)).shape
    (3, 2)
    """

    def __init__(
        self,
        rank: int = 16,
        *,
        hidden_layers: Sequence[int] = (256, 128),
        dropout: float = 0.0,
        batch_norm: bool = True,
        batch_size: int | None = None,
        optimizer: Optimizer = "adam",
        learning_rate: float | None = None,
        l2: float | None = None,
        linear_learning_rate: float | None = None,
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
class DeepFMRegressor(_DeepFM, Regressor):
    """DeepFM (Guo et al., 2017) for a numeric target of any scale.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import factorwood as fw
    >>> ratings = fw.datasets.make_ratings(5_000, random_state=0)
    >>> model = fw.DeepFMRegressor(rank=8, random_state=0).fit(ratings, "rating")
    >>> len(model.embeddings_["embedding"][0])
    8
    """

    def __init__(
        self,
        rank: int = 16,
        *,
        hidden_layers: Sequence[int] = (256, 128),
        dropout: float = 0.0,
        batch_norm: bool = True,
        batch_size: int | None = None,
        optimizer: Optimizer = "adam",
        learning_rate: float | None = None,
        l2: float | None = None,
        linear_learning_rate: float | None = None,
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
