"""Reading data files.

``source`` turns a path into blocks of UTF-8, ``sniff`` and ``header`` detect how a table is written
from its first lines, and ``table``, ``sparse`` and ``parquet`` each read one family of formats
behind the interface in ``base``. Everything that touches every byte is in the Rust core.
"""

from .api import open_file, read, scan
from .base import DataFile, SparseBatch, nearest_names
from .runtime import lazy_batches, require_polars

__all__ = [
    "DataFile",
    "SparseBatch",
    "lazy_batches",
    "nearest_names",
    "open_file",
    "read",
    "require_polars",
    "scan",
]
