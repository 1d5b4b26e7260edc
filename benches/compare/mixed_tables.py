"""The twelve mixed tables, and the test loss that the comparisons on them share."""

import json
from dataclasses import dataclass

from harness import data

# isort: split
import numpy as np
import polars as pl
from sklearn.metrics import log_loss, root_mean_squared_error

import factorwood as fw

# The test loss of CatBoost 1.2.10 at its defaults, with text as categories and dates as numbers.
CATBOOST = {
    "amazon": 0.14968,
    "bank": 0.29607,
    "telco": 0.4025,
    "shoppers": 0.21744,
    "card_default": 0.43687,
    "shelter": 0.93657,
    "wine": 1.042,
    "games": 1.2035,
    "bikes": 37.296,
    "ames": 20488,
    "salaries": 9936,
    "rentals": 0.42511,
}


@dataclass
class Table:
    """A table whose target is ``label``. Every tool is told which columns are ``categorical``."""

    name: str
    is_regression: bool
    categorical: list[str]
    train: pl.DataFrame
    test: pl.DataFrame

    def fit(self, classifier, regressor, **parameters):
        """The one of two factorwood estimators that suits the task, fitted to the training rows."""
        kind = regressor if self.is_regression else classifier
        return kind(categorical=self.categorical or None, **parameters).fit(self.train, "label")

    def loss(self, model, features=None):
        """RMSE or log loss on the test rows, which a peer gets as its own ``features``."""
        features = self.test.drop("label") if features is None else features
        labels = self.test["label"].to_numpy()
        if self.is_regression:
            return root_mean_squared_error(labels, model.predict(features))
        return log_loss(labels, model.predict_proba(features), labels=model.classes_)


def load(name):
    entry = json.loads(data("mixed/manifest.json").read_text())[name]
    train, test = (fw.read(data(f"mixed/{name}-{part}.csv.gz")) for part in ("train", "test"))
    return Table(name, entry["task"] == "regression", entry["categorical"], train, test)


def tables():
    return map(load, CATBOOST)


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))
