"""Ranking metrics for top-N lists. For prediction errors, use ``sklearn.metrics``."""

from __future__ import annotations

import numbers
import re
from typing import Any

import numpy as np
import polars as pl

from ._core import items_come_first, side_of
from ._forks import require_polars
from ._inputs.columns import _is_missing, is_pandas, label_key

__all__ = ["ndcg_at_k", "recall_at_k"]


def recall_at_k(recommended: Any, relevant: Any, k: int = 10) -> float:
    """The share of a user's relevant items that are among the first ``k`` recommended.

    It is averaged over the users in ``relevant``; one without a list counts as 0.

    Parameters
    ----------
    recommended : frame
        The lists, as ``recommend`` gives them. Without a ``rank`` column, rows are best first.
    relevant : frame or array
        The pairs that should be found: the columns named like users and items, such as ``userId``
        and ``movie_id``, in any order, or else the first two.
        Ids match by their text, so ``7``, ``7.0`` and ``"7"`` are one id.
    k : int, default=10

    Examples
    --------
    >>> import factorwood as fw
    >>> lists = [["ann", "tea"], ["ann", "jam"]]
    >>> fw.metrics.recall_at_k(lists, [["ann", "jam"], ["ann", "rye"]])
    0.5
    """
    users = _hits_by_user(recommended, relevant, k)
    return float(np.mean(users["hits"].to_numpy() / users["relevant"].to_numpy()))


def ndcg_at_k(recommended: Any, relevant: Any, k: int = 10) -> float:
    """Normalized discounted cumulative gain of the first ``k`` recommended items.

    A relevant item at rank ``r`` gains ``1 / log2(r + 1)``. A user's gain is divided by that of
    the ideal list, and averaged over the users in ``relevant``; one without a list counts as 0.

    Parameters
    ----------
    recommended, relevant, k
        As for :func:`recall_at_k`.

    Examples
    --------
    >>> import factorwood as fw
    >>> lists = [["ann", "tea"], ["ann", "jam"]]
    >>> round(fw.metrics.ndcg_at_k(lists, [["ann", "jam"]]), 3)
    0.631
    """
    users = _hits_by_user(recommended, relevant, k)
    counts = users["relevant"].to_numpy().astype(np.int64)
    counts = np.minimum(counts, min(k, counts.max()))
    ideal = np.cumsum(1 / np.log2(np.arange(2, counts.max() + 2)))
    return float(np.mean(users["gain"].to_numpy() / ideal[counts - 1]))


def _hits_by_user(recommended: Any, relevant: Any, k: int) -> pl.DataFrame:
    """For each user with relevant items: how many there are, how many were hit, and the gain."""
    if not isinstance(k, numbers.Integral) or isinstance(k, bool):
        raise TypeError(f"k must be an integer, got {k!r}")
    if k < 1:
        raise ValueError(f"k must be at least 1, got {k}")
    require_polars()
    targets = _pairs(relevant, "relevant", ranked=False).unique(maintain_order=True)
    if targets.is_empty():
        raise ValueError("relevant has no rows, so there is nothing to find")
    lists = _pairs(recommended, "recommended", ranked=True)
    found = lists.filter(pl.col("rank") <= min(k, 2**62)).group_by("user", "item").min()
    return (
        targets.join(found, on=["user", "item"], how="left", maintain_order="left")
        .group_by("user", maintain_order=True)
        .agg(
            relevant=pl.len(),
            hits=pl.col("rank").count(),
            gain=(1 / (pl.col("rank") + 1).log(2)).sum(),
        )
    )


def _pairs(table: Any, name: str, *, ranked: bool) -> pl.DataFrame:
    """``user`` and ``item`` as text, and if ``ranked``, ``rank``."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame) or is_pandas(table, "DataFrame"):
        columns = {label: table[label] for label in table.columns}
    else:
        array = np.asarray(table, dtype=object)
        if array.size and array.ndim != 2:
            raise TypeError(f"{name} must be a frame or an array of (user, item) rows")
        columns = dict(enumerate(array.T if array.size else [[], []]))
    if len(columns) < 2:
        raise ValueError(f"{name} needs a user and an item column, and has {len(columns)}")
    user, item = _user_and_item(list(columns))
    pairs = pl.DataFrame({"user": _keys(columns[user]), "item": _keys(columns[item])})
    if pairs["user"].has_nulls() or pairs["item"].has_nulls():
        raise ValueError(f"{name} has a row with a missing user or item")
    if not ranked:
        return pairs
    if "rank" not in columns:
        return pairs.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
    ranks = np.asarray(columns["rank"])
    if ranks.dtype.kind not in "iuf" or not (ranks >= 1).all():
        raise ValueError(f"the ranks in {name} must be numbers that count from 1")
    return pairs.with_columns(rank=ranks.astype(np.float64))


def _user_and_item(labels: list[Any]) -> list[Any]:
    """The columns whose names say what they hold, and failing that the first ones."""

    def named(side: int, exact: str) -> Any:
        fitting = [label for label in labels if side_of(str(label)) == side]
        # ``movieId`` is the id, where ``movie_title`` and ``user_age`` describe one.
        ids = [label for label in fitting if re.search(r"(?i)id\b", str(label))]
        return exact if exact in labels else next(iter(ids + fitting), None)

    found = [named(0, "user"), named(1, "item")]
    if None not in found:
        return found
    first_two = [label for label in labels if label not in ("rank", "score")][:2]
    pair = first_two if len(first_two) == 2 else labels[:2]
    return pair[::-1] if items_come_first(*map(str, pair)) else pair


def _keys(ids: Any) -> pl.Series:
    if isinstance(ids, pl.Series) and (ids.dtype.is_integer() or ids.dtype == pl.String):
        return ids.cast(pl.String)
    return pl.Series([None if _is_missing(key) else label_key(key) for key in ids], dtype=pl.String)
