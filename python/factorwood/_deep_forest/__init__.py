"""Deep forests and their window scanners."""

from .cascade import DeepForestClassifier, DeepForestRegressor
from .scanners import CRFScanner, MultiGrainedScanner

__all__ = ["CRFScanner", "DeepForestClassifier", "DeepForestRegressor", "MultiGrainedScanner"]
