"""Contributions and importances by column. The Rust tests compare random trees with brute force."""

import datetime as dt
import itertools
import math
import pickle

import golden
import numpy as np
import polars as pl
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from models import FEATURE_MODELS, each, frame_for, refit
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.datasets import dump_svmlight_file

import factorwood as fw
from factorwood._iterative import Iterative

EXPLAINED = [model for model in FEATURE_MODELS if hasattr(model, "contributions")]
ITERATIVE = [model for model in FEATURE_MODELS if isinstance(model, Iterative)]


def assert_adds_up(model, X):
    """Each class's contributions, through the model's link, give its predictions."""
    labels = model.classes_ if is_classifier(model) else [None]
    tables = [model.contributions(X, label=label) for label in labels]
    tables = [table.to_numpy() if isinstance(table, pl.DataFrame) else table for table in tables]
    sums = np.column_stack([table.sum(axis=1) for table in tables])
    if is_classifier(model) and model._kind != "forest":
        sums = expit(sums) if len(labels) == 2 else softmax(sums, axis=1)
    expected = model.predict_proba(X) if is_classifier(model) else model.predict(X)[:, None]
    # The FM scores in 32 bits, in a blend too, and a forest's leaf stores its classes' shares so.
    has_fm = model._kind in ("fm", "auto")
    np.testing.assert_allclose(sums, expected, atol=1e-4 if has_fm else 1e-7)


def rich_frame(model, rows=600):
    """Every kind of column. Only `size`, `city`, `note` and the weekday of `day` matter."""
    frame, rng = frame_for(fw.FMRegressor(), rows), np.random.default_rng(1)
    words = rng.choice([f"w{n}" for n in range(30)], (rows, 4))
    days = [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in rng.integers(400, size=rows)]
    y = frame["y"].to_numpy() + 2 * (words == "w0").any(axis=1) + [d.weekday() > 4 for d in days]
    return frame.with_columns(
        note=pl.Series([" ".join(row) for row in words]),
        day=pl.Series(days),
        tags=pl.Series([["a", "b", "c"][: n % 4] for n in range(rows)]),
        y=np.array(["low", "mid", "top"])[np.digitize(y, [0, 1.5])] if is_classifier(model) else y,
    )


def test_a_tree_gives_the_shapley_values_of_its_function():
    """On a full grid, a split's covers are the column's own distribution."""
    X = np.array(list(itertools.product(range(3), range(2), range(4), range(2))), float)
    y = np.random.default_rng(0).normal(size=len(X))
    weights = (1 + X[:, 0]) * (1 + 3 * X[:, 3])
    model = fw.ForestRegressor(3, bootstrap=False, random_state=0).fit(X, y, weights)
    found = model.contributions(X).to_numpy()

    def worth(row, present):
        agrees = (X[:, present] == row[present]).all(axis=1)
        return np.average(y[agrees], weights=weights[agrees])

    for row, values in zip(X, found, strict=True):
        expected = np.zeros(4)
        for order in map(list, itertools.permutations(range(4))):
            expected[order] += np.diff([worth(row, order[:size]) for size in range(5)])
        np.testing.assert_allclose(
            values, [*expected / math.factorial(4), worth(row, [])], atol=1e-6
        )


@each(EXPLAINED)
def test_every_route_gives_the_same_contributions(model, tmp_path, monkeypatch):
    frame = frame_for(model)
    model.fit(frame, "y")
    rows = frame.with_columns(pl.col("city").replace("Oslo", "Nuuk"))
    assert_adds_up(model, rows)
    expected = model.contributions(rows)
    assert expected.columns == ["city", "shop_id", "size", "age", "(bias)"]

    rows.write_csv(tmp_path / "t.csv")
    rows.write_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr("factorwood._files.table.BLOCK_BYTES", 2_000)
    shuffled = rows.select(rows.columns[::-1])
    for X in (tmp_path / "t.csv", tmp_path / "t.parquet", rows.lazy(), rows.to_pandas(), shuffled):
        assert model.contributions(X).equals(expected)
    model.save(tmp_path / "m.fw")
    for other in (fw.load(tmp_path / "m.fw"), pickle.loads(pickle.dumps(model))):
        assert other.set_params(n_jobs=3).contributions(rows).equals(expected)
    for size in (0, 1, 9, 33):
        assert model.contributions(rows[7 : 7 + size]).equals(expected[7 : 7 + size])


