"""The FM beside xLearn, which XLEARN_PYTHON must have, and on logs of growing length."""

import os
import tempfile
from pathlib import Path

from harness import THREADS, data, isolated, main, table, timed

# isort: split
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import factorwood as fw

SIZES = [50_000, 20_000, 5_000, 1_000, 300, 100, 50, 24, 12, 7, 3, 2]
ROWS = 2_000_000

OURS = """
import factorwood as fw
model = fw.FMClassifier(rank=16, max_epochs=3, n_jobs=THREADS, random_state=0)
start = time.perf_counter()
model.fit(train, "label")
result["seconds"] = time.perf_counter() - start
model.save(saved)
"""

XLEARN = """
import pathlib, xlearn
pathlib.Path(train + ".bin").unlink(missing_ok=True)  # what an earlier run made of the text
model = xlearn.create_fm()
model.setTrain(train)
model.setQuiet()
start = time.perf_counter()
model.fit({"task": "binary", "nthread": THREADS, **settings}, train + ".model")
result["seconds"] = time.perf_counter() - start
model.setTest(test)
model.predict(train + ".model", test + ".scores")
"""


def write_log(path, parts, first=0):
    """A synthetic log, written in parts of 500,000 rows."""
    with open(path, "wb") as file:
        for part in range(parts):
            rows = fw.datasets.make_clicks(500_000, sizes=SIZES, part=first + part)
            rows.write_csv(file, include_header=part == 0)
    os.sync()  # so that the disk is idle while a fit is timed
    return path


def xlearn(folder, train, test, repeats, **settings):
    """xLearn's AUC and least time, from libsvm text whose making isn't timed."""
    both, offset, terms = pl.concat([train, test]), 0, []
    for name in both.drop("label").columns:
        codes = both[name].rank("dense")
        terms.append((codes + offset).cast(pl.String) + ":1")
        offset += codes.max()
    text = pl.DataFrame([both["label"], *terms])
    paths = {"train": folder / "train.libsvm", "test": folder / "test.libsvm"}
    for rows, path in zip(
        (text.head(len(train)), text.tail(len(test))), paths.values(), strict=True
    ):
        rows.write_csv(path, separator=" ", include_header=False)
    runs = [isolated(XLEARN, peer="xlearn", settings=settings, **paths) for _ in range(repeats)]
    scores = np.loadtxt(folder / "test.libsvm.scores")
    return roc_auc_score(test["label"], scores), min(run["seconds"] for run in runs)


def auc(model, test):
    return roc_auc_score(test["label"], model.predict_proba(test)[:, 1])


def defaults():
    """Defaults on the raw files: the mean and range of three seeds"""
    rows = []
    for name in "clicks/frappe", "clicks/criteo", "tables/adult", "tables/housing":
        train, test = data(f"{name}-train.csv.gz"), fw.read(data(f"{name}-test.csv.gz"))
        regress, scores, times = name.endswith("housing"), [], []
        for seed in range(3):
            model = (fw.FMRegressor if regress else fw.FMClassifier)(
                n_jobs=THREADS, random_state=seed
            )
            times.append(timed(lambda: model.fit(train, "label"))[1])  # noqa: B023
            scores.append(model.score(test, "label") if regress else auc(model, test))
        score = f"{np.mean(scores):.4f} ({min(scores):.4f} to {max(scores):.4f})"
        rows.append(
            [name.split("/")[1], "R²" if regress else "AUC", score, f"{np.mean(times):.2f}"]
        )
    table(["Data", "Measure", "Test score", "Fit (s)"], rows)


def frappe():
    """Frappe: our defaults from the gzipped CSV, and xLearn tuned, from libsvm text"""
    train, test = (data(f"clicks/frappe-{part}.csv.gz") for part in ("train", "test"))
    model = fw.FMClassifier(n_jobs=THREADS, random_state=0)
    _, seconds = timed(lambda: model.fit(train, "label"), repeats=2)
    with tempfile.TemporaryDirectory() as folder:
        tuned = {"k": 32, "epoch": 30, "lr": 2.0, "lambda": 1e-4}
        theirs = xlearn(Path(folder), fw.read(train), fw.read(test), 2, **tuned)
    report((auc(model, fw.read(test)), seconds), theirs)


def report(ours, theirs):
    rows = [
        [name, f"{score:.4f}", f"{seconds:.2f}", f"{seconds / ours[1]:.1f}"]
        for name, (score, seconds) in {"factorwood": ours, "xLearn": theirs}.items()
    ]
    table(["Tool", "Test AUC", "Fit (s)", "Times ours"], rows)


def synthetic():
    """2,000,000 synthetic rows at rank 16 for 3 epochs: we from the CSV, xLearn from libsvm text"""
    test = fw.datasets.make_clicks(200_000, sizes=SIZES, part=99)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train = write_log(folder / "log.csv", ROWS // 500_000)
        seconds = min(
            isolated(OURS, train=train, saved=folder / "m.fw")["seconds"] for _ in range(2)
        )
        theirs = xlearn(folder, pl.read_csv(train), test, 2, k=16, epoch=3, lr=1.0)
        report((auc(fw.load(folder / "m.fw"), test), seconds), theirs)


def scale():
    """The same fit on ten times the rows, each in a new process"""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        saved = Path(name, "m.fw")
        for count in ROWS, 10 * ROWS:
            train = write_log(Path(name, "log.csv"), count // 500_000)
            run = isolated(OURS, train=train, saved=saved)
            features = fw.load(saved).linear_weights_
            vocabulary = (features["value"].str.len_bytes() + 4).sum()
            each = (saved.stat().st_size - vocabulary) / len(features)
            size = f"{train.stat().st_size / 1e6:.0f}"
            rows.append(
                [
                    f"{count:,}",
                    size,
                    f"{run['seconds']:.2f}",
                    f"{run['peak_mb']:.0f}",
                    f"{each:.1f}",
                ]
            )
    table(["Rows", "CSV (MB)", "Fit (s)", "Peak memory (MB)", "Saved bytes a feature"], rows)


if __name__ == "__main__":
    main(defaults, frappe, synthetic, scale)
