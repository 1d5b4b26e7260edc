"""Measures a recommender's lists against later events."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .. import _core, metrics
from .._forks import require_polars
from .._lists.ids import ITEMS, UNKNOWN, USERS, encode_ids, numbered
from .._running import to_json
from .inputs import later_pairs

if TYPE_CHECKING:
    from .model import Recommender


def evaluate(estimator: Recommender, events: Any, k: int) -> dict[str, Any]:
    """NDCG and recall at ``k`` over the users of ``events``, and the share of items listed.

    Without ``repeats``, pairs that were in training don't count. Unknown users get popular items,
    and unknown items count as missed.
    """
    require_polars()
    fitted = estimator._fitted
    model = _core.Lists(fitted)
    with estimator._running() as run:
        columns = later_pairs(events, estimator.columns_, estimator._reading.roles(), run.threads)
        ids = [encode_ids(model, side, columns[side], "events") for side in (USERS, ITEMS)]
        if any(None in side.unknown for side in ids):
            raise ValueError("an id is missing, and every event needs a user and an item")
        pairs = pl.DataFrame({"user": numbered(ids[USERS], {}), "item": numbered(ids[ITEMS], {})})
        if not json.loads(fitted.params)["repeats"]:
            starts, items = _core.recommender_seen(fitted)
            users = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
            seen = pl.DataFrame({"user": users, "item": items}, pairs.schema)
            pairs = pairs.join(seen, on=["user", "item"], how="anti", maintain_order="left")
        if pairs.is_empty():
            raise ValueError("found no event whose pair is new to the model, so nothing to measure")
        users = np.unique(pairs["user"].to_numpy())
        codes = np.where(users < 0, UNKNOWN, users).astype(np.uint32)
        lengths, items, _ = model.top(USERS, codes, [None, None], to_json({"n": k}), run)
    lists = pl.DataFrame({"user": np.repeat(users, lengths), "item": items}, pairs.schema)
    return {
        "rows": len(ids[USERS].codes),
        "users": len(users),
        "k": k,
        "ndcg": metrics.ndcg_at_k(lists, pairs, k),
        "recall": metrics.recall_at_k(lists, pairs, k),
        "coverage": len(np.unique(items)) / model.count(ITEMS),
        "unseen": {
            name: len(side.unknown) / len(side.codes)
            for name, side in zip(estimator.columns_.values(), ids, strict=False)
        },
    }
