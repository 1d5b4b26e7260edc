"""Every model, with settings that fit quickly. The contract suite runs on each entry."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier

import factorwood as fw

# Models that take any features.
FEATURE_MODELS = [
    fw.FMClassifier(rank=8, max_epochs=10, random_state=0),
    fw.FMRegressor(rank=8, max_epochs=10, random_state=0),
    fw.FFMClassifier(rank=4, max_epochs=10, random_state=0),
    fw.FFMRegressor(rank=4, max_epochs=10, random_state=0),
    fw.DeepFMClassifier(rank=4, hidden_layers=(16,), max_epochs=10, random_state=0),
    fw.DeepFMRegressor(rank=4, hidden_layers=(16,), dropout=0.1, max_epochs=10, random_state=0),
    fw.WideDeepClassifier(rank=4, hidden_layers=(16,), max_epochs=10, random_state=0),
    fw.WideDeepRegressor(rank=4, hidden_layers=(16,), max_epochs=10, random_state=0),
    fw.DeepForestClassifier(10, max_levels=3, random_state=0),
    fw.DeepForestRegressor(10, max_levels=3, feature_screening=True, random_state=0),
    fw.ForestClassifier(20, oob_score=True, oob_importance=True, random_state=0),
    fw.ForestRegressor(20, kind="extra", random_state=0),
    fw.BoostClassifier(60, learning_rate=0.2, n_folds=3, random_state=0),
    fw.BoostRegressor(60, learning_rate=0.2, n_folds=1, random_state=0),
    fw.AutoClassifier("low", random_state=0),
    fw.AutoRegressor("low", random_state=0),
]

# Models that take a user and an item.
RATING_MODELS = [
    fw.PMF(rank=4, max_epochs=30, random_state=0),
    fw.RSVD(rank=4, max_epochs=10, random_state=0),
    fw.ACCAMS(n_stencils=5, random_state=0),
    fw.AWMF(rank=4, max_epochs=15, covariates="patterns", random_state=0),
    fw.MRMF(ranks=(2, 4), max_epochs=10, random_state=0),
]

MODELS = FEATURE_MODELS + RATING_MODELS


def each(models):
    """Run a test on a fresh copy of each model, as its `model` fixture."""
    names = [f"{type(model).__name__}-{at}" for at, model in enumerate(models)]
    return pytest.mark.parametrize("model", models, ids=names, indirect=True)


def is_rating_model(model):
    return any(type(model) is type(other) for other in RATING_MODELS)


def frame_for(model, rows=600, part=0):
    """A synthetic frame that the model can learn, whose target is the column `y`."""
    if is_rating_model(model):
        ratings = fw.datasets.make_ratings(rows, n_users=40, n_items=30, part=part)
        return ratings.rename({"rating": "y"})
    rng = np.random.default_rng(part)
    city, size = rng.integers(6, size=rows), rng.normal(300, 100, rows).round(2)
    signal = (city % 3 - 1) + (size - 300) / 100 + rng.normal(0, 0.3, rows)
    return pl.DataFrame(
        {
            "city": np.array(["Oslo", "Lima", "Köln", "Pune", "Baku", "Cork"])[city],
            "shop_id": rng.integers(20, size=rows),
            "size": size,
            "age": pl.Series(rng.integers(18, 80, rows)).scatter(range(0, rows, 9), None),
            "y": np.where(signal > 0, "yes", "no") if is_classifier(model) else signal.round(3),
        }
    )


def scores(model, X):
    """Class probabilities, or a column of values."""
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)[:, None]


def refit(model, X, y="y", **params):
    return clone(model).set_params(**params).fit(X, y)
