"""A bar chart of feature importances."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._forest import _Forest
from .._iterative import Iterative
from ._axes import axes, check_top, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {
    "impurity": ("feature_importances_", "share of the decrease of impurity"),
    "permutation": ("oob_importances_", "rise of the out-of-bag error when shuffled"),
}


def importances(
    model: Any,
    *,
    kind: Literal["impurity", "permutation"] = "impurity",
    top: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bar for each of the most important columns.

    Parameters
    ----------
    model : fitted estimator with ``feature_importances_``
    kind : {"impurity", "permutation"}, default="impurity"
        For a forest; the second needs ``oob_importance=True``. The FM's family has one measure.
    top : int, default=20
        The maximum number of columns to draw.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import factorwood as fw
    >>> model = fw.ForestRegressor().fit([[0.0, 1.0], [0.0, 2.0], [0.0, 3.0]], [1.0, 2.0, 3.0])
    >>> [label.get_text() for label in fw.plot.importances(model).get_yticklabels()]
    ['x1', 'x0']
    """
    check_is_fitted(model)
    if kind not in _MEASURES:
        raise ValueError(f'kind must be "impurity" or "permutation", got {kind!r}')
    check_top(top)
    attribute, label = _MEASURES[kind]
    if isinstance(model, Iterative):
        attribute, label = "feature_importances_", "share of the change of the score when shuffled"
    if isinstance(model, _Forest | Iterative):
        # A sparse input may be far wider than the columns that occur in it.
        out_of_bag = {"out_of_bag": True} if attribute == "oob_importances_" else {}
        try:
            found = model._importances(**out_of_bag)
        except AttributeError as error:
            raise ValueError(str(error)) from None
    elif hasattr(model, attribute):
        found = list(enumerate(getattr(model, attribute)))
    else:
        raise TypeError(f"a {type(model).__name__} has no {attribute}")
    shown = sorted(found, key=lambda entry: -entry[1])[:top]
    names = getattr(model, "feature_names_in_", None)
    labels = [f"x{at}" if names is None else literal(names[at]) for at, _ in shown]

    ax = axes(ax)
    ax.barh(np.arange(len(shown)), [value for _, value in shown], tick_label=labels)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel(label)
    ax.set_title(type(model).__name__)
    return ax
