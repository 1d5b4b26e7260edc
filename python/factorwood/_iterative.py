"""What the FM, FFM and neural models share: epochs, ``partial_fit`` and features by name."""

from __future__ import annotations

import json
import warnings
from typing import Any, Self

import polars as pl

from . import _core
from ._base import Classifier, Estimator, Scores, add_validation
from ._explaining import by_position
from ._inputs import column_spec
from ._parameters import COLUMN_LISTS, DERIVED, ENCODER_SETTINGS, VALIDATE_BY
from ._running import RandomState, class_weights, seed, to_json
from ._saving import changed_arguments, with_arguments

# Constructor arguments for the encoder and the thread pool. The rest go to the core's learner.
_NOT_FOR_THE_LEARNER = (*COLUMN_LISTS, *ENCODER_SETTINGS, "validate_by", "n_jobs", "verbose")
# The parameters that may change between updates.
UPDATABLE = ("half_life", "max_categories", "min_count")

SHARED_PARAMETERS = f"""\
max_epochs : int, default=100
        The maximum number of passes over the training rows.
    early_stopping : bool, default=True
        Keep the model at its lowest validation loss, and stop once that no longer falls. The
        validation rows are ``eval_set``, or else rows held out from training, which then get
        one last training pass.
    validation_fraction : float, default=0.1
        The fraction of rows to hold out, up to 50,000 rows. If that makes under 8, none is.
    bins : int, optional
        The maximum number of knots of a numeric column, between which its values are interpolated.
        The default is 4 to 32, depending on the number of rows.
    categorical, numeric, ignore : list of str or int, optional
        Columns to read as categories, to read as numbers, and to leave out.
    min_count : int, default=1
        Categories in fewer rows, over all updates, are pooled with the unseen ones.
    hash_buckets : int, optional
        Hash each column's categories into at most this many features.
    random_state : int, optional
        The same seed gives the same model at any ``n_jobs``.
    n_jobs : int, optional
        Threads. The default is every core, or ``OMP_NUM_THREADS``.
    verbose : bool, optional
        Show a progress bar. By default, long work gets one on a terminal or in a notebook.
    {DERIVED}
    {VALIDATE_BY}
    half_life : float, optional
        For ``partial_fit``: the number of new rows after which earlier ones count half.
    max_categories : int, optional
        The most categories of a column. A fit keeps the most frequent, and ``partial_fit`` evicts
        those that have not occurred for longest."""

CLASS_WEIGHT = """\
class_weight : dict or "balanced", optional
        Weights for the classes. They bias the probabilities towards the heavier ones."""