@each(EXPLAINED)
def test_derived_features_count_under_their_column(model):
    frame = rich_frame(model)
    model.set_params(text=["note"], ignore=["age"]).fit(frame, "y")
    assert_adds_up(model, frame)
    found = model.contributions(frame, label="top" if is_classifier(model) else None)
    assert found.columns == ["city", "shop_id", "size", "note", "day", "tags", "(bias)"]
    has_word = frame["note"].str.contains(r"\bw0\b")
    assert found["note"].filter(has_word).mean() > found["note"].filter(~has_word).mean() + 0.05


@each(EXPLAINED)
def test_arrays_and_sparse_input(model, tmp_path):
    X = scipy.sparse.random_array((300, 12), density=0.4, rng=0, format="csr")
    y = X @ np.arange(12.0)
    y = y > np.median(y) if is_classifier(model) else y
    assert_adds_up(model.fit(X.toarray(), y), X.toarray())
    assert model.contributions(X.toarray()).columns[-2:] == ["x11", "(bias)"]

    assert_adds_up(model.fit(X, y), X)
    found = model.contributions(X)
    assert (found.shape, found.has_canonical_format) == ((300, 13), True)
    np.testing.assert_array_equal(model.contributions(X.toarray()).toarray(), found.toarray())

    dump_svmlight_file(X.toarray(), y, path := str(tmp_path / "t.svm"))
    assert_adds_up(model.fit(path), path)


def test_a_hashed_sparse_model_has_a_column_for_each_bucket():
    X = scipy.sparse.random_array((300, 12), density=0.4, rng=0, format="csr")
    model = fw.FMRegressor(rank=2, hash_buckets=1000, random_state=0).fit(X, X @ np.arange(12.0))
    assert_adds_up(model, X)
    found = model.contributions(X)
    found.check_format(full_check=True)
    assert set(found.indices) == {*np.flatnonzero(model.feature_importances_), found.shape[1] - 1}


def test_a_column_may_have_the_name_of_the_bias():
    frame = pl.DataFrame({"(bias)": range(20), "^.*$": [1, 2] * 10})
    model = fw.ForestRegressor(2).fit(frame, np.arange(20.0) % 7)
    assert model.contributions(frame).columns == ["(bias)", "^.*$", "((bias))"]


def test_a_forest_without_splits_has_only_a_bias():
    model = fw.ForestRegressor(2).fit([[1.0], [2.0]], [3.0, 3.0])
    assert model.contributions([[5.0]]).row(0) == (0, 3)


def test_labels_and_bad_cells_are_named():
    model = fw.ForestClassifier(2)
    frame = rich_frame(model)
    model.fit(frame, "y")
    for label in (None, "other"):
        with pytest.raises(ValueError, match=r"label must be one of \['low', 'mid', 'top'\]"):
            model.contributions(frame, label=label)
    with pytest.raises(ValueError, match="size"):
        model.contributions(frame.with_columns(size=pl.lit("big")), label="low")
    with pytest.raises(ValueError, match="None for a regressor"):
        fw.ForestRegressor(1).fit([[1.0], [2.0]], [1, 2]).contributions([[1.0]], label=1)


def test_models_of_format_1_say_what_they_lack(tmp_path):
    frame, forest = golden.table(3)[0], fw.load(golden.FOLDER / "forest.fw")
    forest.save(tmp_path / "again.fw")
    for model in (forest, fw.load(tmp_path / "again.fw")):
        with pytest.raises(ValueError, match=r"format 1 .* fit it again"):
            model.contributions(frame, label="low")
    assert_adds_up(fm := fw.load(golden.FOLDER / "fm-classes.fw"), frame)
    with pytest.raises(AttributeError, match=r"format 1 .* fit it again"):
        _ = fm.feature_importances_
    assert_adds_up(fw.load(golden.FOLDER / "forest-covers.fw"), golden.tagged_table(3)[0])


