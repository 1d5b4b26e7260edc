"""Writes the golden model files, which every later release must open and score alike.

    python tests/python/golden.py

Each example becomes ``tests/golden/NAME.fw``, and ``NAME.json`` with rows and their scores. All are
trained on synthetic data. A file that exists is never replaced: for a new kind of model, or a new
way to save one, add an example under a new name.
"""

import datetime as dt
import functools
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.base import is_classifier

import factorwood as fw

FOLDER = Path(__file__).parents[1] / "golden"
ROWS = 150
SCRATCH = tempfile.TemporaryDirectory()


def table(classes):
    """Every kind of column, with gaps. The rows to score add unseen categories."""
    rng = np.random.RandomState(0)
    town, size = rng.randint(5, size=ROWS), rng.normal(300, 100, ROWS).round(1)
    signal = town % 3 - 1 + (size - 300) / 100 + rng.normal(0, 0.3, ROWS)
    frame = pl.DataFrame(
        {
            "town": np.array(["Oslo", "Lima", "Köln", "Pune", "Baku"])[town],
            "shop_id": rng.randint(8, size=ROWS),
            "size": pl.Series(size).scatter(range(1, ROWS, 9), None),
            "open": rng.rand(ROWS) < 0.5,
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in rng.randint(99, size=ROWS)],
        }
    )
    cuts = np.quantile(signal, np.linspace(0, 1, classes + 1)[1:-1]) if classes else None
    y = np.array(["low", "mid", "top"])[np.digitize(signal, cuts)] if classes else signal
    rows = frame.head(8).with_columns(pl.col("day").cast(pl.String)).to_dicts()
    odd = [{"town": "Nuuk", "shop_id": 99, "size": 1e6}, dict.fromkeys(frame.columns)]
    return frame, y, rows + [rows[0] | change for change in odd]


def tagged_table(classes):
    frame, y, rows = table(classes)
    tags = [["new", "big", "far"][: n % 4] for n in range(ROWS)]
    rows = [row | {"tags": tags[n] + ["odd"] * (n == 5)} for n, row in enumerate(rows)]
    return frame.with_columns(tags=pl.Series(tags)), y, rows


def spelt_table():
    """A file whose spellings the model must store. The rows to score are its cells, as text."""
    rng = np.random.RandomState(0)
    cells = {
        "user": rng.choice(["33.0", "34.0", "35.0", "NA"], ROWS),
        "price": rng.choice(["1,25", "1.250", "12,5", "-999", "\\N"], ROWS),
        "soil": rng.choice(["clay", " sand", "None"], ROWS),
        "at": rng.choice(["2024-03-01 00:00:00+00", "2024-03-09 12:00:00+01", "-"], ROWS),
        "clock": rng.choice(["08:15:00", "17:00:30"], ROWS),
    }
    y = sum(np.unique(column, return_inverse=True)[1] for column in cells.values())
    frame = pl.DataFrame(cells)
    frame.write_csv(path := Path(SCRATCH.name, "spelt.csv"), separator=";")
    rows = frame.head(10).to_dicts()
    return fw.scan(path, missing=["-999"]), y, [*rows, dict.fromkeys(cells)]


def derived_table():
    """Times and texts, whose derived features must stay as they are."""
    rng = np.random.RandomState(0)
    words = ["Red", "sci-fi", "C++", "don’t", "東京の天気", "ภาษาไทย", "ＦＵＬＬ", "crème", "🙂"]  # noqa: RUF001
    start, minutes = dt.datetime(1969, 3, 1), rng.randint(1_000_000, size=ROWS)
    frame = pl.DataFrame(
        {
            "at": [start + dt.timedelta(minutes=int(n)) for n in minutes],
            "title": [" ".join(rng.choice(words, 4)) + "!" for _ in range(ROWS)],
            "tags": ["|".join(rng.choice(["New York", "b", "c d"], 2)) for _ in range(ROWS)],
        }
    )
    y = frame["at"].dt.hour() / 10 + frame["title"].str.contains("Red") + (frame["tags"] < "b")
    rows = frame.head(12).with_columns(pl.col("at").cast(pl.String)).to_dicts()
    odd = [rows[0] | {"title": "unknown RED", "tags": "b; e"}, dict.fromkeys(frame.columns)]
    return frame, y.to_numpy(), rows + odd


