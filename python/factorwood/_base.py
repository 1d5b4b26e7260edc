"""What every estimator does: take any input, hold a fitted model, score with it and save it."""

from __future__ import annotations

import inspect
import numbers
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import NotFittedError

from . import _core
from ._files.options import OPTION_ROLES, date_format_roles
from ._inputs import Reading, Source, column_spec
from ._inputs.building import add_validation as add_validation
from ._inputs.building import build
from ._inputs.building import encode_rows as encode_rows
from ._parameters import COLUMN_LISTS, ENCODER_SETTINGS
from ._running import running, to_json
from ._saving import arguments_json
from ._scoring import Scored, score_batches
from ._scoring import Scores as Scores

Columns = Sequence[str | int] | None
T = TypeVar("T")


def documented(**parts: str) -> Callable[[T], T]:
    """Fill the ``{name}`` slots of a docstring with text that several estimators share."""

    def fill(owner: T) -> T:
        # From Python 3.13 on, a docstring has lost its indentation.
        text = inspect.cleandoc(owner.__doc__ or "")
        for name, part in parts.items():
            text = text.replace(f"{{{name}}}", part.replace("\n    ", "\n"))
        owner.__doc__ = text
        return owner

    return fill


class Estimator(BaseEstimator):
    """A family supplies ``__init__``, which only stores, and ``_fit``.

    Those of the encoder's parameters (see ``_parameters``) that the constructor has are passed on.
    """

    _kind: ClassVar[str]
    n_jobs: int | None
    verbose: bool | int | None
    _model: _core.Model
    _reading: Reading

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            A path or a LazyFrame is streamed.
        y : array or str
            The target, or the name of its column in ``X``. A libsvm or libffm file has its own.
            Rows with no value in such a column are left out, with a warning.
        sample_weight : array or str, optional
            A weight for each row, or the name of their column. Rows of weight zero affect nothing.
        """
        with self._running() as run:
            return self._set_fitted(self._fit(self._dataset(X, y, sample_weight, run), run))

    def save(self, path: str | os.PathLike[str], *, resumable: bool = False) -> None:
        """Write the model file, which :func:`factorwood.load` and the Rust crate open.

        Parameters
        ----------
        path : str or path
            If writing fails, an earlier file here stays whole.
        resumable : bool, default=False
            Keep the optimizer's state too, so that the loaded model can ``partial_fit``.
        """
        self._fitted.save(path, bool(resumable), True)

    @property
    def schema_(self) -> pl.DataFrame:
        """How each column is read: ``column``, ``kind`` and the number of ``categories``."""
        model = self._fitted
        sizes = {name: size for name, _, size in model.fields()}
        rows = [
            (name, kind, sizes[name] if kind in ("category", "list", "text") else None)
            for name, kind in model.columns()
        ]
        schema = {"column": pl.String, "kind": pl.String, "categories": pl.Int64}
        return pl.DataFrame(
            {key: [row[at] for row in rows] for at, key in enumerate(schema)}, schema
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments as they are, given its ``locals()``."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def _fit(self, dataset: _core.Dataset, run: _core.Run) -> _core.Model:
        raise NotImplementedError

    @property
    def _fitted(self) -> _core.Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _snapshot(self) -> Self:
        """A copy that keeps the present fit, even if another thread fits this estimator again.

        Whatever reads the fitted state more than once must read it from a snapshot.
        """
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = dict(vars(self))
        return snapshot

    def _running(self) -> AbstractContextManager[_core.Run]:
        return running(self.n_jobs, self.verbose)

    def _set_fitted(self, model: _core.Model) -> Self:
        """Set a newly fitted model, with the constructor's arguments stored in it."""
        return self._set_model(model.with_arguments(arguments_json(self)))

    def _set_model(self, model: _core.Model) -> Self:
        """Set the fitted attributes. Those of a family are properties that read the model."""
        columns = model.columns()
        fitted = {
            "_model": model,
            "_reading": Reading(model),
            "n_features_in_": model.input_width,
        }
        if model.is_named:
            fitted["feature_names_in_"] = np.array([name for name, _ in columns], dtype=object)
        if (classes := model.classes) is not None:
            fitted["classes_"] = np.array(classes, object if isinstance(classes[0], str) else None)
        state = {key: value for key, value in vars(self).items() if key != "feature_names_in_"}
        # One assignment, so that Ctrl-C can't leave half of each fit.
        self.__dict__ = state | fitted
        return self

    def _chosen(self, option: str) -> list[Any]:
        """The names and positions in ``categorical`` or another option that lists columns."""
        value = getattr(self, option, None)
        if value is None or isinstance(value, str | numbers.Integral):
            return [] if value is None else [value]
        listed: list[Any] = list(value) if hasattr(value, "__iter__") else [None]
        if any(type(c) is bool or not isinstance(c, str | numbers.Integral) for c in listed):
            raise TypeError(f"{option} must list the names or positions of columns, got {value!r}")
        return listed

    def _roles(self) -> dict[str, Any]:
        """How a text file's columns are read in a first fit."""
        return date_format_roles(getattr(self, "date_format", None)) | {
            name: role
            for option, role in OPTION_ROLES.items()
            for name in self._chosen(option)
            if isinstance(name, str)
            and (option, name) != ("ignore", getattr(self, "validate_by", None))
        }

    def _encoding(self, names: list[str] | None) -> dict[str, Any]:
        """The core's ``Encoding`` for columns with these names."""

        def named(column: Any) -> str:
            if isinstance(column, str):
                return column
            return names[column] if names and 0 <= column < len(names) else f"x{column}"

        encoding: dict[str, Any] = {
            option: [named(column) for column in self._chosen(option)] for option in COLUMN_LISTS
        }
        if (column := getattr(self, "validate_by", None)) is not None:
            if type(column) is bool or not isinstance(column, str | numbers.Integral):
                raise TypeError(f"validate_by must be a column's name or position, got {column!r}")
            encoding["validate_by"] = named(column)
        return encoding | {n: getattr(self, n) for n in ENCODER_SETTINGS if hasattr(self, n)}

    def _first_source(self, X: Any, y: Any, sample_weight: Any, threads: int) -> Source:
        roles = self._roles()
        if isinstance(y, str):
            roles[y] = roles.get(y, "label") if is_classifier(self) else "number"
        return Source(
            X, y, sample_weight, roles=roles, threads=threads, classify=is_classifier(self)
        )

    def _dataset(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        run: _core.Run,
        *,
        classes: Any = None,
        extent: Literal["all", "first", "shard"] = "all",
    ) -> _core.Dataset:
        """Encode the rows of a first fit. ``extent`` says which of the training rows they are."""
        source = self._first_source(X, y, sample_weight, run.threads)
        encoding = self._encoding(source.names)
        if source.file is not None:
            chosen = {name for option in COLUMN_LISTS for name in encoding[option]}
            marked = set(source.file.categories).intersection(source.names or ())
            encoding["categorical"] += sorted(marked - chosen)
        builder = _core.Builder(is_classifier(self), to_json(encoding), extent)
        if classes is not None:
            builder.set_classes(column_spec(classes, "classes"))
        unread = set(encoding["ignore"]) - {encoding.get("validate_by")}
        wanted = source.names and set(source.names) - unread
        ids = bool(encoding["categorical"] or encoding["text"])
        return build(builder, source, None, wanted, ids, run, to_json(encoding))

    def _more_rows(
        self, builder: _core.Builder, X: Any, y: Any, sample_weight: Any, run: _core.Run
    ) -> _core.Dataset:
        """Encode more rows with a builder from the fitted model, whose weight column they use."""
        source, reading = self._source(X, y, sample_weight, run), self._reading
        if sample_weight is None and (name := self._fitted.weight) is not None:
            if source.has(name):
                source = self._source(source.file or X, y, name, run)
            else:
                warnings.warn(
                    f"the model was trained with the weights in {name!r}, which these rows lack; "
                    "each gets the weight 1, and sample_weight=1 says that this is meant",
                    stacklevel=3,
                )
        return build(builder, source, reading.wanted, reading.wanted, reading.ids, run)

    def _source(self, X: Any, y: Any, sample_weight: Any, run: _core.Run) -> Source:
        """An input for the fitted model."""
        model = self._fitted
        source = self._reading.source(X, y, sample_weight, run.threads)
        if not model.is_sparse and getattr(X, "ndim", 0) == 2 and source.names is None:
            _check_width(X.shape[1], self.n_features_in_, type(self).__name__)
        return source

    def _scored(
        self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any
    ) -> Iterator[Scored]:
        """Each batch's scores. ``options`` are those of ``score_batches``."""
        self = self._snapshot()
        with self._running() as run:
            source = self._source(X, y, sample_weight, run)
            yield from score_batches(self._fitted, self._reading, source, run, **options)

    def _scores(self, X: Any, best_class: bool = False) -> Scores:
        """Each row's class probabilities or its one value; or the position of its best class."""
        parts = [part.scores for part in self._scored(X, best_class=best_class)]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts or [np.empty((0, 1 if best_class else self._model.outputs))])

    def _scores_and_targets(
        self, X: Any, y: Any, sample_weight: Any, best_class: bool = False
    ) -> tuple[Scores, NDArray[Any], Scores | None]:
        """The scores, targets and weights of all rows, from one pass over them."""
        parts = list(self._scored(X, y, sample_weight, labels="any", best_class=best_class))
        if not parts:
            raise ValueError("found 0 rows, and at least one is needed")
        scores = np.concatenate([part.scores for part in parts])
        targets = np.concatenate([part.targets for part in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        return scores, targets, np.concatenate(weights) if weights else None


def _check_width(found: int, expected: int, name: str) -> None:
    if found != expected:
        raise ValueError(
            f"X has {found} features, but {name} is expecting {expected} features as input"
        )


class Classifier(ClassifierMixin, Estimator):
    classes_: NDArray[Any]

    def predict_proba(self, X: Any) -> Scores:
        """Each row's probability of each of ``classes_``.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            Named columns are matched by name, and extra ones are ignored.
        """
        return self._scores(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class. ``X`` is as for :meth:`predict_proba`."""
        self = self._snapshot()
        best = self._scores(X, best_class=True)[:, 0].astype(np.intp)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Accuracy. ``y`` and ``sample_weight`` are arrays or names of columns, as in ``fit``."""
        from sklearn.metrics import accuracy_score

        best, targets, weights = self._scores_and_targets(X, y, sample_weight, best_class=True)
        return float(accuracy_score(targets, best[:, 0], sample_weight=weights))


class Regressor(RegressorMixin, Estimator):
    def predict(self, X: Any) -> Scores:
        """Each row's value.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            Named columns are matched by name, and extra ones are ignored.
        """
        return self._scores(X)[:, 0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R². ``y`` and ``sample_weight`` are arrays or names of columns, as in ``fit``."""
        from sklearn.metrics import r2_score

        scores, targets, weights = self._scores_and_targets(X, y, sample_weight)
        return float(r2_score(targets, scores[:, 0], sample_weight=weights))
