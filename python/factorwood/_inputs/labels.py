"""The columns of a pandas frame that are labelled by integers or tuples, and have no names.

They are matched by position, since ``read_csv(header=None)`` numbers the same features one way
beside a target and another way without it. The same labels in another order are put back.
"""

from __future__ import annotations

import warnings
from typing import Any

from .columns import is_pandas


def _labels(X: Any) -> list[str] | None:
    if not is_pandas(X, "DataFrame") or any(isinstance(label, str) for label in X.columns):
        return None
    return [str(label) for label in X.columns.tolist()]


def labels_to_store(X: Any) -> list[str]:
    """None for 0, 1, 2 and so on, so that such a frame gives the model of its array."""
    labels = _labels(X) or []
    return [] if labels == [str(at) for at in range(len(labels))] else labels


def aligned(X: Any, stored: list[str]) -> Any:
    """``X`` with its columns in the order of training, whose labels were ``stored``."""
    found = _labels(X)
    if found is None or found == (expected := stored or [str(at) for at in range(len(found))]):
        return X
    positions = {label: at for at, label in enumerate(found)}
    are_permuted = len(positions) == len(found) and sorted(found) == sorted(expected)
    if stored and are_permuted:
        return X.iloc[:, [positions[label] for label in stored]]
    shared = [positions[label] for label in expected if label in positions]
    if len(found) == len(expected) and shared != sorted(shared):
        warnings.warn(
            "the columns of X seem to be in another order than in training, but they have no "
            "names and are matched by position; put them in order, or name them with strings",
            stacklevel=6,
        )
    return X
