"""Window scanners, which turn sequences and images into features."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .. import _core
from .._base import Estimator
from .._files import require_polars
from .._inputs import Source
from .._running import RandomState, seed, to_json
from .._supervision import Task, labelled_rows

Sides = int | Sequence[int]
Pooling = Sides | Literal["auto"] | None

# Turns pooling off: more regions than any row has positions.
_UNPOOLED = 2**32


def axis_sizes(name: str, value: Any) -> list[int]:
    """One size for each axis, or one for all, as a checked list. None gives the empty default."""
    if value is None:
        return []
    listed = list(value) if isinstance(value, Sequence | np.ndarray) else [value]
    if any(type(side) is bool or not isinstance(side, numbers.Integral) for side in listed):
        raise TypeError(f"{name} must be an integer or a tuple of integers, got {value!r}")
    if not all(0 < side <= _UNPOOLED for side in listed):
        raise ValueError(f"{name} must be from 1 to {_UNPOOLED}, got {value!r}")
    return [int(side) for side in listed]


class Scanner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    _core_kind: ClassVar[str]
    _core_params: ClassVar[tuple[str, ...]]
    """The parameters that go to the core as they are."""
    shape: Sides | None
    channels: int
    pooling: Pooling
    random_state: RandomState

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Each row's features: window size by window size, and region by region."""
        return self._scores(self._flatten(X)).astype(np.float32)

    @classmethod
    def _from_core(cls, params: dict[str, Any]) -> Self:
        """The scanner that has these parameters in the core."""
        defaults = cls().get_params()

        def to_python(name: str, value: Any) -> Any:
            if name == "windows" and value:
                return [tuple(window) for window in value]
            return (tuple(value) or defaults[name]) if isinstance(value, list) else value

        return cls(**{name: to_python(name, value) for name, value in params.items()})

    def _window_params(self) -> dict[str, Any]:
        raise NotImplementedError

    def _core_spec(self) -> tuple[str, str]:
        """The scanner's kind and parameters, as the core takes them."""
        pooling = _UNPOOLED if self.pooling is None else self.pooling
        automatic = isinstance(pooling, str) and pooling == "auto"
        params = {
            "shape": axis_sizes("shape", self.shape),
            "pooling": [] if automatic else axis_sizes("pooling", pooling),
            **self._window_params(),
            **{name: getattr(self, name) for name in ("channels", "stride", *self._core_params)},
        }
        return self._core_kind, to_json(params)

    def _flatten(self, X: Any) -> Any:
        """An array of sequences or images as a matrix. Any other input stays as it is."""
        if not isinstance(X, np.ndarray) or X.ndim <= 2:
            return X
        expected = [
            side for side in (*axis_sizes("shape", self.shape)[:3], self.channels) if side != 1
        ]
        if len(axis_sizes("shape", self.shape)) == 3 and self.channels != 1:
            expected.pop()
        if [side for side in X.shape[1:] if side != 1] != expected:
            raise ValueError(
                f"each row of X has the shape {X.shape[1:]}, but the scanner has "
                f"shape={self.shape!r} and channels={self.channels!r}; channels come last"
            )
        return X.reshape(len(X), -1)

    def _fit_scanner(self, dataset: _core.Dataset, held_out: bool, run: _core.Run) -> Any:
        random_state = seed(self.random_state)
        model, features = _core.fit_scanner(dataset, self._core_spec(), random_state, held_out, run)
        self._set_fitted(model)
        return features

    @property
    def _n_features_out(self) -> int:
        return self._fitted.outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class CRFScanner(Scanner):
    """Describes a sequence or an image by how near its windows are to typical ones.

    The typical windows, or centres, are the leaf means of shallow, completely random trees, so no
    label is needed. A missing value counts as its channel's mean.

    Parameters
    ----------
    shape : int or tuple, optional
        ``(length,)``, ``(height, width)`` or ``(height, width, channels)``. By default a row is one
        sequence. ``X`` is a matrix of flattened rows, or an array whose rows have this shape.
    channels : int, default=1
        Values at each position. They lie side by side in the row: channels come last.
    window : int or tuple, optional
        By default 12 for a sequence, and a quarter of each side for an image. In the paper's form,
        a sixteenth of the row.
    stride : int, default=1
        The step between windows.
    pooling : int, tuple, "auto" or None, default="auto"
        Regions along each axis, within which windows are summed: with "auto", 3, or 2 for an image
        in the paper's form. None keeps every position apart.
    n_centers : int, optional
        Features for each region; by default 256, or 128 in the paper's form.
    paper_form : bool, default=False
        Sum raw distances, as the paper does. Otherwise each window is normalised, a centre
        counts by how much nearer it is than the mean centre, and a feature is the square root of
        the sum, which scores far higher.
    random_state : int or numpy generator, optional
    n_jobs : int, optional
    verbose : bool, optional
        As ``scanner=`` of a deep forest, the scanner takes these three from the forest.

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import load_digits
    >>> images = load_digits().images
    >>> fw.CRFScanner(shape=(8, 8), window=4, pooling=2, n_centers=16).fit_transform(images).shape
    (1797, 64)
    """

    _kind, _core_kind = "crf-scanner", "crf"
    _core_params = ("n_centers", "paper_form")

    def __init__(
        self,
        shape: Sides | None = None,
        *,
        channels: int = 1,
        window: Sides | None = None,
        stride: int = 1,
        pooling: Pooling = "auto",
        n_centers: int | None = None,
        paper_form: bool = False,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.shape = shape
        self.channels = channels
        self.window = window
        self.stride = stride
        self.pooling = pooling
        self.n_centers = n_centers
        self.paper_form = paper_form
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Find the centres. ``y`` is not used; if it names a column, that column is left out."""
        X, by_name = self._flatten(X), isinstance(y, str)
        if isinstance(X, pl.LazyFrame):
            require_polars()
            X = X.collect()
        with self._running() as run:
            if not by_name:
                # The core reads rows with a target, and refuses one that equals a column.
                rows = sum(batch.rows for batch in Source(X, threads=run.threads).batches())
                y = np.arange(rows) - np.pi
            task: Task = "auto" if by_name else "regression"
            self._fit_scanner(labelled_rows(self, task, X, y, None, run), False, run)
        return self

    def _window_params(self) -> dict[str, Any]:
        return {"window": axis_sizes("window", self.window)}


class MultiGrainedScanner(Scanner):
    """Describes a sequence or an image by the class vectors that forests give its windows.

    Each window size has a random and a completely random forest, which all positions share. Every
    window takes its row's target. ``fit_transform`` describes each training row by forests that
    saw none of its windows, so it differs from ``fit`` followed by ``transform``.

    Parameters
    ----------
    shape : int or tuple, optional
        ``(length,)``, ``(height, width)`` or ``(height, width, channels)``. By default a row is one
        sequence. ``X`` is a matrix of flattened rows, or an array whose rows have this shape.
    channels : int, default=1
        Values at each position. They lie side by side in the row: channels come last.
    windows : list of int or tuple, optional
        The window sizes; by default a sixteenth, an eighth and a quarter of the row.
    stride : int, optional
        The step between windows; by default the least that leaves a row 256 windows at most.
    pooling : int, tuple, "auto" or None, default="auto"
        Regions along each axis, within which vectors are averaged: with "auto", 8 for a sequence
        and 5 by 5 for an image. None keeps every position apart.
    max_windows : int, default=100_000
        The forests of one size learn from a sample of about this many windows.
    n_estimators : int, default=30
        Trees in each forest of each fold.
    max_depth : int, optional
    min_samples_leaf : int, default=10
    cv : int, default=3
        Folds, assigned by row, for the vectors of training rows.
    task : {"auto", "classification", "regression"}, default="auto"
        With "auto", words, booleans and whole numbers of few distinct values are classes.
    random_state : int or numpy generator, optional
    n_jobs : int, optional
    verbose : bool, optional
        As ``scanner=`` of a deep forest, the scanner takes these four from the forest.

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> scanner = fw.MultiGrainedScanner(shape=(8, 8), windows=[6], pooling=1, n_estimators=5)
    >>> scanner.fit_transform(digits.images, digits.target).shape
    (1797, 20)
    """

    _kind, _core_kind = "multi-grained-scanner", "multi_grained"
    _core_params = ("max_windows", "n_estimators", "max_depth", "min_samples_leaf", "cv")

    def __init__(
        self,
        shape: Sides | None = None,
        *,
        channels: int = 1,
        windows: int | Sequence[Sides] | None = None,
        stride: int | None = None,
        pooling: Pooling = "auto",
        max_windows: int = 100_000,
        n_estimators: int = 30,
        max_depth: int | None = None,
        min_samples_leaf: int = 10,
        cv: int = 3,
        task: Task = "auto",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.shape = shape
        self.channels = channels
        self.windows = windows
        self.stride = stride
        self.pooling = pooling
        self.max_windows = max_windows
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.cv = cv
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        """Grow the forests. ``y`` is an array, or the name of a column of ``X``."""
        self._fit_forests(X, y, held_out=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[np.float32]:
        """Grow the forests, and give the out-of-fold features of the training rows."""
        return np.asarray(self._fit_forests(X, y, held_out=True))

    def _fit_forests(self, X: Any, y: Any, held_out: bool) -> Any:
        with self._running() as run:
            dataset = labelled_rows(self, self.task, self._flatten(X), y, None, run)
            return self._fit_scanner(dataset, held_out, run)

    def _window_params(self) -> dict[str, Any]:
        given: Any = [] if self.windows is None else self.windows
        listed = given if isinstance(given, Sequence | np.ndarray) else [given]
        return {"windows": [axis_sizes("each of windows", window) for window in listed]}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
