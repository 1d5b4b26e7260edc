"""The extension module. Inputs are the tagged tuples of ``_inputs``; parameters are JSON."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Spec = tuple[Any, ...]
_Floats = NDArray[np.float64]

__version__: str

def simd_name() -> str: ...

class Run:
    threads: int
    def __init__(
        self,
        threads: int,
        progress: Callable[[str, int, int | None, float | None], None] | None = None,
    ) -> None: ...
    def report(self, stage: str, done: int, total: int | None) -> None: ...

class Dataset:
    rows: int
    warnings: list[str]
    is_named: bool
    classes: list[Any] | None
    def columns(self) -> list[tuple[str, str, bool]]: ...
    def add_validation(self, examples: _Spec, run: Run) -> None: ...

class Builder:
    def __init__(self, classify: bool, encoding: str) -> None: ...
    def set_classes(self, labels: _Spec) -> None: ...
    def push(self, examples: _Spec, run: Run) -> None: ...
    def finish(self, run: Run) -> Dataset: ...
    def finish_with(self, examples: _Spec, run: Run) -> Dataset: ...

class Model:
    kind: str
    params: str
    note: str | None
    classes: list[Any] | None
    target: str | None
    is_sparse: bool
    is_named: bool
    input_width: int
    outputs: int
    def __init__(self, data: bytes) -> None: ...
    @staticmethod
    def load(path: str | os.PathLike[str]) -> Model: ...
    def save(self, path: str | os.PathLike[str], resumable: bool, seen: bool) -> None: ...
    def predict(self, data: _Spec, run: Run) -> tuple[_Floats, list[tuple[int, int]]]: ...
    def more_rows(self) -> Builder: ...
    def with_note(self, note: str) -> Model: ...
    def columns(self) -> list[tuple[str, str, bool]]: ...
    def fields(self) -> list[tuple[str, int, int]]: ...
    def categories(self, field: int) -> list[Any]: ...

# Factorization machines

# Neural models

# Rating models

# Forests

# LARS, screening and deep forests

# Text files
