"""What times, text and honest holdouts gain on mixed tables, and what they cost."""

import os
import tempfile
import warnings
from pathlib import Path

from harness import THREADS, data, isolated, main, table

# isort: split
import numpy as np
import polars as pl
from mixed_tables import CATBOOST, geometric_mean, load, tables
from sklearn.metrics import root_mean_squared_error

import factorwood as fw

SEEDS = range(3)
WEATHER = ["weathersit", "temp", "atemp", "hum", "windspeed"]

FIT = """
import factorwood as fw
model = fw.FMClassifier(
    rank=8, learning_rate=0.1, l2=0.001, max_epochs=1, n_jobs=THREADS, random_state=0
)
start = time.perf_counter()
model.fit(train, "label")
result["seconds"] = time.perf_counter() - start
assert model.schema_["kind"].to_list() == ["time", "text"]
"""


def fits(kind, rows, **parameters):
    """A model for each seed."""
    for seed in SEEDS:
        yield kind(n_jobs=THREADS, random_state=seed, **parameters).fit(rows, "label")


def spread(scores, digits):
    scores = list(scores)
    return f"{np.mean(scores):.{digits}f} ({min(scores):.{digits}f} to {max(scores):.{digits}f})"


def rmse(model, rows, target="label"):
    return root_mean_squared_error(rows[target], model.predict(rows))


def by_timestamp(bikes):
    """The weather, and one timestamp in place of the calendar's columns."""
    at = pl.col("dteday").cast(pl.Datetime) + pl.duration(hours="hr")
    return bikes.select(at.alias("at"), *WEATHER, "label")


def sentences(rng, rows, words):
    """Words that are drawn from 50,000 with skewed frequencies."""
    drawn = pl.Series((50_000 * rng.random((rows, words)) ** 4).astype(int)).arr.to_list()
    return drawn.list.eval(pl.format("w{}", pl.element())).list.join(" ")


def features():
    """With and without derived features"""
    bikes, games = load("bikes"), load("games")
    train, test = by_timestamp(bikes.train), by_timestamp(bikes.test)
    rows = []
    for name, classifier, regressor in [
        ("Forest", fw.ForestClassifier, fw.ForestRegressor),
        ("FM", fw.FMClassifier, fw.FMRegressor),
        ("DeepFM", fw.DeepFMClassifier, fw.DeepFMRegressor),
    ]:
        errors, accuracies = [], []
        for derived in False, True:
            models = fits(regressor, train, derived_features=derived)
            errors.append(spread((rmse(model, test) for model in models), 1))
            models = fits(classifier, games.train, derived_features=derived)
            accuracies.append(spread((100 * m.score(games.test, "label") for m in models), 1))
        rows.append([name, *errors, *accuracies])
    table(["Model", "bikes RMSE, without", "With", "games accuracy %, without", "With"], rows)


def deepfm():
    """Default DeepFM's test loss over CatBoost's"""
    ratios = {}
    for one in tables():
        kinds = fw.DeepFMClassifier, fw.DeepFMRegressor
        ratios[one.name] = [
            [
                one.loss(one.fit(*kinds, derived_features=derived, random_state=s, n_jobs=THREADS))
                / CATBOOST[one.name]
                for s in SEEDS
            ]
            for derived in (False, True)
        ]
    rows = [[n, CATBOOST[n], *(f"{np.mean(r):.3f}" for r in both)] for n, both in ratios.items()]
    means = np.apply_along_axis(geometric_mean, 0, np.array(list(ratios.values())))
    rows.append(["Geometric mean", "", *(spread(by_seed, 3) for by_seed in means)])
    table(["Table", "CatBoost's loss", "Without derived features", "Default"], rows)


def noise():
    """The forest's accuracy on letter, with a column of ten random words"""
    rng = np.random.default_rng(0)
    plain = [fw.read(data(f"tables/letter-{part}.csv.gz")) for part in ("train", "test")]
    noisy = [rows.with_columns(note=sentences(rng, len(rows), 10)) for rows in plain]
    scores = [
        spread((100 * model.score(test, "label") for model in fits(fw.ForestClassifier, train)), 2)
        for train, test in (plain, noisy)
    ]
    table(["Without the column", "With it"], [scores])


def validation():
    """Held-out scores, and copies"""
    bikes = load("bikes")
    hours = by_timestamp(pl.concat([bikes.train, bikes.test])).sort("at")
    earlier, later = hours[: len(hours) * 9 // 10], hours[len(hours) * 9 // 10 :]
    rows = []
    for column in None, "at":
        models = list(fits(fw.FMRegressor, earlier, validate_by=column))
        held_out = spread((model.history_["valid_loss"].min() for model in models), 1)
        rows.append([column, held_out, spread((rmse(model, later) for model in models), 1)])
    table(["validate_by", "The FM's held-out RMSE on bikes", "On the last tenth"], rows)

    ratings = fw.read(data("ratings/ciao.csv.gz"))
    train, test = (ratings.filter(is_in) for is_in in (pl.col("fold") > 0, pl.col("fold") == 0))
    train, model = train.select("user", "item", "rating"), fw.MRMF(n_jobs=THREADS, random_state=0)
    errors = [rmse(model.fit(pl.concat([train] * n), "rating"), test, "rating") for n in (1, 2)]
    table(["MRMF's RMSE on Ciao", "With every row twice"], [[f"{e:.4f}" for e in errors]])

    rng = np.random.default_rng(0)
    shops = {"shop": rng.integers(2000, size=20_000).astype(str), "label": rng.random(20_000) < 0.5}
    forests = fits(fw.ForestClassifier, pl.DataFrame(shops), oob_score=True)
    scores = spread((forest.oob_score_ for forest in forests), 3)
    table(["Out-of-bag accuracy on 2,000 categories of noise"], [[scores]])


def write_notes(path, rows, words):
    """A synthetic table of a timestamp and a text, written in parts of 100,000 rows."""
    rng = np.random.default_rng(0)
    with open(path, "wb") as file:
        for first in range(0, rows, 100_000):
            at = np.datetime64("2023-01-01", "ms") + rng.integers(6e7, size=100_000).astype("m8[s]")
            part = pl.DataFrame({"at": at, "note": sentences(rng, 100_000, words)})
            label = pl.col("note").str.contains("w1 ") ^ (pl.col("at").dt.hour() < 8)
            part.with_columns(label=label).write_csv(file, include_header=first == 0)
    os.sync()  # so that the disk is idle while a fit is timed
    return path


def scale():
    """One epoch of an FM on ten times the rows, and on ten times the words, in new processes"""
    rows, first = [], None
    with tempfile.TemporaryDirectory() as folder:
        for count, words in (400_000, 10), (4_000_000, 10), (400_000, 100):
            train = write_notes(Path(folder, "notes.csv"), count, words)
            run = min((isolated(FIT, train=train) for _ in range(2)), key=lambda r: r["seconds"])
            first = first or run["seconds"]
            size, seconds = train.stat().st_size / 1e6, run["seconds"]
            cells = f"{size:.0f}", f"{seconds:.2f}", f"{seconds / first:.1f}"
            rows.append([f"{count:,}", words, *cells, f"{run['peak_mb']:.0f}"])
    table(["Rows", "Words a row", "CSV (MB)", "Fit (s)", "Times the first", "Peak MB"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main(features, deepfm, noise, validation, scale)
