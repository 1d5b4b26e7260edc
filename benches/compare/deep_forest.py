"""Deep forests beside their papers' configurations, a plain forest, DF21 and LightGBM.

    python benches/compare/deep_forest.py [SET ...] [--models MODEL ...] [--seeds 0 1 2]

Each fit runs in a process of its own. DF21 needs Python 3.9: DF21_PYTHON names an interpreter that
has `deep-forest`. Matrices are prepared once, and kept in the folder that `--cache` names.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import mean

from harness import data, isolated

# Too many categories for one-hot arrays, so only the tools that take categories run on them.
CLICKS = ["criteo", "frappe"]
SETS = ["letter", "adult", "yeast", "madelon", "housing", "imdb", "semg", "mnist", *CLICKS]
PAPERS = ["gcforest", "gcforest-cs", "gcforest-fs", "gcforest-s"]
MODELS = ["default", *PAPERS, "forest", "scikit-learn", "df21", "lightgbm", "lightgbm-tuned"]
HEADER = "Set, Model, Score, Log loss, Fit s, CPU s, Predict s, Peak MB, Added MB, Levels, Seeds"
SHAPES = {"semg": [3000], "mnist": [28, 28]}

PREPARE = """
import numpy as np, polars as pl, scipy.sparse

if name in ("semg", "mnist"):
    stored = np.load(paths[0])
    y, y_test = stored["y_train"], stored["y_test"]
    X, X_test = stored["X_train"].reshape(len(y), -1), stored["X_test"].reshape(len(y_test), -1)
    arrays = {"X": X, "X_test": X_test}
else:
    train, test = (pl.read_csv(path, infer_schema_length=None) for path in paths)
    both, rows = pl.concat([train, test]), train.height
    labels, both = both["label"].to_numpy(), both.drop("label")
    labels = labels if name == "housing" else np.unique(labels, return_inverse=True)[1]
    y, y_test = labels[:rows], labels[rows:]
    if name == "imdb":
        from sklearn.feature_extraction.text import TfidfVectorizer

        words, arrays = TfidfVectorizer(max_features=5000).fit(train["text"]), {}
        for part, frame in (("X", train), ("X_test", test)):
            scipy.sparse.save_npz(f"{stem}-{part}.npz", words.transform(frame["text"]), False)
    else:
        text = [column for column, kind in both.schema.items() if kind == pl.String]
        arrays = {}
        if not is_clicks:
            matrix = (both.to_dummies(text) if text else both).to_numpy(order="c").astype(float)
            arrays = {"X": matrix[:rows], "X_test": matrix[rows:]}
        if text:
            both[:rows].write_parquet(f"{stem}-X.parquet")
            both[rows:].write_parquet(f"{stem}-X_test.parquet")
np.savez(f"{stem}.npz", y=y, y_test=y_test, **arrays)
"""

RUN = """
import os, numpy as np, scipy.sparse
from sklearn.metrics import log_loss, r2_score

stored, classify = np.load(f"{stem}.npz"), name != "housing"
role = "Classifier" if classify else "Regressor"

def features(part):
    if os.path.exists(f"{stem}-{part}.parquet") and not one_hot and model != "df21":
        if model.startswith("lightgbm"):
            import pandas as pd

            frame = pd.read_parquet(f"{stem}-{part}.parquet")
            return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
        if model != "scikit-learn":
            import polars as pl

            return pl.read_parquet(f"{stem}-{part}.parquet")
    X = stored[part] if part in stored else scipy.sparse.load_npz(f"{stem}-{part}.npz")
    if model == "df21":  # It takes neither sparse input nor missing values.
        X = np.nan_to_num(X.toarray() if scipy.sparse.issparse(X) else X)
    return X

def take(X, at):
    return X.iloc[at] if hasattr(X, "iloc") else X[at]

X, X_test, y, y_test = features("X"), features("X_test"), stored["y"], stored["y_test"]
if rows:
    at, at_test = (np.random.RandomState(0).permutation(len(v))[:rows] for v in (y, y_test))
    X, y, X_test, y_test = take(X, at), y[at], take(X_test, at_test), y_test[at_test]
common = {"random_state": seed, "n_jobs": THREADS}

if model.startswith("lightgbm"):
    import lightgbm

    make = lambda **params: getattr(lightgbm, "LGBM" + role)(verbose=-1, **common, **params)
    estimator = make()
elif model == "df21":
    import deepforest

    estimator = getattr(deepforest, "CascadeForest" + role)(verbose=0, **common)
elif model == "scikit-learn":
    import sklearn.ensemble

    estimator = getattr(sklearn.ensemble, "RandomForest" + role)(**common)
