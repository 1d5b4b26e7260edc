"""What a deep forest adds to its two forests: boosted trees, the linear vector and whitening."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.metrics import log_loss

import factorwood as fw

FORESTS = ["random", "extra"]


def fit(X, y, kind=fw.DeepForestClassifier, **params):
    return kind(**{"n_estimators": 30, "random_state": 0} | params).fit(X, y)


def weights(model, level=1):
    own = model.learners_.filter(level=level)
    return dict(own.group_by("learner").agg(pl.col("weight").sum()).rows())


def assert_it_survives_saving(model, X, tmp_path):
    model.save(tmp_path / "deep.fw")
    loaded = fw.load(tmp_path / "deep.fw")
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    assert np.array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    assert loaded.learners_.equals(model.learners_)


def shops(rows=6000):
    """Noisy labels of small effects that add up: of numbers, of towns, and of very many shops."""
    rng = np.random.default_rng(0)
    x, town, shop = rng.normal(size=(rows, 6)), rng.integers(30, size=rows), rng.zipf(1.3, rows)
    logit = (x > 0).sum(axis=1) - 3 + 1.5 * np.sin(town) + np.cos(shop)
    frame = pl.from_numpy(x).with_columns(town_id=town, shop_id=shop)
    return frame, rng.logistic(size=rows) < logit


def test_boosted_trees_join_where_they_help(tmp_path):
    X, y = shops()
    default, forests = (fit(X[:3000], y[:3000], learners=own) for own in (None, FORESTS))
    assert weights(default)["boost"] > 0.5 and weights(forests) == {"forest": 1}
    losses = [log_loss(y[3000:], model.predict_proba(X[3000:])) for model in (default, forests)]
    assert losses[0] < 0.98 * losses[1]
    assert default.levels_["score"][0] == pytest.approx(default.score(X[3000:], y[3000:]), abs=0.03)
    assert_it_survives_saving(default, X, tmp_path)
    assert np.array_equal(
        fit(X[:3000], y[:3000], n_jobs=3).predict_proba(X), default.predict_proba(X)
    )


def test_boosted_trees_stay_out_where_they_do_not():
    X, cluster = make_blobs(2500, 12, centers=400, random_state=0)
    assert weights(fit(X, cluster % 2, n_estimators=100, max_levels=1)) == {"forest": 1}


@pytest.mark.parametrize("classes", [2, 3])
def test_boosted_trees_split_categories_into_sets(classes):
    town = np.random.default_rng(0).integers(60, size=1500)
    X = pl.DataFrame({"town": pl.Series([f"t{n}" for n in town]).scatter(range(100), None)})
    y = np.where(np.arange(1500) < 100, 1, town * 7 % classes)
    stumps = fw.BoostClassifier(8, learning_rate=0.5, max_depth=2, max_features=1.0)
    assert fit(X, y, learners=[stumps], max_levels=1).score(X, y) == 1


@pytest.mark.parametrize("params", [{}, {"cv": 3}, {"validation_fraction": 0.2}], ids=str)
def test_no_label_leaks_through_boosted_trees(params):
    X, _ = shops(1500)
    labels = np.random.default_rng(1).integers(2, size=1500)
    assert fit(X, labels, learners=["boost", "extra"], **params).levels_["score"].max() < 0.58


def test_a_boosted_learner_keeps_its_own_size():
    X, y = make_friedman1(400, random_state=0)
    own = fw.BoostRegressor(7, n_folds=3, early_stopping=False)
    model = fit(X, y, fw.DeepForestRegressor, learners=[own], max_levels=1)
    assert model.levels_["trees"].to_list() == [21]
    assert fit(X, y, fw.DeepForestRegressor, learners=["boost"]).score(X, y) > 0.9


@pytest.mark.parametrize(
    "params", [{"loss": "poisson"}, {"monotone": {0: 1}}, {"n_folds": 1}, {"max_depth": 0}], ids=str
)
def test_what_a_boosted_learner_cannot_do_is_refused(params):
    X, y = make_friedman1(50, random_state=0)
    with pytest.raises(ValueError, match=next(iter(params))):
        fit(X, y, fw.DeepForestRegressor, learners=[fw.BoostRegressor(**params)])


@pytest.mark.parametrize("classes", [None, 2, 6])
def test_the_linear_vector_joins_where_it_helps(classes, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 200))
    y = X @ rng.normal(size=(200, classes or 1))
    kind = fw.DeepForestClassifier if classes else fw.DeepForestRegressor
    y = y.argmax(axis=1) if classes else y[:, 0]
    default, forests = (fit(X[:2500], y[:2500], kind, learners=own) for own in (None, FORESTS))
    assert weights(default)["linear"] > 0.5
    assert default.score(X[2500:], y[2500:]) > max(0.7, forests.score(X[2500:], y[2500:]))
    assert default.feature_importances_.sum() == pytest.approx(1)
    assert_it_survives_saving(default, X, tmp_path)


@pytest.mark.parametrize(("classes", "first_level"), [(3, 8), (12, 16)])
def test_whitening_separates_classes_that_correlated_noise_hides(classes, first_level, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=5000)
    X = rng.normal(size=(classes, 8))[y] + rng.normal(0, 0.5, (5000, 8))
    X += rng.normal(size=(5000, 3)) @ rng.normal(0, 3, (3, 8))
    whitened, plain = (
        fit(X[:2500], y[:2500], learners=FORESTS, whitening=on) for on in (True, False)
    )
    assert (whitened.levels_["features"][0], plain.levels_["features"][0]) == (first_level, 8)
    assert whitened.score(X[2500:], y[2500:]) > plain.score(X[2500:], y[2500:]) + 0.05
    assert_it_survives_saving(whitened, X, tmp_path)


def test_a_refit_gives_new_rows_one_forest_of_all_rows():
    X, y = shops(600)
    params = {"learners": ["completely_random"], "cv": 3, "max_levels": 1, "calibrate": False}
    folds, refitted = (fit(X[:, :6], y, refit=on, **params) for on in (False, True))
    assert [model.levels_["trees"][0] for model in (folds, refitted)] == [90, 30]
    assert refitted.levels_["score"].equals(folds.levels_["score"])
    assert refitted.predict_proba(X[:, :6]).max(axis=1).min() == 1
    assert folds.predict_proba(X[:, :6]).max(axis=1).min() < 1


def test_few_features_are_all_kept_and_gain_a_short_linear_vector():
    X, y = make_friedman1(300, 20, random_state=0)

    def width(screening, X, y, kind=fw.DeepForestRegressor):
        return fit(X, y, kind, feature_screening=screening).levels_["features"][0]

    assert width("every_level", X, y) < 20 and width("auto_every_level", X, y) == 21
    assert width("auto_every_level", X[:, :4], y // 3, fw.DeepForestClassifier) == 4