class Iterative(Estimator):
    random_state: RandomState
    half_life: float | None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """Fit the model. If that fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            A path or a LazyFrame is streamed, and its encoded rows kept in a temporary file.
        y : array or str
            The target, or the name of its column in ``X``. A libsvm or libffm file has its own.
        sample_weight : array or str, optional
            A weight for each row, or the name of their column. Rows of weight zero affect nothing.
        eval_set : (X, y) or (X, y, sample_weight), optional
            Rows to validate on, in place of rows held out from ``X``.
        """
        learner = self._learner()
        with self._running() as run:
            dataset = self._dataset(X, y, sample_weight, run)
            if eval_set is not None:
                add_validation(dataset, eval_set, run)
            return self._set_fitted(learner.fit(dataset, False, run))

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Make one pass over these rows. New categories join the model.

        The first fit fixes the columns, the bins, the scales, the classes, and all parameters but
        ``half_life``, ``max_categories`` and ``min_count``. A loaded model must have been saved
        with ``resumable=True``.

        Parameters
        ----------
        X, y, sample_weight
            As for :meth:`fit`. By default the weights are in the column that had them before.
        classes : array, optional
            Every class, if the first rows may lack some.
        """
        with self._running() as run:
            if self.__sklearn_is_fitted__():
                return self._set_model(self._snapshot()._updated(X, y, sample_weight, classes, run))
            learner = self._learner()
            dataset = self._dataset(X, y, sample_weight, run, classes=classes, extent="first")
            return self._set_fitted(learner.fit(dataset, True, run))

    @property
    def history_(self) -> pl.DataFrame:
        """``epoch``, ``train_loss`` and ``valid_loss`` at each checkpoint: log loss, or RMSE."""
        points = _core.sgd_history(self._fitted)
        names = ("epoch", "train_loss", "valid_loss")
        return pl.DataFrame(
            [pl.Series(n, [p[i] for p in points], pl.Float64) for i, n in enumerate(names)]
        )

    @property
    def settings_(self) -> dict[str, Any]:
        """The parameters that training used, with searched and derived values filled in."""
        return dict(json.loads(self._fitted.params))

    @property
    def feature_importances_(self) -> Scores:
        """Each input column's share of the mean change of the raw score when a column is shuffled.

        The fit measures it on a sample of the training rows.
        """
        self = self._snapshot()
        return by_position(self._fitted, self._importances())

    @property
    def embeddings_(self) -> pl.DataFrame:
        """Each feature's ``column``, ``kind``, ``value`` and ``embedding``.

        The kinds are ``category``, ``knot`` (a point of a numeric column), ``missing``, ``unseen``
        and ``sparse``; for a text ``word`` or ``tag``; and for a time also ``hour``, ``weekday``,
        ``day_of_month`` and ``day_of_year``.
        """
        self = self._snapshot()
        return self._by_feature(pl.Series("embedding", _core.sgd_embeddings(self._fitted)))

    @property
    def linear_weights_(self) -> pl.DataFrame:
        """Each feature's ``column``, ``kind``, ``value`` and linear ``weight``.

        A weight is in log odds, or in the target's units. With more than two classes, there is a
        ``weight_<class>`` for each.
        """
        self = self._snapshot()
        weights = _core.sgd_linear(self._fitted)
        names = [f"weight_{label}" for label in self._model.classes or []]
        names = names if weights.shape[1] > 1 else ["weight"]
        return self._by_feature(*map(pl.Series, names, weights.T))

    def _updated(
        self, X: Any, y: Any, sample_weight: Any, classes: Any, run: _core.Run
    ) -> _core.Model:
        """The fitted model after one pass over more rows."""
        model, builder = self._fitted, self._fitted.more_rows()
        changed = changed_arguments(self, model)
        if fixed := [name for name in changed if name not in UPDATABLE]:
            warnings.warn(
                f"partial_fit ignores the change of {', '.join(fixed)}; only "
                f"{', '.join(UPDATABLE)} can change without a new fit",
                stacklevel=3,
            )
        changes = {name: getattr(self, name) for name in changed if name in UPDATABLE}
        builder.set_limits(to_json({n: v for n, v in changes.items() if n in ENCODER_SETTINGS}))
        if classes is not None:
            builder.set_classes(column_spec(classes, "classes"))
        dataset = self._more_rows(builder, X, y, sample_weight, run)
        updated = _core.sgd_partial_fit(model, dataset, to_json({"half_life": self.half_life}), run)
        return with_arguments(updated, model, **changes)

    def _importances(self) -> list[tuple[int, float]]:
        """The position and the importance of each column that is read."""
        found = _core.sgd_importances(self._fitted)
        if found is None:
            raise AttributeError(
                "feature_importances_ are measured in training, and a model that was saved in "
                "model format 1 doesn't store them; fit it again"
            )
        return found

    def _by_feature(self, *more: pl.Series) -> pl.DataFrame:
        texts: Any = _core.sgd_features(self._fitted)[1:]
        names = ("column", "kind", "value")
        return pl.DataFrame(
            [*(pl.Series(n, t, pl.String) for n, t in zip(names, texts, strict=True)), *more]
        )

    def _core_params(self) -> dict[str, Any]:
        params = {
            k: v for k, v in self.get_params(deep=False).items() if k not in _NOT_FOR_THE_LEARNER
        }
        if isinstance(self, Classifier):
            params["class_weight"] = class_weights(params["class_weight"])
        return params | {"random_state": seed(self.random_state)}

    def _learner(self) -> _core.Learner:
        return _core.Learner(self._kind, to_json(self._core_params()))
