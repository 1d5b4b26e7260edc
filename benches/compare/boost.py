"""Boosted trees beside LightGBM, XGBoost and CatBoost.

``SETS`` is a comma-separated choice of data sets.
"""

import functools
import os
import pickle
import tempfile
import warnings
from pathlib import Path

from harness import THREADS, isolated, main, table, timed  # isort: skip

import catboost
import lightgbm
import mixed_tables
import numpy as np
import polars as pl
import xgboost
from forest import arrays as table_arrays
from forest import frames
from mixed_tables import geometric_mean
from sklearn.metrics import log_loss, roc_auc_score

import factorwood as fw

SIZES = {"10,000 x 30": 10_000, "100,000 x 30": 100_000, "1,000,000 x 30": 1_000_000}
ROUNDS, LEAVES, STEP, LEAF_ROWS, L2 = 100, 31, 0.1, 20, 1.0
TEXT = {
    "games": ["Name"],
    "salaries": ["department_name", "division", "employee_position_title"],
    "rentals": ["title"],
}


def chosen(names):
    wanted = os.environ.get("SETS")
    return [n for n in names if not wanted or n.replace(",", "").split()[0] in wanted.split(",")]


def synthetic(rows, seed):
    """30 normal columns, and a noisy label that depends on sums, products and steps of half."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, 30), dtype=np.float32)
    logit = X[:, :6] @ np.linspace(1, 0.3, 6) + X[:, 6] * X[:, 7] + np.sin(2 * X[:, 8])
    logit += np.abs(X[:, 9]) * X[:, 10] + (X[:, 11] > 0.5) * X[:, 12] - X[:, 13] ** 2 * X[:, 14] / 3
    return X, (rng.logistic(size=rows) < logit).astype(np.int64)


@functools.cache
def arrays(name):
    """X, y, X_test and y_test."""
    if name in SIZES:
        return *synthetic(SIZES[name], 0), *synthetic(100_000, 1)
    return table_arrays(name)


def equal_models():
    """Each tool, set to grow as many trees of the same size from all rows and columns."""
    shared = {"n_estimators": ROUNDS, "learning_rate": STEP, "n_jobs": THREADS, "random_state": 0}
    ours = {"max_leaf_nodes": LEAVES, "min_samples_leaf": LEAF_ROWS, "l2": L2, "max_features": 1.0}
    return {
        "factorwood": fw.BoostClassifier(**shared, **ours, max_bins=255, early_stopping=False),
        "LightGBM": lightgbm.LGBMClassifier(
            **shared, num_leaves=LEAVES, min_child_samples=LEAF_ROWS, reg_lambda=L2, verbose=-1
        ),
        "XGBoost": xgboost.XGBClassifier(
            **shared,
            max_leaves=LEAVES,
            max_depth=0,
            grow_policy="lossguide",
            max_bin=255,
            reg_lambda=L2,
        ),
    }


def equal_work():
    """Equal work: seconds (and test log loss)"""
    rows, ratios = [], []
    for name in chosen(["adult", "letter", *SIZES]):
        X, y, X_test, y_test = arrays(name)
        models = equal_models()
        seconds = dict.fromkeys(models, np.inf)
        # The tools take turns, so that a slow spell of the machine hits them all.
        for _ in range(2 if len(X) > 100_000 or name == "letter" else 5):
            for tool, model in models.items():
                seconds[tool] = min(seconds[tool], timed(functools.partial(model.fit, X, y))[1])
        losses = {tool: log_loss(y_test, m.predict_proba(X_test)) for tool, m in models.items()}
        ratios.append(min(seconds["LightGBM"], seconds["XGBoost"]) / seconds["factorwood"])
        cells = [f"{seconds[tool]:.3g} ({losses[tool]:.4f})" for tool in models]
        rows.append([name, *cells, f"{ratios[-1]:.1f}"])
    rows.append(["Geometric mean", "", "", "", f"{geometric_mean(ratios):.1f}"])
    table(["Data", "factorwood", "LightGBM", "XGBoost", "Ratio to the faster"], rows)


def scoring():
    """Scoring the test rows with the trees of equal work: milliseconds"""
    rows, ratios = [], []
    for name in chosen(["adult", "letter", "100,000 x 30"]):
        X, y, X_test, _ = arrays(name)
        calls = [
            functools.partial(m.fit(X, y).predict_proba, X_test) for m in equal_models().values()
        ]
        ours, *peers = (1000 * timed(call, 7)[1] for call in calls)
        ratios.append(peers[0] / ours)
        rows.append([name, *(f"{ms:.3g}" for ms in (ours, *peers)), f"{ratios[-1]:.1f}"])
    table(["Data", "factorwood", "LightGBM", "XGBoost", "Ratio to LightGBM"], rows)


def contributions():
    """Shapley values of 2,000 test rows, with the trees of equal work: seconds"""
    rows = []
    for name in chosen(["adult", "100,000 x 30"]):
        X, y, X_test, _ = arrays(name)
        ours, light, extreme = (model.fit(X, y) for model in equal_models().values())
        part, booster = X_test[:2000], extreme.get_booster()
        calls = [
            functools.partial(ours.contributions, part),
            functools.partial(light.predict, part, pred_contrib=True),
            functools.partial(booster.predict, xgboost.DMatrix(part), pred_contribs=True),
        ]
        seconds = [timed(call, 3)[1] for call in calls]
        rows.append([name, *(f"{s:.3g}" for s in seconds), f"{seconds[2] / seconds[0]:.1f}"])
    table(["Data", "factorwood", "LightGBM", "XGBoost", "Ratio to XGBoost"], rows)


MEMORY = """
import pickle, re
import numpy as np
with open(folder + "/model", "rb") as file:
    model = pickle.load(file)
