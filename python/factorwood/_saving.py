"""Opening a model file, and storing the estimator's constructor arguments in it.

The arguments are JSON. What JSON can't tell apart is an object with one key: ``tuple``, ``dict``,
``float`` or ``estimator``.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from . import _core
from ._registry import estimator_class

# These suit the machine that fitted the model, and not the one that opens it.
_LOCAL = ("n_jobs", "verbose")


def arguments_json(estimator: BaseEstimator) -> str:
    return json.dumps(_arguments(estimator))


def changed_arguments(estimator: BaseEstimator, model: _core.Model) -> list[str]:
    """The parameters that are no longer those which the model was fitted with."""
    stored = json.loads(model.arguments or model.params)
    was, now = _arguments(_construct(type(estimator), stored)), _arguments(estimator)
    return [name for name in now if now[name] != was[name]]


def with_arguments(model: _core.Model, earlier: _core.Model, **changes: Any) -> _core.Model:
    """``model`` with the arguments of the one that it was made from, and these changes."""
    if earlier.arguments is None and not changes:
        return model
    stored = json.loads(earlier.arguments or earlier.params)
    return model.with_arguments(json.dumps(stored | {n: _encode(v) for n, v in changes.items()}))


def _arguments(estimator: BaseEstimator) -> dict[str, Any]:
    params = estimator.get_params(deep=False)
    return {name: _encode(value) for name, value in params.items() if name not in _LOCAL}


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, BaseEstimator):
        return {"estimator": [type(value).__name__, _arguments(value)]}
    if isinstance(value, Mapping):
        return {"dict": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if isinstance(value, Iterable):
        items = [_encode(item) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    # A random generator has moved on since the fit, so there is nothing to keep.
    return None


def _decode(value: Any) -> Any:
    import factorwood

    match value:
        case list():
            return [_decode(item) for item in value]
        case {"tuple": list(items)}:
            return tuple(_decode(items))
        case {"dict": list(pairs)}:
            return dict(_decode(pairs))
        case {"float": str(text)}:
            return float(text)
        case {"estimator": [str(name), dict(arguments)]} if name in factorwood.__all__:
            return _construct(getattr(factorwood, name), arguments)
        case {"by_label": list(pairs)}:
            return dict(pairs)
    return value


def _construct(kind: Any, arguments: dict[str, Any]) -> Any:
    known = kind._get_param_names()
    return kind(**{name: _decode(value) for name, value in arguments.items() if name in known})


def estimator_of(model: _core.Model) -> Any:
    """A model that was fitted in Rust has no arguments, and gives the core's parameters instead."""
    kind = estimator_class(model.kind, model.classes is not None)
    try:
        estimator = _construct(kind, json.loads(model.arguments or model.params))
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"cannot open the model: its parameters are damaged ({error})") from None
    return estimator._set_model(model)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model file that was saved from Python, Rust or the command line.

    No code from the file is run, and all of it is checked.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Fitted, and of the class that was saved. ``n_jobs`` and ``verbose`` have their defaults.

    Examples
    --------
    >>> import os, tempfile
    >>> import factorwood as fw
    >>> model = fw.FMRegressor(rank=4).fit([[0.0], [1.0], [2.0]], [1.0, 2.0, 3.0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(os.path.join(folder, "line.fw"))
    ...     fw.load(os.path.join(folder, "line.fw"))
    FMRegressor(rank=4)
    """
    try:
        return estimator_of(_core.Model.load(path))
    except ValueError as error:
        raise type(error)(f"{os.fsdecode(path)}: {error}") from None
