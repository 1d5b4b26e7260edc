"""Forests of 100 trees beside scikit-learn, scikit-learn-intelex and YDF.

Every tool gets the same float32 arrays, with text columns one-hot encoded, and its time includes
its binning. ``INTELEX_PYTHON`` and ``YDF_PYTHON`` name those peers' interpreters. ``SETS`` is a
comma-separated choice of data sets.
"""

import functools
import os
import pickle
import tempfile
from pathlib import Path

from harness import THREADS, data, isolated, main, table, timed  # isort: skip

import numpy as np
import polars as pl
from sklearn import ensemble
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

import factorwood as fw

CLASSIC = ["letter", "adult", "madelon", "mnist"]
CASES = [(name, kind) for kind in ("random", "extra") for name in CLASSIC]
CASES += [("housing", "random"), ("imdb", "random")]
CHOSEN = os.environ.get("SETS", ",".join(name for name, _ in CASES)).split(",")
CASES = [(name, kind) for name, kind in CASES if name in CHOSEN]

PEER = """
import pickle
with open(path, "rb") as file:
    X, y, X_test, y_test = pickle.load(file)
if tool == "intelex":
    from sklearnex.ensemble import RandomForestClassifier
    forest = RandomForestClassifier(n_jobs=THREADS, random_state=0)
    fit, score = lambda: forest.fit(X, y), lambda model: model.score(X_test, y_test)
else:
    import ydf
    learner = ydf.RandomForestLearner(
        label="y", num_trees=100, max_depth=-1, min_examples=1, winner_take_all=False,
        num_candidate_attributes=int(X.shape[1] ** 0.5), compute_oob_performances=False,
        num_threads=THREADS,
    )
    fit = lambda: learner.train({"x": X, "y": y.astype(int)}, verbose=0)
    score = lambda model: model.evaluate({"x": X_test, "y": y_test.astype(int)}).accuracy
times = []
while len(times) < 3 and sum(times) < 2:
    start = time.perf_counter()
    model = fit()
    times.append(time.perf_counter() - start)
result.update(seconds=min(times), score=float(score(model)))
"""


def frames(name):
    folder = "clicks" if name in ("frappe", "criteo") else "tables"
    return [fw.read(data(f"{folder}/{name}-{part}.csv.gz")) for part in ("train", "test")]


@functools.cache
def arrays(name):
    """X, y, X_test and y_test."""
    if name == "mnist":
        found = np.load(data("signals/mnist.npz"))
        X, X_test = (found[f"X_{p}"].reshape(-1, 784).astype(np.float32) for p in ("train", "test"))
        return X, found["y_train"], X_test, found["y_test"]
    train, test = frames(name)
    rows, split = pl.concat([train, test], how="vertical_relaxed"), len(train)
    y, rows = rows["label"].to_numpy(), rows.drop("label")
    y = y if name == "housing" else np.unique(y, return_inverse=True)[1]
    if name == "imdb":
        terms = TfidfVectorizer(max_features=5000, dtype=np.float32).fit(train["text"])
        X = terms.transform(rows["text"])
    else:
        text = [column for column, kind in rows.schema.items() if kind == pl.String]
        X = (rows.to_dummies(text) if text else rows).to_numpy().astype(np.float32, order="C")
    return X[:split], y[:split], X[split:], y[split:]


def pair(name, kind, seed=0):
    """Our forest and scikit-learn's, both at their defaults."""
    task = "Regressor" if name == "housing" else "Classifier"
    theirs = getattr(ensemble, ("RandomForest" if kind == "random" else "ExtraTrees") + task)
    options = {"n_jobs": THREADS, "random_state": seed}
    return getattr(fw, "Forest" + task)(kind=kind, **options), theirs(**options)


def best(work, seconds=2.0, repeats=3):
    """The least time of a few runs, or of one if it is long."""
    times = []
    while len(times) < repeats and sum(times) < seconds:
        times.append(timed(work)[1])
    return min(times)


def measure(model, X, y, X_test, y_test):
    fit = best(lambda: model.fit(X, y))
    batch = best(lambda: model.predict(X_test), 1.0, 5)
    # Threads only slow scikit-learn down on one row.
    model.set_params(n_jobs=1)
    row = best(functools.partial(model.predict, X_test[:1]), 0.1, 200)
    return fit, batch, row, model.score(X_test, y_test)


