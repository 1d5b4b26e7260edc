"""The columns that ``predict --explain`` adds."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import polars as pl

from .._base import Estimator, Scores
from .._explaining import Explainable, contribution_names
from .._files import DataFile


class Explanation:
    """A column for each of the model's, or for a sparse model one for all; and one for the bias."""

    def __init__(self, estimator: Estimator, file: str, label: str | None) -> None:
        model = estimator._fitted
        if not isinstance(estimator, Explainable):
            raise ValueError(
                f"{file} holds a {model.kind} model, and only boost, forest and fm can --explain"
            )
        self._estimator = estimator
        by_row = label is None and model.outputs > 2
        self._output = None if by_row else estimator._output(label)
        if model.is_sparse:
            self.names = ["contributions", "contribution_(bias)"]
        else:
            self.names = [f"contribution_{name}" for name in contribution_names(model)]

    def of(self, rows: DataFile, max_rows: int) -> Iterator[tuple[Scores, list[pl.Series]]]:
        """Each batch's scores, and its columns of contributions."""
        for scores, table in self._estimator._explained(rows, self._output, max_rows=max_rows):
            columns = table.get_columns() if isinstance(table, pl.DataFrame) else _listed(table)
            yield scores, list(map(pl.Series.alias, columns, self.names))


def _listed(matrix: Any) -> list[pl.Series]:
    """Each row's contributions as ``index:value`` pairs, and the bias, which is its last entry."""
    entries = pl.DataFrame({"index": matrix.indices, "value": matrix.data})
    pairs = entries["index"].cast(pl.String) + ":" + entries["value"].cast(pl.String)
    rows = [pairs[start : end - 1].str.join(" ")[0] for start, end in pairwise(matrix.indptr)]
    return [pl.Series(rows, dtype=pl.String), pl.Series(matrix.data[matrix.indptr[1:] - 1])]
