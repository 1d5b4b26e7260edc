"""Copies of a row, and target encodings, tell a model nothing about the rows that it holds out."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import log_loss

import factorwood as fw
from factorwood._cli.describe import held_out_score

FM = fw.FMClassifier(rank=4, random_state=0)
FOREST = fw.ForestClassifier(40, oob_score=True, random_state=0)
DEEP = fw.DeepForestClassifier(n_estimators=30, max_levels=3, random_state=0)
TRAIN = np.arange(700)


def name(model):
    return type(model).__name__


def has_copies(model):
    return "copies" in held_out_score(model)


def patients(form="dense"):
    """Noisy labels, of which a fifth are true. The rows after ``TRAIN`` are for testing."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(3000, 6)) * (rng.random((3000, 6)) < 0.8)
    y = 1.5 * X[:, 0] - X[:, 1] + rng.logistic(size=3000) > 2
    if form == "table":
        wards = pl.Series("ward", [f"w{ward}" for ward in rng.integers(400, size=3000)])
        return pl.DataFrame(X).with_columns(wards, signs=pl.concat_list(wards)), y
    return (scipy.sparse.csr_array(X) if form == "sparse" else X), y


@pytest.mark.parametrize("form", ["dense", "sparse", "table"])
@pytest.mark.parametrize(
    "model", [FM, fw.DeepFMClassifier(hidden_layers=(8,), random_state=0)], ids=name
)
def test_repeating_every_row_changes_nothing(model, form):
    X, y = patients(form)
    weights = 1.0 + TRAIN % 3
    once = clone(model).fit(X[TRAIN], y[TRAIN], sample_weight=weights)
    rows = np.tile(TRAIN, 4)
    again = clone(model).fit(X[rows], y[rows], sample_weight=weights[rows])
    assert has_copies(again) and not has_copies(once)
    np.testing.assert_array_equal(again.predict_proba(X), once.predict_proba(X))


@pytest.mark.parametrize("form", ["dense", "sparse", "table"])
@pytest.mark.parametrize("model", [FM, DEEP, clone(DEEP).set_params(cv=3), FOREST], ids=name)
@pytest.mark.parametrize("copied", ["shuffled", "resampled", "some"])
def test_copies_do_as_well_as_weights(model, form, copied):
    (X, y), rng = patients(form), np.random.default_rng(2)
    rows = {
        "shuffled": rng.permutation(np.tile(TRAIN, 3)),
        "resampled": np.r_[TRAIN, rng.choice(TRAIN, 1000)],
        "some": np.r_[TRAIN, TRAIN[:150]],
    }[copied]
    once = clone(model).fit(X[TRAIN], y[TRAIN], sample_weight=np.bincount(rows))
    again = clone(model).fit(X[rows], y[rows])
    assert has_copies(again)
    before, after = (
        log_loss(y[700:], fitted.predict_proba(X[700:])[:, 1].clip(0.01, 0.99))
        for fitted in (once, again)
    )
    assert after < 1.12 * before
    if model is FOREST:
        assert again.oob_score_ == pytest.approx(once.oob_score_, abs=0.03)


def test_an_oversampled_class_counts_as_its_weight():
    X, y = patients()
    rows = np.r_[TRAIN, np.tile(TRAIN[y[TRAIN]], 3)]
    copied = clone(FM).fit(X[rows], y[rows])
    weighted = clone(FM).fit(X[TRAIN], y[TRAIN], sample_weight=np.where(y[TRAIN], 4, 1))
    np.testing.assert_allclose(copied.predict_proba(X), weighted.predict_proba(X), atol=1e-3)


def test_an_oversampled_class_of_noise_is_not_found_out_of_bag():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 5)), np.arange(1000) < 50
    rows = np.r_[:1000, rng.integers(50, size=900)]
    forest = clone(FOREST).fit(X[rows], y[rows])
    assert forest.oob_decision_function_[y[rows], 1].mean() < 0.2


def test_copies_in_a_file_and_in_batches(tmp_path):
    X, y = patients()
    rows = pl.DataFrame(X).with_columns(label=y)[np.r_[TRAIN, TRAIN[::2]]]
    rows.write_csv(tmp_path / "rows.csv")
    parts = pl.concat([part.lazy() for part in rows.iter_slices(99)])
    fitted = [clone(FM).fit(source, "label") for source in (rows, tmp_path / "rows.csv", parts)]
    assert all(map(has_copies, fitted))
    for other in fitted[1:]:
        np.testing.assert_array_equal(other.predict_proba(rows), fitted[0].predict_proba(rows))


