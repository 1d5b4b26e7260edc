import pickle

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import factorwood as fw


def bursts(rows, seed=0):
    """Noise with a slow or a fast burst somewhere, which no single column gives away."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(0, 0.5, (rows, 96)), rng.integers(2, size=rows)
    for row, fast in zip(X, y, strict=True):
        start, phase = rng.integers(76), rng.uniform(0, 7)
        row[start : start + 20] += 2 * np.sin(phase + np.arange(20) * (2.2 if fast else 1.1))
    return X, y


def crf(**params):
    return fw.CRFScanner(**{"n_centers": 16, "random_state": 0} | params)


def grains(**params):
    small = {"windows": [6], "n_estimators": 4, "max_windows": 8000, "random_state": 0}
    return fw.MultiGrainedScanner(**small | params)


both = pytest.mark.parametrize("make", [crf, grains])


@pytest.mark.parametrize(
    ("scanner", "schedule"),
    [
        (crf(), "all"),
        (grains(), "all"),
        ([crf(), grains(max_depth=4)], "all"),
        (grains(windows=[4, 6, 8]), "cycle"),
        (grains(), "fresh"),
    ],
)
def test_a_scanner_finds_what_columns_hide(scanner, schedule, tmp_path):
    (X, y), (new_X, new_y) = bursts(200), bursts(200, seed=1)
    model = fw.DeepForestClassifier(30, scan_schedule=schedule, random_state=0)
    assert model.fit(X, y).score(new_X, new_y) < 0.8
    assert model.set_params(scanner=scanner).fit(X, y).score(new_X, new_y) > 0.92
    assert model.feature_importances_.shape == (96,)
    assert model.feature_importances_.sum() == pytest.approx(1)
    model.save(tmp_path / "bursts.fw")
    loaded = fw.load(tmp_path / "bursts.fw")
    assert np.array_equal(loaded.predict_proba(new_X), model.predict_proba(new_X))
    assert repr(loaded) == repr(model)


@pytest.mark.parametrize("schedule", ["cycle", "fresh"])
def test_later_levels_read_later_scans(schedule):
    (X, y), (new_X, new_y) = bursts(300), bursts(100, seed=1)
    X[:, 48:], new_X[:, 48:] = 0, 0
    scanner = grains(windows=[1, 6] if schedule == "cycle" else [6], max_windows=600)
    model = fw.DeepForestClassifier(30, scanner=scanner, scan_schedule=schedule, random_state=0)
    assert model.fit(X, y).levels_.height > 1
    assert model.score(new_X, new_y) > 0.65
    alone = np.concatenate([model.predict_proba(row[None]) for row in new_X])
    assert np.array_equal(alone, model.predict_proba(new_X))


def test_training_rows_are_described_by_forests_that_never_saw_them():
    X, _ = bursts(300)
    y = np.random.default_rng(5).integers(2, size=300)
    scanner = grains(pooling=1, min_samples_leaf=1)
    assert roc_auc_score(y, scanner.fit_transform(X, y)[:, 1]) < 0.6
    assert roc_auc_score(y, scanner.transform(X)[:, 1]) > 0.95


def test_pooling_averages_the_positions():
    X, y = bursts(50)
    apart = grains(pooling=None, stride=10).fit(X, y).transform(X).reshape(50, 2, 5, 4)
    pooled = grains(pooling=2, stride=10).fit(X, y).transform(X).reshape(50, 2, 4)
    np.testing.assert_allclose(pooled, apart.mean(axis=2), atol=1e-6)


def test_only_the_paper_form_sees_a_shift():
    X, _ = bursts(50)
    improved, paper = crf().fit(X), crf(paper_form=True).fit(X)
    np.testing.assert_allclose(improved.transform(X + 3), improved.transform(X), atol=0.01)
    assert paper.transform(X + 3).mean() > 2 * paper.transform(X).mean()


@both
def test_channels_come_last_and_have_their_own_units(make):
    rng = np.random.default_rng(0)
    images, y = rng.normal(size=(60, 8, 10, 3)), rng.integers(2, size=60)
    expected = make(shape=(8, 10, 3)).fit_transform(images, y)
    flat = (images * [1, 1024, 1 / 64]).reshape(60, -1)
    assert np.array_equal(make(shape=(8, 10), channels=3).fit_transform(flat, y), expected)
    with pytest.raises(ValueError, match="channels come last"):
        make(shape=(8, 10, 3)).fit(images.transpose(0, 3, 1, 2), y)


@both
def test_every_form_of_input_gives_the_same_features(make, tmp_path):
    X, y = bursts(60)
    X = np.where(X > 0.3, X.round(2), 0)
    X[3, 5] = np.nan
    expected = make(n_jobs=1).fit(X, y).transform(X)
    assert np.isfinite(expected).all()
    frame = pl.DataFrame(X)
    frame.write_parquet(path := tmp_path / "signals.parquet")
    for form in (scipy.sparse.csr_array(X), frame, frame.lazy(), path):
        assert np.array_equal(make(n_jobs=3).fit(form, y).transform(form), expected)
    scanner = make().fit(frame.with_columns(label=y), "label")
    scanner.save(tmp_path / "scanner.fw")
    for copy in (fw.load(tmp_path / "scanner.fw"), pickle.loads(pickle.dumps(scanner))):
        assert np.array_equal(copy.transform(frame), expected)
        assert len(copy.get_feature_names_out()) == expected.shape[1]


@both
@pytest.mark.parametrize("value", [0.0, 7.0, 1e308])
def test_constant_and_huge_input_ends_with_finite_features(make, value):
    X = np.full((20, 16), value)
    assert np.isfinite(make().fit_transform(X, np.arange(20) % 2)).all()


def test_a_regressor_can_scan():
    (X, y), (new_X, new_y) = bursts(200), bursts(100, seed=1)
    model = fw.DeepForestRegressor(20, scanner=[crf(), grains()], random_state=0)
    assert model.fit(X, 2.5 * y).score(new_X, 2.5 * new_y) > 0.97


@pytest.mark.parametrize(
    ("scanner", "message"),
    [
        (crf(shape=(10, 10)), "100 values a row, but X has 96"),
        (crf(window=97), r"window must be within the shape \(96,\)"),
        (crf(shape=(2, 2, 2, 12)), "shape must be"),
        (crf(n_centers=0), "n_centers"),
        (crf(n_centers=10**12), "would take about"),
        (crf(stride=0), "stride"),
        (crf(channels=5), "5 channel"),
        (grains(windows=[0]), "windows"),
        (grains(cv=1), "cv"),
        ([crf(), crf(channels=2)], "the same for every scanner"),
    ],
)
def test_a_bad_scanner_is_explained(scanner, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        fw.DeepForestClassifier(scanner=scanner).fit(*bursts(20))


def test_text_cannot_be_scanned():
    with pytest.raises(ValueError, match='"town" holds categories'):
        crf().fit(pl.DataFrame({"a": [1.0, 2.0], "town": ["Oslo", "Lima"]}))


def test_a_scanner_is_tuned_through_its_forest():
    model = clone(fw.DeepForestClassifier(5, scanner=crf())).set_params(scanner__pooling=1)
    model.set_params(feature_screening=False).fit(*bursts(30))
    assert model.levels_["features"][0] == 16


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scanner", [crf(n_centers=2, n_jobs=1), grains(windows=None, n_jobs=1)])
def test_scikit_learn_accepts_it(scanner):
    held_out = "fit_transform gives out-of-fold vectors"
    names = ["check_transformer_general", "check_transformer_data_not_an_array"]
    supervised = isinstance(scanner, fw.MultiGrainedScanner)
    check_estimator(scanner, expected_failed_checks=dict.fromkeys(names * supervised, held_out))
