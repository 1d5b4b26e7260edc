"""The first pass over an SGD model's shards: summarise each, and agree on how to read them all."""

from __future__ import annotations

import json
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._errors import NoTargetError
from .._iterative import Iterative
from .._running import to_json
from ._shards import Part, partition_in_errors

DATE_FORMATS = {"day_first": "%d/%m/%Y", "month_first": "%m/%d/%Y"}


class Summary(NamedTuple):
    """What one shard holds."""

    encoded: bytes
    # Each column's number of categories, or None for numbers and times.
    columns: dict[str, int | None]
    # The order of day and month, for each column whose dates show one.
    date_orders: dict[str, str]
    warnings: list[str]


def needed_date_format(summaries: list[Summary | int], estimator: Any) -> str | None:
    """The order of day and month that some shards show, if another can't read its dates without."""
    found = [summary for summary in summaries if not isinstance(summary, int)]
    orders = {name: order for summary in found for name, order in summary.date_orders.items()}
    unread = [name for name in orders if any(summary.columns.get(name) for summary in found)]
    return DATE_FORMATS[orders[unread[0]]] if unread and estimator.date_format is None else None


def unify_column_kinds(estimator: Any, shards: list[dict[str, int | None]]) -> bool:
    """Fix the kind of each column that is numeric in only some shards. Return whether any was.

    As in one file, any text makes a column categorical. Shards in which it is empty are ignored.
    """
    mixed = False
    for name in shards[0] if shards else ():
        sizes = [shard.get(name, 0) for shard in shards]
        if None in sizes and any(size is not None for size in sizes):
            option, mixed = "categorical" if any(sizes) else "numeric", True
            setattr(estimator, option, [*estimator._chosen(option), name])
    return mixed


def summarize(part: Part, estimator: Iterative) -> tuple[Summary | int, NDArray[np.uint64] | None]:
    """The summary, and each row's key in the ``validate_by`` column, which stays on the worker.

    A shard in which no row has a target gives only its number of rows.
    """
    if not part.is_file and len(part.X) == 0:
        return 0, None
    with (
        estimator._running() as run,
        partition_in_errors(part),
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as told,
    ):
        try:
            dataset = estimator._dataset(*part[1:], run, extent="shard")
        except NoTargetError as error:
            return int(error.args[1]), None
        sizes = {name: size for name, _, size in dataset.fields()}
        columns = {
            name: sizes[name] if kind in ("category", "list", "text") else None
            for name, kind in dataset.columns()
        }
        orders = {
            name: spelling["date_order"]
            for name, (role, spelling) in json.loads(dataset.hints())[0].items()
            if role == "time" and "date_order" in spelling
        }
        messages = [str(warning.message) for warning in told]
        summary = Summary(_core.sgd_summarize(dataset, run), columns, orders, messages)
        return summary, dataset.split_keys()


def columns_of(summary: Summary | int) -> dict[str, int | None] | None:
    return None if isinstance(summary, int) else summary.columns


def plan(
    summaries: list[Summary | int], estimator: Iterative, names: list[str]
) -> tuple[_core.Plan, list[str]]:
    found = [summary for summary in summaries if not isinstance(summary, int)]
    rows = sum(summary for summary in summaries if isinstance(summary, int))
    left_out = [f"{rows} rows are left out, in shards where no row has a target"] if rows else []
    with estimator._running() as run:
        if left_out and not found:
            raise ValueError("the target is missing in every row")
        encoding = to_json(estimator._encoding(names))
        encoded = [summary.encoded for summary in found]
        merged, told = _core.sgd_plan(estimator._learner(), encoded, encoding, run)
    # Shards say the same thing with their own files, lines, cells and counts. One of each will do.
    distinct = {_subject(message): message for message in told}
    for summary in found:
        distinct = {_subject(message): message for message in summary.warnings} | distinct
    return merged, [*dict.fromkeys([*told, *distinct.values()]), *left_out]


def _subject(message: str) -> str:
    """The column that a warning is about, or else its last words."""
    column = re.search(r"column [\"'](.*?)[\"'] ", message)
    return column[1] if column else message[-20:]
