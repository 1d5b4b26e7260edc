"""What every call into the core needs: threads, a progress bar, a seed and parameters."""

from __future__ import annotations

import json
import numbers
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import _core
from ._files.runtime import cores, default_threads, useful_threads
from ._inputs.columns import label_key

RandomState = int | np.random.RandomState | np.random.Generator | None


def thread_count(n_jobs: int | None) -> int:
    """Follows joblib: -1 is every core, -2 all but one."""
    if n_jobs is None:
        return default_threads()
    if not isinstance(n_jobs, numbers.Integral):
        raise TypeError(f"n_jobs must be an integer or None, got {n_jobs!r}")
    if n_jobs == 0 or n_jobs > 4096:
        raise ValueError(f"n_jobs must be from 1 to 4096, negative or None, got {n_jobs}")
    return useful_threads(int(n_jobs if n_jobs > 0 else max(1, cores() + 1 + n_jobs)))


def seed(random_state: RandomState) -> int:
    """An integer is the core's seed as it is, so Rust and Python fit the same model."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))
    if not isinstance(random_state, numbers.Integral):
        raise TypeError(
            f"random_state must be an integer, a numpy generator or None, got {random_state!r}"
        )
    if not 0 <= random_state < 2**64:
        raise ValueError(f"random_state must be from 0 to 2**64 - 1, got {random_state}")
    return int(random_state)


def to_json(params: Mapping[str, Any]) -> str:
    """Parameters for the core, which checks their types and ranges."""

    def plain(value: object) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, range):
            return list(value)
        raise TypeError

    entries = []
    for name, value in params.items():
        try:
            entries.append(f'"{name}":{json.dumps(value, allow_nan=False, default=plain)}')
        except TypeError:
            raise TypeError(f"{name} can't be of type {type(value).__name__}: {value!r}") from None
        except ValueError:
            raise ValueError(f"{name} must be finite, got {value!r}") from None
    return "{" + ",".join(entries) + "}"


def class_weights(class_weight: Mapping[Any, float] | str | None) -> Any:
    """``class_weight`` as the core's ``ClassWeight``."""
    if isinstance(class_weight, Mapping):
        labels = (label.decode() if isinstance(label, bytes) else label for label in class_weight)
        return {"by_label": list(zip(map(label_key, labels), class_weight.values(), strict=True))}
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    raise (ValueError if isinstance(class_weight, str) else TypeError)(
        f'class_weight must be "balanced", a dict or None, got {class_weight!r}'
    )


class Bar:
    """One progress bar on stderr, which follows the work from stage to stage."""

    def __init__(self, delay: float) -> None:
        self._delay = delay
        self._bar: Any = None

    def __call__(self, stage: str, done: int, total: int | None, loss: float | None) -> None:
        if self._bar is None or self._bar.desc != stage or done < self._bar.n:
            from tqdm import tqdm

            if self._bar is not None:
                self._delay = max(0.0, self._delay - self._bar.format_dict["elapsed"])
            self.close()
            counts = "{n:,}" if total is None else "{bar} {n:,}/{total:,}"
            self._bar = tqdm(
                desc=stage,
                total=total,
                leave=False,
                delay=self._delay,
                miniters=0,
                dynamic_ncols=True,
                bar_format="{desc} " + counts + " [{elapsed}{postfix}]",
            )
        if loss is not None:
            self._bar.set_postfix_str(f"loss {loss:.4g}", refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def running(n_jobs: int | None, verbose: bool | int | None) -> Iterator[_core.Run]:
    """By default a bar appears after a second, on a terminal or in a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    shown = watched if verbose is None else verbose
    bar = Bar(delay=1.0 if verbose is None else 0.0) if shown else None
    try:
        yield _core.Run(thread_count(n_jobs), bar)
    finally:
        if bar is not None:
            bar.close()
