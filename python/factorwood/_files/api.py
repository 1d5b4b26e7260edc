"""``read`` and ``scan``, and ``open_file``, on which they and the models rest."""

from __future__ import annotations

import os
from typing import Any, Unpack

import polars as pl

from . import workbook
from .base import DataFile, are_fitted
from .json_lines import JsonLinesTable
from .options import ReadOptions, Roles, checked
from .parquet import ParquetTable
from .paths import File, Paths, expand, warn_of_unread_keys
from .runtime import default_threads, require_polars
from .table import TextTable


def open_file(
    path: Paths,
    roles: Roles | None = None,
    *,
    threads: int | None = None,
    sheet: str | int | None = None,
    **options: Unpack[ReadOptions],
) -> DataFile:
    """Detect how a file is written, check all of it, and infer its columns' types.

    ``roles`` fixes how columns of text are read, and its names help to recognise the header.
    """
    roles = roles or {}
    given, files = checked(options), expand(path, roles)
    name = os.fsdecode(path) if isinstance(path, str | os.PathLike) else files[0].name
    table = _table(name, files, given, sheet, roles, threads or default_threads())
    # A fitted model asks for the partitions that it reads.
    if not are_fitted(roles):
        warn_of_unread_keys(files[0], table.schema)
    return table


def _table(
    name: str, files: list[File], options: dict[str, Any], sheet: Any, roles: Roles, threads: int
) -> DataFile:
    format = options.get("format") or next((f.format for f in files if f.format != "text"), "text")
    if type(sheet) is bool or not isinstance(sheet, str | int | None):
        raise TypeError(f"sheet must be a name or a position, got {sheet!r}")
    if sheet is not None and format != "workbook":
        raise ValueError(f"{name} is no workbook, so it has no sheet {sheet!r}")
    if format == "parquet":
        return ParquetTable(name, files, options)
    if format == "jsonl":
        return JsonLinesTable(name, files, options).with_roles(roles, threads)
    if format == "workbook":
        files = [workbook.as_text(file, sheet) for file in files]
        options = options | workbook.AS_WRITTEN
    return TextTable(name, files, options, roles, threads)


def scanned_file(X: object) -> DataFile | None:
    """The text table behind a frame that :func:`scan` returned."""
    return vars(X).get("_factorwood_file") if isinstance(X, pl.LazyFrame) else None


def read(
    path: Paths, *, sheet: str | int | None = None, **options: Unpack[ReadOptions]
) -> pl.DataFrame:
    """Read a CSV, TSV, Parquet, JSON Lines, Excel, libsvm or libffm file, detecting its format.

    The whole of each column decides its type. A file that is damaged or ambiguous is refused with
    the line, the column and the option that would settle it.

    Parameters
    ----------
    path : str, path or list of them
        A file, perhaps compressed (gzip, bzip2, xz, zip), a glob or list of a table's parts,
        or a folder of Parquet or JSON Lines, whose partitions (``year=2024``) become columns.
    sheet : str or int, optional
        The name or position of a workbook's sheet, if it has several.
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
    date_format : str, optional
        How a text file's dates are written, such as ``"%d/%m/%Y"``, where they leave that open.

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
    return open_file(path, sheet=sheet, **options).whole()


def scan(
    path: Paths, *, sheet: str | int | None = None, **options: Unpack[ReadOptions]
) -> pl.LazyFrame:
    """Open a file as :func:`read` does, but as a LazyFrame that streams it.

    A text table is checked at once, in one pass and in constant memory. It is parsed each time that
    the frame is collected. A model that is given this very frame reads the file itself, by its
    own schema and with these options.

    Parameters
    ----------
    path : str, path or list of them
        As for :func:`read`.
    sheet, **options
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
    file = open_file(path, sheet=sheet, **options)
    frame = file.lazy()
    if isinstance(file, TextTable) and file.target is None:
        vars(frame)["_factorwood_file"] = file
    return frame
