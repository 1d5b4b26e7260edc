"""Sparse input with outliers, padding, or indices that count from 1."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import factorwood as fw

NETWORKS = [fw.FMClassifier, fw.FFMClassifier, fw.DeepFMClassifier, fw.WideDeepClassifier]


def amounts(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 50, (rows, 4)) * (rng.random((rows, 4)) < 0.7)
    return X, X[:, 2] > 20


def spoilt(X, value, count):
    X = X.copy()
    X[np.flatnonzero(X[:, 2] > 20)[:count], 2] = value
    return scipy.sparse.csr_array(X)


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize(("value", "count"), [(1e9, 1), (-9999, 20)])
def test_outliers_leave_a_sparse_column_its_scale(kind, value, count, tmp_path):
    (X, y), (test, truth) = amounts(1500, 0), amounts(500, 1)
    model = kind(random_state=0).fit(spoilt(X, value, count), y)
    assert model.score(scipy.sparse.csr_array(test), truth) > 0.93
    model.save(tmp_path / "model")
    rows = spoilt(test, value, 5)
    assert np.array_equal(
        fw.load(tmp_path / "model").predict_proba(rows), model.predict_proba(rows)
    )


@pytest.mark.parametrize("rows", [1, 500])
def test_an_outlier_in_a_later_batch_is_clipped(rows):
    (X, _), (later, _) = amounts(3000, 0), amounts(500, 1)
    later = later[np.argsort(-later[:, 2])][:rows]
    model = fw.FMRegressor(random_state=0).fit(scipy.sparse.csr_array(X), X[:, 2])
    model.partial_fit(spoilt(later, 1e9, 1), later[:, 2])
    assert model.score(scipy.sparse.csr_array(X), X[:, 2]) > 0.99


def test_a_heavy_tail_is_not_clipped():
    x = np.random.default_rng(0).lognormal(0, 1.5, (3000, 1))
    model = fw.FMRegressor(random_state=0).fit(scipy.sparse.csr_array(x), x[:, 0])
    largest, doubled = model.predict(scipy.sparse.csr_array([[x.max()], [2 * x.max()]]))
    assert doubled > 1.8 * largest


@pytest.mark.parametrize("form", ["bsr", "dia"])
def test_padding_is_no_rating(form):
    ratings = scipy.sparse.random_array((20, 20), density=0.1, rng=0, format="csr") * 4
    padded = ratings.tobsr((4, 2)) if form == "bsr" else ratings.todia()
    assert fw.RSVD(max_epochs=2).fit(padded).global_mean_ == pytest.approx(ratings.data.mean())


def test_a_stored_zero_is_a_rating():
    ratings = scipy.sparse.coo_array(([0.0, 4.0], ([0, 1], [0, 1])))
    assert fw.RSVD(max_epochs=2).fit(ratings).global_mean_ == 2


@pytest.fixture
def one_based(tmp_path):
    dump_svmlight_file(*amounts(200, 0), path := str(tmp_path / "rows.svm"), zero_based=False)
    return path


@pytest.mark.parametrize("kind", [fw.ForestClassifier, fw.FMClassifier])
def test_a_matrix_that_is_shifted_from_the_training_file(kind, one_based):
    model = kind(random_state=0).fit(one_based)
    shifted, y = load_svmlight_file(one_based)
    padded = load_svmlight_file(one_based, n_features=model.n_features_in_)[0]
    for matrix in (shifted, shifted.toarray(), padded):
        with pytest.warns(UserWarning, match="count from 1.*zero_based=True"):
            model.score(matrix, y)


@pytest.mark.parametrize("dense", [False, True])
def test_a_file_that_is_shifted_from_the_training_matrix(dense, one_based):
    X, y = load_svmlight_file(one_based)
    X = X.toarray() if dense else X
    with pytest.warns(UserWarning, match="count from 1 to 4"):
        model = fw.FMClassifier(max_epochs=2).fit(X, y, eval_set=(one_based, None))
    with pytest.warns(UserWarning, match="count from 1 to 4"):
        model.predict(one_based)


@pytest.mark.filterwarnings("error")
def test_a_matrix_with_the_files_own_indices(one_based):
    X, y = load_svmlight_file(one_based, zero_based=True)
    for model in (fw.FMClassifier().fit(one_based), fw.FMClassifier().fit(X, y)):
        np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(one_based))


@pytest.fixture
def flights(write):
    """Origin and destination number the same towns, and a third field has an index of its own."""
    trips = [(a, b) for a in range(6) for b in range(6)] * 30
    return write("".join(f"{int(a < b)} 4:{a}:1 7:{b}:1 9:50:1\n" for a, b in trips), "t.ffm")


@pytest.mark.parametrize("kind", [*NETWORKS, fw.ForestClassifier])
def test_an_index_is_another_feature_in_each_field(kind, flights, tmp_path):
    model = kind(random_state=0).fit(flights)
    model.save(tmp_path / "model")
    assert model.score(flights) == fw.load(tmp_path / "model").score(flights) > 0.95
    if kind is fw.ForestClassifier:
        assert model.feature_importances_.sum() == pytest.approx(1)


def test_fields_after_the_first_fit(flights, write):
    model = fw.FFMClassifier(random_state=0).fit(flights)
    assert {"4:0", "7:0", "x50"} < set(model.linear_weights_["column"])
    alone = model.predict_proba(write("1 9:50:1\n1 9:50:1 9:3:1\n", "new.ffm"))
    assert np.array_equal(alone[0], alone[1])
    assert np.array_equal(alone[:1], model.predict_proba(write("1 50:1\n", "new.svm")))
    with pytest.raises(ValueError, match=r"line 1, .*x3.*several fields"):
        model.predict(write("1 3:1\n", "new.svm"))
    assert "9:3" in model.partial_fit(write("1 9:3:1\n", "new.ffm")).linear_weights_["column"]


def test_hashing_warns_of_indices_that_fields_share(flights):
    with pytest.warns(UserWarning, match="hashes the index alone"):
        fw.FMClassifier(hash_buckets=64, max_epochs=1).fit(flights)
