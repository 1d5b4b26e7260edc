"""DeepFM, Wide & Deep and field-aware factorization machines."""

from .deepfm import DeepFMClassifier, DeepFMRegressor
from .ffm import FFMClassifier, FFMRegressor
from .wide_deep import WideDeepClassifier, WideDeepRegressor

__all__ = [
    "DeepFMClassifier",
    "DeepFMRegressor",
    "FFMClassifier",
    "FFMRegressor",
    "WideDeepClassifier",
    "WideDeepRegressor",
]
