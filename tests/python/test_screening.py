import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import factorwood as fw

X = np.random.default_rng(0).normal(size=(600, 60))
LINEAR = X[:, 5] - X[:, 17] + 0.7 * X[:, 40]


def kept(X, y, sample_weight=None, **params):
    screener = fw.FeatureScreener(n_estimators=40, random_state=0, **params)
    return set(screener.fit(X, y, sample_weight).get_support(indices=True).tolist())


@pytest.mark.parametrize("method", ["reg", "rank", "sparse"])
@pytest.mark.parametrize("y", [LINEAR, LINEAR > 0, np.digitize(LINEAR, [-1, 1])])
def test_each_method_finds_the_columns_that_matter(method, y):
    found = kept(X, y, method=method)
    assert found >= {5, 17, 40}
    assert len(found) <= 30
    assert kept(X, y, method=method, max_features=3) == {5, 17, 40}


def test_fs_reg_keeps_columns_that_only_interact():
    y = X[:, 2] * X[:, 9] > 0
    assert kept(X[:, :20], y) >= {2, 9}
    assert not kept(X[:, :20], y, method="sparse") >= {2, 9}


def test_a_sparse_matrix_stays_sparse():
    sparse = scipy.sparse.csr_array(np.where(X > 1.5, X, 0))
    screener = fw.FeatureScreener(max_features=2, random_state=0)
    out = screener.fit_transform(sparse, sparse[:, [7, 30]].sum(axis=1))
    assert (out != sparse[:, [7, 30]]).nnz == 0


def test_rows_count_by_their_weights():
    first = np.arange(600) < 300
    y = np.where(first, X[:, 1], X[:, 2])
    assert kept(X, y, np.where(first, 1, 0.01), max_features=1) == {1}
    assert kept(X, y, np.where(first, 0.01, 1), max_features=1, method="sparse") == {2}
    assert kept(X, y, first) == kept(X[first], y[first])


@pytest.mark.parametrize("method", ["reg", "sparse"])
def test_frames_and_files_keep_their_text_and_gaps(method, tmp_path):
    town = np.array(["Oslo", "Lima", "Pune"])[np.arange(600) % 3]
    columns = {f"n{j}": X[:, j] for j in range(8)} | {"town": town}
    columns["y"] = np.where(X[:, 3] + 2 * (town == "Lima") > 0.5, "yes", "no")
    columns["n3"] = np.where(np.arange(600) % 10, X[:, 3], np.nan)
    frame = pl.DataFrame(columns)
    frame.write_csv(path := tmp_path / "towns.csv")
    for rows in (frame, frame.lazy(), pd.DataFrame(columns), path):
        screener = fw.FeatureScreener(method, max_features=2, random_state=0).fit(rows, "y")
        assert screener.get_feature_names_out().tolist() == ["n3", "town"]
        out = screener.transform(rows)
        assert list((out.collect() if isinstance(out, pl.LazyFrame) else out)["town"]) == list(town)
    assert screener.transform(frame[:, ::-1]).columns == ["n3", "town"]
    with pytest.raises(ValueError, match="no column 'town'"):
        screener.transform(frame.drop("town"))


def test_constant_repeated_and_huge_columns_do_no_harm():
    odd = np.column_stack([X[:, :6], X[:, 5], np.ones(600), X[:, 17] * 1e300])
    found = kept(odd, LINEAR, method="sparse")
    assert 8 in found
    assert len(found & {5, 6, 7}) == 1


@pytest.mark.parametrize(
    "params", [{"method": "best"}, {"cv": 1}, {"max_features": 0}, {"task": "ranking"}]
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        kept(X, LINEAR, **params)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_accepts_it():
    repeats = "weights are not repeated rows"
    check_estimator(
        fw.FeatureScreener(n_estimators=5, n_jobs=1),
        expected_failed_checks={
            "check_sample_weight_equivalence_on_dense_data": repeats,
            "check_sample_weight_equivalence_on_sparse_data": repeats,
        },
    )


def test_it_lifts_a_forest_on_madelon(data):
    train, test = (fw.read(data / f"tables/madelon-{part}.csv.gz") for part in ("train", "test"))
    steps = fw.FeatureScreener(random_state=0), fw.ForestClassifier(random_state=0)
    model = make_pipeline(*steps).fit(train.drop("label"), train["label"])
    assert model.score(test.drop("label"), test["label"]) >= 0.85
