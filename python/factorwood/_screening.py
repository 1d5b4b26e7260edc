"""Feature screening as a scikit-learn selector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._base import documented
from ._files import scan
from ._inputs import Source
from ._inputs.columns import is_pandas
from ._inputs.labels import aligned
from ._inputs.source import is_path
from ._parameters import DERIVED
from ._running import RandomState, running, seed, to_json
from ._supervision import Task, labelled_rows


@documented(derived=DERIVED)
class FeatureScreener(SelectorMixin, BaseEstimator):
    """Keeps the columns that a forest or a least-angle path finds useful.

    Parameters
    ----------
    method : {"reg", "rank", "sparse"}, default="reg"
        FS-reg runs least-angle regression with features weighted by their importance in a random
        forest, stops where cross-validation says, and adds the ``sqrt(n_features)`` most important.
        FS-rank keeps the most important features. FS-sparse is the path alone, with no weights.
    max_features : int, optional
        The most features to keep. By default FS-rank keeps half, and the path may take half, but
        no more than half the number of rows or 3,000.
    task : {"auto", "classification", "regression"}, default="auto"
        With "auto", words, booleans and whole numbers of few distinct values are classes.
    n_estimators : int, default=100
        Trees in the forest that measures importance.
    cv : int, default=3
        Folds on which the point on the path is chosen.
    categorical, numeric, ignore : list of str or int, optional
        Columns to read as categories, to read as numbers, or never to keep.
    random_state : int or numpy generator, optional
    n_jobs : int, optional
        Threads; all cores by default. The result doesn't depend on it.
    verbose : bool, optional
        Whether to show a progress bar; by default only on a terminal, for long work.
    {derived}

    Attributes
    ----------
    support_ : ndarray of bool, of shape (n_features_in_,)
        Which columns are kept.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The forest's decrease in impurity. FS-sparse grows no forest, and gives zeros.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If ``X`` named its columns.

    Examples
    --------
    >>> import numpy as np
    >>> import factorwood as fw
    >>> X = np.random.default_rng(0).normal(size=(500, 40))
    >>> y = X[:, 3] + X[:, 7] > 0
    >>> screener = fw.FeatureScreener(max_features=2, random_state=0).fit(X, y)
    >>> screener.get_support(indices=True).tolist()
    [3, 7]
    """

    support_: NDArray[np.bool_]
    feature_importances_: NDArray[np.float64]
    feature_names_in_: NDArray[Any]

    def __init__(
        self,
        method: Literal["reg", "rank", "sparse"] = "reg",
        *,
        max_features: int | None = None,
        task: Task = "auto",
        n_estimators: int = 100,
        cv: int = 3,
        categorical: Sequence[str | int] | None = None,
        numeric: Sequence[str | int] | None = None,
        ignore: Sequence[str | int] | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        text: Sequence[str | int] | None = None,
        derived_features: bool = True,
        date_format: str | None = None,
    ) -> None:
        self.method = method
        self.max_features = max_features
        self.task = task
        self.n_estimators = n_estimators
        self.cv = cv
        self.categorical = categorical
        self.numeric = numeric
        self.ignore = ignore
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.text = text
        self.derived_features = derived_features
        self.date_format = date_format

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the columns. If that fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
        y, sample_weight : array or str
            Each is an array, or the name of a column of ``X``.
        """
        params = {
            name: getattr(self, name) for name in ("method", "max_features", "n_estimators", "cv")
        }
        params["random_state"] = seed(self.random_state)
        with running(self.n_jobs, self.verbose) as run:
            dataset = labelled_rows(self, self.task, X, y, sample_weight, run)
            width, kept, shares = _core.screen_features(dataset, to_json(params), run)
        support, importances = np.zeros(width, bool), np.zeros(width)
        support[kept] = True
        importances[[position for position, _ in shares]] = [share for _, share in shares]
        fitted = {"support_": support, "feature_importances_": importances, "n_features_in_": width}
        fitted["_labels"] = dataset.labels
        if dataset.is_named:
            fitted["feature_names_in_"] = np.array([c[0] for c in dataset.columns()], dtype=object)
        state = {key: value for key, value in vars(self).items() if key != "feature_names_in_"}
        self.__dict__ = state | fitted
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns, as they are.

        A frame stays a frame of its kind, and a path becomes a LazyFrame, so that text and
        categories reach the next step. If the fit had names, columns are found by name.
        """
        check_is_fitted(self)
        if is_path(X):
            X = scan(X)
        if not (isinstance(X, pl.DataFrame | pl.LazyFrame) or is_pandas(X, "DataFrame")):
            return super().transform(X)
        X = aligned(X, vars(self).get("_labels", []))
        source = Source(X)
        names = source.names or []
        if hasattr(self, "feature_names_in_") and names:
            kept = self.feature_names_in_[self.support_]
            source.require(kept)
            index_of = {name: index for index, name in enumerate(names)}
            positions = [index_of[name] for name in kept]
        elif (width := len(names) or X.shape[1]) != len(self.support_):
            raise ValueError(
                f"X has {width} features, but FeatureScreener is expecting "
                f"{len(self.support_)} features as input"
            )
        else:
            positions = np.flatnonzero(self.support_).tolist()
        if isinstance(X, pl.LazyFrame):
            return X.select(pl.nth(positions))
        if isinstance(X, pl.DataFrame):
            return pl.DataFrame([X.to_series(index) for index in positions])
        return X.iloc[:, positions]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
