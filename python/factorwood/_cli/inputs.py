"""Opening DATA, and making sure of where a result goes before the work starts."""

from __future__ import annotations

import errno
import os
from collections.abc import Sequence

from .._base import Estimator
from .._files import DataFile, open_file
from .._files.options import Roles
from .settings import read_options


def open_data(path: str, read: Sequence[str], roles: Roles) -> DataFile:
    return open_file("/dev/stdin" if path == "-" else path, roles, **read_options(read))


def open_labelled(
    estimator: Estimator,
    path: str,
    read: Sequence[str],
    target: str | None,
    weight: str | None = None,
) -> tuple[DataFile, str]:
    """A file read by a fitted model's schema, and the name of its target."""
    model = estimator._fitted
    roles = estimator._reading.roles(target or model.target)
    if weight:
        roles[weight] = "number"
    file = open_data(path, read, roles)
    if not (name := target or file.target or model.target):
        raise ValueError("the model's target had no name in training; name it with --target")
    file.require([name])
    return file, name


def check_output(path: str, *inputs: str | None) -> None:
    """Refuse a path that can't be written, or that would replace one of ``inputs``."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or not path:
        raise IsADirectoryError(errno.EISDIR, "--out must name a file, not a directory", path)
    if not os.path.exists(path) or os.path.isfile(path):
        if not os.path.isdir(folder):
            raise FileNotFoundError(errno.ENOENT, "No such directory for --out", folder)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, "No permission to write --out here", folder)
    for other in filter(None, inputs):
        if os.path.isfile(path) and os.path.isfile(other) and os.path.samefile(path, other):
            raise ValueError(f"--out would replace {other}, which is an input")
