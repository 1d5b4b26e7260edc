"""Readings of the gcForestS paper: the mean test accuracy of three seeds."""

from statistics import mean

from harness import THREADS, data, main, table  # isort: skip

import numpy as np
from forest import frames

import factorwood as fw

SEEDS = range(3)
LITERAL = {"feature_screening": "every_level", "refit": False}


def accuracy(rows, shape=None, **changes):
    """The accuracy of ``gcforest-s`` with some parameters changed, in %."""
    X, y, X_test, y_test = rows
    models = (
        fw.DeepForestClassifier.from_paper(
            "gcforest-s", shape, random_state=seed, n_jobs=THREADS, **changes
        )
        for seed in SEEDS
    )
    return f"{100 * mean(model.fit(X, y).score(X_test, y_test) for model in models):.2f}"


def tables():
    """Tables"""
    readings = {
        "Literal: half of the features at every level": LITERAL,
        "All features (`gcforest-cs`)": {"feature_screening": "off", "refit": False},
        "All features, and a forest of all the rows": {"feature_screening": "off"},
        "The same, and a linear vector if it is short (`gcforest-s`)": {},
    }
    sets = [(train, "label", test, "label") for train, test in map(frames, ("letter", "adult"))]
    rows = [[name, *(accuracy(one, **how) for one in sets)] for name, how in readings.items()]
    table(["Reading", "letter", "adult"], rows)


def signals():
    """sEMG"""
    stored = np.load(data("signals/semg.npz"))
    rows = [stored[name] for name in ("X_train", "y_train", "X_test", "y_test")]

    def distances(**more):
        return LITERAL | {"scanner": fw.CRFScanner(3000, paper_form=True, **more)}

    readings = {
        "Literal: sums of distances, in windows of 187": distances(),
        "Distances to 512 centres": distances(n_centers=512),
        "Distances in windows of 12": distances(window=12),
        "Normalised windows of 187, and the triangle code": LITERAL,
        "The same, and a forest of all the rows (`gcforest-s`)": {},
        "The same in windows of 12": {"scanner": fw.CRFScanner(3000, n_centers=128)},
    }
    table(["Reading", "semg"], [[k, accuracy(rows, 3000, **how)] for k, how in readings.items()])


if __name__ == "__main__":
    main(tables, signals)
