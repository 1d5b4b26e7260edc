"""``candidates`` and ``exclude``, for all lists or for each, as the core takes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from .. import _core
from .._forks import require_polars
from .._inputs.columns import is_pandas
from ..metrics import _user_and_item
from .ids import ITEMS, USERS, EncodedIds, encode_ids, numbered, warn_of_unknown

FILTERS = """candidates : list of ids, dict or frame, optional
        The items to choose from, instead of all. A dict of lists, or a frame of pairs, gives
        each list its own, and leaves the others empty. Unknown items are passed over, with a
        warning.
    exclude : list of ids, dict or frame, optional
        Items to leave out, in the same forms. A list is cut to ``n`` after both filters."""


def encode_filters(
    model: _core.Lists, side: int, queries: EncodedIds | None, candidates: Any, exclude: Any
) -> list[Any]:
    """``queries`` are the users or items that get lists, or None for one history."""
    filters: list[Any] = []
    for what, given in (("candidates", candidates), ("exclude", exclude)):
        if given is None:
            filters.append(None)
            continue
        owners, items = _pairs(given, side, what)
        encoded = encode_ids(model, ITEMS, items, what)
        if encoded.unknown and what == "candidates":
            warn_of_unknown(encoded, what, "they are passed over", stacklevel=5)
        if owners is None:
            filters.append((encoded.codes, None))
            continue
        if queries is None:
            raise TypeError(f"{what} must be a flat list of ids, since there is one history")
        numbers: dict[str | None, int] = {}
        wanted = numbered(queries, numbers)
        owned = numbered(encode_ids(model, side, owners, what), numbers)
        order = np.argsort(owned, kind="stable")
        bounds = [np.searchsorted(owned[order], wanted, end) for end in ("left", "right")]
        filters.append((encoded.codes[order], [ends.astype(np.uintp) for ends in bounds]))
    return filters


def _pairs(given: Any, side: int, what: str) -> tuple[Any, Any]:
    """The list that each item is meant for, or None if all are for every list; and the items."""
    if isinstance(given, pl.LazyFrame):
        require_polars()
        given = given.collect()
    if isinstance(given, pl.DataFrame) or is_pandas(given, "DataFrame"):
        labels = list(given.columns)
        if len(labels) < 2:
            return None, given
        owner, item = _user_and_item(labels) if side == USERS else labels[:2]
        return given[owner], given[item]
    if not isinstance(given, Mapping):
        return None, given
    are_sets = [isinstance(v, Iterable) and not isinstance(v, str | bytes) for v in given.values()]
    # A dict of anything else, such as prices, lists its keys.
    if not any(are_sets):
        return None, given
    if not all(are_sets):
        raise TypeError(f"each value of {what} must be a list of ids")
    sets = {owner: list(items) for owner, items in given.items()}
    return [owner for owner, items in sets.items() for _ in items], list(chain(*sets.values()))