else:
    import factorwood as fw

    if model == "forest":
        estimator = getattr(fw, "Forest" + role)(**common)
    elif model == "default":
        scanner = fw.CRFScanner(shape) if shape else None
        estimator = getattr(fw, "DeepForest" + role)(scanner=scanner, **common)
    else:
        estimator = fw.DeepForestClassifier.from_paper(model, shape, **common)
        estimator.n_estimators = round(estimator.n_estimators * trees)
        if isinstance(estimator.scanner, fw.MultiGrainedScanner):
            estimator.scanner.n_estimators = max(1, round(estimator.scanner.n_estimators * trees))

def tuned():
    # Four settings, each stopped early on a fifth of the rows; the best is refitted on all.
    order = np.random.RandomState(seed).permutation(len(y))
    held, kept = order[: len(y) // 5], order[len(y) // 5 :]
    trials = []
    for leaves, share in ((15, 0.3), (15, 1.0), (63, 0.3), (63, 1.0)):
        params = {"num_leaves": leaves, "colsample_bytree": share}
        trial = make(n_estimators=2000, **params).fit(
            take(X, kept), y[kept], eval_set=[(take(X, held), y[held])],
            callbacks=[lightgbm.early_stopping(20, verbose=False)],
        )
        trials.append((min(trial.best_score_["valid_0"].values()), trial.best_iteration_, params))
    _, rounds, params = min(trials, key=lambda trial: trial[0])
    return make(n_estimators=rounds, **params).fit(X, y)

result["before_mb"] = memory_mb("VmRSS")
start, cpu = time.perf_counter(), time.process_time()
if model == "lightgbm-tuned":
    estimator = tuned()
else:
    estimator.fit(X, y)
fitted, result["cpu"] = time.perf_counter(), time.process_time() - cpu
out = estimator.predict_proba(X_test) if classify else estimator.predict(X_test)
result.update(fit=fitted - start, predict=time.perf_counter() - fitted)
if classify:
    result["score"] = 100 * float((np.unique(y)[out.argmax(axis=1)] == y_test).mean())
    result["loss"] = log_loss(y_test, np.clip(out, 1e-15, 1), labels=np.unique(y))
else:
    result["score"] = r2_score(y_test, out)
result["levels"] = len(getattr(estimator, "levels_", ())) or getattr(estimator, "n_layers_", "")
"""


def prepared(name, cache):
    stem = cache / name
    if not stem.with_suffix(".npz").exists():
        folder = "clicks" if name in CLICKS else "tables"
        tables = [f"{folder}/{name}-{part}.csv.gz" for part in ("train", "test")]
        files = [f"signals/{name}.npz"] if name in SHAPES else tables
        paths = [data(file) for file in files]
        isolated(PREPARE, name=name, stem=stem, paths=paths, is_clicks=name in CLICKS)
    return stem


def applies(model, name):
    if name in CLICKS:
        return model in ("default", "forest") or model.startswith("lightgbm")
    return name != "housing" or model not in PAPERS


def line(name, model, runs):
    """The means of some runs, and each one's levels."""
    found = {key: mean(run[key] for run in runs) for key in runs[0] if key != "levels"}
    score = f"{found['score']:.4f}" if name == "housing" else f"{found['score']:.2f}"
    loss = f"{found['loss']:.3f}" if "loss" in found else ""
    times = [f"{found[key]:.2f}" for key in ("fit", "cpu", "predict")]
    levels = " ".join(str(run["levels"]) for run in runs).strip()
    memory = [f"{found['peak_mb'] - before:.0f}" for before in (0, found["before_mb"])]
    return [name, model, score, loss, *times, *memory, levels]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="|".join(SETS))
    parser.add_argument("--models", nargs="*", choices=MODELS, default=MODELS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--rows", type=int, help="a sample of this many rows to fit, and to test")
    parser.add_argument("--trees", type=float, default=1, help="a share of the papers' trees")
    parser.add_argument("--one-hot", action="store_true", help="give no tool raw categories")
    parser.add_argument("--cache", type=Path)
    given = parser.parse_args()
    print(f"| {HEADER.replace(',', ' |')} |", "|---" * 11 + "|", sep="\n")
    with tempfile.TemporaryDirectory() as folder:
        for name in given.sets or SETS:
            stem = prepared(name, given.cache or Path(folder))
            options = {"rows": given.rows, "trees": given.trees, "one_hot": given.one_hot}
            options |= {"name": name, "stem": stem, "shape": SHAPES.get(name)}
            for model in (model for model in given.models if applies(model, name)):
                options |= {"model": model, "peer": "df21" if model == "df21" else None}
                runs = [isolated(RUN, seed=seed, **options) for seed in given.seeds]
                cells = [*line(name, model, runs), len(runs)]
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
