"""One batch of rows in memory: a frame, an array, a sparse matrix or a part of a text file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from numpy.typing import NDArray
from sklearn.utils import check_array

from .._files.table import TextRows
from .columns import Spec, column_spec, is_pandas, plain
from .extensions import is_period, restored


class Batch:
    """``names`` is None where columns are known by position, as ``x0``, ``x1`` and so on."""

    names: list[str] | None = None
    rows: int
    reads_ordinals: Callable[[str], bool] | None = None
    """Whether the model takes a column of periods as their numbers, and not as times."""

    def spec(self, without: Container[str], wanted: Container[str] | None, ids: bool) -> Spec:
        """Describe the rows to the core.

        The columns in ``without`` are left out, and those not in ``wanted`` are not converted.
        ``ids`` says that a matrix of integers holds categories, which must stay integers.
        """
        raise NotImplementedError

    def column(self, name: str) -> Any:
        """A named column, which the caller has made sure of."""
        raise NotImplementedError


class Table(Batch):
    def __init__(self, names: list[str] | None, columns: list[Any], rows: int) -> None:
        self.names, self.rows = names, rows
        labels = names or [f"x{position}" for position in range(len(columns))]
        self._columns = dict(zip(labels, columns, strict=True))
        if len(self._columns) < len(labels):
            raise ValueError(f"two columns are named {Counter(labels).most_common(1)[0][0]!r}")

    def spec(self, without: Container[str], wanted: Container[str] | None, ids: bool) -> Spec:
        names = [name for name in self._columns if name not in without]
        columns = [
            column_spec(self.column(name), f"column {name!r}")
            if wanted is None or name in wanted
            else ("absent", self.rows)
            for name in names
        ]
        return ("table", names if self.names else None, columns)

    def column(self, name: str) -> Any:
        column = self._columns[name]
        if is_period(column) and self.reads_ordinals is not None and self.reads_ordinals(name):
            return column
        return restored(column)


class Matrix(Batch):
    def __init__(self, array: NDArray[Any]) -> None:
        self._array, self.rows = array, len(array)

    def spec(self, without: Container[str], wanted: Container[str] | None, ids: bool) -> Spec:
        array = self._array
        kind, size = array.dtype.kind, array.dtype.itemsize
        if kind not in "fiub" or (ids and kind != "f"):
            return Table(None, list(array.T), self.rows).spec((), None, ids)
        if kind in "ub" and size == 1:
            return ("dense", plain(array, np.uint8))
        return ("dense", plain(array, np.float32 if size <= 2 + 2 * (kind == "f") else np.float64))


class Sparse(Batch):
    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2 or matrix.dtype.kind == "c" or matrix.shape[1] == 0:
            check_array(matrix, accept_sparse=True)
        matrix = matrix.tocsr()
        # scipy's usual types pass without a copy.
        index = np.int32 if matrix.indices.dtype == np.int32 else np.int64
        value = np.float32 if matrix.dtype == np.float32 else np.float64
        parts = map(plain, (matrix.indptr, matrix.indices, matrix.data), (np.int64, index, value))
        self.rows, self._spec = matrix.shape[0], ("sparse", *parts, matrix.shape[1])

    def spec(self, without: Container[str], wanted: Container[str] | None, ids: bool) -> Spec:
        return self._spec


class Text(Batch):
    def __init__(self, rows: TextRows) -> None:
        self._batch, self._indices = rows
        self.rows = len(self._batch)

    def spec(self, without: Container[str], wanted: Container[str] | None, ids: bool) -> Spec:
        return ("text", self._batch, [name for name in self._indices if name in without])

    def column(self, name: str) -> Any:
        return self._batch.column(self._indices[name])


def unmasked(values: Any) -> NDArray[Any]:
    """Any values as a plain array, in which masked ones are missing."""
    array = np.asarray(values)
    if not isinstance(values, np.ma.MaskedArray) or not np.ma.getmaskarray(values).any():
        return array
    missing = np.array(np.nan if array.dtype.kind == "f" else None)
    if array.dtype.kind in "mM":
        missing = np.array("NaT", array.dtype)
    return np.where(np.ma.getmaskarray(values), missing, array)


def as_batch(X: Any) -> Batch:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind != "c":
        return Matrix(X)
    if isinstance(X, pl.DataFrame):
        return Table(X.columns, X.get_columns(), X.height)
    if is_pandas(X, "DataFrame"):
        named = any(isinstance(name, str) for name in X.columns)
        names = [str(name) for name in X.columns] if named else None
        return Table(names, [series for _, series in X.items()], len(X))
    if isinstance(X, TextRows):
        return Text(X)
    if scipy.sparse.issparse(X):
        return Sparse(X)
    if not isinstance(X, list | tuple) and not hasattr(X, "__array__"):
        raise TypeError(
            "X must be a polars or pandas frame, a LazyFrame, a path, an array or a sparse matrix, "
            f"got {type(X).__name__}"
        )
    if isinstance(X, np.ma.MaskedArray) and X.dtype.kind != "c":
        X = np.ma.filled(X.astype(np.float64), np.nan) if X.dtype.kind in "iub" else unmasked(X)
    array = np.asarray(X)
    if isinstance(X, list | tuple) and array.dtype.kind in "US":
        # numpy would turn the numbers beside text into text.
        array = np.array(X, dtype=object)
    if array.ndim != 2 or not array.size or array.dtype.kind == "c":
        check_array(array, dtype=None, ensure_all_finite=False)
    return Matrix(array)
