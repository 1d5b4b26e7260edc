"""Wide & Deep."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._base import Classifier, Columns, Regressor, documented
from .._iterative import CLASS_WEIGHT, SHARED_PARAMETERS, Iterative
from .._running import RandomState
from .parameters import DEEP, FIELDS, Fields, Optimizer

Crosses = Sequence[Sequence[str | int]] | str | None

_PARAMETERS = f"""\
{DEEP}
    wide : bool, default=True
        Include the wide part: a weight for each feature and each cross.
    deep : bool, default=True
        Include the deep part: an MLP over the fields' embeddings.
    crosses : "auto", list of tuples or None, default="auto"
        The 2 to 8 columns of each cross: names, or for an array positions, or for sparse input
        the fields' numbers. "auto" chooses up to 16 pairs that interact in a sample of the rows.
    cross_buckets : int, optional
        The number of weights that the crosses are hashed into, a power of two. The default depends
        on the number of rows.
    linear_learning_rate : float, optional
        FTRL's learning rate for the wide part. The default is 0.05, up to 0.15 on few rows, and 0.2
        without the deep part.
    l1 : float, default=1.0
        FTRL's L1 penalty. A weight is zero until the sum of its rows' gradients passes this.
    {FIELDS}
    {SHARED_PARAMETERS}"""


class _WideDeep(Iterative):
    _kind = "wide-deep"
    crosses: Crosses

    @property
    def crosses_(self) -> list[tuple[str, ...]]:
        """The columns of each cross. Those that were chosen come strongest first."""
        return [tuple(cross) for cross in self.settings_["crosses"]]

    def _core_params(self) -> dict[str, Any]:
        return super()._core_params() | {"crosses": _core_crosses(self.crosses)}


def _core_crosses(crosses: Any) -> list[list[str]] | None:
    """Crosses as lists of strings. The core reads a number that names no column as a position."""
    if isinstance(crosses, str) and crosses == "auto":
        return None

    def as_list(values: Any) -> list[Any]:
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise (ValueError if isinstance(crosses, str) else TypeError)(
                f'crosses must be "auto", None or a list of tuples of columns, got {crosses!r}'
            )
        return list(values)

    groups = [as_list(cross) for cross in as_list([] if crosses is None else crosses)]
    if not all(isinstance(name, str | numbers.Integral) for cross in groups for name in cross):
        raise TypeError(f"crosses must hold the names or positions of columns, got {crosses!r}")
    return [[str(name) for name in cross] for cross in groups]


@documented(parameters=_PARAMETERS, class_weight=CLASS_WEIGHT)
class WideDeepClassifier(_WideDeep, Classifier):
    """Wide & Deep (Cheng et al., 2016) for two classes or many.

    A sparse linear model over features and their crosses memorises, an MLP over embeddings
    generalises, and both train on one loss.

    Parameters
    ----------
    {parameters}
    {class_weight}

    Examples
    --------
    >>> import factorwood as fw
    >>> clicks = fw.datasets.make_clicks(5_000, random_state=0)
    >>> model = fw.WideDeepClassifier(hidden_layers=(32,), random_state=0).fit(clicks, "label")
    >>> model.predict_proba(clicks.head(3)).shape
    (3, 2)
    """

    def __init__(
        self,
        rank: int = 16,
        *,
        wide: bool = True,
        deep: bool = True,
        crosses: Crosses = "auto",
        cross_buckets: int | None = None,
        linear_learning_rate: float | None = None,
        l1: float = 1.0,
        hidden_layers: Sequence[int] = (256, 128),
        dropout: float = 0.0,
        batch_norm: bool = True,
        batch_size: int | None = None,
        optimizer: Optimizer = "adam",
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
class WideDeepRegressor(_WideDeep, Regressor):
    """Wide & Deep (Cheng et al., 2016) for a numeric target of any scale.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import factorwood as fw
    >>> ratings = fw.datasets.make_ratings(5_000, random_state=0)
    >>> model = fw.WideDeepRegressor(crosses=[("user", "item")], deep=False)
    >>> model.fit(ratings, "rating").crosses_
    [('user', 'item')]
    """

    def __init__(
        self,
        rank: int = 16,
        *,
        wide: bool = True,
        deep: bool = True,
        crosses: Crosses = "auto",
        cross_buckets: int | None = None,
        linear_learning_rate: float | None = None,
        l1: float = 1.0,
        hidden_layers: Sequence[int] = (256, 128),
        dropout: float = 0.0,
        batch_norm: bool = True,
        batch_size: int | None = None,
        optimizer: Optimizer = "adam",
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
