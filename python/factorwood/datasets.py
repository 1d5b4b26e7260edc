"""Seeded generators of synthetic data, for examples, tests and benchmarks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

__all__ = ["make_clicks", "make_events", "make_ratings"]


def _skewed_codes(
    rng: np.random.Generator, size: int, rows: int, power: float
) -> NDArray[np.int64]:
    return (size * rng.random(rows) ** power).astype(np.int64)


def _ids(prefix: str, codes: NDArray[np.int64]) -> pl.Series:
    """This runs no polars query, which would hang in a forked child."""
    used = np.flatnonzero(counts := np.bincount(codes))
    names = np.empty(len(counts), object)
    names[used] = [f"{prefix}{code}" for code in used.tolist()]
    return pl.Series(names[codes].tolist(), dtype=pl.String)


def make_clicks(
    n_rows: int = 10_000,
    *,
    sizes: Sequence[int] = (200, 100, 24, 7, 3),
    rank: int = 4,
    part: int = 0,
    random_state: int = 0,
) -> pl.DataFrame:
    """A synthetic click log, whose labels are drawn from a hidden factorization machine.

    Parameters
    ----------
    n_rows : int, default=10_000
    sizes : sequence of int, default=(200, 100, 24, 7, 3)
        The number of ids in each column. They are skewed: an id's index is size x uniform³.
    rank : int, default=4
        The rank of the hidden model.
    part : int, default=0
        Each part has different rows from the same hidden model.
    random_state : int, default=0

    Returns
    -------
    polars.DataFrame
        The text columns ``field_0``, ``field_1``, ... and a ``label`` of 0 or 1.

    Examples
    --------
    >>> import factorwood as fw
    >>> fw.datasets.make_clicks(100, sizes=[10, 5]).columns
    ['field_0', 'field_1', 'label']
    """
    model_rng, row_rng = (
        np.random.default_rng([random_state, 0]),
        np.random.default_rng([random_state, 1 + part]),
    )
    # In the log odds, the linear terms have standard deviation 1, and the pairwise terms 1.5.
    pairs = max(1, len(sizes) * (len(sizes) - 1) // 2 * rank)
    columns, log_odds, total = {}, np.full(n_rows, -1.0), np.zeros((n_rows, rank))
    for field, size in enumerate(sizes):
        weights = model_rng.normal(0, len(sizes) ** -0.5, size)
        factors = model_rng.normal(0, (1.5**2 / pairs) ** 0.25, (size, rank))
        codes = _skewed_codes(row_rng, size, n_rows, 3)
        log_odds += weights[codes] + np.einsum("ij,ij->i", factors[codes], total)
        total += factors[codes]
        columns[f"field_{field}"] = _ids(chr(ord("a") + field % 26), codes)
    return pl.DataFrame(
        {**columns, "label": (row_rng.logistic(size=n_rows) < log_odds).astype(np.int64)}
    )


def make_ratings(
    n_rows: int = 10_000,
    *,
    n_users: int = 300,
    n_items: int = 200,
    rank: int = 4,
    part: int = 0,
    random_state: int = 0,
) -> pl.DataFrame:
    """Synthetic ratings of 1 to 5 stars, from hidden biases and factors with noise.

    Parameters
    ----------
    n_rows : int, default=10_000
        Some users and items are far more active than others, and a pair can repeat.
    n_users, n_items : int, default=300 and 200
    rank : int, default=4
        The rank of the hidden model.
    part : int, default=0
        Each part has different rows from the same hidden model.
    random_state : int, default=0

    Returns
    -------
    polars.DataFrame
        The integer ids ``user`` and ``item``, and ``rating``.

    Examples
    --------
    >>> import factorwood as fw
    >>> fw.datasets.make_ratings(100).columns
    ['user', 'item', 'rating']
    """
    model_rng, row_rng = (
        np.random.default_rng([random_state, 0]),
        np.random.default_rng([random_state, 1 + part]),
    )
    users, items = (
        _skewed_codes(row_rng, n_users, n_rows, 1.5),
        _skewed_codes(row_rng, n_items, n_rows, 2),
    )
    stars = (
        3.5 + model_rng.normal(0, 0.4, n_users)[users] + model_rng.normal(0, 0.4, n_items)[items]
    )
    for _ in range(rank):
        stars += (
            model_rng.normal(0, 0.7 / rank**0.5, n_users)[users]
            * model_rng.normal(0, 1, n_items)[items]
        )
    stars = np.clip(np.rint(stars + row_rng.normal(0, 0.6, n_rows)), 1, 5)
    return pl.DataFrame({"user": users, "item": items, "rating": stars})


def make_events(
    n_rows: int = 10_000,
    *,
    n_users: int = 500,
    n_items: int = 400,
    n_topics: int = 20,
    part: int = 0,
    random_state: int = 0,
) -> pl.DataFrame:
    """A synthetic log of purchases, in which a user mostly buys from two topics.

    Item ``i`` has the topic ``i % n_topics``.

    Parameters
    ----------
    n_rows : int, default=10_000
        Some users and items are far more active than others, and a pair can repeat.
    n_users, n_items, n_topics : int, default=500, 400 and 20
    part : int, default=0
        Each part has the events of a later 90 days, from the same hidden model.
    random_state : int, default=0

    Returns
    -------
    polars.DataFrame
        The integer ids ``user`` and ``item``, and ``time``, by which it is sorted.

    Examples
    --------
    >>> import factorwood as fw
    >>> fw.datasets.make_events(100).columns
    ['user', 'item', 'time']
    """
    if not 1 <= n_topics <= n_items:
        raise ValueError(f"n_topics must be from 1 to n_items, got {n_topics}")
    tastes = np.random.default_rng([random_state, 0]).integers(n_topics, size=(n_users, 2))
    rng = np.random.default_rng([random_state, 1 + part])
    users = _skewed_codes(rng, n_users, n_rows, 1.5)
    liked = tastes[users, rng.integers(2, size=n_rows)]
    topics = np.where(rng.random(n_rows) < 0.85, liked, rng.integers(n_topics, size=n_rows))
    sizes = (n_items - topics + n_topics - 1) // n_topics
    items = topics + n_topics * (sizes * rng.random(n_rows) ** 2).astype(np.int64)
    seconds = np.sort(rng.integers(90 * 86_400, size=n_rows)) + part * 90 * 86_400
    times = np.datetime64("2024-01-01", "us") + seconds.astype("timedelta64[s]")
    return pl.DataFrame({"user": users, "item": items, "time": times})
