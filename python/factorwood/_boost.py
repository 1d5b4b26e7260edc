"""Gradient-boosted trees."""

from __future__ import annotations

import json
import numbers
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import is_classifier

from . import _core
from ._base import Classifier, Columns, Regressor, add_validation, documented
from ._explaining import Explainable, by_position
from ._iterative import CLASS_WEIGHT
from ._parameters import COLUMN_LISTS, ENCODER_SETTINGS, TABLE_MODEL
from ._running import RandomState, class_weights, seed, to_json

Loss = Literal[
    "squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie"
]
Monotone = Mapping[str, int] | Mapping[int, int] | None

_NOT_FOR_THE_CORE = (*COLUMN_LISTS, *ENCODER_SETTINGS, "validate_by", "n_jobs", "verbose")

_PARAMETERS = """\
n_estimators : int, optional
        The most rounds: by default 5,000. Without early stopping it is their exact number, and by
        default 200. A round adds one tree, or one for each of three classes or more.
    learning_rate : float, optional
        The factor of each tree's values. The default is 0.05, or 0.1 on large data or
        without early stopping.
    max_leaf_nodes, max_depth : int, optional
        The most leaves of a tree, which is grown best first, and its most levels of splits. If
        neither is given, a shallow and a deep shape are tried on the first fold.
    min_samples_leaf : int, optional
        The fewest rows in a leaf.
    l2 : float, optional
        The L2 penalty on the leaves' values.
    max_features : float, optional
        The share of the features that each node draws. With 1.0 a node also tries every threshold.
    subsample : float, optional
        The share of the rows that each round draws.
    max_bins : int, default=255
        The most bins of a number, from 2 to 255.
    n_folds : int, optional
        How many models are averaged, each stopped on its own fold. With 1, one model is stopped on
        a holdout. The default is 5, or 1 above 100,000 rows or if ``validate_by`` is a time.
    early_stopping : bool, default=True
        If false, there is one model, of exactly ``n_estimators`` rounds, on all rows.
    monotone : dict, optional
        For columns by name or position: 1 if the prediction must never fall as the column rises,
        and -1 if it must never rise. With two classes it is the second one's probability."""


class _Boost(Explainable):
    _kind = "boost"
    monotone: Monotone
    random_state: RandomState

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            A path or a LazyFrame is streamed.
        y : array or str
            The target, or the name of its column in ``X``. A libsvm or libffm file has its own.
        sample_weight : array or str, optional
            A relative weight for each row, or the name of their column.
        eval_set : (X, y) or (X, y, sample_weight), optional
            Rows to stop on. There is then one model, on all rows of ``X``.
        """
        _core.check_boost(self._params(0, []), is_classifier(self))
        with self._running() as run:
            dataset = self._dataset(X, y, sample_weight, run)
            if eval_set is not None:
                add_validation(dataset, eval_set, run)
            params = self._params(seed(self.random_state), dataset.columns())
            return self._set_fitted(_core.fit_boost(dataset, params, run))

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's share of the splits' gain."""
        return by_position(self._fitted, _core.boost_importances(self._fitted))

    @property
    def history_(self) -> pl.DataFrame:
        """``fold``, ``round``, ``train_loss`` and ``valid_loss`` of every round that was run."""
        counts = dict.fromkeys(("fold", "round"), pl.Int64)
        losses = dict.fromkeys(("train_loss", "valid_loss"), pl.Float64)
        return pl.DataFrame(_core.boost_history(self._fitted), {**counts, **losses}, orient="row")

    @property
    def n_rounds_(self) -> list[int]:
        """The rounds that the model of each fold has kept."""
        return _core.boost_rounds(self._fitted)

    @property
    def settings_(self) -> dict[str, Any]:
        """The parameters that training used, with the chosen values filled in."""
        settings = dict(json.loads(self._fitted.params))
        settings["monotone"] = dict(settings["monotone"]["by_label"])
        return {name: value for name, value in settings.items() if hasattr(self, name)}

    def _params(self, random_state: int, columns: list[tuple[str, str]]) -> str:
        """The core's ``BoostParams`` for a dataset with these columns."""
        params = {k: v for k, v in self.get_params().items() if k not in _NOT_FOR_THE_CORE}
        if "class_weight" in params:
            params["class_weight"] = class_weights(params["class_weight"])
        signs = {} if self.monotone is None else self.monotone
        if not isinstance(signs, Mapping):
            raise TypeError(f"monotone must be a dict such as {{'price': -1}}, got {signs!r}")

        def named(column: Any) -> Any:
            if not isinstance(column, numbers.Integral):
                return column
            return columns[int(column)][0] if 0 <= int(column) < len(columns) else f"x{column}"

        params["monotone"] = [[named(column), sign] for column, sign in signs.items()]
        return to_json(params | {"random_state": random_state})


@documented(parameters=_PARAMETERS, class_weight=CLASS_WEIGHT, common=TABLE_MODEL)
class BoostClassifier(_Boost, Classifier):
    """Gradient-boosted trees for two classes or many, with log loss.

    It takes numbers, categories, times, text and missing values as they are. By default it is the
    mean of five models, each stopped early on its own fold.

    Parameters
    ----------
    {parameters}
    {class_weight}
    {common}

    Examples
    --------
    >>> import factorwood as fw
    >>> clicks = fw.datasets.make_clicks(2_000, random_state=0)
    >>> model = fw.BoostClassifier(random_state=0).fit(clicks, "label")
    >>> model.predict_proba(clicks.head(3)).shape, len(model.n_rounds_)
    ((3, 2), 5)
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float | None = None,
        max_leaf_nodes: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int | None = None,
        l2: float | None = None,
        max_features: float | None = None,
        subsample: float | None = None,
        max_bins: int = 255,
        n_folds: int | None = None,
        early_stopping: bool = True,
        monotone: Monotone = None,
        class_weight: Mapping[Any, float] | str | None = None,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self._store(locals())


@documented(parameters=_PARAMETERS, common=TABLE_MODEL)
class BoostRegressor(_Boost, Regressor):
    """Gradient-boosted trees for a numeric target of any scale.

    It takes numbers, categories, times, text and missing values as they are. By default it is the
    mean of five models, each stopped early on its own fold.

    Parameters
    ----------
    {parameters}
    loss : str, default="squared_error"
        Or "absolute_error", "huber", "quantile", "poisson", "gamma" or "tweedie".
    quantile : float, default=0.5
        The quantile that ``loss="quantile"`` estimates.
    variance_power : float, default=1.5
        Tweedie's power, between 1 (Poisson) and 2 (gamma).
    {common}

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = fw.BoostRegressor(monotone={3: 1}, random_state=0).fit(X[:700], y[:700])
    >>> model.score(X[700:], y[700:]) > 0.9
    True
    """

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float | None = None,
        max_leaf_nodes: int | None = None,
        max_depth: int | None = None,
        min_samples_leaf: int | None = None,
        l2: float | None = None,
        max_features: float | None = None,
        subsample: float | None = None,
        max_bins: int = 255,
        n_folds: int | None = None,
        early_stopping: bool = True,
        monotone: Monotone = None,
        loss: Loss = "squared_error",
        quantile: float = 0.5,
        variance_power: float = 1.5,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self._store(locals())
