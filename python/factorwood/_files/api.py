"""``read`` and ``scan``, and ``open_file``, on which they and the models rest."""

from __future__ import annotations

import os
from typing import Unpack

import polars as pl

from .base import DataFile
from .options import ReadOptions, Roles, checked
from .parquet import ParquetTable
from .paths import Paths, expand
from .runtime import default_threads, require_polars
from .table import TextTable


def open_file(
    path: Paths,
    roles: Roles | None = None,
    *,
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> DataFile:
    """Detect how a file is written, check all of it, and infer its columns' types.

    ``roles`` fixes how columns of text are read, and its names help to recognise the header.
    """
    given, files = checked(options), expand(path)
    name = os.fsdecode(path) if isinstance(path, str | os.PathLike) else files[0].name
    if given.get("format", "parquet" if files[0].is_parquet else None) == "parquet":
        return ParquetTable(name, files, given.get("text", []), given.get("numeric", []))
    return TextTable(name, files, given, roles or {}, threads or default_threads())


def scanned_file(X: object) -> DataFile | None:
    """The text table behind a frame that :func:`scan` returned."""
    return vars(X).get("_factorwood_file") if isinstance(X, pl.LazyFrame) else None


def read(path: Paths, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, libsvm or libffm file, detecting how it is written.

    The whole of each column decides its type. A file that is damaged or ambiguous is refused with
    the line, the column and the option that would settle it.

    Parameters
    ----------
    path : str, path or list of them
        A file, perhaps compressed (gzip, bzip2, xz, zip), or a glob or list of a table's parts.
    format : {"csv", "parquet", "libsvm", "libffm"}, optional
        ``"csv"`` stands for delimited text with any separator.
    separator : str, optional
        What stands between cells; ``" "`` means any run of spaces and tabs.
    header : bool, optional
        Whether the first row names the columns. If not, they are ``column_1``, ``column_2``, ...
    skip_lines : int, optional
        The number of lines above the table.
    encoding : str, optional
        Any that Python knows. UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.
    decimal : {".", ","}, optional
        The decimal mark.
    quote : str, default='"'
        The character that encloses cells, or ``""`` if none does.
    comment : str, optional
        Lines that start with this are skipped, wherever they are.
    missing : list of str, optional
        Cells that stand for a missing value in every column.
    text, numeric : list of str, optional
        Columns to read as written, and columns to read as numbers.

    Returns
    -------
    polars.DataFrame
        For libsvm and libffm, ``label`` and the list columns ``indices``, ``values`` and
        ``fields``; to train on such a file, give the model its path.

    See Also
    --------
    scan : The same table, without holding it in memory.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import factorwood as fw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "prices.csv")
    ...     _ = path.write_text("code;price\\n007;2,5\\n7;NA\\n")
    ...     fw.read(path).rows()
    [('007', 2.5), ('7', None)]
    """
    require_polars()
    return open_file(path, **options).whole()


def scan(path: Paths, **options: Unpack[ReadOptions]) -> pl.LazyFrame:
    """Open a file as :func:`read` does, but as a LazyFrame that streams it.

    A text table is checked at once, in one pass and in constant memory. It is parsed each time that
    the frame is collected. A model that is given this very frame reads the file itself, by its
    own schema and with these options.

    Parameters
    ----------
    path : str, path or list of them
        As for :func:`read`.
    **options
        As for :func:`read`.

    Returns
    -------
    polars.LazyFrame

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import factorwood as fw
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "ratings.dat")
    ...     _ = path.write_text("1::10::5\\n1::11::3\\n")
    ...     fw.scan(path).select("column_3").mean().collect().item()
    4.0
    """
    require_polars()
    file = open_file(path, **options)
    frame = file.lazy()
    if isinstance(file, TextTable) and file.target is None:
        vars(frame)["_factorwood_file"] = file
    return frame
