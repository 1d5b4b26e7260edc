"""Forests on awkward values, categories, lists, sparse rows and streams."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import factorwood as fw

KINDS = ["random", "extra", "completely_random"]
ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}
BIG = np.finfo(float).max


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "values",
    [
        [0.0, 1e-7],
        [0.0, 5e-324],
        [1.0, np.nextafter(1, 2)],
        [1e9, 1e9 + 1, 1e9 + 2],
        [-BIG, 0.0, np.nextafter(BIG, 0), BIG],
        [-1.0, np.nan, 1.0],
    ],
    ids=str,
)
def test_distinct_values_are_told_apart(kind, values):
    X, y = np.array(values)[:, None], np.arange(len(values))
    for rows in (X, sparse.csr_array(X), pl.DataFrame({"x": values})):
        model = fw.ForestClassifier(5, kind=kind, bootstrap=False).fit(rows, y)
        np.testing.assert_array_equal(model.predict_proba(rows), np.eye(len(y)))


def test_a_value_on_a_threshold_goes_left():
    model = fw.ForestClassifier(**ONE_TREE).fit([[1.0], [2.0]], [0, 1])
    assert model.predict([[1.5], [np.nextafter(1.5, 2)]]).tolist() == [0, 1]


def test_a_cut_falls_midway_between_the_nodes_own_values():
    X = [[0, 0], [0, 100]] + [[1, x] for x in range(101)]
    model = fw.ForestClassifier(numeric=[1], **ONE_TREE).fit(X, [0, 1] + [2] * 101)
    assert model.predict([[0, 49], [0, 51]]).tolist() == [0, 1]


def test_a_flag_too_rare_for_the_sample_of_edges_is_learned():
    X = np.zeros((300_000, 8), np.float32)
    X[np.arange(8) * 31_000, np.arange(8)] = 1
    y = X.any(axis=1)
    assert fw.ForestClassifier(**ONE_TREE).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("scale", [1e-100, 1e5, 1e90])
def test_the_targets_scale_does_not_matter(scale):
    X = np.random.default_rng(0).uniform(size=(300, 3))
    y = np.sin(5 * X[:, 0]) + X[:, 1]
    model = fw.ForestRegressor(10, min_samples_leaf=5, random_state=0)
    plain = model.fit(X, y).predict(X)
    np.testing.assert_allclose(
        model.fit(X, (y + 1e6) * scale).predict(X) / scale - 1e6, plain, atol=1e-6
    )


def test_nothing_to_learn():
    model = fw.ForestRegressor(5).fit(np.eye(4), np.full(4, 0.1))
    assert model.predict(np.eye(4)) == pytest.approx(0.1)
    assert not model.feature_importances_.any()
    for X in (np.ones((4, 2)), np.full((4, 2), np.nan), sparse.csr_array((4, 2))):
        model = fw.ForestClassifier(bootstrap=False).fit(X, [0, 1, 1, 1])
        assert model.predict_proba(X) == pytest.approx(np.tile([0.25, 0.75], (4, 1)))


@pytest.mark.parametrize("like", [0, 1])
def test_missing_values_join_the_side_that_they_resemble(like):
    X = np.array([0, 1, 2, 3, 4, 5, np.nan, np.nan])[:, None]
    y = [0, 0, 0, 1, 1, 1, like, like]
    assert fw.ForestClassifier(max_depth=1, **ONE_TREE).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [1, 0, 0, 0]])
def test_a_value_that_training_never_had_follows_the_larger_child(y):
    assert fw.ForestClassifier(**ONE_TREE).fit([[0], [1], [2], [3]], y).predict([[np.nan]]) == 0
    model = fw.ForestClassifier(**ONE_TREE).fit(pl.DataFrame({"c": list("abcd")}), y)
    assert model.predict(pl.DataFrame({"c": ["new", None]})).tolist() == [0, 0]


def categories(rows, count, seed=0):
    codes = np.random.default_rng(seed).integers(count, size=rows)
    return codes, pl.Series(codes).cast(pl.String)


def test_one_split_parts_any_subset_of_categories():
    codes, column = categories(3000, 200)
    X, y = pl.DataFrame({"c": column}), codes % 3 == 0
    assert fw.ForestClassifier(max_depth=1, **ONE_TREE).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_categories_interact(kind):
    (a, first), (b, second) = categories(3000, 8), categories(3000, 8, seed=1)
    X, y = pl.DataFrame({"a": first, "b": second}), (a + b) % 3
    model = fw.ForestClassifier(20, kind=kind, random_state=0).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) == 1


@pytest.mark.parametrize("classes", [2, 4, None])
def test_more_categories_than_codes(classes):
    codes, column = categories(30_000, 1500)
    X, y = pl.DataFrame({"c": column}), codes % (classes or 10)
    model = (fw.ForestClassifier if classes else fw.ForestRegressor)(10, random_state=0)
    assert model.fit(X[:25_000], y[:25_000]).score(X[25_000:], y[25_000:]) > 0.9
    assert model.feature_importances_ == pytest.approx([1])


@pytest.mark.parametrize("count", [200, 1500])
def test_meaningless_categories_neither_hurt_nor_flatter(count):
    rng = np.random.default_rng(1)
    X = pl.DataFrame(
        {"c": categories(10_000, count)[1], **{k: rng.normal(size=10_000) for k in "uvw"}}
    )
    y = (X["u"] + X["v"] * X["w"]).to_numpy() + rng.normal(size=10_000) > 0
    options = {"n_estimators": 60, "oob_score": True, "random_state": 0}
    model = fw.ForestClassifier(**options).fit(X[:5000], y[:5000])
    without = fw.ForestClassifier(ignore=["c"], **options).fit(X[:5000], y[:5000])
    assert model.score(X[5000:], y[5000:]) > without.score(X[5000:], y[5000:]) - 0.02
    assert model.oob_score_ < model.score(X[5000:], y[5000:]) + 0.02
    assert without.feature_importances_[0] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_list_is_a_set_of_categories(kind):
    rng = np.random.default_rng(0)
    tags = [rng.choice(list("abcdef"), rng.integers(4)).tolist() for _ in range(1500)]
    X = pl.DataFrame({"noise": rng.integers(2, size=1500), "tags": tags})
    y = np.array([("a" in row) != ("b" in row) for row in tags])
    model = fw.ForestClassifier(30, kind=kind, oob_importance=True, random_state=0)
    assert model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.98
    assert model.feature_importances_[1] > 0.9
    assert model.oob_importances_[1] > 0.3
    new = pl.DataFrame({"noise": [0, 0, 0], "tags": [["z", "a"], [], None]})
    assert model.predict(new).tolist() == [True, False, False]


@pytest.mark.parametrize("kind", KINDS)
def test_sparse_rows_learn_as_dense_ones_do(kind):
    rng = np.random.default_rng(0)
    density = np.r_[0.5, np.full(59, 0.06)]
    X = rng.normal(size=(3000, 60)) * (rng.random((3000, 60)) < density)
    y = X[:, :5].sum(axis=1)
    X[rng.random(X.shape) < 0.002] = np.nan
    model = fw.ForestRegressor(60, kind=kind, random_state=0)
    dense = model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    model.fit(sparse.csr_array(X[:2000]), y[:2000])
    assert model.score(sparse.csr_array(X[2000:]), y[2000:]) == pytest.approx(dense, abs=0.06)
    np.testing.assert_array_equal(model.predict(sparse.csc_array(X)), model.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_wide_sparse_rows_are_fitted_exactly(kind):
    rng = np.random.default_rng(0)
    indices = rng.integers(2_000_000_000, size=3000)
    X = sparse.csr_array((np.ones(3000), indices, np.arange(0, 3001, 10)), (300, 2_000_000_000))
    y = rng.integers(3, size=300)
    assert fw.ForestClassifier(3, kind=kind, bootstrap=False).fit(X, y).score(X, y) == 1


def test_a_stream_gives_the_forest_of_the_frame(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"c": categories(80_000, 400)[1] + "c", "x": rng.normal(size=80_000)})
    frame = frame.with_columns(y=pl.col("x") + rng.normal(size=80_000) > 0).sort("y")
    frame.write_csv(tmp_path / "rows.csv")
    model = fw.ForestClassifier(3, max_depth=8, random_state=0)
    expected = model.fit(frame, "y").predict_proba(frame)
    for source in (tmp_path / "rows.csv", frame.lazy()):
        np.testing.assert_array_equal(model.fit(source, "y").predict_proba(frame), expected)


def test_a_matrix_gives_the_forest_of_the_frame():
    X = np.random.default_rng(0).integers(256, size=(5000, 500), dtype=np.uint8)
    y = X[:, 0] // 64
    model = fw.ForestClassifier(2, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    for rows in (X.astype(np.float32), pl.DataFrame(X)):
        np.testing.assert_array_equal(model.fit(rows, y).predict_proba(rows), expected)
