"""Automatic model choice: a blend of several families."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from . import _core
from ._base import Classifier, Columns, Regressor, add_validation, documented
from ._explaining import Explainable, by_position
from ._parameters import TABLE_MODEL
from ._running import RandomState, class_weights, seed, to_json

Effort = Literal["low", "normal", "high"]

_EFFORT = """\
effort : {"low", "normal", "high"}, default="normal"
        How many members and folds are tried. The work never depends on the clock."""

_ATTRIBUTES = """\
leaderboard_ : polars.DataFrame
        For each ``member`` and the best constant: its held-out ``loss`` (log loss or RMSE), its
        ``weight`` in the blend, the ``seconds`` that it took, and the ``folds`` that it reached.
    validation_loss_ : float or None
        The blend's loss on the same rows. None if the rows were too few to hold any out.
    feature_importances_ : ndarray of shape (n_features_in_,)
    schema_ : polars.DataFrame"""

_LEADERBOARD_SCHEMA = {
    "member": pl.String,
    "loss": pl.Float64,
    "weight": pl.Float64,
    "seconds": pl.Float64,
    "folds": pl.Int64,
}


class _Auto(Explainable):
    _kind = "auto"
    effort: Effort
    random_state: RandomState

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Fit the members and their blend. If that fails, an earlier fit stays as it was.

        It warns if one column predicts the target almost perfectly.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            A path or a LazyFrame is streamed.
        y : array or str
            The target, or the name of its column in ``X``. A libsvm or libffm file has its own.
        sample_weight : array or str, optional
            A relative weight for each row, or the name of their column.
        eval_set : (X, y) or (X, y, sample_weight), optional
            Rows to stop and to blend on. Each member is then one model, on all rows of ``X``.
        """
        _core.check_auto(self._params(0))
        with self._running() as run:
            dataset = self._dataset(X, y, sample_weight, run)
            if eval_set is not None:
                add_validation(dataset, eval_set, run)
            model = _core.fit_auto(dataset, self._params(seed(self.random_state)), run)
        return self._set_fitted(warned(model))

    @property
    def leaderboard_(self) -> pl.DataFrame:
        """The members and the best constant, the lowest loss first. A file keeps no ``seconds``."""
        entries = json.loads(_core.auto_leaderboard(self._fitted))
        columns = {name: [entry[name] for entry in entries] for name in _LEADERBOARD_SCHEMA}
        return pl.DataFrame(columns, _LEADERBOARD_SCHEMA)

    @property
    def validation_loss_(self) -> float | None:
        """The blend's log loss or RMSE on the held-out rows."""
        found = _core.held_out_score(self._fitted)
        return found[1] if found else None

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's importance: the mean of the members', by their weights."""
        return by_position(self._fitted, _core.auto_importances(self._fitted))

    def _params(self, random_state: int, _columns: object = None) -> str:
        """The core's ``AutoParams``, which name no column."""
        by_class = class_weights(getattr(self, "class_weight", None))
        return to_json(
            {"effort": self.effort, "class_weight": by_class, "random_state": random_state}
        )


def warned(model: _core.Model) -> _core.Model:
    """A newly fitted blend, once the warnings of its fit have been given."""
    for warning in _core.auto_warnings(model):
        warnings.warn(warning, stacklevel=3)
    return model


@documented(effort=_EFFORT, common=TABLE_MODEL, attributes=_ATTRIBUTES)
class AutoClassifier(_Auto, Classifier):
    """Chooses the models for two classes or many, and blends them.

    Boosted trees, networks, factorization machines and forests get the same folds. Those that fall
    behind are dropped early, and the rest are weighted on their out-of-fold predictions.

    Parameters
    ----------
    {effort}
    class_weight : dict or "balanced", optional
        It multiplies the classes' final probabilities, which are then scaled to add up to 1.
    {common}

    Attributes
    ----------
    {attributes}
    classes_ : ndarray

    Examples
    --------
    >>> import factorwood as fw
    >>> clicks = fw.datasets.make_clicks(2_000, random_state=0)
    >>> model = fw.AutoClassifier(random_state=0).fit(clicks, "label")
    >>> model.leaderboard_.columns
    ['member', 'loss', 'weight', 'seconds', 'folds']
    >>> model.predict_proba(clicks.head(3)).shape
    (3, 2)
    """

    def __init__(
        self,
        effort: Effort = "normal",
        *,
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


@documented(effort=_EFFORT, common=TABLE_MODEL, attributes=_ATTRIBUTES)
class AutoRegressor(_Auto, Regressor):
    """Chooses the models for a numeric target, and blends them.

    Boosted trees, networks, factorization machines and forests get the same folds. Those that fall
    behind are dropped early, and the rest are weighted on their out-of-fold predictions.

    Parameters
    ----------
    {effort}
    {common}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = fw.AutoRegressor(random_state=0).fit(X[:700], y[:700])
    >>> model.score(X[700:], y[700:]) > 0.95
    True
    """

    def __init__(
        self,
        effort: Effort = "normal",
        *,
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
