"""Contributions and importances by input column, for every family that has them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse
from numpy.typing import NDArray

from . import _core
from ._base import Estimator, Scores
from ._files import stacked
from ._inputs import Spec
from ._inputs.columns import label_key

Table: TypeAlias = pl.DataFrame | scipy.sparse.csr_array
"""Contributions: a row for each row of the input, with the bias in the last column."""


def by_position(model: _core.Model, found: Iterable[tuple[int, float]]) -> Scores:
    """A value for each input column, from the positions and values of those that are read."""
    values = np.zeros(model.positions)
    for position, value in found:
        values[position] += value
    return values


def contribution_names(model: _core.Model) -> list[str]:
    """The columns that a model of a table reads, and then a name for the bias that none has."""
    names, bias = list({position: name for name, position, _ in model.fields()}.values()), "(bias)"
    while bias in names:
        bias = f"({bias})"
    return [*names, bias]


class Explainable(Estimator):
    """An estimator whose family in the core has an ``Explainer``."""

    def contributions(self, X: Any, *, label: Any = None) -> Any:
        """Each column's contribution to each row's score.

        Trees give exact Shapley values. The FM gives a column's weights, and half of its pairs. A
        blend adds up its members', of which those of networks and forests are sampled.

        A row's contributions and the bias add up to a forest's probability or value. For other
        models they add up to the raw score: the value, or its logarithm under a log link; the log
        odds; or with more than two classes, the class's score before the softmax.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
        label : optional
            The class to explain. With two classes the default is the second; more need one named.

        Returns
        -------
        polars.DataFrame or scipy.sparse.csr_array
            The model's columns, and then ``(bias)``. A model of sparse input gives a matrix of
            that input's width, with the bias in one more column.
        """
        self = self._snapshot()
        return _stacked(self._fitted, [part for _, part in self._explained(X, self._output(label))])

    def _explained(
        self, X: Any, output: int | None, **options: Any
    ) -> Iterator[tuple[Scores, Table]]:
        """Each batch's scores, and the contributions to one output or to each row's likeliest."""
        model = self._fitted

        def explain(data: Spec, first: int, scores: Scores, run: _core.Run) -> Table:
            if output is not None or len(scores) == 0:
                return _table(model, data, np.arange(first, first + len(scores)), output or 0, run)
            likeliest = scores.argmax(axis=1)
            groups = {at: np.flatnonzero(likeliest == at) for at in np.unique(likeliest).tolist()}
            parts = [_table(model, data, first + rows, at, run) for at, rows in groups.items()]
            return _stacked(model, parts)[np.argsort(np.concatenate(list(groups.values())))]

        parts = self._scored(X, explain=explain, **options)
        return ((part.scores, part.explained) for part in parts)

    def _output(self, label: Any) -> int:
        """The index of a class among the scores, or 0 for a regressor."""
        classes = self._fitted.classes or []
        if label is None and len(classes) <= 2:
            return max(len(classes) - 1, 0)
        keys = [label_key(known) for known in classes]
        if label is None or label_key(label) not in keys:
            expected = f"one of {classes[:10]}" if classes else "None for a regressor"
            raise ValueError(f"label must be {expected}, got {label!r}")
        return keys.index(label_key(label))


def _table(
    model: _core.Model, data: Spec, rows: NDArray[np.intp], output: int, run: _core.Run
) -> Table:
    """The contributions of some rows of a batch."""
    listed = rows.astype(np.uintp)
    if model.is_sparse:
        parts = _core.sparse_contributions(model, data, listed, output, run)
        return scipy.sparse.csr_array(parts, shape=(len(parts[2]) - 1, model.positions + 1))
    columns = _core.dense_contributions(model, data, listed, output, run)
    return pl.DataFrame(dict(zip(contribution_names(model), columns, strict=True)))


def _stacked(model: _core.Model, parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if model.is_sparse:
        empty = scipy.sparse.csr_array((0, model.positions + 1))
        return scipy.sparse.vstack([empty, *parts], format="csr")
    empty = pl.DataFrame(schema=dict.fromkeys(contribution_names(model), pl.Float64))
    return stacked([empty, *parts])
