"""Forests on enough sparse rows for chains of splits, and for prediction by groups."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

import factorwood as fw

ROWS, IDS = 6_000, 600
RNG = np.random.default_rng(0)
USERS = RNG.integers(IDS, size=ROWS)
EFFECTS = RNG.normal(size=IDS)
ONE_TREE = {"n_estimators": 1, "bootstrap": False, "random_state": 0}


def one_hot(values=1.0):
    return sparse.csr_array((np.full(ROWS, values), USERS, np.arange(ROWS + 1)), (ROWS, IDS))


@pytest.mark.parametrize("kind", ["random", "extra", "completely_random"])
@pytest.mark.parametrize("max_features", [None, "sqrt", 0.3])
def test_every_row_reaches_the_leaf_that_it_was_trained_in(kind, max_features):
    # Negative entries leave to the left, positive ones to the right, and missing ones either way.
    ids = one_hot(np.array([1.0, -2.0, np.nan])[USERS % 3])
    flag = RNG.integers(2, size=(ROWS, 1))
    X, y = sparse.hstack([ids, flag]).tocsr(), EFFECTS[USERS] + 0.01 * flag[:, 0]
    options = {"kind": kind, "max_features": max_features, **ONE_TREE}
    np.testing.assert_allclose(fw.ForestRegressor(**options).fit(X, y).predict(X), y, atol=1e-12)
    labels = USERS % 7
    assert fw.ForestClassifier(**options).fit(X, labels).score(X, labels) == 1


@pytest.mark.parametrize(
    "limit",
    [{"max_depth": 40}, {"min_samples_leaf": 12}, {"min_impurity_decrease": 0.003}],
    ids=str,
)
def test_a_limited_tree_fits_as_the_exact_greedy_one_does(limit):
    X, y = sparse.csr_matrix(one_hot().toarray()), EFFECTS[USERS]
    ours = fw.ForestRegressor(**ONE_TREE, **limit).fit(X, y)
    exact = DecisionTreeRegressor(**limit).fit(X, y)
    assert abs(len(np.unique(ours.predict(X))) - exact.get_n_leaves()) <= 1
    assert ours.score(X, y) == pytest.approx(exact.score(X, y), abs=0.003)


def test_a_huge_target_leaves_the_later_splits_exact():
    y = np.where(USERS == 0, 1e15, EFFECTS[USERS])
    tree = fw.ForestRegressor(max_depth=2, **ONE_TREE).fit(one_hot(), y)
    others = y[USERS > 0].mean()
    gains = np.bincount(USERS) * (EFFECTS - others) ** 2
    best = 1 + gains[1:].argmax()
    assert tree.predict(one_hot())[best == USERS] == pytest.approx(EFFECTS[best])


def test_categories_and_numbers_split_within_a_chain_of_list_items():
    colours, sizes = RNG.integers(5, size=ROWS), RNG.integers(4, size=ROWS)
    X = pl.DataFrame(
        {"tags": USERS[:, None].tolist(), "colour": colours.astype(str), "size": sizes}
    )
    y = EFFECTS[USERS] + 0.05 * (colours % 2) + 0.02 * sizes
    for max_features in None, "sqrt":
        tree = fw.ForestRegressor(max_features=max_features, **ONE_TREE).fit(X, y)
        np.testing.assert_allclose(tree.predict(X), y, atol=1e-12)


@pytest.mark.parametrize("missing", [False, True])
def test_a_large_batch_has_the_scores_of_small_ones(missing):
    X = sparse.random_array((3_000, 200), density=0.05, format="csr", rng=0)
    X.data = np.where(missing & (X.data < 0.02), np.nan, X.data - 0.3)
    y = (X[:, :20] > 0).sum(axis=1)
    forest = fw.ForestClassifier(7, min_samples_leaf=2, random_state=0).fit(X[:1_500, :], y[:1_500])
    small = [forest.predict_proba(X[first : first + 100, :]) for first in range(0, 3_000, 100)]
    np.testing.assert_array_equal(forest.predict_proba(X), np.concatenate(small))


def test_the_width_of_indices_and_values_does_not_matter():
    wide, y = one_hot(0.5), EFFECTS[USERS]
    parts = (wide.data.astype("f4"), wide.indices.astype("i4"), wide.indptr.astype("i4"))
    narrow = sparse.csr_array(parts, wide.shape)
    assert (wide.indices.dtype, narrow.indices.dtype) == (np.int64, np.int32)
    found = [fw.ForestRegressor(2, random_state=0).fit(X, y).predict(X) for X in (wide, narrow)]
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    "model",
    [
        fw.ForestClassifier(7, random_state=0),
        fw.DeepForestClassifier(n_estimators=5, feature_screening=False, random_state=0),
    ],
    ids=["forest", "deep forest"],
)
def test_a_batch_of_lists_has_the_scores_of_a_few_rows(model):
    rng = np.random.default_rng(0)
    tags, sizes = rng.integers(700, size=(1_500, 3)), rng.normal(size=1_500)
    columns = {"tags": tags.tolist(), "size": np.where(sizes > 1, np.nan, sizes)}
    X = pl.DataFrame(columns | {"colour": rng.integers(5, size=1_500).astype(str)})
    model.fit(X, (tags[:, 0] + tags[:, 1] + (sizes > 0)) % 3)
    few = [model.predict_proba(rows) for rows in X[:700].iter_slices(20)]
    np.testing.assert_array_equal(model.predict_proba(X[:700]), np.concatenate(few))
