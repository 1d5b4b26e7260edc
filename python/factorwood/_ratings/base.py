"""The interface that the five rating models share."""

from __future__ import annotations

import copy
import os
import warnings
from typing import Any, Literal, Self

import polars as pl

from .. import _core
from .._base import Regressor, documented
from .._inputs import Source
from .._inputs.building import add_validation, build
from .._lists.filters import FILTERS
from .._lists.frames import encode_queries, top_n
from .._lists.ids import ITEMS, USERS, by_id, warn_of_unknown
from .._running import RandomState, seed, to_json
from .._saving import with_arguments
from .pairs import choose_columns, unpack_sparse

Ranking = Literal["interest", "rating"]

# The parameters that every rating model documents last.
SHARED_PARAMETERS = """user, item : str or int, optional
        The name or position of their columns. By default ``X`` has these two alone, and the user
        comes first unless their names, such as ``movieId`` and ``userId``, say otherwise.
    random_state : int, numpy generator or None, default=None
        Equal seeds give equal models at any ``n_jobs``.
    n_jobs : int, optional
        Threads; by default, all cores.
    verbose : bool, optional
        Whether to show progress; by default, only for long work on a terminal or in a notebook.
    validate_by : str or int, optional
        The column by which ratings are held out: the latest if it is a time, and else whole
        groups. It may be a third column, such as a timestamp."""


