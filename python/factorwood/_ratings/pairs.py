"""Finds the user and item columns of an input."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
import scipy.sparse

from .._core import items_come_first
from .._inputs import Source


def unpack_sparse(X: Any, y: Any) -> tuple[Any, Any]:
    """A sparse matrix of users by items, as the pairs and ratings that it stores, row by row."""
    if not scipy.sparse.issparse(X):
        return X, y
    if y is not None or X.ndim != 2:
        raise ValueError(
            "a sparse X must be a matrix of users by items that holds the ratings, with y left "
            "out; for sparse features use FMRegressor"
        )
    matrix = X.tocsr(copy=True)
    matrix.sum_duplicates()
    # These formats fill up their blocks and diagonals with zeros, which are no ratings.
    if X.format == "dia" or (X.format == "bsr" and X.blocksize != (1, 1)):
        matrix.eliminate_zeros()
    entries = matrix.tocoo()
    return np.column_stack([entries.row, entries.col]), entries.data


def choose_columns(
    source: Source, X: Any, user: Any, item: Any, validate_by: str | None
) -> tuple[list[str], list[str]]:
    """The names of the user's and the item's column, and the names of the others."""
    if source.names is None and source.streamed:
        raise ValueError(
            "a rating model reads a table of user, item and rating; for a libsvm or libffm file "
            "use FMRegressor"
        )
    names = source.names
    if names is None:
        names = [f"x{position}" for position in range(np.asarray(X).shape[1])]
    if len(names) < 2:
        raise ValueError(
            f"a rating model needs a user and an item column, and X has {len(names)} feature(s)"
        )
    chosen = [column_name(source, names, "user", user), column_name(source, names, "item", item)]
    if chosen[0] is not None and chosen[0] == chosen[1]:
        raise ValueError(f"user and item must be different columns, got {chosen[0]!r} for both")
    rest = [name for name in names if name not in chosen]
    # Folders such as ``year=2024`` say how ratings are stored, unless they hold the users or items.
    own = [name for name in rest if name not in source.partitions]
    free = own if len(own) >= chosen.count(None) else rest
    if validate_by is not None and validate_by not in names:
        source.require([validate_by])
    if len(free) > chosen.count(None):
        free = [name for name in free if name != validate_by]
    if None in chosen and len(free) > chosen.count(None):
        raise ValueError(
            f"a rating model reads two columns, but X has {len(names)}: "
            f"{', '.join(map(repr, names[:6]))}{', ...' if len(names) > 6 else ''}. Name them with "
            "user= and item= to leave the others out, or use FMRegressor for side features"
        )
    if chosen == [None, None] and items_come_first(*free):
        free = free[::-1]
    unnamed = iter(free)
    pair = [next(unnamed) if name is None else name for name in chosen]
    return pair, [name for name in names if name not in pair]


def column_name(source: Source, names: list[str], option: str, column: Any) -> str | None:
    """The column that an option gives by its name or its position."""
    if column is None:
        return None
    if isinstance(column, str):
        if column not in names:
            source.require([column])
            raise ValueError(f"{option} can't be {column!r}, which holds the ratings or weights")
        return column
    if not isinstance(column, numbers.Integral) or isinstance(column, bool):
        raise TypeError(f"{option} must be the name or position of a column, got {column!r}")
    if not 0 <= int(column) < len(names):
        raise ValueError(f"{option} must be a position from 0 to {len(names) - 1}, got {column}")
    return names[int(column)]
