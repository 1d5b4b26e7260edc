"""The deep forest's estimators."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from .. import _core
from .._base import Classifier, Regressor, documented
from .._parameters import DERIVED, VALIDATE_BY
from .._running import RandomState
from .base import DeepForest, Learner, as_scanner
from .scanners import Scanner, Sides, axis_sizes

FeatureScreening = bool | Literal["auto", "off", "once", "every_level", "auto_every_level"]
Columns = Sequence[str | int] | None


@documented(derived=DERIVED, validate_by=VALIDATE_BY)
class DeepForestClassifier(DeepForest, Classifier):
    """A cascade of forests that picks its own depth.

    Each level reads the features and the class vectors of the level before. Rows whose prediction
    is confident leave early, and the cascade ends at the first level that fails to improve it.

    Parameters
    ----------
    n_estimators : int, default=100
        Trees in each forest of the first level, and of each fold with ``cv``.
    learners : list, optional
        A level's learners: "random", "extra", "completely_random" or "boost", or a
        ``ForestClassifier`` or ``BoostClassifier`` with its own size and limits. By default, a
        random forest and extra-trees, with boosted trees and the linear vector of feature screening
        where held-out rows favour them.
    max_levels : int, default=10
    cv : int, optional
        Folds for the class vectors of training rows. By default they are taken out of bag.
    stop_on : {"loss", "score"}, default="loss"
        The early stopping metric, which a level must improve: the Brier score, or accuracy.
    validation_fraction : float, optional
        Choose the depth on this share of the rows, then refit on all. By default it is chosen on
        the held-out predictions of the training rows.
    confidence_screening : bool, default=True
        Whether confident rows leave early.
    error_fraction : float, optional
        Rows may leave while their error rate is below this share of the level's. By default 1/10
        (1/20 with a scanner) if the first level's error rate is below 10 %, and 1/3 otherwise.
    max_growth : float, default=2.0
        As rows leave, forests grow in proportion, up to this many times their first size.
    calibrate : bool, default=True
        Whether probabilities are sharpened or softened to fit held-out rows. No class changes.
    feature_screening : str or bool, default="auto"
        When FS-reg chooses the features (see ``FeatureScreener``): "off" (False), "once" (True) or
        "every_level". "auto" and "auto_every_level" do so only with a scanner or from 200 features;
        the latter otherwise keeps all features, and adds the linear vector if that is shorter.
        Whenever half of the rows have left, the screen's linear vector is fitted anew.
    average_levels : bool, default=True
        Predict with a weighted mean of the levels that a row passed, or else with the last alone.
    scanner : CRFScanner, MultiGrainedScanner or a list of them, optional
        For sequences and images. The levels then read the scanners' features, and the model file
        holds the scanners.
    scan_schedule : {"all", "cycle", "fresh"}, default="all"
        Each window size gives one scan. A level reads all of them, or one in turn; with "fresh", it
        fits the scanners anew on its rows, and reads the scans of the last three levels.
    class_weight : dict or "balanced", optional
        It multiplies the classes' final probabilities, which are then scaled to add up to 1.
    categorical, numeric, ignore : list of str or int, optional
        Columns to read as categories, to read as numbers, or to leave out.
    random_state : int or numpy generator, optional
    n_jobs : int, optional
        Threads; all cores by default. The model doesn't depend on it.
    verbose : bool, optional
        Whether to show a progress bar; by default only on a terminal, for long work.
    {derived}
    {validate_by}
    whitening : bool, default=True
        Whether levels also read whitened numeric features, on 2,000 rows or more: from the second
        on, or with over ten classes from the first. A split on one is an oblique cut.
    refit : bool, default=False
        With ``cv``, whether new rows get a forest of all the rows, and not the folds' mean.

    Attributes
    ----------
    levels_ : polars.DataFrame
        For each ``level``: the training ``rows`` that reached it, its ``features`` and ``trees``,
        the ``threshold`` of confidence, the rows ``leaving``, and the cascade's accuracy
        (``score``) and Brier score (``loss``) so far. These two are a little optimistic.
    learners_ : polars.DataFrame
        Each level's learners, and their weights in its prediction.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The decrease in impurity. That of a class vector or a scan goes to the columns behind it.
    classes_ : ndarray
    schema_ : polars.DataFrame

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = fw.DeepForestClassifier(n_estimators=50, random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        learners: Sequence[Learner] | None = None,
        max_levels: int = 10,
        cv: int | None = None,
        stop_on: Literal["loss", "score"] = "loss",
        validation_fraction: float | None = None,
        confidence_screening: bool = True,
        error_fraction: float | None = None,
        max_growth: float = 2.0,
        calibrate: bool = True,
        feature_screening: FeatureScreening = "auto",
        average_levels: bool = True,
        scanner: Scanner | Sequence[Scanner] | None = None,
        scan_schedule: Literal["all", "cycle", "fresh"] = "all",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
        whitening: bool = True,
        refit: bool = False,
    ) -> None:
        self._store(locals())

    @classmethod
    def from_paper(cls, name: str, shape: Sides | None = None, **params: Any) -> Self:
        """A paper's configuration. It only sets constructor parameters, so it survives ``clone``.

        Parameters
        ----------
        name : {"gcforest", "gcforest-cs", "gcforest-fs", "gcforest-s"}
        shape : int or tuple, optional
            The shape of a sequence or an image, which adds that paper's scanner.
        **params
            Constructor parameters that replace the paper's, or add to them.

        Examples
        --------
        >>> import factorwood as fw
        >>> fw.DeepForestClassifier.from_paper("gcforest").n_estimators
        500
        """
        paper = json.loads(_core.paper_params(name, axis_sizes("shape", shape) or None))
        scanner = as_scanner(paper["scanner"][0]) if paper["scanner"] else None
        return cls(**paper | {"scanner": scanner, "random_state": None} | params)


