"""Top-N lists, by partition."""

from __future__ import annotations

import os
from typing import Any

import polars as pl
from dask.delayed import delayed

from .. import _core
from .._inputs.source import is_path
from .._lists.ids import USERS, all_ids, decode_ids
from .._recommender.inputs import Table
from .._running import thread_count
from ._shards import Part, partition_in_errors, split

# The users of a partition, where the caller gave no partitions.
PARTITION_USERS = 20_000


def lists(estimator: Any, users: Any, n: int, options: dict[str, Any], client: Any) -> Any:
    import dask.dataframe

    # This also refuses wrong options here, before any task starts.
    empty = _to_pandas(estimator.recommend([], n, **options))
    model = _core.Lists(estimator._fitted)
    if hasattr(users, "to_delayed") and hasattr(users, "to_frame"):
        users = users.to_frame()
    if hasattr(users, "to_delayed") or _are_files(users):
        parts = split(users, None, None, (), client)
    else:
        ids = decode_ids(model, USERS, all_ids(model, USERS), "user") if users is None else users
        firsts = range(0, max(1, len(ids)), PARTITION_USERS)
        parts = [delayed(ids[at : at + PARTITION_USERS], traverse=False) for at in firsts]
    shared = delayed((estimator, n, options), traverse=False)
    frames = [delayed(_recommend)(shared, part) for part in parts]
    # Ids come back as text where an unknown one doesn't fit their type.
    return client.persist(dask.dataframe.from_delayed(frames, meta=empty, verify_meta=False))


def _are_files(users: Any) -> bool:
    """A list of strings may hold ids as well as paths."""
    is_list = isinstance(users, list | tuple)
    return is_path(users) and (not is_list or all(map(os.path.exists, users)))


def _recommend(request: tuple[Any, int, dict[str, Any]], part: Any) -> Any:
    estimator, n, options = request
    if not isinstance(part, Part):
        return _to_pandas(estimator.recommend(part, n, **options))
    with partition_in_errors(part):
        table = Table(part.X, thread_count(estimator.n_jobs), estimator._reading.roles())
        name = table.id_column(_core.Lists(estimator._fitted).column(USERS))
        users = dict.fromkeys(table.whole([name])[0])
        return _to_pandas(estimator.recommend(users, n, **options))


def _to_pandas(frame: pl.DataFrame) -> Any:
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame.get_columns()})
