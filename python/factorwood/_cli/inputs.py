"""Opening DATA, and making sure of where a result goes before the work starts."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

import click

from .._base import Estimator
from .._files import DataFile, open_file
from .._files.options import Roles
from .._files.paths import File
from .settings import read_options


def open_data(path: str, read: Sequence[str], roles: Roles) -> DataFile:
    options = read_options(read)
    if path != "-":
        return open_file(path, roles, **options)
    if sys.stdin is None:
        raise ValueError("standard input is closed")
    return open_file([File("standard input", sys.stdin.buffer)], roles, **options)


class Labelled(NamedTuple):
    """A file, and the names of its columns of targets and of weights."""

    file: DataFile
    target: str | None
    weight: str | None


def open_labelled(
    estimator: Estimator,
    path: str,
    read: Sequence[str],
    target: str | None,
    weight: str | None,
    unweighted: bool,
) -> Labelled:
    """A file read by a fitted model's schema.

    Unless they are named, its target and weights are those of training, if it has these columns.
    """
    if weight and unweighted:
        raise click.UsageError("give either --weight or --unweighted")
    model = estimator._fitted
    roles = estimator._reading.roles(target or model.target)
    stored = None if unweighted else model.weight and model.weight.strip()
    if name := weight or stored:
        roles[name] = "number"
    file = open_data(path, read, roles)
    file.require([name for name in (target, weight) if name])

    def present(name: str | None) -> str | None:
        return name if name in file.schema else None

    return Labelled(file, target or file.target or present(model.target), weight or present(stored))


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
