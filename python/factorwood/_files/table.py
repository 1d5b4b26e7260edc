"""Text files, which the core reads: delimited tables, libsvm and libffm."""

from __future__ import annotations

import codecs
import contextlib
import json
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, Self

import polars as pl

from .. import _core
from .base import DataFile
from .options import Roles
from .paths import File
from .runtime import stacked

BLOCK_BYTES = 1 << 20

_DTYPES: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "boolean": pl.Boolean(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
    "utc": pl.Datetime("us", "UTC"),
    "time": pl.Time(),
}
# In the order in which the core numbers them.
_SPARSE = {"label": pl.Float64(), "values": pl.List(pl.Float64)}
_SPARSE |= dict.fromkeys(["indices", "fields"], pl.List(pl.Int64))

# The core reports the line of a NUL.
codecs.register_error("factorwood", lambda error: ("\0", getattr(error, "end", 0)))


class TextRows(NamedTuple):
    """A batch that stays in the core, and the index of each of its columns."""

    batch: _core.TextBatch
    indices: dict[str, int]


class TextTable(DataFile):
    def __init__(
        self, name: str, files: list[File], options: dict[str, Any], roles: Roles, threads: int
    ) -> None:
        self._arguments = (name, files, options)
        self.name, self._roles, self._threads = name, roles, threads
        self._warned: set[str] = set()
        # The core knows the encodings of the web, and Python many more.
        codec = options.get("encoding")
        encoding = (codec, partial(_decoder, codec)) if codec else None
        paths = [(file.name.encode(errors="replace").decode(), file.path) for file in files]
        hints, blocking = self._hints(), (threads, BLOCK_BYTES)
        self._describe(_core.TextFile(paths, json.dumps(options), encoding, hints, blocking))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self._arguments, self._roles, self._threads)

    def _hints(self) -> str:
        return json.dumps(
            {n: [r, None] if isinstance(r, str) else r for n, r in self._roles.items()}
        )

    def _describe(self, file: _core.TextFile) -> None:
        self._file = file
        format, self.rows, names, types, doubts = json.loads(file.describe())
        self._indices = {name: index for index, name in enumerate(names or _SPARSE)}
        if format == "csv":
            self.schema = pl.Schema(
                zip(names, (_DTYPES.get(t, pl.String()) for t in types), strict=True)
            )
        else:
            names = ["label", *["fields"] * (format == "libffm"), "indices", "values"]
            self.target, self.schema = "label", pl.Schema({name: _SPARSE[name] for name in names})
        for doubt in doubts:
            if doubt not in self._warned:
                self._warned.add(doubt)
                warnings.warn(doubt, stacklevel=5)

    def with_roles(self, roles: Roles, threads: int) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _roles={**self._roles, **roles}, _threads=threads)
        other._describe(self._file.with_hints(other._hints(), threads))
        return other

    def batches(
        self, columns: Sequence[str] | None = None, verbatim: bool = False
    ) -> Iterator[TextRows]:
        self.require(columns or [])
        names = columns or self.columns
        indices = self._indices if self.target else {name: at for at, name in enumerate(names)}
        batch = None
        for batch in self._file.batches([self._indices[name] for name in names], verbatim):
            yield TextRows(batch, indices)
        if batch is None:
            raise ValueError(f"{self.name} has no rows")

    def frames(
        self, columns: Sequence[str] | None = None, verbatim: bool = False
    ) -> Iterator[pl.DataFrame]:
        return map(partial(_frame, columns or self.columns), self.batches(columns, verbatim))

    def whole(self) -> pl.DataFrame:
        frames = self._collected(self._frames_ahead())
        # As from polars' own CSV reader, the columns stay in chunks, which saves a copy of each.
        frame = stacked(frames)
        if self._file.non_iso_columns():
            vars(frame)["_factorwood_table"] = self
        return frame

    def _frames_ahead(self) -> Iterator[pl.DataFrame]:
        """Laying the columns out for polars takes as long as parsing them, and releases the GIL."""
        threads, running = min(self._threads, 4), deque[Future[pl.DataFrame]]()
        names = self.columns
        with ThreadPoolExecutor(threads) as pool:
            for rows in self.batches():
                running.append(pool.submit(_frame, names, rows))
                if len(running) > threads:
                    yield running.popleft().result()
            yield from (future.result() for future in running)

    def locate(self, row: int) -> str:
        return self._file.locate(row) or self.name


def with_dates_as_written(X: Any, roles: Callable[[], Roles]) -> Any:
    """``X``, but if ``read`` gave it, with the text of the dates that a model of format 1 learned.

    Such a model finds most dates among its keys anyway, but one that hashes them has no keys.
    """
    table = vars(X).get("_factorwood_table") if isinstance(X, pl.DataFrame) else None
    if table is None:
        return X
    texts = {name for name, role in roles().items() if role == ["text", None]}
    names = [name for name in table._file.non_iso_columns() if name in texts and name in X.columns]
    # The file may be gone by now, and the frame may have been changed in place.
    with contextlib.suppress(OSError, ValueError):
        if names and stacked(table.frames(names)).equals(X[names]):
            written = stacked(table.frames(names, verbatim=True))
            return pl.DataFrame([(written if n in names else X)[n] for n in X.columns])
    return X


def _frame(names: Sequence[str], rows: TextRows) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(rows.batch.column(rows.indices[n])).alias(n) for n in names])


def _decoder(encoding: str) -> Callable[[bytes], str]:
    decoder = codecs.getincrementaldecoder(encoding)("factorwood")
    return lambda data: decoder.decode(data, final=not data)