class DeepForestRegressor(DeepForest, Regressor):
    """A cascade of regression forests that picks its own depth.

    Each level reads the features and the predictions of the level before, and the cascade ends at
    the first level that fails to lower the held-out squared error.

    Parameters
    ----------
    n_estimators : int, default=100
        Trees in each forest, and in each fold with ``cv``.
    learners : list, optional
        As for ``DeepForestClassifier``, with a ``ForestRegressor`` or a ``BoostRegressor``.
    max_levels, cv, validation_fraction, feature_screening, average_levels, scanner, scan_schedule
        As for ``DeepForestClassifier``.
    categorical, numeric, ignore, random_state, n_jobs, verbose
        As for ``DeepForestClassifier``.
    text, derived_features, date_format, validate_by, whitening, refit
        As for ``DeepForestClassifier``.

    Attributes
    ----------
    levels_ : polars.DataFrame
        As for the classifier, with R² as the ``score`` and the mean squared error as the ``loss``.
        No row leaves before the last level.
    learners_ : polars.DataFrame
        Each level's learners, and their weights in its prediction.
    feature_importances_ : ndarray of shape (n_features_in_,)
    schema_ : polars.DataFrame

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = fw.DeepForestRegressor(n_estimators=50, random_state=0).fit(X[:700], y[:700])
    >>> model.score(X[700:], y[700:]) > 0.85
    True
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        learners: Sequence[Learner] | None = None,
        max_levels: int = 10,
        cv: int | None = None,
        validation_fraction: float | None = None,
        feature_screening: FeatureScreening = "auto",
        average_levels: bool = True,
        scanner: Scanner | Sequence[Scanner] | None = None,
        scan_schedule: Literal["all", "cycle", "fresh"] = "all",
        categorical: Columns = None,
        numeric: Columns = None,
        ignore: Columns = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        text: Columns = None,
        derived_features: bool = True,
        date_format: str | None = None,
        validate_by: str | int | None = None,
        whitening: bool = True,
        refit: bool = False,
    ) -> None:
        self._store(locals())