def test_more_copied_rows_than_are_merged():
    rng = np.random.default_rng(0)
    size, chance = rng.random((2, 420_000))
    rows = pl.DataFrame({"key": np.arange(420_000), "size": size, "label": chance < 0.5})
    model = fw.FMClassifier(rank=0, learning_rate=0.3, l2=0, max_epochs=2, categorical=["key"])
    model.set_params(random_state=0).fit(pl.concat([rows, rows]), "label")
    assert has_copies(model)
    assert model.history_["valid_loss"].min() > 0.69


@pytest.mark.parametrize("kind", [fw.MRMF, fw.AWMF, fw.RSVD, fw.PMF, fw.ACCAMS])
def test_a_doubled_log_of_ratings(kind):
    ratings = fw.datasets.make_ratings(1_500)
    doubled = pl.concat([ratings, ratings])
    once, twice = (kind(random_state=0).fit(rows, "rating") for rows in (ratings, doubled))
    np.testing.assert_allclose(twice.predict(ratings), once.predict(ratings), atol=1e-4)


def log(sizes, rows, noise):
    rng = np.random.default_rng(0)
    codes = [rng.integers(size, size=rows) for size in sizes]
    effects = rng.normal(size=sizes)[tuple(codes)]
    table = pl.DataFrame({f"c{at}": column.astype(str) for at, column in enumerate(codes)})
    return table, effects + noise * rng.logistic(size=rows)


@pytest.mark.parametrize(
    ("sizes", "noise", "threshold"),
    [
        ((4, 5, 3), 1, 0),
        ((30, 40), 1, 0),
        ((100, 100), 1, 5),  # rare clicks, so most repeats agree
        ((500,), 0, 0),
        ((6, 6, 6, 6), 0, 0),
        ((3, 4), 0, 0),
    ],
)
def test_rows_that_repeat_by_nature_are_not_copies(sizes, noise, threshold):
    X, value = log(sizes, 6000, noise)
    few = fw.FMClassifier(rank=0, max_epochs=1, random_state=0)
    assert not has_copies(few.fit(X, value > threshold))


def test_a_log_that_repeats_by_nature_and_was_doubled():
    X, value = log((60, 60), 5000, 1)
    rows = np.tile(np.arange(5000), 2)
    once, twice = clone(FM).fit(X, value > 0), clone(FM).fit(X[rows], value[rows] > 0)
    assert has_copies(twice)
    losses = [fitted.history_["valid_loss"].min() for fitted in (once, twice)]
    assert losses[1] == pytest.approx(losses[0], abs=0.02)


def noise(rows=8000):
    rng = np.random.default_rng(3)
    return pl.DataFrame({"shop": rng.integers(2000, size=rows).astype(str)}), rng.normal(size=rows)


def test_categories_of_noise_score_as_chance_out_of_bag():
    X, y = noise()
    forest = clone(FOREST).set_params(oob_importance=True).fit(X, y > 0)
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.015)
    assert abs(forest.oob_importances_[0]) < 0.006
    regressor = fw.ForestRegressor(40, oob_score=True, random_state=0).fit(X, y)
    assert abs(np.corrcoef(regressor.oob_prediction_, y)[0, 1]) < 0.035


@pytest.mark.parametrize("cv", [None, 3])
def test_categories_of_noise_give_class_vectors_of_chance(cv):
    X, y = noise()
    deep = clone(DEEP).set_params(cv=cv, max_levels=1).fit(X, y > 0)
    assert deep.levels_["score"][0] == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_out_of_bag_score_of_many_categories_is_that_of_new_rows(classes):
    X, y = noise(16_000)
    y = y + 2 * np.random.default_rng(4).normal(size=2000)[X["shop"].cast(int)]
    y = np.digitize(y, [-1, 1][: classes - 1]) if classes else y
    kind = fw.ForestClassifier if classes else fw.ForestRegressor
    forest = kind(40, oob_score=True, random_state=0).fit(X[:12_000], y[:12_000])
    found = forest.score(X[12_000:], y[12_000:])
    assert found > 0.6
    assert -0.06 < forest.oob_score_ - found < 0.015
    plain = kind(40, random_state=0).fit(X[:12_000], y[:12_000])
    np.testing.assert_array_equal(plain.predict(X), forest.predict(X))
