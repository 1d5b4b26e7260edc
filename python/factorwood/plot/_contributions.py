"""Plots of contributions: a waterfall for one row, and a swarm of dots for many."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.utils.validation import check_is_fitted

from .._base import Scores
from .._explaining import Explainable
from ._axes import axes, check_top, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DOTS = 2_000
_RISE, _FALL = "tab:red", "tab:blue"


class _Line(NamedTuple):
    """One column, or the sum of those that are not shown."""

    name: str
    contributions: Scores
    cells: Any = None
    """The column's own values, if the input is in memory."""


def contributions(
    model: Any, X: Any, *, label: Any = None, top: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw the columns that move the scores of ``X`` the most, and the sum of the others.

    One row gives a waterfall from the bias to its score. Several give a dot for each row, up to
    2,000 of them; a numeric column's dots go from blue to red as its value rises.

    Parameters
    ----------
    model : fitted estimator with ``contributions``
    X, label
        As for ``model.contributions``.
    top : int, default=10
        The maximum number of columns to draw.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import factorwood as fw
    >>> model = fw.ForestRegressor().fit([[0.0, 1.0], [0.0, 2.0], [0.0, 3.0]], [1.0, 2.0, 3.0])
    >>> [tick.get_text() for tick in fw.plot.contributions(model, [[0.0, 3.0]]).get_yticklabels()]
    ['x1 = 3', 'x0 = 0']
    """
    check_is_fitted(model)
    if not isinstance(model, Explainable):
        raise TypeError(f"a {type(model).__name__} has no contributions")
    check_top(top)
    found = model.contributions(X, label=label)
    if found.shape[0] == 0:
        raise ValueError("found 0 rows, and at least one is needed")
    bias, lines = _lines(model, X, found, top)
    ax = axes(ax)
    names = _waterfall(ax, bias, lines) if found.shape[0] == 1 else _swarm(ax, lines)
    ax.set_yticks(np.arange(len(lines)), [literal(name) for name in names])
    ax.set_ylim(len(lines) - 0.4, -0.6)
    title = type(model).__name__
    if (classes := model._fitted.classes) is not None:
        title += f", class {classes[model._output(label)]}"
    ax.set_title(literal(title))
    return ax


def _lines(model: Explainable, X: Any, found: Any, top: int) -> tuple[float, list[_Line]]:
    """The bias, and the lines to draw in order of their mean size."""
    fields = model._fitted.fields()
    if isinstance(found, pl.DataFrame):
        read = list({position: name for name, position, _ in fields}.items())
        values, bias = found.to_numpy()[:, :-1], found[0, -1]
    else:
        # The input may be far wider than the columns that occur in it.
        names = {position: name for name, position, _ in fields}
        entries, bias = found.tocoo(), found[0, found.shape[1] - 1]
        kept = entries.col < found.shape[1] - 1
        positions, columns = np.unique(entries.col[kept], return_inverse=True)
        parts = (entries.data[kept], (entries.row[kept], columns))
        values = scipy.sparse.csc_array(parts, shape=(found.shape[0], len(positions)))
        read = [(position, names[position]) for position in positions.tolist()]
    order = np.argsort(-abs(values).sum(axis=0), kind="stable")
    lines = [
        _Line(read[at][1], values[:, [at]].sum(axis=1), _cells(model, X, *read[at]))
        for at in order[:top]
    ]
    if others := len(order[top:]):
        name = f"{others} other column" + "s" * (others > 1)
        lines.append(_Line(name, values[:, order[top:]].sum(axis=1)))
    return float(bias), lines


def _cells(model: Explainable, X: Any, position: int, name: str) -> Any:
    """One column of a frame or an array, or None for input of any other kind."""
    if isinstance(X, pl.LazyFrame):
        return None
    if hasattr(X, "columns"):
        return np.asarray(X[name]) if name in list(X.columns) else None
    is_array = isinstance(X, list | np.ndarray) and not model._fitted.is_sparse
    return np.array([row[position] for row in X]) if is_array else None


def _waterfall(ax: Axes, bias: float, lines: list[_Line]) -> list[str]:
    """Bars that lead from the bias, at the bottom, to the score. Gives the lines' labels."""
    steps = np.array([line.contributions[0] for line in lines])
    starts = bias + np.cumsum(steps[::-1])[::-1] - steps
    colours = [_RISE if step > 0 else _FALL for step in steps]
    bars = ax.barh(np.arange(len(lines)), steps, left=starts, color=colours)
    ax.bar_label(bars, [f"{step:+.3g}" for step in steps], padding=3, fontsize="small")
    for end in (bias, bias + steps.sum()):
        ax.axvline(end, color="0.6", linewidth=0.8, zorder=0)
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    ax.set_xlabel(f"from the bias, {bias:.4g}, to the score, {bias + steps.sum():.4g}")
    return [name if cells is None else f"{name} = {_short(cells[0])}" for name, _, cells in lines]


def _short(cell: Any) -> str:
    if cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell)):
        return "(missing)"
    text = f"{cell:g}" if isinstance(cell, float | np.floating) else " ".join(str(cell).split())
    return text if len(text) <= 24 else text[:21] + "..."


def _swarm(ax: Axes, lines: list[_Line]) -> list[str]:
    """A band of dots for each line, which is thicker where they crowd. Gives the lines' labels."""
    rng = np.random.default_rng(0)
    for at, (_, values, cells) in enumerate(lines):
        shown = rng.permutation(len(values))[:_MOST_DOTS]
        x = values[shown]
        bins = ((x - x.min()) / (np.ptp(x) or 1) * 50).astype(int)
        crowding = np.bincount(bins)[bins]
        y = at + rng.uniform(-0.4, 0.4, len(x)) * np.sqrt(crowding / crowding.max())
        shades = _shades(None if cells is None else cells[shown], len(x))
        known = ~np.isnan(shades)
        ax.scatter(x[~known], y[~known], s=8, color="0.55", linewidths=0)
        ax.scatter(x[known], y[known], 8, shades[known], cmap="coolwarm", vmin=0, vmax=1, lw=0)
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    ax.set_xlabel("contribution (blue: a low value; red: a high one)")
    return [line.name for line in lines]


def _shades(cells: Any, rows: int) -> Scores:
    """Each number's rank, from 0 to 1, and NaN for anything else."""
    if cells is None or cells.dtype.kind not in "biuf":
        return np.full(rows, np.nan)
    ranks = pl.Series(cells.astype(float), nan_to_null=True).rank()
    return np.asarray(((ranks - 0.5) / max(ranks.count(), 1)).to_numpy())