def speed():
    """Fit and prediction times, and sizes, beside scikit-learn"""
    fits, predictions, ratios = [], [], []
    for name, kind in CASES:
        ours, theirs = pair(name, kind)
        a, b = measure(ours, *arrays(name)), measure(theirs, *arrays(name))
        with tempfile.TemporaryDirectory() as folder:
            ours.save(Path(folder, "forest.fw"))
            size, pickled = Path(folder, "forest.fw").stat().st_size, len(pickle.dumps(theirs))
        fits.append([name, kind, *beside(a[0], b[0]), f"{a[3]:.4f}", f"{b[3]:.4f}"])
        times = [*beside(1e3 * a[1], 1e3 * b[1]), *beside(1e3 * a[2], 1e3 * b[2])]
        predictions.append([name, kind, *times, *beside(size / 1e6, pickled / 1e6)])
        ratios += [b[0] / a[0]] if kind == "random" and name in CLASSIC else []
    both = ["scikit-learn", "ratio"]
    table(["data", "kind", "fit, s", *both, "score", "scikit-learn"], fits)
    table(
        ["data", "kind", "batch, ms", *both, "one row, ms", *both, "file, MB", *both], predictions
    )
    if ratios:
        print(f"Random forests, geometric mean: {np.exp(np.mean(np.log(ratios))):.1f} times\n")


def beside(ours, theirs):
    return f"{ours:.3g}", f"{theirs:.{3 if theirs < 999 else 4}g}", f"{theirs / ours:.1f}"


def peers():
    """Random forests beside scikit-learn-intelex and YDF: fit seconds (accuracy)"""
    rows = []
    for name in (name for name in CLASSIC if name in CHOSEN):
        seconds, _, _, score = measure(pair(name, "random")[0], *arrays(name))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "arrays")
            path.write_bytes(pickle.dumps(arrays(name)))
            found = [isolated(PEER, peer=tool, tool=tool, path=path) for tool in ("intelex", "ydf")]
        cells = [f"{peer['seconds']:.3g} ({peer['score']:.4f})" for peer in found]
        ratio = min(peer["seconds"] for peer in found) / seconds
        rows.append([name, f"{seconds:.3g} ({score:.4f})", *cells, f"{ratio:.1f}"])
    table(["data", "factorwood", "scikit-learn-intelex", "YDF", "ratio to the faster"], rows)


def accuracy():
    """Accuracy, or R² on housing: the mean of five seeds"""
    rows = []
    for name, kind in CASES:
        X, y, X_test, y_test = arrays(name)
        scores = [
            [m.fit(X, y).score(X_test, y_test) for m in pair(name, kind, s)] for s in range(5)
        ]
        ours, theirs = np.mean(scores, axis=0)
        rows.append([name, kind, f"{ours:.4f}", f"{theirs:.4f}", f"{ours - theirs:+.4f}"])
    table(["data", "kind", "factorwood", "scikit-learn", "difference"], rows)


def raw():
    """Raw tables, with their categories and missing values: AUC, or R² on housing"""
    rows = []
    for name in ("adult", "housing", "frappe", "criteo"):
        train, test = frames(name)
        ids = [column for column in train.columns if name == "frappe" and column != "label"]
        model = pair(name, "random")[0].set_params(categorical=ids)
        seconds = timed(functools.partial(model.fit, train, "label"))[1]
        if name == "housing":
            score = model.score(test, "label")
        else:
            score = roc_auc_score(test["label"], model.predict_proba(test)[:, 1])
        rows.append([name, f"{score:.4f}", f"{seconds:.3g}"])
    table(["data", "score", "fit, s"], rows)


STREAM = """
import factorwood as fw
fw.ForestClassifier(2, min_samples_leaf=50, n_jobs=THREADS).fit(path, "label")
"""


def streaming():
    """Two trees from a synthetic CSV file of 50 numeric columns"""
    X = np.random.default_rng(0).normal(size=(250_000, 50)).round(2)
    part = pl.DataFrame(X).with_columns(label=X[:, 0] * X[:, 1] > X[:, 2])
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        part.head(0).write_csv(path)
        for parts in range(1, 9):
            with path.open("ab") as file:
                part.write_csv(file, include_header=False)
            if parts in (2, 8):
                found = isolated(STREAM, path=path)
                size = f"{path.stat().st_size / 1e6:.0f}"
                rows.append([f"{parts * len(part):,}", size, f"{found['peak_mb']:.0f}"])
    table(["rows", "file, MB", "peak memory, MB"], rows)


if __name__ == "__main__":
    main(speed, peers, accuracy, raw, streaming)
