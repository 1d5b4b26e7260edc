"""Reading data files: text by the core, in ``table``, and other formats by polars."""

from .api import open_file, read, scan, scanned_file
from .base import DataFile, nearest_names
from .runtime import lazy_batches, require_polars, stacked

__all__ = [
    "DataFile",
    "lazy_batches",
    "nearest_names",
    "open_file",
    "read",
    "require_polars",
    "scan",
    "scanned_file",
    "stacked",
]
