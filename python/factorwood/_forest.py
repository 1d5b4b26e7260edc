"""Random, extra and completely random forests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from sklearn.base import is_classifier

from . import _core
from ._base import Classifier, Estimator, Regressor, Scores
from ._explaining import Explainable, by_position
from ._parameters import DERIVED
from ._running import RandomState, class_weights, seed, to_json

Kind = Literal["random", "extra", "completely_random"]
MaxFeatures = Literal["sqrt", "log2"] | int | float | None
Columns = Sequence[str | int] | None

_CORE_PARAMS = (
    "n_estimators",
    "kind",
    "criterion",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "bootstrap",
    "max_samples",
    "oob_score",
    "oob_importance",
)

_PARAMETERS = f"""n_estimators : int, default=100
        The number of trees.
    kind : {{"random", "extra", "completely_random"}}, default="random"
        A node takes the best split of the features that it draws, the best of one random threshold
        for each, or a random threshold of one feature.
    max_depth : int, optional
        The most splits between a root and a leaf.
    min_samples_split : int or float, default=2
        The fewest distinct rows in a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of a tree's weight in a leaf.
    max_leaf_nodes : int, optional
        The most leaves in a tree, which is then grown best first.
    min_impurity_decrease : float, default=0.0
        The least decrease of impurity, times the node's share of the weight, that a split needs.
    bootstrap : bool, optional
        Whether each tree draws its rows with replacement, in proportion to their weights. By
        default it does for ``kind="random"``, and where one of the next three parameters is set.
    max_samples : int or float, optional
        The size of each tree's sample. A float is a share of all rows.
    oob_score : bool, default=False
        Predict each training row by the trees that did not draw it.
    oob_importance : bool, default=False
        Measure each column's permutation importance on those rows.
    categorical, numeric, ignore : list of str or int, optional
        Columns to read as categories, to read as numbers, and to leave out.
    random_state : int, numpy generator or None
        The same seed gives the same forest at any ``n_jobs``.
    n_jobs : int, optional
        The number of threads; by default, all cores.
    verbose : bool, optional
        Whether to show progress; by default for long fits, on a terminal or in a notebook.
    {DERIVED}
    validate_by : str or int, optional
        The column whose groups, or periods if it is a time, a bootstrap draws whole, so that they
        are out of bag together."""

_ATTRIBUTES = """feature_importances_ : ndarray of shape (n_features_in_,)
        Each input column's share of the decrease of impurity.
    oob_importances_ : ndarray of shape (n_features_in_,)
        With ``oob_importance``: the rise of a tree's out-of-bag error when a column is shuffled.
    schema_ : polars.DataFrame
        How each column is read."""


class _Forest(Explainable):
    _kind = "forest"
    max_features: MaxFeatures
    random_state: RandomState

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__:
            text = cls.__doc__.replace("$PARAMETERS", _PARAMETERS)
            cls.__doc__ = text.replace("$ATTRIBUTES", _ATTRIBUTES)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        _core.check_forest(to_json(self._params(0)), is_classifier(self))
        return super().fit(X, y, sample_weight)

    fit.__doc__ = Estimator.fit.__doc__

    @property
    def feature_importances_(self) -> Scores:
        """Each input column's share of the decrease of impurity.

        It favours columns with many values, even useless ones; ``oob_importances_`` doesn't.
        """
        self = self._snapshot()
        return by_position(self._fitted, self._importances())

    @property
    def oob_importances_(self) -> Scores:
        """Permutation importances: the mean rise of a tree's out-of-bag error, for each column."""
        self = self._snapshot()
        return by_position(self._fitted, self._importances(out_of_bag=True))

    @property
    def oob_score_(self) -> float:
        """Out-of-bag accuracy, or R², over the rows that some tree left out."""
        score = _core.forest_oob_score(self._fitted)
        if score is None:
            raise AttributeError("oob_score_ needs a fit with oob_score=True")
        return score

    def _fit(self, dataset: _core.Dataset, run: _core.Run) -> _core.Model:
        return _core.fit_forest(dataset, to_json(self._params(seed(self.random_state))), run)

    def _params(self, random_state: int) -> dict[str, Any]:
        """The core's ``ForestParams``."""
        params = {name: getattr(self, name) for name in _CORE_PARAMS}
        params["max_features"] = 1.0 if self.max_features is None else self.max_features
        return params | self._class_weight_params() | {"random_state": random_state}

    def _class_weight_params(self) -> dict[str, Any]:
        return {}

    def _importances(self, *, out_of_bag: bool = False) -> list[tuple[int, float]]:
        """The position and the importance of each column that is read."""
        found = _core.forest_importances(self._fitted, out_of_bag)
        if found is None:
            raise AttributeError("oob_importances_ needs a fit with oob_importance=True")
        return found

    def _oob_scores(self) -> Scores:
        scores = _core.forest_oob_predictions(self._fitted)
        if scores is None:
            raise AttributeError(
                "out-of-bag predictions need a fit with oob_score=True, "
                "and a model file keeps them only if it is saved with resumable=True"
            )
        return scores.reshape(-1, self._model.outputs)


