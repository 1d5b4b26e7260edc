"""Boosted trees, factorization machines, recommenders and deep forests for CPUs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._core import __version__ as __version__

# Imported for its hook: a fork must be noticed even if it comes before any other use.
from ._forks import require_polars as _require_polars  # noqa: F401

if TYPE_CHECKING:
    from ._auto import AutoClassifier as AutoClassifier
    from ._auto import AutoRegressor as AutoRegressor
    from ._boost import BoostClassifier as BoostClassifier
    from ._boost import BoostRegressor as BoostRegressor
    from ._deep_forest import CRFScanner as CRFScanner
    from ._deep_forest import DeepForestClassifier as DeepForestClassifier
    from ._deep_forest import DeepForestRegressor as DeepForestRegressor
    from ._deep_forest import MultiGrainedScanner as MultiGrainedScanner
    from ._files import read as read
    from ._files import scan as scan
    from ._fm import FMClassifier as FMClassifier
    from ._fm import FMRegressor as FMRegressor
    from ._forest import ForestClassifier as ForestClassifier
    from ._forest import ForestRegressor as ForestRegressor
    from ._lars import lars_path as lars_path
    from ._neural import DeepFMClassifier as DeepFMClassifier
    from ._neural import DeepFMRegressor as DeepFMRegressor
    from ._neural import FFMClassifier as FFMClassifier
    from ._neural import FFMRegressor as FFMRegressor
    from ._neural import WideDeepClassifier as WideDeepClassifier
    from ._neural import WideDeepRegressor as WideDeepRegressor
    from ._ratings import ACCAMS as ACCAMS
    from ._ratings import AWMF as AWMF
    from ._ratings import MRMF as MRMF
    from ._ratings import PMF as PMF
    from ._ratings import RSVD as RSVD
    from ._recommender import Recommender as Recommender
    from ._saving import load as load
    from ._screening import FeatureScreener as FeatureScreener

# Each public name and its module. They are imported on first use, so that the command line
# answers at once.
_HOMES = {
    "AutoClassifier": "_auto",
    "AutoRegressor": "_auto",
    "FMClassifier": "_fm",
    "FMRegressor": "_fm",
    "ForestClassifier": "_forest",
    "ForestRegressor": "_forest",
    "BoostClassifier": "_boost",
    "BoostRegressor": "_boost",
    "DeepFMClassifier": "_neural",
    "DeepFMRegressor": "_neural",
    "FFMClassifier": "_neural",
    "FFMRegressor": "_neural",
    "WideDeepClassifier": "_neural",
    "WideDeepRegressor": "_neural",
    "CRFScanner": "_deep_forest",
    "DeepForestClassifier": "_deep_forest",
    "DeepForestRegressor": "_deep_forest",
    "MultiGrainedScanner": "_deep_forest",
    "FeatureScreener": "_screening",
    "lars_path": "_lars",
    "load": "_saving",
    "read": "_files",
    "scan": "_files",
    "ACCAMS": "_ratings",
    "AWMF": "_ratings",
    "MRMF": "_ratings",
    "PMF": "_ratings",
    "RSVD": "_ratings",
    "Recommender": "_recommender",
}
_MODULES = ("datasets", "distributed", "metrics", "plot")

__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return value


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES, "__version__"])
