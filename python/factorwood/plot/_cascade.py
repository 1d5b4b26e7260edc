"""Plots of a least-angle path, and of the levels of a deep forest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from ._axes import axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def lars_path(
    path: tuple[Any, Sequence[int], Any],
    *,
    names: Sequence[str] | None = None,
    top: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw each coefficient as alpha falls. With several targets, a feature's line is their norm.

    Parameters
    ----------
    path : tuple
        The result of :func:`factorwood.lars_path`.
    names : list of str, optional
        The features' names; ``x0``, ``x1`` and so on by default.
    top : int, default=10
        How many of the first features to enter get a colour and a name. The others are grey.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import load_diabetes
    >>> len(fw.plot.lars_path(fw.lars_path(*load_diabetes(return_X_y=True))).lines)
    10
    """
    if not isinstance(path, tuple | list) or len(path) != 3 or np.ndim(path[2]) not in (2, 3):
        raise TypeError("path must be the (alphas, active, coefs) that lars_path returns")
    alphas, coefs = np.asarray(path[0]), np.asarray(path[2])
    lines = coefs if coefs.ndim == 2 else np.linalg.norm(coefs, axis=0)
    names = [f"x{j}" for j in range(len(lines))] if names is None else list(names)
    if len(names) != len(lines):
        raise ValueError(f"the path has {len(lines)} features, and names has {len(names)}")
    entered = sorted(np.flatnonzero(lines.any(axis=1)), key=lambda j: np.argmax(lines[j] != 0))
    ax = axes(ax)
    for rank, j in enumerate(entered):
        if rank < top:
            ax.plot(alphas, lines[j], label=literal(str(names[j])))
        else:
            ax.plot(alphas, lines[j], color="0.8", linewidth=0.7, zorder=1)
    ax.xaxis.set_inverted(True)
    ax.set(xlabel="alpha", ylabel="coefficient" if coefs.ndim == 2 else "norm of the coefficients")
    if entered and top > 0:
        ax.legend(fontsize="small")
    return ax


def levels(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the training rows that leave a deep forest at each level, and its score so far.

    The score is that of ``levels_``: held out, but a little optimistic from level 2 on.

    Parameters
    ----------
    model : fitted DeepForestClassifier or DeepForestRegressor
    ax : matplotlib axes, optional
        The bars are drawn on it, and the score on a twin axis.

    Examples
    --------
    >>> import factorwood as fw
    >>> from sklearn.datasets import load_iris
    >>> model = fw.DeepForestClassifier(20).fit(*load_iris(return_X_y=True))
    >>> fw.plot.levels(model).get_ylabel()
    'rows leaving'
    """
    check_is_fitted(model)
    if not hasattr(model, "levels_"):
        raise TypeError(f"only a deep forest has levels, got {type(model).__name__}")
    frame, ax = model.levels_, axes(ax)
    numbers, leaving, scores = (frame[name].to_numpy() for name in ("level", "leaving", "score"))
    ax.bar_label(ax.bar(numbers, leaving, color="0.75"), fmt="{:,.0f}")
    ax.set(xticks=numbers, xlabel="level", ylabel="rows leaving", title=type(model).__name__)
    twin = ax.twinx()
    twin.plot(numbers, scores, marker="o", color="C0")
    # Bars fill the lower half and the line the upper. A minimum span keeps tiny changes small.
    span = max(np.ptp(scores), 0.01)
    ax.set_ylim(0, 2 * leaving.max())
    twin.set_ylim(scores.max() - 2.4 * span, scores.max() + 0.2 * span)
    twin.ticklabel_format(axis="y", useOffset=False)
    twin.set_ylabel(f"held-out {'accuracy' if is_classifier(model) else 'R²'}", color="C0")
    return ax
