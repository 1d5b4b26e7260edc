"""Reading the training rows of a transformer, whose target may hold classes or values."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import polars as pl

from . import _core
from ._base import Classifier, Regressor
from ._files import require_polars
from ._inputs import Source
from ._inputs.columns import as_array
from ._inputs.source import is_file
from ._parameters import COLUMN_LISTS, ENCODER_SETTINGS

Task = Literal["auto", "classification", "regression"]


def _holds_classes(X: Any, y: Any, threads: int) -> bool:
    """Words, booleans, and whole numbers of no more than 20 or sqrt(rows) values are classes."""
    parts: list[Any] = [y]
    if y is None or isinstance(y, str):
        parts = [
            part.y if part.has_target is None else as_array(part.y)[part.has_target]
            for part in Source(X, y, threads=threads, classify=True).labelled(())
        ]
    values = np.concatenate([np.ravel(as_array(part)) for part in parts or [[]]])
    if values.dtype.kind not in "iufO" or any(isinstance(v, str | None) for v in values[:100]):
        return True
    try:
        distinct = np.unique(values.astype(np.float64))
    except (TypeError, ValueError):
        return True
    whole = bool(np.all(distinct == np.floor(distinct)))
    return whole and len(distinct) <= max(20, len(values) ** 0.5)


def labelled_rows(
    owner: Any, task: Task, X: Any, y: Any, sample_weight: Any, run: _core.Run
) -> _core.Dataset:
    """Encode the rows as a model would, with the owner's choices about columns."""
    if task not in ("auto", "classification", "regression"):
        raise ValueError(f'task must be "auto", "classification" or "regression", got {task!r}')
    if task == "auto" and isinstance(X, pl.LazyFrame) and isinstance(y, str) and not is_file(X):
        require_polars()
        X = X.collect()
    classify = _holds_classes(X, y, run.threads) if task == "auto" else task == "classification"
    reader = Classifier() if classify else Regressor()
    for option in (*COLUMN_LISTS, *ENCODER_SETTINGS):
        if hasattr(owner, option):
            setattr(reader, option, getattr(owner, option))
    return reader._dataset(X, y, sample_weight, run)