class RatingModel(Regressor):
    user: str | int | None
    item: str | int | None
    random_state: RandomState

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, eval_set: Any = None
    ) -> Self:
        """Fit the model. If that fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            A user and an item on each row, as ids of any type. A pair that occurs twice counts as
            two ratings. A sparse matrix is users by items, and what it stores are the ratings.
        y : array or str
            The ratings, on any scale, or the name of their column. A sparse matrix takes none.
        sample_weight : array or str, optional
            A relative weight for each rating, or the name of their column.
        eval_set : (X, y) or (X, y, sample_weight), optional
            Validation ratings, for early stopping. ``history_`` records their error.
        """
        X, y = unpack_sparse(X, y)
        params = self.get_params(deep=False)
        del params["n_jobs"], params["verbose"], params["validate_by"]
        with self._running() as run:
            source = self._first_source(X, y, sample_weight, run.threads)
            if source.y is None:
                raise ValueError(
                    "a rating model requires y to be passed, but the target y is None; give the "
                    "ratings or the name of their column, or use Recommender for a log with none"
                )
            by = self._encoding(source.names).get("validate_by")
            pair, others = choose_columns(source, X, self.user, self.item, by)
            encoding = {"categorical": pair, "ignore": others, "drop_row_ids": False}
            builder = _core.Builder(False, to_json(encoding | {"validate_by": by}))
            wanted = [*pair, by] if by in others else pair
            dataset = build(builder, source, None, wanted, True, run)
            if isinstance(eval_set, tuple | list) and len(eval_set) in (2, 3):
                eval_set = (*unpack_sparse(*eval_set[:2]), *eval_set[2:])
            if eval_set is not None:
                add_validation(dataset, eval_set, run)
            params |= {"user": pair[0], "item": pair[1], "random_state": seed(self.random_state)}
            with source.locating_among_kept():
                model = _core.fit_ratings(self._kind, to_json(params), dataset, run)
            return self._set_fitted(model)

    @documented(filters=FILTERS)
    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        by: Ranking = "interest",
        exclude_seen: bool = True,
        candidates: Any = None,
        exclude: Any = None,
    ) -> pl.DataFrame:
        """The best items for each user.

        Parameters
        ----------
        users : id or list of ids, optional
            By default, every known user. An unknown one gets popular, well-liked items.
        n : int, default=10
            The maximum number of items for a user. One with fewer candidates gets fewer rows.
        by : {"interest", "rating"}, default="interest"
            ``"interest"`` combines the estimated chance that the user rates the item with the
            predicted rating. ``"rating"`` ranks by the predicted rating, which is then the score.
        exclude_seen : bool, default=True
            Exclude the items that the user has rated.
        {filters}

        Returns
        -------
        polars.DataFrame
            ``user``, ``item``, ``score`` and ``rank`` (from 1), in the order of ``users``.
        """
        self = self._snapshot()
        queries = encode_queries(_core.Lists(self._fitted), USERS, users)
        if len(queries.unknown) >= max(95, 0.95 * len(queries.codes)):
            warn_of_unknown(
                queries, "users", "check that they are written as they were in training"
            )
        if exclude_seen and not self._ratings.knows_seen:
            warnings.warn(
                "the model was saved with seen=False, so it can't leave out what users rated in "
                "training; pass exclude_seen=False to accept that",
                stacklevel=2,
            )
        options = {"n": n, "by": by, "exclude_seen": exclude_seen}
        return top_n(self, USERS, queries, (candidates, exclude), options)

    @documented(filters=FILTERS)
    def similar_items(
        self,
        items: Any = None,
        n: int = 10,
        *,
        by: Ranking = "interest",
        candidates: Any = None,
        exclude: Any = None,
    ) -> pl.DataFrame:
        """The most similar items for each item.

        Parameters
        ----------
        items : id or list of ids, optional
            By default, every known item. An unknown one gets no rows, with a warning.
        n : int, default=10
            The maximum number of similar items for each.
        by : {"interest", "rating"}, default="interest"
            With ``"interest"``, similar items are both rated and liked by the same users. With
            ``"rating"``, only the liking counts.
        {filters}

        Returns
        -------
        polars.DataFrame
            ``item``, ``similar``, ``score`` (a cosine, shrunk for rarely rated items) and ``rank``.
        """
        self = self._snapshot()
        queries = encode_queries(_core.Lists(self._fitted), ITEMS, items)
        return top_n(self, ITEMS, queries, (candidates, exclude), {"n": n, "by": by})

    def fold_in(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """A new model that also knows the users and items that are new in these ratings.

        Nothing is retrained, so predictions for known users and items stay as they are. Every
        pair counts as seen. This model doesn't change.

        Parameters
        ----------
        X, y, sample_weight
            As for :meth:`fit`. By default the weights are in the column that had them in training.
        """
        self = self._snapshot()
        with self._running() as run:
            rows = self._more_rows(self._fitted.more_rows(), X, y, sample_weight, run)
            extended = self._ratings.fold_in(rows, run)
        if extended.fields() == self._fitted.fields():
            warnings.warn(
                "fold_in found no new user or item, and only marked the pairs as seen; "
                "fit again to learn from new ratings of known ones",
                stacklevel=2,
            )
        return self._copy_with(extended)

    def save(
        self, path: str | os.PathLike[str], *, resumable: bool = False, seen: bool = True
    ) -> None:
        """Write the model file, which :func:`factorwood.load` and the Rust crate open.

        Parameters
        ----------
        path : str or path
            If writing fails, an earlier file here stays whole.
        resumable : bool, default=False
            Makes no difference: any saved rating model can ``fold_in``.
        seen : bool, default=True
            Keep the list of items that each user has rated, which ``recommend`` excludes.
        """
        self._fitted.save(path, bool(resumable), bool(seen))

    @property
    def global_mean_(self) -> float:
        """The mean training rating."""
        return self._ratings.mean

    @property
    def history_(self) -> pl.DataFrame:
        """``epoch``, and the root mean squared errors ``train_loss`` and ``valid_loss``."""
        names = ("stage", "epoch", "train_loss", "valid_loss")
        types = (pl.Int64, pl.Int64, pl.Float64, pl.Float64)
        steps = self._ratings.history
        columns = [pl.Series(names[at], [step[at] for step in steps], types[at]) for at in range(4)]
        return pl.DataFrame(columns if self._kind == "mrmf" else columns[1:])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = False
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    @property
    def _ratings(self) -> _core.Ratings:
        return _core.Ratings(self._fitted)

    def _source(self, X: Any, y: Any, sample_weight: Any, run: _core.Run) -> Source:
        X, y = unpack_sparse(X, y)
        return super()._source(X, y, sample_weight, run)

    def _copy_with(self, model: _core.Model) -> Self:
        return copy.copy(self)._set_model(with_arguments(model, self._fitted))

    def _id_frame(self, side: int, name: str) -> pl.DataFrame:
        """Each id with its bias, and its row of ``factors`` or ``clusters``."""
        self = self._snapshot()
        model, biases = self._ratings, self._ratings.values(side, "biases")
        rows = model.values(side, name).reshape(len(biases), -1)
        return by_id(self._fitted, side, bias=biases, **{name: rows})


class FactorModel(RatingModel):
    @property
    def user_factors_(self) -> pl.DataFrame:
        """``user``, ``bias`` and ``factors``.

        A prediction is ``global_mean_``, both biases and the dot product of the factors, clipped to
        the range of the training ratings.
        """
        return self._id_frame(USERS, "factors")

    @property
    def item_factors_(self) -> pl.DataFrame:
        """``item``, ``bias`` and ``factors``."""
        return self._id_frame(ITEMS, "factors")