class ForestClassifier(_Forest, Classifier):
    """A forest of decision trees, whose leaves' class probabilities are averaged.

    It takes numbers, categories, lists and missing values as they are, and sparse input without
    making it dense.

    Parameters
    ----------
    $PARAMETERS
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The impurity. The last two are the same, and are slower.
    max_features : {"sqrt", "log2"}, int, float or None, default="sqrt"
        How many features a node draws. A float is a share of them, and None is all.
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Weights that multiply the rows of each class. The last balances each tree's own sample.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    $ATTRIBUTES
    oob_score_ : float
        With ``oob_score``: the out-of-bag accuracy.
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        With ``oob_score``: the out-of-bag probabilities.

    Examples
    --------
    >>> import factorwood as fw
    >>> import polars as pl
    >>> days = pl.DataFrame({
    ...     "sky": ["sun", "sun", "rain", "rain", None, "sun"] * 5,
    ...     "wind": [3.0, 40.0, 5.0, None, 35.0, 8.0] * 5,
    ...     "plan": ["walk", "read", "read", "read", "read", "walk"] * 5,
    ... })
    >>> model = fw.ForestClassifier(random_state=0).fit(days, "plan")
    >>> model.predict(pl.DataFrame({"sky": ["sun", "rain"], "wind": [4.0, 4.0]})).tolist()
    ['walk', 'read']
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        kind: Kind = "random",
        criterion: Literal["gini", "entropy", "log_loss"] = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool | None = None,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        oob_importance: bool = False,
        class_weight: Mapping[Any, float] | str | None = None,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def oob_decision_function_(self) -> Scores:
        """The out-of-bag probabilities of each training row of positive ``sample_weight``.

        A row that every tree drew has equal probabilities.
        """
        return self._oob_scores()

    def _class_weight_params(self) -> dict[str, Any]:
        if not isinstance(self.class_weight, str) or self.class_weight == "balanced":
            return {"class_weight": class_weights(self.class_weight)}
        if self.class_weight != "balanced_subsample":
            raise ValueError(
                'class_weight must be "balanced", "balanced_subsample", a dict or None, '
                f"got {self.class_weight!r}"
            )
        return {"balanced_subsample": True}


class ForestRegressor(_Forest, Regressor):
    """A forest of regression trees, whose leaves' means are averaged.

    It takes numbers, categories, lists and missing values as they are, and sparse input without
    making it dense.

    Parameters
    ----------
    $PARAMETERS
    criterion : {"squared_error"}, default="squared_error"
        The impurity.
    max_features : {"sqrt", "log2"}, int, float or None, default=1.0
        How many features a node draws. A float is a share of them, and None is all.

    Attributes
    ----------
    $ATTRIBUTES
    oob_score_ : float
        With ``oob_score``: the out-of-bag R².
    oob_prediction_ : ndarray of shape (n_rows,)
        With ``oob_score``: the out-of-bag predictions.

    Examples
    --------
    >>> import factorwood as fw
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(500, 3))
    >>> model = fw.ForestRegressor(oob_score=True, random_state=0).fit(X, np.sin(6 * X[:, 1]))
    >>> model.oob_score_ > 0.99, int(model.feature_importances_.argmax())
    (True, 1)
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        kind: Kind = "random",
        criterion: Literal["squared_error"] = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: MaxFeatures = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool | None = None,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        oob_importance: bool = False,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def oob_prediction_(self) -> Scores:
        """The out-of-bag prediction of each training row of positive ``sample_weight``.

        A row that every tree drew has the mean target.
        """
        return self._oob_scores()[:, 0]
