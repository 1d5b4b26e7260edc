"""``read`` and ``scan``, and ``open_file``, on which they and the models rest."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import Unpack

import polars as pl

from .base import DataFile
from .options import Format, Options, ReadOptions, Role
from .parquet import ParquetTable
from .paths import Paths, expand
from .runtime import default_threads, require_polars
from .sniff import skipped, sniff_format
from .source import Source
from .sparse import SparseFile
from .table import TextTable


def open_file(
    path: Paths,
    roles: Mapping[str, Role] | None = None,
    *,
    known: Collection[str] = (),
    threads: int | None = None,
    **options: Unpack[ReadOptions],
) -> DataFile:
    """Detect how a file is written, check all of it, and settle its columns' types.

    ``roles`` fixes how columns of text are read; those that the file lacks are passed over.
    ``"text"`` is as written, but for the rule on ids. ``"category"`` is for categories that are
    numbers or booleans to the model, so that ``7.0`` is ``7`` and ``TRUE`` is true. ``"number"``
    and ``"time"`` refuse any other cell.
    The names in ``roles`` and ``known`` also help to recognise the header.
    """
    checked = Options.of(options)
    files = expand(path)
    name = os.fsdecode(path) if isinstance(path, str | os.PathLike) else files[0].name
    threads = threads or default_threads()
    if checked.format == "parquet" or (checked.format is None and files[0].is_parquet):
        return ParquetTable(name, files, checked)
    sources = [Source(file, checked.encoding) for file in files]
    format = checked.format or _text_format(sources, checked)
    if format != "csv":
        return SparseFile(name, sources, checked, format == "libffm", threads)
    roles = roles or {}
    expected = {*roles, *known, *checked.text, *checked.numeric}
    return TextTable(name, sources, checked, roles, expected, threads)


def _text_format(sources: list[Source], options: Options) -> Format:
    if options.separator is None:
        skip = options.skip_lines or 0
        for source in sources:
            head = source.settle(lambda: source.head(4 + skip)[0])  # noqa: B023
            if head.strip():
                return sniff_format(skipped(head, skip)[0], source.name)
    return "csv"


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
    return pl.concat(open_file(path, **options).frames(), rechunk=True)


def scan(path: Paths, **options: Unpack[ReadOptions]) -> pl.LazyFrame:
    """Open a file as :func:`read` does, but as a LazyFrame that streams it.

    A text table is checked at once, in one pass and in constant memory. It is parsed each time that
    the frame is collected.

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
    return open_file(path, **options).lazy()