def paired_table():
    """Counts that depend on a pair of columns, a day and a word."""
    rng = np.random.RandomState(0)
    shop, size, day = (rng.randint(count, size=4 * ROWS) for count in (6, 6, 20))
    frame = pl.DataFrame(
        {
            "shop": [f"s{n}" for n in shop],
            "size": size / 2,
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in day],
            "note": [" ".join(rng.choice(list("abcdefghij"), 4)) for _ in day],
        }
    )
    has_word = frame["note"].str.contains("a").to_numpy()
    mean = 1 + 30 * (rng.rand(6, 6) < 0.5)[shop, size] + 6 * (day % 3 == 0) + 9 * has_word
    rows = frame.head(12).with_columns(pl.col("day").cast(pl.String)).to_dicts()
    odd = [rows[0] | {"shop": "new", "size": 0.1}, dict.fromkeys(frame.columns)]
    return frame, rng.poisson(mean), rows + odd


def ratings():
    rng = np.random.RandomState(0)
    user, item = rng.randint(12, size=4 * ROWS), rng.randint(10, size=4 * ROWS)
    stars = (3 + (user % 3 - 1) * (item % 3 - 1) + rng.normal(0, 0.5, len(user))).round().clip(1, 5)
    frame = pl.DataFrame({"user": [f"u{n}" for n in user], "item": item})
    odd = [{"user": "new", "item": 3}, {"user": "u1", "item": 99}, {"user": "new", "item": 99}]
    return frame, stars, frame.head(8).to_dicts() + odd


def events(timed):
    """A log, its items in the place of a target, and pairs to score. Items from 20 on are cold."""
    log = fw.datasets.make_events(4 * ROWS, n_users=60, n_items=20, n_topics=4)
    log = log.with_columns(user=pl.format("u{}", "user"))
    items = pl.DataFrame({"item": range(22), "topic": [f"t{item % 4}" for item in range(22)]})
    pairs = [(f"u{n % 3}", n) for n in range(22)] + [("new", 3), ("u1", 99)]
    rows = [{"user": user, "item": item} for user, item in pairs]
    return (log, items, rows) if timed else (log.drop("time"), None, rows)


def pictures():
    rng = np.random.RandomState(0)
    X, y = rng.rand(ROWS, 36).round(2), rng.randint(2, size=ROWS)
    X[y == 1, 12:18] += 0.5
    return X, y, [{f"x{i}": value for i, value in enumerate(row)} for row in X[:6].tolist()]


def sparse():
    X, y, _ = pictures()
    X = np.where(X > 0.8, X, 0)
    rows = [{f"x{i}": value for i, value in enumerate(row) if value} for row in X[:6].tolist()]
    return scipy.sparse.csr_array(X), y, [*rows, {}]


def correlated():
    """Enough rows for a deep forest to whiten its features, and to try its other learners."""
    rng = np.random.RandomState(0)
    X = (rng.normal(size=(2000, 6)) + 2 * rng.normal(size=(2000, 1))).round(1)
    y = X @ [1, -1, 1, -1, 0.5, -0.5] + rng.normal(0, 0.3, 2000) > 0
    return X, y, [{f"x{i}": value for i, value in enumerate(row)} for row in X[:20].tolist()]


FEW = {"rank": 4, "max_epochs": 5}
NETWORK = {**FEW, "hidden_layers": (8, 4)}
TREES = {"n_estimators": 4, "max_levels": 2}

