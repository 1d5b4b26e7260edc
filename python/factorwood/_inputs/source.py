"""Iterating over an input of any kind, with its target and weights."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from .. import _core
from .._errors import CellError, NoTargetError
from .._files import DataFile, lazy_batches, nearest_names, open_file, scanned_file
from .._files.options import Roles
from .._files.runtime import default_threads
from .batches import Batch, as_batch, unmasked
from .columns import Spec, as_array, column_spec, is_pandas, plain
from .labels import labels_to_store


class Labelled(NamedTuple):
    batch: Batch
    y: Any
    weights: NDArray[np.float64] | None
    has_target: NDArray[np.bool_] | None = None
    """For each row, if some have none."""


def is_path(X: object) -> bool:
    if isinstance(X, list | tuple):
        return bool(X) and all(isinstance(part, str | os.PathLike) for part in X)
    return isinstance(X, str | os.PathLike)


def is_file(X: object) -> bool:
    """Whether ``X`` is a path, an opened file, or what ``scan`` returned for a text table."""
    return is_path(X) or isinstance(X, DataFile) or scanned_file(X) is not None


class Source:
    """``X``, and optionally ``y`` and ``sample_weight``, each an array or the name of a column.

    A text file is read by ``roles``. A LazyFrame is executed each time that its batches are taken.
    Rows with no value in a named target are flagged; ``classify`` says that ``NA`` may be a label.
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        roles: Roles | None = None,
        threads: int | None = None,
        classify: bool = False,
    ) -> None:
        named = [name for name in (y, sample_weight) if isinstance(name, str)]
        if is_file(X):
            roles = dict(roles or {})
            if isinstance(sample_weight, str):
                roles[sample_weight] = "number"
            if is_path(X):
                X = open_file(X, dict.fromkeys(named, "any") | roles, threads=threads)
            else:
                X = (scanned_file(X) or X).with_roles(roles, threads or default_threads())
        self.file = X if isinstance(X, DataFile) else None
        self._rows = X if isinstance(X, DataFile | pl.LazyFrame) else as_batch(X)
        self.rows = None if self.file is None else self.file.rows
        self.streamed = not isinstance(self._rows, Batch)
        if self.file is not None and self.file.target is not None:
            names, known = None, [self.file.target]
            y = self.file.target if y is None else y
        else:
            names = X.collect_schema().names() if isinstance(X, pl.LazyFrame) else None
            names = self._rows.names if isinstance(self._rows, Batch) else names or X.columns
            known = names or []
        self._known = known
        # Some readers of a header keep the spaces around a name, and ours doesn't.
        self._spellings = {name.strip(): name for name in known} | {name: name for name in known}
        self.require(named)
        named = self._as_spelt(named)
        y, self._weights = (
            self._as_spelt([c])[0] if isinstance(c, str) else c for c in (y, sample_weight)
        )
        self.y = y if y is None or isinstance(y, str) else _flat(y, "y")
        self._non_features = named
        self.names = names and [name for name in names if name not in named]
        """The columns other than the target and the weights; None if they have no names."""
        self.partitions = [] if self.file is None else self.file.partitions
        self.labels = labels_to_store(X)
        """What a pandas frame calls its columns, if those are no names."""
        self._classify = classify
        self.unlabelled = 0
        """The rows that ``labelled`` found to have no target."""
        self.check: Callable[[Spec], str | None] | None = None
        """Called with each batch's features until it gives a warning."""
        self.reads_ordinals: Callable[[str], bool] | None = None

    @property
    def target_name(self) -> str | None:
        name = self.y if isinstance(self.y, str) else getattr(self.y, "name", None)
        return name if isinstance(name, str) and name else None

    @property
    def weight_name(self) -> str | None:
        return self._weights if isinstance(self._weights, str) else None

    def has(self, name: str) -> bool:
        return name in self._spellings or name.strip() in self._spellings

    def require(self, names: Collection[str]) -> None:
        """Raise unless there are these columns."""
        for name in names:
            if self.has(name):
                continue
            if not self._known:
                raise ValueError(f"X has no column names, so it has no column {name!r}")
            where = "X" if self.file is None else self.file.name
            raise ValueError(f"{where} has no column {name!r}; {nearest_names(name, self._known)}")

    def _as_spelt(self, names: Collection[str]) -> list[str]:
        """These names as this input has them."""
        found = self._spellings
        return [found.get(name) or found.get(name.strip(), name) for name in names]

    def batches(self, wanted: Collection[str] | None = None) -> Iterator[Batch]:
        """Given ``wanted``, a stream reads only those columns, the target and the weights."""
        for batch in self._batches(wanted):
            batch.reads_ordinals = self.reads_ordinals
            yield batch

    def _batches(self, wanted: Collection[str] | None) -> Iterator[Batch]:
        rows = self._rows
        if isinstance(rows, Batch):
            yield rows
            return
        columns = None
        if wanted is not None and self.names is not None:
            columns = list(dict.fromkeys([*self._as_spelt(wanted), *self._non_features]))
        if isinstance(rows, pl.LazyFrame):
            # A name such as "^x$" would be taken for a pattern.
            positions = {name: at for at, name in enumerate(self._known)}
            query = rows.select(pl.nth([positions[name] for name in columns])) if columns else rows
            yield from map(as_batch, lazy_batches(query))
        else:
            yield from map(as_batch, rows.batches(columns))

    def labelled(self, wanted: Collection[str] | None = None) -> Iterator[Labelled]:
        """Each batch with its slice of the target and the weights."""
        y, weights = self.y, self._weights
        if y is None:
            raise ValueError(
                "this model requires y to be passed, but the target y is None; "
                "give an array, or the name of a column of X"
            )
        if isinstance(weights, int | float) and weights > 0:
            weights = None
        elif weights is not None and not isinstance(weights, str):
            weights = as_weights(weights)
        start = self.unlabelled = 0
        for batch in self.batches(wanted):
            rows = slice(start, start + batch.rows)
            start = rows.stop
            part_y, part_weights = (self._part(batch, values, rows) for values in (y, weights))
            if not self.streamed:
                self._check_lengths(start, y=y, sample_weight=weights)
            part_weights = None if weights is None else as_weights(part_weights)
            yield Labelled(batch, part_y, part_weights, self._flag_targets(part_y))
        self._check_lengths(start, y=y, sample_weight=weights)
        if self.unlabelled == start > 0:
            where = "X" if self.file is None else self.file.name
            raise NoTargetError(f"the target {y!r} is missing in every row of {where}", start)

    def _flag_targets(self, targets: Any) -> NDArray[np.bool_] | None:
        if not isinstance(self.y, str):
            return None
        present = _core.has_targets(column_spec(targets, "y"), self._classify)
        self.unlabelled += (gaps := len(present) - int(np.count_nonzero(present)))
        return present if gaps else None

    def warn_of_unlabelled(self, purpose: str) -> None:
        if rows := self.unlabelled:
            which = "row, which is" if rows == 1 else "rows, which are"
            warnings.warn(
                f"the target {self.y!r} is missing in {rows} {which} left out of {purpose}",
                stacklevel=4,
            )

    def examples(self, part: Labelled, wanted: Collection[str] | None, ids: bool) -> Spec:
        """A labelled batch as the core takes it."""
        data = self.features(part.batch, wanted, ids)
        return (data, column_spec(part.y, "y"), part.weights, self.target_name, part.has_target)

    def features(self, batch: Batch, wanted: Collection[str] | None, ids: bool) -> Spec:
        spelt = set(self._as_spelt(wanted)) if batch.names and wanted is not None else None
        spec = batch.spec(self._non_features, spelt, ids)
        if self.check is not None and (warning := self.check(spec)):
            self.check = None
            warnings.warn(warning, stacklevel=6)
        return spec

    def locate(self, row: int) -> str:
        return f"row {row}" if self.file is None else self.file.locate(row)

    @contextmanager
    def locating(self, earlier_rows: int = 0) -> Iterator[None]:
        """Give a bad cell its line in the file, or its row in the whole input."""
        try:
            yield
        except CellError as error:
            column, row, reason = error.args
            raise ValueError(f"{self.locate(row + earlier_rows)}, {column}: {reason}") from None

    @contextmanager
    def locating_among_kept(self) -> Iterator[None]:
        """Like ``locating``, for an error that counts only the rows with a target and a weight."""
        with self.locating():
            try:
                yield
            except CellError as error:
                column, row, reason = error.args
                raise CellError(column, self._row_of_kept(row), reason) from None

    def _row_of_kept(self, number: int) -> int:
        start = 0
        for batch, _, weights, has_target in self.labelled(()):
            kept = np.ones(batch.rows, bool) if has_target is None else has_target
            rows = np.flatnonzero(kept if weights is None else kept & (weights > 0))
            if number < len(rows):
                return start + int(rows[number])
            start, number = start + batch.rows, number - len(rows)
        return start

    def _part(self, batch: Batch, values: Any, rows: slice) -> Any:
        if isinstance(values, str):
            return batch.column(values)
        if values is None or not self.streamed:
            return values
        return values.iloc[rows] if is_pandas(values, "Series") else values[rows]

    @staticmethod
    def _check_lengths(rows: int, **arrays: Any) -> None:
        for name, values in arrays.items():
            if values is not None and not isinstance(values, str) and len(values) != rows:
                raise ValueError(
                    f"found inconsistent numbers of samples: X has {rows} rows, "
                    f"and {name} has {len(values)}"
                )


def _flat(values: Any, name: str) -> Any:
    if isinstance(values, pl.Series) or is_pandas(values, "Series", "Index"):
        return values
    array = unmasked(values)
    if isinstance(values, list | tuple) and array.dtype.kind in "US":
        array = np.array(values, dtype=object)
    if array.ndim == 2 and array.shape[1] == 1:
        warnings.warn(
            f"A column-vector {name} was passed when a 1d array was expected; it is flattened",
            DataConversionWarning,
            stacklevel=5,
        )
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"{name} should be a 1d array or the name of a column, got the shape {array.shape}"
        )
    return array


def as_weights(values: Any) -> NDArray[np.float64]:
    try:
        array = unmasked(values) if np.ma.isMaskedArray(values) else as_array(values)
        weights = plain(array, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be a 1d array, got the shape {weights.shape}")
    return weights
