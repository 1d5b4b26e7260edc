"""Plots of fitted models. They need matplotlib: ``pip install "factorwood[plot]"``.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

from ._cascade import lars_path, levels
from ._contributions import contributions
from ._importances import importances
from ._training import history, stages

__all__ = [
    "contributions",
    "history",
    "importances",
    "lars_path",
    "levels",
    "stages",
]
