"""``Recommender``."""

from __future__ import annotations

import json
import os
import warnings
from typing import Any, Self

import numpy as np
import polars as pl

from .. import _core
from .._base import Estimator, Scores, documented
from .._inputs import column_spec
from .._inputs.columns import is_pandas
from .._inputs.source import is_file
from .._lists.filters import FILTERS, encode_filters
from .._lists.frames import encode_queries, ranked, top_n
from .._lists.ids import ITEMS, USERS, encode_ids, warn_of_unknown
from .._running import RandomState, seed, thread_count, to_json
from .evaluation import evaluate
from .inputs import Table, encoding_of, log_encoding, log_params


class Recommender(Estimator):
    """Recommendations from a log of who bought, played or clicked what. It has nothing to tune.

    Neighbours, low-rank structure, order, trends and item features each score the items for a
    history. A small network learns on held-out events how to weigh them.

    Parameters
    ----------
    user, item : str or int, optional
        The name or position of their columns. By default they are found by their names, such as
        ``CustomerID`` and ``product``. In a table with no names they are the first two.
    time : str, int or False, optional
        The column of the events' dates or positions. By default it is found by its name or its
        type, and a log may have none. ``False`` reads none.
    repeats : bool, default=False
        Whether people come back to the same items, as in a grocery. Lists then include seen items.
    random_state : int, numpy generator or None, default=None
        Equal seeds give equal models at any ``n_jobs``.
    n_jobs : int, optional
        Threads; by default, all cores.
    verbose : bool, optional
        Whether to show progress; by default, only for long work on a terminal or in a notebook.

    Examples
    --------
    >>> import factorwood as fw
    >>> log = [["ann", "tea"], ["ann", "jam"], ["bob", "tea"], ["bob", "jam"], ["bob", "rye"]]
    >>> shop = fw.Recommender().fit(log)
    >>> shop.recommend("ann")["item"].to_list()
    ['rye']
    >>> shop.recommend_for(["tea"], n=1)["item"].to_list()
    ['jam']
    """

    _kind = "recommender"
    user: str | int | None
    item: str | int | None
    time: str | int | None
    repeats: bool
    random_state: RandomState

    def __init__(
        self,
        user: str | int | None = None,
        item: str | int | None = None,
        time: str | int | None = None,
        repeats: bool = False,
        *,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, events: Any, item_features: Any = None) -> Self:  # type: ignore[override]
        """Fit the model. If that fails or is interrupted, an earlier fit stays as it was.

        Parameters
        ----------
        events : frame, LazyFrame, path, array or sparse matrix
            A user and an item on each row, as ids of any type, and perhaps a time. Other columns
            are not read. A sparse matrix is users by items, with an event where it is not zero.
        item_features : frame, LazyFrame, path or array, optional
            A column of item ids, beside any categories, tags, text or numbers. The ids are in the
            column that is named as in the log, or like an item's id, or else in the first. Items
            with no events can then be listed too.
        """
        with self._running() as run:
            log = Table(events, run.threads)
            params = log_params(log, self.user, self.item, self.time)
            params |= {"repeats": self.repeats, "random_state": seed(self.random_state)}
            encoding = log_encoding(log, params)
            params["user"], params["item"] = encoding["categorical"]
            dataset, items = log.encoded(encoding, run), None
            if item_features is not None:
                try:
                    table = Table(item_features, run.threads)
                    items = table.encoded(encoding_of(table, params, dataset), run)
                except (TypeError, ValueError) as error:
                    kind = TypeError if isinstance(error, TypeError) else ValueError
                    raise kind(f"item_features: {error}") from None
            with log.locating():
                model = _core.fit_recommender(to_json(params), dataset, items, run)
        read = {*encoding["ignore"], *_facts(model)["columns"].values()}
        for name in set(log.columns) - read:
            warnings.warn(
                f"column {name!r} holds neither dates nor numbers, so it is not read as the time; "
                "choose another with time=, or pass time=False",
                stacklevel=2,
            )
        return self._set_fitted(model)

    @documented(filters=FILTERS)
    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        exclude_seen: bool | None = None,
        candidates: Any = None,
        exclude: Any = None,
    ) -> pl.DataFrame:
        """The best items for each user.

        Parameters
        ----------
        users : id or list of ids, optional
            By default, every known user. An unknown one gets popular items, with a warning.
        n : int, default=10
            The number of items for a user, unless fewer pass the filters.
        exclude_seen : bool, optional
            Leave out the items of the user's events. By default they are, unless ``repeats``.
        {filters}

        Returns
        -------
        polars.DataFrame
            ``user``, ``item``, ``score`` and ``rank`` (from 1), in the order of ``users``. A score
            estimates the item's share of what the user takes next.
        """
        self = self._snapshot()
        queries = encode_queries(_core.Lists(self._fitted), USERS, users)
        if not _facts(self._fitted)["knows_seen"]:
            warnings.warn(
                "the model was saved with seen=False, so every user gets popular items; "
                "pass a history to recommend_for",
                stacklevel=2,
            )
        elif queries.unknown:
            warn_of_unknown(queries, "users", "they get popular items")
        options = {"n": n, "exclude_seen": exclude_seen}
        return top_n(self, USERS, queries, (candidates, exclude), options)

    def recommend_for(
        self,
        history: Any,
        n: int = 10,
        *,
        exclude_seen: bool | None = None,
        candidates: Any = None,
        exclude: Any = None,
    ) -> pl.DataFrame:
        """The best items for a basket, or for a history that the model hasn't seen.

        Parameters
        ----------
        history : id, list of ids, frame or path
            Items, oldest first; if the log's events mostly came in baskets, they count as one. Or
            one user's rows of a log, whose times are then read. Unknown items are passed over,
            with a warning, and an empty history gets popular items.
        n, exclude_seen
            As for :meth:`recommend`.
        candidates, exclude : list of ids, optional
            The items to choose from, and those to leave out.

        Returns
        -------
        polars.DataFrame
            ``item``, ``score`` and ``rank``.
        """
        self = self._snapshot()
        model, times = _core.Lists(self._fitted), None
        is_table = isinstance(history, pl.DataFrame | pl.LazyFrame) or is_pandas(
            history, "DataFrame"
        )
        # Text is an item's id, so a file must be given as a path object.
        if is_table or (is_file(history) and not isinstance(history, str | list | tuple)):
            history, times = self._items_and_times(history)
        items = encode_ids(model, ITEMS, history, "history")
        if items.unknown:
            warn_of_unknown(items, "items of the history", "they are passed over")
        filters = encode_filters(model, USERS, None, candidates, exclude)
        options = to_json({"n": n, "exclude_seen": exclude_seen})
        found = model.for_history(items.codes, times, filters, options)
        return pl.DataFrame(ranked(model, "item", *found))

    @documented(filters=FILTERS)
    def similar_items(
        self, items: Any = None, n: int = 10, *, candidates: Any = None, exclude: Any = None
    ) -> pl.DataFrame:
        """For each item, those that the same people take, or that have the same features.

        Parameters
        ----------
        items : id or list of ids, optional
            By default, every known item. An unknown one gets no rows, with a warning.
        n : int, default=10
            The number of similar items for each, unless fewer pass the filters.
        {filters}

        Returns
        -------
        polars.DataFrame
            ``item``, ``similar``, ``score`` (a mean of cosines) and ``rank``.
        """
        self = self._snapshot()
        queries = encode_queries(_core.Lists(self._fitted), ITEMS, items)
        return top_n(self, ITEMS, queries, (candidates, exclude), {"n": n})

    def predict(self, X: Any) -> Scores:
        """The score that each row's item has in its user's list; 0 if it is unknown or left out.

        Parameters
        ----------
        X : frame, LazyFrame, path or array
            A user and an item on each row, in the columns that they had in training.
        """
        return self._scores(X)[:, 0]

    def score(self, events: Any, y: None = None) -> float:
        """NDCG@20 on later events. Without ``repeats``, pairs that were in training don't count.

        Parameters
        ----------
        events : frame, LazyFrame, path, array or sparse matrix
        y : None
            It is there for scikit-learn's tools.
        """
        return float(evaluate(self._snapshot(), events, 20)["ndcg"])

    def save(
        self, path: str | os.PathLike[str], *, resumable: bool = False, seen: bool = True
    ) -> None:
        """Write the model file, which :func:`factorwood.load` and the Rust crate open.

        Parameters
        ----------
        path : str or path
            If writing fails, an earlier file here stays whole.
        resumable : bool, default=False
            Makes no difference.
        seen : bool, default=True
            Keep the users' histories. Only ``recommend`` and ``predict`` need them.
        """
        self._fitted.save(path, bool(resumable), bool(seen))

    @property
    def validation_(self) -> pl.DataFrame:
        """``ndcg`` and ``recall`` at 20 on held-out events, of the recommender and of popularity.

        ``users`` counts those who were measured, and ``held_out`` says which events they gave up.
        There are no rows if no user had an event to spare.
        """
        found = _facts(self._fitted)["validation"]
        names = {"recommender": "model", "popularity": "popularity"} if found else {}
        rows = [
            (name, found[key]["ndcg"], found[key]["recall"], found["users"], found["events"])
            for name, key in names.items()
        ]
        schema = {"model": str, "ndcg": float, "recall": float, "users": pl.UInt64}
        return pl.DataFrame(rows, schema | {"held_out": str}, orient="row")

    @property
    def columns_(self) -> dict[str, str | None]:
        """The names of the columns that were read as ``user``, ``item`` and ``time``."""
        names = _facts(self._fitted)["columns"]
        return {role: names[role] for role in ("user", "item", "time")}

    @property
    def schema_(self) -> pl.DataFrame:
        """How each column of the log is read: ``column``, ``kind`` and ``categories``."""
        schema, time = super().schema_, self.columns_["time"]
        kinds = ["time" if name == time else kind for name, kind, _ in schema.iter_rows()]
        return schema.replace_column(1, pl.Series("kind", kinds))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _items_and_times(self, history: Any) -> tuple[Any, Any]:
        columns = self.columns_
        table = Table(history, thread_count(self.n_jobs), self._reading.roles())
        user, item, time = (columns[role] for role in ("user", "item", "time"))
        item = table.id_column(str(item))
        if user in table.columns and user != item:
            users = encode_ids(_core.Lists(self._fitted), USERS, table.whole([user])[0], "history")
            if len(set(users.unknown)) > 1 or len(np.unique(users.codes)) > 1:
                raise ValueError(f"history must hold one user's events, but {user!r} has several")
        if time not in table.columns:
            return table.whole([item])[0], None
        items, times = table.whole([item, time])
        return items, column_spec(times, f"column {time!r}")


def _facts(model: _core.Model) -> dict[str, Any]:
    return dict(json.loads(_core.recommender_facts(model)))