rows = [folder + "/rows.parquet", "y"] if streamed else [np.load(f"{folder}/{n}.npy") for n in "Xy"]
with open("/proc/self/status") as status:
    result["before_mb"] = int(re.search(r"VmRSS:\\s*(\\d+)", status.read())[1]) * 1024 / 1e6
model.fit(*rows)
"""


def memory():
    """Peak memory at 1,000,000 x 30, each in a process of its own: MB"""
    X, y = synthetic(1_000_000, 0)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X)
        np.save(Path(folder, "y.npy"), y)
        pl.from_numpy(X).with_columns(y=y).write_parquet(Path(folder, "rows.parquet"))
        models, rows = equal_models(), []
        for tool, streamed in [*((tool, False) for tool in models), ("factorwood", True)]:
            Path(folder, "model").write_bytes(pickle.dumps(models[tool]))
            found = isolated(MEMORY, folder=folder, streamed=streamed)
            peak, before = found["peak_mb"], found["before_mb"]
            rows.append([tool + ", from a file" * streamed, f"{peak:.0f}", f"{peak - before:.0f}"])
    table(["Tool", "Peak", "Added by the fit"], rows)


def catboost_result(mixed, text=()):
    """CatBoost's test loss and seconds at its defaults. Dates are numbers, text categories."""
    features = mixed.train.drop("label").schema
    names = [n for n, kind in features.items() if kind == pl.String or n in mixed.categorical]

    def prepared(frame):
        times = pl.selectors.temporal().to_physical().cast(pl.Float64)
        words = pl.col(names).cast(pl.String).fill_null("")
        return frame.drop("label").with_columns(words, times).to_pandas()

    kind = catboost.CatBoostRegressor if mixed.is_regression else catboost.CatBoostClassifier
    model = kind(
        cat_features=[name for name in names if name not in text],
        text_features=list(text) or None,
        thread_count=THREADS,
        verbose=0,
        allow_writing_files=False,
    )
    X, y = prepared(mixed.train), mixed.train["label"].to_numpy()
    _, seconds = timed(lambda: model.fit(X, y))
    return mixed.loss(model, prepared(mixed.test)), seconds


def defaults():
    """Defaults on the mixed tables: test loss and seconds"""
    rows, with_text, found = [], [], {}
    for mixed in map(mixed_tables.load, chosen(mixed_tables.CATBOOST)):
        kinds = (fw.BoostClassifier, fw.BoostRegressor)
        model, seconds = timed(functools.partial(mixed.fit, *kinds, n_jobs=THREADS, random_state=0))
        loss, (theirs, their_seconds) = mixed.loss(model), catboost_result(mixed)
        ratio, speed = found[mixed.name] = loss / theirs, their_seconds / seconds
        times = f"{seconds:.2f}", f"{their_seconds:.1f}", f"{speed:.1f}"
        rows.append([mixed.name, f"{loss:.5g}", f"{theirs:.5g}", f"{ratio:.3f}", *times])
        if mixed.name in TEXT:
            theirs, their_seconds = catboost_result(mixed, TEXT[mixed.name])
            cells = f"{theirs:.5g}", f"{loss / theirs:.3f}", f"{their_seconds:.1f}"
            with_text.append([mixed.name, *cells, f"{their_seconds / seconds:.0f}"])
    for title, names in [("Geometric mean", found), ("Without text", found.keys() - TEXT.keys())]:
        ratio, speed = (geometric_mean([found[name][at] for name in names]) for at in (0, 1))
        rows.append([title, "", "", f"{ratio:.3f}", "", "", f"{speed:.1f}"])
    table(["Table", "Loss", "CatBoost", "Ratio", "Seconds", "CatBoost", "Speed-up"], rows)
    table(["Table", "CatBoost with text", "Our ratio", "Seconds", "Speed-up"], with_text)


def other_sets():
    """Defaults on the other data sets"""
    rows = []
    for name in chosen(["adult", "frappe", "criteo", "letter", "madelon", "housing", "imdb"]):
        train, test = frames(name)
        kind = fw.BoostRegressor if name == "housing" else fw.BoostClassifier
        ids = train.drop("label").columns if name == "frappe" else None
        model = kind(categorical=ids, n_jobs=THREADS, random_state=0)
        _, seconds = timed(functools.partial(model.fit, train, "label"))
        if name in ("adult", "frappe", "criteo"):
            score = f"AUC {roc_auc_score(test['label'], model.predict_proba(test)[:, 1]):.4f}"
        else:
            score = f"{'R²' if name == 'housing' else 'accuracy'} {model.score(test, 'label'):.4f}"
        rows.append([name, f"{len(train):,}", score, f"{seconds:.2f}"])
    table(["Data", "Rows", "Test score", "Seconds"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(equal_work, memory, scoring, contributions, defaults, other_sets)
