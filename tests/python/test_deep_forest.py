import numpy as np
import polars as pl
import pytest
import scipy.sparse
from safetensors.numpy import load_file
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.metrics import log_loss

import factorwood as fw

PAPERS = ["gcforest", "gcforest-cs", "gcforest-fs", "gcforest-s"]
ALL_X, ALL_Y = make_classification(
    2000, 12, n_informative=6, n_redundant=0, n_classes=3, shuffle=False, random_state=0
)
X, Y, NEW_X, NEW_Y = ALL_X[::2], ALL_Y[::2], ALL_X[1::2], ALL_Y[1::2]


def fit(X=X, y=Y, sample_weight=None, **params):
    model = fw.DeepForestClassifier(**{"n_estimators": 30, "random_state": 0} | params)
    return model.fit(X, y, sample_weight)


def test_levels_account_for_every_row():
    levels = fit().levels_
    rows, leaving = levels["rows"].to_numpy(), levels["leaving"].to_numpy()
    assert levels.height > 1
    assert leaving.sum() == rows[0] == 1000
    assert np.array_equal(rows[1:], (rows - leaving)[:-1])
    assert levels["trees"].to_list() == [2 * int(30 * min(2, 1000 / n)) for n in rows]
    assert levels["features"].to_list() == [12] + [12 + 2 * 3] * (len(rows) - 1)
    assert (np.diff(levels["loss"]) < 0).all()
    assert levels["threshold"][-1] is None


def test_without_screening_every_row_passes_every_level():
    levels = fit(confidence_screening=False).levels_
    assert set(levels["rows"]) == {1000}
    assert levels["threshold"].null_count() == levels.height


def test_a_confident_row_gets_the_first_levels_answer():
    deep, shallow = fit(calibrate=False), fit(calibrate=False, max_levels=1)
    first = shallow.predict_proba(NEW_X)
    margin = first.max(axis=1) - deep.levels_["threshold"][0]
    same = (deep.predict_proba(NEW_X) == first).all(axis=1)
    assert same[margin > 1e-6].all()
    assert same[margin < -1e-6].mean() < 0.05


def test_calibration_lowers_log_loss_and_changes_no_class():
    raw, calibrated = (fit(calibrate=on).predict_proba(NEW_X) for on in (False, True))
    assert np.array_equal(raw.argmax(axis=1), calibrated.argmax(axis=1))
    assert log_loss(NEW_Y, calibrated) < log_loss(NEW_Y, raw)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"cv": 3},
        {"feature_screening": "once"},
        {"sample_weight": np.where(np.arange(1000) % 10, 1, 100)},
    ],
)
def test_no_label_leaks_into_the_next_level(params):
    labels = np.random.default_rng(0).integers(2, size=1000)
    assert fit(y=labels, **params).levels_["score"].max() < 0.62


@pytest.mark.parametrize(
    "params",
    [
        {"cv": 3, "stop_on": "score"},
        {"validation_fraction": 0.2, "feature_screening": True},
        {"average_levels": False},
        {"feature_screening": "every_level"},
        {"learners": ["extra", "completely_random", fw.ForestClassifier(20, max_depth=6)]},
        {"class_weight": "balanced"},
    ],
)
def test_options_learn_and_survive_saving_at_any_thread_count(params, tmp_path):
    model = fit(**params, n_jobs=1)
    assert model.score(NEW_X, NEW_Y) > 0.79
    fit(**params, n_jobs=3).save(tmp_path / "deep.fw")
    loaded = fw.load(tmp_path / "deep.fw")
    assert np.array_equal(loaded.predict_proba(NEW_X), model.predict_proba(NEW_X))
    assert loaded.levels_.equals(model.levels_)
    assert np.array_equal(loaded.feature_importances_, model.feature_importances_)


def test_learners_keep_their_own_size_in_each_fold():
    model = fit(learners=[fw.ForestClassifier(7), "extra"], cv=2, max_levels=1)
    assert model.levels_["trees"].to_list() == [2 * (7 + 30)]


