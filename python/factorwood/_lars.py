"""Least-angle regression."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from . import _core
from ._inputs.batches import as_batch
from ._inputs.columns import plain
from ._running import running, to_json


def lars_path(
    X: Any,
    y: ArrayLike,
    *,
    method: Literal["lar", "lasso"] = "lar",
    max_iter: int = 500,
    alpha_min: float = 0.0,
    max_features: int | None = None,
    penalty_weights: ArrayLike | None = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> tuple[NDArray[np.float64], list[int], NDArray[np.float64]]:
    """The path of least-angle regression or of the lasso, with no centring or scaling.

    With ``r`` the residuals and ``n`` the rows, every active feature has
    ``norm(X[:, j] @ r) / n == alpha * penalty_weights[j]``, and no other has more. A column that is
    collinear with the active ones never enters.

    Parameters
    ----------
    X : array, frame of numbers or sparse matrix of shape (n_samples, n_features)
    y : array of shape (n_samples,) or (n_samples, n_targets)
        Several targets share one active set.
    method : {"lar", "lasso"}, default="lar"
        The lasso drops a feature whose coefficient reaches zero. It takes one target.
    max_iter : int, default=500
        The maximum number of steps.
    alpha_min : float, default=0.0
        The path ends at this alpha.
    max_features : int, optional
        The path ends where more features than this would be active.
    penalty_weights : array of shape (n_features,), optional
        Positive; a feature with a lower weight enters sooner, and one with ``inf`` never.
    n_jobs : int, optional
        Threads; all cores by default. The result doesn't depend on it.
    verbose : bool, optional
        Whether to show a progress bar; by default only on a terminal, for long work.

    Returns
    -------
    alphas : ndarray of shape (n_knots,)
        The penalty at each knot, in decreasing order.
    active : list of int
        The features that are active at the end, in the order in which they entered.
    coefs : ndarray of shape (n_features, n_knots) or (n_targets, n_features, n_knots)
        Between knots, coefficients are linear in alpha.

    Examples
    --------
    >>> import factorwood as fw
    >>> alphas, active, coefs = fw.lars_path([[1, 0], [0, 1], [1, 1]], [3, 1, 4])
    >>> active, coefs[:, -1].round(6).tolist()
    ([0, 1], [3.0, 1.0])
    """
    types = [np.float64, np.float32, np.uint8]
    X = check_array(X, accept_sparse="csr", dtype=types, ensure_all_finite=False, input_name="X")
    targets = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    if len(targets) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows, and y has {len(targets)}")
    weights = [] if penalty_weights is None else np.asarray(penalty_weights, np.float64).tolist()
    if penalty_weights is not None and np.shape(weights) != X.shape[1:]:
        raise ValueError(
            f"penalty_weights must have the shape {X.shape[1:]}, got {np.shape(weights)}"
        )
    params = {
        "method": method,
        "max_iter": max_iter,
        "alpha_min": alpha_min,
        "max_features": max_features,
    }
    data, flat = as_batch(X).spec((), None, False), plain(targets, np.float64).ravel()
    with running(n_jobs, verbose) as run:
        alphas, active, coefs = _core.lars_path(
            data, X.shape[1], flat, to_json(params), weights, run
        )
    coefs = coefs.reshape(len(alphas), *targets.shape[1:], X.shape[1])
    return np.array(alphas), active, np.moveaxis(coefs, 0, -1)
