"""Top-N lists as frames."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import _core
from .._base import Estimator
from .._running import to_json
from .filters import encode_filters
from .ids import ITEMS, USERS, EncodedIds, all_ids, decode_ids, encode_ids, warn_of_unknown


def encode_queries(model: _core.Lists, side: int, ids: Any) -> EncodedIds:
    """The users or items that get lists; by default, all. Unknown items are left out."""
    if ids is None:
        return all_ids(model, side)
    queries = encode_ids(model, side, ids, ("users", "items")[side])
    if side == ITEMS and queries.unknown:
        warn_of_unknown(queries, "items", "they get no rows", stacklevel=4)
        return EncodedIds(queries.codes[queries.codes < model.count(ITEMS)], [])
    return queries


def top_n(
    estimator: Estimator,
    side: int,
    queries: EncodedIds,
    filters: tuple[Any, Any],
    options: dict[str, Any],
) -> pl.DataFrame:
    """Recommendations for users, or items similar to items."""
    model = _core.Lists(estimator._fitted)
    encoded = encode_filters(model, side, queries, *filters)
    with estimator._running() as run:
        lengths, items, scores = model.top(side, queries.codes, encoded, to_json(options), run)
    owner, listed = ("user", "item") if side == USERS else ("item", "similar")
    owners = decode_ids(model, side, queries, owner, lengths.astype(np.int64))
    return pl.DataFrame([owners, *ranked(model, listed, lengths, items, scores)])


def ranked(
    model: _core.Lists, name: str, lengths: NDArray[Any], items: NDArray[Any], scores: NDArray[Any]
) -> list[pl.Series]:
    """The columns of the listed items, their scores and their ranks."""
    counts = lengths.astype(np.int64)
    ranks = np.arange(1, len(items) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
    listed = decode_ids(model, ITEMS, EncodedIds(items, []), name)
    return [listed, pl.Series("score", scores), pl.Series("rank", ranks)]