def test_a_heavier_class_is_predicted_more():
    heavy = fit(class_weight={0: 1, 1: 1, 2: 20}).predict(NEW_X)
    assert (heavy == 2).mean() > (fit().predict(NEW_X) == 2).mean() + 0.03


def test_many_features_are_screened_and_importances_reach_the_columns():
    noise = np.random.default_rng(0).normal(size=(2000, 250))
    wide, new_wide = np.hstack([X, noise[:1000]]), np.hstack([NEW_X, noise[1000:]])
    screened, whole = fit(wide), fit(wide, feature_screening=False)
    assert screened.levels_["features"][0] < 100 < whole.levels_["features"][0]
    assert screened.score(new_wide, NEW_Y) > whole.score(new_wide, NEW_Y)
    assert screened.feature_importances_.sum() == pytest.approx(1)
    assert set(np.argsort(screened.feature_importances_)[-5:]) <= set(range(6))


@pytest.mark.parametrize("rows_leave", [False, True])
def test_the_linear_vector_is_fitted_anew_once_half_of_the_rows_have_left(rows_leave, tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(8000, 40)) * rng.lognormal(0, 1, (8000, 1))
    y = rows[:, :15].sum(axis=1) > 0
    params = {"learners": ["random", "extra"], "confidence_screening": rows_leave}
    model = fit(rows[:3000], y[:3000], feature_screening="once", **params)
    assert (model.levels_["rows"][1] <= 1500) == rows_leave
    assert set(model.levels_["features"][1:]) == {model.levels_["features"][0] + 2 * 2}
    model.save(tmp_path / "deep.fw")
    arrays = load_file(tmp_path / "deep.fw")
    assert sum(name.endswith(".linear.features") for name in arrays) == 1 + rows_leave
    assert fw.load(tmp_path / "deep.fw").score(rows[3000:], y[3000:]) > 0.95


def test_many_weak_sparse_features_add_up():
    rng = np.random.default_rng(0)
    words = scipy.sparse.csr_array(rng.random((3000, 400)) < 0.05, dtype=float)
    y = words @ rng.choice([-1.0, 1.0], 400) > 0
    plain = fw.ForestClassifier(30, random_state=0).fit(words[:2000], y[:2000])
    deep = fit(words[:2000], y[:2000])
    assert deep.score(words[2000:], y[2000:]) > plain.score(words[2000:], y[2000:]) + 0.1


@pytest.mark.parametrize("params", [{}, {"cv": 3}, {"feature_screening": "every_level"}])
@pytest.mark.parametrize("rows", [1, 2, 5, 60])
def test_one_tree_and_a_few_rows_give_probabilities(rows, params):
    y = np.arange(rows) % 2
    if rows == 1:
        assert fw.DeepForestRegressor(1, **params).fit(X[:1], [3.0]).predict(X[:2]).tolist() == [
            3,
            3,
        ]
    else:
        proba = fit(X[:rows], y, n_estimators=1, **params).predict_proba(NEW_X)
        np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_the_regressor_beats_a_forest_at_any_scale():
    X, y = make_friedman1(1500, noise=0.5, random_state=0)
    plain = fw.ForestRegressor(30, random_state=0).fit(X[:1000], y[:1000])
    for target in (y, 1e12 + y, 1e-30 * y):
        deep = fw.DeepForestRegressor(30, random_state=0).fit(X[:1000], target[:1000])
        assert deep.levels_.height > 1
        assert deep.score(X[1000:], target[1000:]) > plain.score(X[1000:], y[1000:])


@pytest.mark.parametrize("name", PAPERS)
@pytest.mark.parametrize("shape", [None, (8, 8)])
def test_a_papers_configuration_survives_clone_and_learns(name, shape):
    X, y = load_digits(n_class=4, return_X_y=True)
    model = fw.DeepForestClassifier.from_paper(name, shape, n_estimators=8, random_state=0)
    if isinstance(model.scanner, fw.MultiGrainedScanner):
        model.set_params(scanner__n_estimators=2, scanner__max_windows=4000)
    assert (model.scanner is None) == (shape is None)
    assert repr(clone(model)) == repr(model)
    assert clone(model).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95


