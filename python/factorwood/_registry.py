"""The kinds of model, under the names that model files and the command line use."""

from __future__ import annotations

from typing import Any

# Each kind's classifier, if it has one, and its regressor, as names in `factorwood`.
KINDS: dict[str, tuple[str | None, str]] = {
    "fm": ("FMClassifier", "FMRegressor"),
    "ffm": ("FFMClassifier", "FFMRegressor"),
    "wide-deep": ("WideDeepClassifier", "WideDeepRegressor"),
    "deepfm": ("DeepFMClassifier", "DeepFMRegressor"),
    "pmf": (None, "PMF"),
    "rsvd": (None, "RSVD"),
    "accams": (None, "ACCAMS"),
    "awmf": (None, "AWMF"),
    "mrmf": (None, "MRMF"),
    "recommender": (None, "Recommender"),
    "forest": ("ForestClassifier", "ForestRegressor"),
    "boost": ("BoostClassifier", "BoostRegressor"),
    "deep-forest": ("DeepForestClassifier", "DeepForestRegressor"),
    "auto": ("AutoClassifier", "AutoRegressor"),
}

# These are saved like models, but their scores are features.
_SCANNERS = {"crf-scanner": "CRFScanner", "multi-grained-scanner": "MultiGrainedScanner"}


def estimator_class(kind: str, classify: bool) -> Any:
    import factorwood

    name = _SCANNERS.get(kind) or KINDS.get(kind, (None, None))[not classify]
    if name is None:
        raise ValueError(f"there is no {kind} {'classifier' if classify else 'regressor'}")
    return getattr(factorwood, name)
