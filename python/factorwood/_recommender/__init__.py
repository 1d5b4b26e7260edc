"""The recommender for logs of clicks and purchases."""

from .model import Recommender

__all__ = ["Recommender"]