def test_the_papers_differ_as_published():
    full, cs, fs, both = (fw.DeepForestClassifier.from_paper(name, 1600) for name in PAPERS)
    assert (full.n_estimators, full.cv, full.validation_fraction) == (500, 3, 0.2)
    assert full.learners == cs.learners == ["random", "completely_random"] * 4
    assert (cs.scanner.windows, cs.scan_schedule, cs.error_fraction) == ([(100,)], "fresh", 0.05)
    assert [m.confidence_screening for m in (full, cs, fs, both)] == [False, True, False, True]
    assert (fs.feature_screening, both.feature_screening) == ("every_level", "auto_every_level")
    assert (both.scanner.window, both.scanner.n_centers, both.refit) == ((100,), 128, True)
    assert not any(model.whitening for model in (full, cs, fs, both))
    assert full.scanner.stride == fs.scanner.stride == 1
    with pytest.raises(ValueError, match="gcforest-cs"):
        fw.DeepForestClassifier.from_paper("gcforest-xl")


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"n_estimators": 0}, ValueError, "n_estimators"),
        ({"max_levels": 0}, ValueError, "max_levels"),
        ({"cv": 1}, ValueError, "cv"),
        ({"cv": "3"}, TypeError, "cv"),
        ({"validation_fraction": 1.0}, ValueError, "validation_fraction"),
        ({"max_growth": 0.5}, ValueError, "max_growth"),
        ({"feature_screening": "twice"}, ValueError, "every_level"),
        ({"learners": ["boosted"]}, ValueError, "completely_random"),
        ({"learners": [object()]}, TypeError, "learners"),
        ({"learners": "extra"}, TypeError, "learners"),
        ({"learners": [fw.ForestClassifier(bootstrap=False)]}, ValueError, "or set cv"),
        ({"learners": [fw.ForestClassifier(max_depth=0)]}, ValueError, "max_depth"),
        ({"scanner": "crf"}, TypeError, "scanner"),
    ],
)
def test_a_bad_parameter_is_named(params, error, message):
    with pytest.raises(error, match=message):
        fit(**params)


def test_the_plot_shows_rows_leaving_and_the_score():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    model = fit()
    ax = fw.plot.levels(model, ax=figure.subplots())
    assert [bar.get_height() for bar in ax.patches] == model.levels_["leaving"].to_list()
    assert list(figure.axes[1].lines[0].get_ydata()) == model.levels_["score"].to_list()


@pytest.mark.parametrize(("name", "floor"), [("letter", 0.971), ("adult", 0.87), ("madelon", 0.86)])
def test_defaults_on_real_tables(data, name, floor):
    model = fw.DeepForestClassifier(random_state=0)
    model.fit(data / f"tables/{name}-train.csv.gz", "label")
    assert model.score(data / f"tables/{name}-test.csv.gz", "label") >= floor


@pytest.mark.parametrize(
    "X",
    [
        scipy.sparse.csr_array((200, 3)),
        np.ones((200, 3)),
        np.full((200, 3), np.nan),
        pl.DataFrame({"tags": pl.Series([[]] * 200, dtype=pl.List(pl.String))}),
        pl.DataFrame({"word": pl.Series([None] * 200, dtype=pl.String)}),
    ],
    ids=["zeros", "constant", "missing", "lists", "words"],
)
@pytest.mark.parametrize("params", [{}, {"cv": 3}, {"feature_screening": "every_level"}], ids=str)
def test_with_nothing_to_split_on_the_prior_is_predicted(X, params, tmp_path):
    y = np.arange(200) % 4 == 0
    classifier = fw.DeepForestClassifier(n_estimators=20, random_state=0, **params).fit(X, y)
    classifier.save(tmp_path / "m.fw")
    np.testing.assert_allclose(fw.load(tmp_path / "m.fw").predict_proba(X)[:, 1], 0.25, atol=0.1)
    regressor = fw.DeepForestRegressor(n_estimators=20, random_state=0, **params).fit(X, 8.0 * y)
    np.testing.assert_allclose(regressor.predict(X), 2, atol=0.8)
    assert not np.isnan(regressor.feature_importances_).any()