@each(ITERATIVE)
def test_importances_of_the_fm_family(model, tmp_path):
    frame = rich_frame(model, 3_000)
    model.set_params(text=["note"], ignore=["age"]).fit(frame, "y")
    found = dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))
    assert (sum(found.values()), found["age"]) == (pytest.approx(1), 0)
    assert min(found[n] for n in ("size", "city", "note", "day")) > max(
        found["shop_id"], found["tags"]
    )
    model.save(tmp_path / "m.fw")
    for other in (fw.load(tmp_path / "m.fw"), refit(model, frame, n_jobs=3)):
        np.testing.assert_array_equal(other.feature_importances_, model.feature_importances_)


@each([model for model in ITERATIVE if not is_classifier(model)])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_importances_are_the_changes_that_shuffling_makes(model, form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4_000, 4)) * (rng.random((4_000, 4)) < 0.7)
    model.fit(form(X), 3 * X[:, 0] + X[:, 1] + X[:, 1] * X[:, 2])
    shuffled = [np.where(np.arange(4) == column, X[::-1], X) for column in range(4)]
    changes = [abs(model.predict(form(rows)) - model.predict(form(X))).mean() for rows in shuffled]
    assert model.feature_importances_ == pytest.approx(np.divide(changes, sum(changes)), abs=0.04)


def test_importances_follow_partial_fit():
    model, rng = fw.FMRegressor(rank=2, random_state=0), np.random.default_rng(0)
    for column in (0, 2):
        for X in rng.normal(size=(12, 40_000, 3)):
            model.partial_fit(X, X[:, column])
        assert model.feature_importances_.argmax() == column
        assert model.feature_importances_.sum() == pytest.approx(1)


def labels_of(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@each(EXPLAINED)
def test_plots(model):
    frame = frame_for(model).rename({"size": "$size_$"})
    model.fit(frame, "y")
    found = model.contributions(frame)
    order = sorted(found.columns[:-1], key=lambda name: -found[name].abs().sum())
    for X in (frame, frame.lazy(), frame.to_pandas()):
        ax = fw.plot.contributions(model, X, top=2, ax=Figure().subplots())
        assert labels_of(ax) == [
            *(name.replace("$", r"\$") for name in order[:2]),
            "2 other columns",
        ]
        dots = np.concatenate([dots.get_offsets()[:, 0] for dots in ax.collections[:2]])
        np.testing.assert_allclose(np.sort(dots), found[order[0]].sort())
        ax.figure.draw_without_rendering()

    ax = fw.plot.contributions(model, frame.head(1), ax=Figure().subplots())
    assert {f"city = {frame['city'][0]}", "age = (missing)"} < set(labels_of(ax))
    assert ax.patches[-1].get_x() == pytest.approx(found["(bias)"][0])
    assert ax.patches[0].get_x() + ax.patches[0].get_width() == pytest.approx(sum(found.row(0)))
    ax = fw.plot.importances(model, ax=Figure().subplots())
    assert ax.patches[0].get_width() == model.feature_importances_.max()


def test_plots_of_a_wide_sparse_model_and_their_errors():
    X = scipy.sparse.csr_array(([1.0] * 50, (range(50), [7, 10**9] * 25)), shape=(50, 2 * 10**9))
    model = fw.FMRegressor(rank=0, random_state=0).fit(X, [1.0, 5.0] * 25)
    for ax in (
        fw.plot.contributions(model, X, ax=Figure().subplots()),
        fw.plot.importances(model, ax=Figure().subplots()),
    ):
        assert set(labels_of(ax)) == {"x7", "x1000000000"}
    with pytest.raises(ValueError, match="0 rows"):
        fw.plot.contributions(model, X[:0])
    with pytest.raises(ValueError, match="top must be"):
        fw.plot.contributions(model, X, top=0)
    with pytest.raises(TypeError, match="has no contributions"):
        fw.plot.contributions(fw.FFMRegressor().fit([[1.0], [2.0]], [1, 2]), [[1.0]])
