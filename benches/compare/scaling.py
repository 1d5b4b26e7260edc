"""Time and memory at ten times the rows, columns, categories and classes, for every family.

Each measurement is a fit, and then a prediction of the same rows, in a process of its own. Memory
is the extra peak beyond the input (Linux only). ``ONLY`` is a comma-separated choice of lines.
"""

import multiprocessing
import os
import re
import tempfile
import warnings
from functools import partial
from pathlib import Path

from harness import THREADS, main, table, timed

# isort: split
import numpy as np
import polars as pl
import scipy.sparse

import factorwood as fw

EPOCHS = {"max_epochs": 3, "early_stopping": False}
FIXED_RATE = EPOCHS | {"learning_rate": 0.1, "l2": 0.003}
ROUNDS = {"n_estimators": 100, "early_stopping": False}


def mixed_table(rows, columns=10, categories=100, classes=3):
    """Half of the columns are numbers, and half categories. Four of them decide the class."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(columns // 2, rows)).round(3)
    codes = rng.integers(categories, size=(columns // 2, rows))
    effects = rng.normal(size=categories)
    score = numbers[0] * numbers[1] + effects[codes[:2]].sum(axis=0) + rng.normal(0, 0.5, rows)
    X = {f"x{at}": column for at, column in enumerate(numbers)}
    X |= {f"c{at}_id": column for at, column in enumerate(codes)}
    return pl.DataFrame(X), score.argsort().argsort() * classes // rows


def ratings(rows, categories=500):
    X = fw.datasets.make_ratings(rows, n_users=4 * categories, n_items=categories)
    return X, "rating"


def events(rows, categories=500):
    return (fw.datasets.make_events(rows, n_users=4 * categories, n_items=categories),)


def one_hot(rows):
    """A sparse matrix of a user and an item, with a user to ten rows and an item to twenty."""
    X = fw.datasets.make_ratings(rows, n_users=rows // 10, n_items=rows // 20)
    ids = np.c_[X["user"], X["item"] + rows // 10].ravel()
    return scipy.sparse.csr_array((np.ones(2 * rows), ids, np.arange(rows + 1) * 2)), X["rating"]


def lists(rows):
    """Two columns of five tags each, with as many tags as rows. The first tags decide the class."""
    rng = np.random.default_rng(0)
    tags = (rows * rng.random((2, rows, 5)) ** 3).astype(np.int64)
    X = pl.DataFrame({f"tags{at}": column.tolist() for at, column in enumerate(tags)})
    return X, (tags[0] % 2).sum(axis=1) + rng.normal(size=rows) > 2.5


def megabytes(key):
    return int(re.search(key + r":\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 977


def measure(work):
    """The seconds and extra peak megabytes of ``work()``."""
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    return timed(work)[1], megabytes("VmHWM") - before


def fit_and_predict(estimator, settings, make):
    warnings.simplefilter("ignore")
    model = getattr(fw, estimator)(n_jobs=THREADS, random_state=0, **settings)
    X, *y = make()
    seconds, memory = measure(lambda: model.fit(X, *y))
    if estimator == "Recommender":
        return seconds, memory, timed(model.recommend)[1]
    score = model.transform if estimator == "FeatureScreener" else model.predict
    return seconds, memory, timed(lambda: score(X), repeats=2)[1]


def apart(work, *arguments):
    """Runs in a forked child. This process starts no thread, so that is safe, and saves imports."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(work, arguments)


def compare(lines, growing):
    """Prints each line's costs at its base size, and their factors as each of ``growing`` grows."""
    chosen = os.environ.get("ONLY", "")

    def row(name, estimator, settings, make, base):
        run = partial(apart, fit_and_predict, estimator, settings)
        first = run(partial(make, **base))
        cells = [
            name,
            f"{base['rows']:,}",
            f"{first[0]:.2f} s, {first[1]:.0f} MB, {first[2]:.3f} s",
        ]
        for size in growing:
            if size not in base:
                cells.append("")
                continue
            larger = run(partial(make, **base | {size: 10 * base[size]}))
            cells.append(" / ".join(f"{b / a:.1f}" for a, b in zip(first, larger, strict=True)))
        return cells

    rows = (row(*line) for line in lines if not chosen or line[0] in chosen.split(","))
    table(["", "Rows", "Fit, memory, prediction", *(f"10 x {size}" for size in growing)], rows)


def families():
    """Every family: the factors of fit time / memory / prediction time"""
    shape = {"columns": 10, "categories": 100, "classes": 3}
    large, small = shape | {"rows": 20_000}, shape | {"rows": 2_000}
    log = {"rows": 100_000, "categories": 500}
    lines = [
        ("FM", "FMClassifier", FIXED_RATE, mixed_table, large),
        ("FFM", "FFMClassifier", FIXED_RATE, mixed_table, large),
        ("DeepFM", "DeepFMClassifier", EPOCHS, mixed_table, large),
        ("Wide & Deep", "WideDeepClassifier", EPOCHS, mixed_table, large),
        ("Forest", "ForestClassifier", {"n_estimators": 20}, mixed_table, large),
        ("Boost", "BoostClassifier", ROUNDS, mixed_table, large),
        ("Screening", "FeatureScreener", {}, mixed_table, large),
        ("Deep forest", "DeepForestClassifier", {}, mixed_table, small),
        ("Auto", "AutoClassifier", {"effort": "low"}, mixed_table, small),
        ("RSVD", "RSVD", {"max_epochs": 20, "early_stopping": False}, ratings, log),
        ("MRMF", "MRMF", {"covariates": "patterns"}, ratings, log),
        ("Recommender", "Recommender", {}, events, log | {"rows": 20_000}),
    ]
    compare(lines, ["rows", "columns", "categories", "classes"])


def wide():
    """Inputs whose features grow with the rows: the same factors"""
    lines = [
        ("Regression trees, one-hot ids", "ForestRegressor", {"n_estimators": 4}, one_hot, 20_000),
        ("Forest, lists", "ForestClassifier", {}, lists, 3_000),
        ("Deep forest, lists", "DeepForestClassifier", {}, lists, 300),
        ("Deep forest, more lists", "DeepForestClassifier", {}, lists, 3_000),
    ]
    compare([(*line, {"rows": rows}) for *line, rows in lines], ["rows"])


def read_columns(path, columns):
    cells = np.random.default_rng(0).integers(1000, size=(100, columns))
    np.savetxt(
        path, cells, "%d", ",", header=",".join(f"x{j}" for j in range(columns)), comments=""
    )
    return measure(partial(fw.read, path))


def read():
    """``read`` on 100 rows of integers"""
    with tempfile.TemporaryDirectory() as folder:
        runs = {n: apart(read_columns, Path(folder, "wide.csv"), n) for n in (20_000, 200_000)}
    rows = [[f"{n:,}", f"{seconds:.2f}", f"{memory:.0f}"] for n, (seconds, memory) in runs.items()]
    table(["Columns", "Seconds", "Memory (MB)"], rows)


if __name__ == "__main__":
    main(families, wide, read)
