"""Synthetic ratings and quick models, for the tests of the rating models."""

import numpy as np
import polars as pl

import factorwood as fw

FAST = {
    "PMF": {"rank": 4, "max_epochs": 60, "learning_rate": 2},
    "RSVD": {"rank": 4, "max_epochs": 20},
    "ACCAMS": {"n_stencils": 20},
    "AWMF": {"rank": 4, "max_epochs": 25, "covariates": "patterns"},
    "MRMF": {"ranks": (2, 4), "max_epochs": 20, "covariates": "patterns"},
}


def make(name, **params):
    return getattr(fw, name)(**{**FAST[name], "random_state": 0, "n_jobs": 1, **params})


def sample(users=200, items=150):
    """Training and test ratings of a rank-2 model with biases. Users pick what they like."""
    rng = np.random.default_rng(0)
    taste = 0.6 * rng.normal(size=(users, 2)) @ rng.normal(size=(2, items))
    ratings = 3 + 0.4 * rng.normal(size=(users, 1)) + 0.5 * rng.normal(size=items) + taste
    chance = rng.uniform(0.2, 1, items) / (1 + np.exp(-taste))
    user, item = rng.permutation(np.argwhere(rng.random(chance.shape) < chance)).T
    rating = (ratings[user, item] + 0.3 * rng.normal(size=len(user))).round(2)
    rows = pl.DataFrame({"user": user, "item": item, "rating": rating})
    return rows[1500:], rows[:1500]


def rmse(model, rows):
    return float(np.sqrt(np.mean((model.predict(rows) - rows["rating"].to_numpy()) ** 2)))
