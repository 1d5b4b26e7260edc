"""Training and scoring on a Dask cluster. It needs the extra ``dask``."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

try:
    import dask.array
    from dask.delayed import delayed
    from distributed import get_client
except ImportError as error:
    raise ImportError(
        "factorwood.distributed needs Dask; install factorwood with its extra 'dask'"
    ) from error

from .._auto import _Auto
from .._base import Estimator
from .._boost import _Boost
from .._forest import _Forest
from .._iterative import Iterative
from .._running import seed
from . import _auto, _boost, _forest, _lists, _rounds
from ._shards import Part, partition_in_errors, split

__all__ = ["fit", "predict", "recommend"]


def fit(
    estimator: Any, X: Any, y: Any = None, *, client: Any = None, sample_weight: Any = None
) -> Any:
    """Fit an FM, an FFM, a neural model, a forest, boosted trees or a blend on a cluster.

    The same shards and seed give the same model, whatever the workers and whichever of them fail.
    No row passes through this process.

    Parameters
    ----------
    estimator : estimator
        Its ``n_jobs`` is the number of threads of each task.
    X : folder, list or glob of files, or Dask frame
        Each file or partition is a shard. Every worker must reach the files by these paths.
    y : str or Dask series
        The target's column, or a series with the partitions of ``X``. libsvm and libffm files
        have their own.
    client : distributed.Client, optional
        The default is the current one.
    sample_weight : str or Dask series, optional

    Returns
    -------
    estimator
        The one given, now an ordinary fitted estimator.
    """
    if isinstance(estimator, Iterative):
        train = _rounds.fit
    elif isinstance(estimator, _Forest):
        train = _forest.fit
    elif isinstance(estimator, _Boost):
        train = _boost.fit
    elif isinstance(estimator, _Auto):
        train = _auto.fit
    else:
        raise TypeError(
            f"{type(estimator).__name__} has no distributed form; the FM, FFM, neural models, "
            "forests, boosted trees and blends have. Fit it on one machine, and score with "
            "factorwood.distributed.predict"
        )
    seeded = clone(estimator).set_params(random_state=seed(estimator.random_state), verbose=False)
    with estimator._running() as run:
        client = _client(client)
        parts = split(X, y, sample_weight, estimator._roles(), client)
        return estimator._set_fitted(train(seeded, parts, client, run))


def predict(estimator: Any, X: Any, *, client: Any = None, method: str = "predict") -> Any:
    """Predict each file or partition on a worker, with any fitted model.

    Parameters
    ----------
    estimator : estimator
    X : folder, list or glob of files, or Dask frame
    client : distributed.Client, optional
        The default is the current one.
    method : {"predict", "predict_proba"}, default="predict"

    Returns
    -------
    dask.array.Array
        One block for each shard, in order. The workers start on it at once and keep it;
        ``compute()`` brings it here.
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be one of factorwood's, got {type(estimator).__name__}")
    if method not in ("predict", "predict_proba") or not hasattr(estimator, method):
        known = '"predict" or "predict_proba"' if is_classifier(estimator) else '"predict"'
        raise ValueError(f"method must be {known}, got {method!r}")
    outputs = estimator._fitted.outputs
    shape = (np.nan, outputs) if method == "predict_proba" else (np.nan,)
    labels = getattr(estimator, "classes_", None) if method == "predict" else None
    dtype = np.dtype(np.float64) if labels is None else labels.dtype
    shared = delayed(estimator, traverse=False)
    client = _client(client)
    parts = split(X, None, None, estimator._reading.wanted or (), client)
    scored = [delayed(_score)(shared, method, part) for part in parts]
    blocks = [dask.array.from_delayed(block, shape, dtype) for block in scored]
    return client.persist(dask.array.concatenate(blocks, allow_unknown_chunksizes=True))


def recommend(
    estimator: Any, users: Any = None, n: int = 10, *, client: Any = None, **options: Any
) -> Any:
    """Make each partition's lists on a worker, with a recommender or a rating model.

    Parameters
    ----------
    estimator : estimator
    users : Dask series or frame, list or glob of files, or sequence of ids, optional
        A table has one column, or that of the users under its name in training. A user gets one
        list in each partition that has the user. By default, every known user gets one. A list
        of strings holds ids, unless each is the path of a file.
    n : int, default=10
    client : distributed.Client, optional
        The default is the current one.
    **options
        Those of the estimator's ``recommend``, such as ``candidates`` and ``exclude``.

    Returns
    -------
    dask.dataframe.DataFrame
        ``user``, ``item``, ``score`` and ``rank``. The workers start on it at once and keep it.
    """
    if not isinstance(estimator, Estimator) or not hasattr(estimator, "recommend"):
        raise TypeError(
            f"estimator must be a recommender or a rating model, got {type(estimator).__name__}"
        )
    return _lists.lists(estimator, users, n, options, _client(client))


def _score(estimator: Any, method: str, part: Part) -> Any:
    with partition_in_errors(part):
        return getattr(estimator, method)(part.X)


def _client(client: Any) -> Any:
    try:
        return get_client() if client is None else client
    except ValueError:
        raise ValueError("there is no Dask client; start one, or pass client=") from None
