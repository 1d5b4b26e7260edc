"""What the plots share: their axes, their labels and the check of ``top``."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes(ax: Axes | None) -> Axes:
    """``ax``, or the axes of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('plots need matplotlib: pip install "factorwood[plot]"') from error
    return pyplot.subplots(layout="constrained")[1]


def literal(text: str) -> str:
    """Text that matplotlib won't read as a formula."""
    return text.replace("$", r"\$")


def check_top(top: object) -> None:
    if not isinstance(top, numbers.Integral) or top < 1:
        raise ValueError(f"top must be a positive integer, got {top!r}")