# For each name: the estimator and its data. Names that end in -resumable are saved so.
EXAMPLES = {
    "fm": lambda: (fw.FMClassifier(**FEW), tagged_table(2)),
    "fm-classes": lambda: (fw.FMClassifier(**FEW), table(3)),
    "fm-hashed": lambda: (fw.FMRegressor(**FEW, hash_buckets=4), table(0)),
    "fm-spellings": lambda: (fw.FMRegressor(**FEW), spelt_table()),
    "fm-derived-resumable": lambda: (fw.FMRegressor(**FEW), derived_table()),
    "fm-limited-resumable": lambda: (
        fw.FMClassifier(**FEW, min_count=18, max_categories=3, half_life=100),
        tagged_table(2),
    ),
    "fm-sparse-resumable": lambda: (fw.FMClassifier(**FEW), sparse()),
    "ffm-resumable": lambda: (fw.FFMClassifier(**FEW), tagged_table(2)),
    "wide-deep-resumable": lambda: (fw.WideDeepRegressor(**NETWORK), table(0)),
    "deepfm": lambda: (fw.DeepFMClassifier(**NETWORK), tagged_table(3)),
    "deepfm-resumable": lambda: (fw.DeepFMRegressor(**NETWORK), table(0)),
    "pmf": lambda: (fw.PMF(**FEW), ratings()),
    "rsvd": lambda: (fw.RSVD(**FEW), ratings()),
    "accams": lambda: (fw.ACCAMS(), ratings()),
    "awmf": lambda: (fw.AWMF(**FEW), ratings()),
    "mrmf": lambda: (fw.MRMF(), ratings()),
    "recommender": lambda: (fw.Recommender(), events(False)),
    "recommender-repeats": lambda: (fw.Recommender(repeats=True), events(True)),
    "boost": lambda: (fw.BoostClassifier(6, n_folds=2), tagged_table(3)),
    "boost-pairs": lambda: (fw.BoostRegressor(6, n_folds=2, loss="poisson"), paired_table()),
    "boost-sparse": lambda: (fw.BoostClassifier(6, early_stopping=False), sparse()),
    "forest": lambda: (fw.ForestClassifier(4), table(3)),
    "forest-covers": lambda: (fw.ForestClassifier(4, class_weight="balanced"), tagged_table(3)),
    "forest-sparse": lambda: (fw.ForestRegressor(4, kind="extra"), sparse()),
    "deep-forest": lambda: (fw.DeepForestClassifier(**TREES), table(3)),
    "deep-forest-values": lambda: (fw.DeepForestRegressor(**TREES), table(0)),
    "deep-forest-boost": lambda: (
        fw.DeepForestClassifier(max_levels=2, learners=[fw.BoostClassifier(3, n_folds=2)]),
        table(3),
    ),
    "deep-forest-whitened": lambda: (
        fw.DeepForestClassifier(max_levels=2, learners=[fw.ForestClassifier(4, max_depth=3)]),
        correlated(),
    ),
    "deep-forest-linear": lambda: (
        fw.DeepForestClassifier(1, max_levels=1, feature_screening="once"),
        correlated(),
    ),
    "auto": lambda: (fw.AutoClassifier("low"), tagged_table(2)),
    "deep-forest-crf": lambda: (
        fw.DeepForestClassifier(**TREES, scanner=fw.CRFScanner(shape=(6, 6), n_centers=4)),
        pictures(),
    ),
    "deep-forest-sparse": lambda: (
        fw.DeepForestClassifier(**TREES, cv=2, feature_screening="every_level"),
        sparse(),
    ),
    "deep-forest-grains": lambda: (
        fw.DeepForestClassifier(
            **TREES, scanner=fw.MultiGrainedScanner(shape=(6, 6), n_estimators=2, max_depth=3)
        ),
        pictures(),
    ),
}


def as_input(model, rows):
    """Rows of JSON values, in the form that the model was trained on."""
    if hasattr(model, "feature_names_in_"):
        return pl.DataFrame(rows)
    return np.array([[row.get(f"x{i}", 0) for i in range(model.n_features_in_)] for row in rows])


def score(model, rows):
    X = as_input(model, rows)
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)[:, None]


def recommended(model):
    return model.recommend(["u1"], n=3, exclude_seen=False)["item"].to_list()


@functools.cache
def fitted(name):
    """The bytes of a freshly fitted example, its rows and their scores."""
    model, (X, y, rows) = EXAMPLES[name]()
    model.set_params(random_state=0).fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, name), resumable=name.endswith("-resumable"))
        return Path(folder, name).read_bytes(), rows, score(model, rows).tolist()


def main():
    FOLDER.mkdir(exist_ok=True)
    for name in EXAMPLES:
        path = FOLDER / f"{name}.fw"
        if not path.exists():
            content, rows, scores = fitted(name)
            expected = {"release": fw.__version__, "rows": rows, "scores": scores}
            path.write_bytes(content)
            if hasattr(model := fw.load(path), "recommend"):
                expected["recommended"] = recommended(model)
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
            print(f"{path.name}: {len(content):,} bytes")


if __name__ == "__main__":
    main()
