"""What the deep forest's classifier and regressor share."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import _core
from .._base import Estimator
from .._boost import BoostClassifier, BoostRegressor
from .._explaining import by_position
from .._forest import ForestClassifier, ForestRegressor
from .._inputs import Source
from .._running import RandomState, class_weights, seed, to_json
from .scanners import CRFScanner, MultiGrainedScanner, Scanner

Learner = str | ForestClassifier | ForestRegressor | BoostClassifier | BoostRegressor

_CORE_PARAMS = (
    "n_estimators",
    "max_levels",
    "cv",
    "stop_on",
    "validation_fraction",
    "confidence_screening",
    "error_fraction",
    "max_growth",
    "calibrate",
    "average_levels",
    "scan_schedule",
    "whitening",
    "refit",
)
_LEVELS_SCHEMA = {
    "level": pl.Int64,
    "rows": pl.Int64,
    "features": pl.Int64,
    "trees": pl.Int64,
    "threshold": pl.Float64,
    "leaving": pl.Int64,
    "score": pl.Float64,
    "loss": pl.Float64,
}


def as_scanner(value: Any) -> Scanner:
    """``value`` as a scanner. Models fitted in Rust and papers' configurations give a dict."""
    match value:
        case Scanner():
            return value
        case {"crf": dict(params)}:
            return CRFScanner._from_core(params)
        case {"multi_grained": dict(params)}:
            return MultiGrainedScanner._from_core(params)
    raise TypeError(
        f"scanner must be a CRFScanner, a MultiGrainedScanner or a list of them, got {value!r}"
    )


def _learner_spec(learner: Any) -> tuple[str, str]:
    """A learner for the core: "forest" or "boost" with its parameters, or a forest's named kind."""
    match learner:
        case "boost":
            return "boost", "{}"
        case str():
            return "named", to_json({"learners": learner})
        case ForestClassifier() | ForestRegressor():
            return "forest", to_json(learner._params(0))
        case BoostClassifier() | BoostRegressor():
            return "boost", learner._params(0, [])
        case {"forest": dict(params)} | {"boost": dict(params)}:
            return next(iter(learner)), json.dumps(params)
    raise TypeError(
        'learners must list "random", "extra", "completely_random", "boost", or factorwood\'s '
        f"forests and boosted trees, got {learner!r}"
    )


class DeepForest(Estimator):
    _kind = "deep-forest"
    learners: Sequence[Learner] | None
    feature_screening: bool | str
    scanner: Scanner | Sequence[Scanner] | None
    random_state: RandomState

    @property
    def levels_(self) -> pl.DataFrame:
        """One row for each level; the class's docstring names the columns."""
        rows = [(at, *level) for at, level in enumerate(_core.cascade_levels(self._fitted), 1)]
        return pl.DataFrame(
            dict(zip(_LEVELS_SCHEMA, zip(*rows, strict=True), strict=True)), _LEVELS_SCHEMA
        )

    @property
    def learners_(self) -> pl.DataFrame:
        """``level``, ``learner`` ("forest", "boost" or "linear") and its ``weight`` there."""
        levels = enumerate(_core.cascade_learners(self._fitted), 1)
        rows = [(at, *learner) for at, learners in levels for learner in learners]
        schema = {"level": pl.Int64, "learner": pl.String, "weight": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each input column's share of the decrease in impurity."""
        return by_position(self._fitted, _core.cascade_importances(self._fitted))

    def _scanners(self) -> list[Scanner]:
        given = [] if self.scanner is None else self.scanner
        return [as_scanner(one) for one in (given if isinstance(given, list | tuple) else [given])]

    def _flatten(self, X: Any) -> Any:
        return self._scanners()[0]._flatten(X) if getattr(X, "ndim", 0) > 2 and self.scanner else X

    def _first_source(self, X: Any, y: Any, sample_weight: Any, threads: int) -> Source:
        return super()._first_source(self._flatten(X), y, sample_weight, threads)

    def _source(self, X: Any, y: Any, sample_weight: Any, run: _core.Run) -> Source:
        return super()._source(self._flatten(X), y, sample_weight, run)

    def _fit(self, dataset: _core.Dataset, run: _core.Run) -> _core.Model:
        params = {name: getattr(self, name) for name in _CORE_PARAMS if hasattr(self, name)}
        screening = self.feature_screening
        if isinstance(screening, bool | np.bool_):
            screening = "once" if screening else "off"
        params["feature_screening"] = screening
        params["class_weight"] = class_weights(getattr(self, "class_weight", None))
        params["random_state"] = seed(self.random_state)
        learners = [] if self.learners is None else self.learners
        if not isinstance(learners, list | tuple):
            raise TypeError(f"learners must be a list, got {learners!r}")
        return _core.fit_deep_forest(
            dataset,
            to_json(params),
            [scanner._core_spec() for scanner in self._scanners()],
            [_learner_spec(learner) for learner in learners],
            run,
        )
