"""Boosted trees. The contract suite and the hard inputs cover what all models share."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import (
    log_loss,
    mean_absolute_error,
    mean_pinball_loss,
    mean_tweedie_deviance,
    roc_auc_score,
    root_mean_squared_error,
)
from sklearn.model_selection import train_test_split

import factorwood as fw

PLAIN = {"early_stopping": False, "max_features": 1.0, "subsample": 1.0, "random_state": 0}


def shops(rows, seed=0):
    """Sales that depend on a shop, on a pair of categories, on a word, a weekday and a price."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99)
    shop, item, town = (rng.integers(size, size=rows) for size in (150, 12, 12))
    day, price = rng.integers(400, size=rows), rng.uniform(1, 9, rows).round(2)
    words = rng.integers(60, size=(rows, 4))
    sales = effects.normal(size=150)[shop] + effects.normal(size=(12, 12))[item, town]
    sales += effects.normal(0, 0.5, 60)[words].sum(axis=1) + 2.0 * (day % 7 == 5) - price / 3
    return pl.DataFrame(
        {
            "shop": [f"s{n}" for n in shop],
            "item": [f"i{n}" for n in item],
            "town": [f"t{n}" for n in town],
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(n)) for n in day],
            "note": [" ".join(f"w{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in w) for w in words],
            "price": price,
            "noise": rng.normal(size=rows),
            "y": sales + rng.normal(0, 0.3, rows),
        }
    )


TRAIN, TEST = shops(5000), shops(1500, seed=1)


@pytest.fixture(scope="module")
def bag():
    return fw.BoostRegressor(random_state=0).fit(TRAIN, "y")


def test_trees_are_those_of_scikit_learn_where_bins_are_exact():
    rng = np.random.default_rng(0)
    X = rng.integers(20, size=(3000, 5)).astype(float)
    y = np.sin(X[:, 0] / 3) * X[:, 1] + X[:, 2] + rng.normal(size=3000)
    X[rng.random(X.shape) < 0.1] = np.nan
    shared = {"learning_rate": 0.3, "max_leaf_nodes": 12, "min_samples_leaf": 15}
    ours = fw.BoostRegressor(8, l2=2.0, **shared, **PLAIN).fit(X, y)
    theirs = HistGradientBoostingRegressor(max_iter=8, l2_regularization=2.0, **shared).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-3)


def test_the_defaults_learn_ids_pairs_words_and_weekdays(bag):
    # Each of the four adds a variance of 0.5 or more, and the noise 0.09.
    assert root_mean_squared_error(TEST["y"], bag.predict(TEST)) ** 2 < 0.4
    shares = dict(zip(bag.feature_names_in_, bag.feature_importances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1) and min(shares, key=shares.get) == "noise"


def test_each_fold_stops_early_and_has_a_history(bag):
    history = bag.history_
    assert history.columns == ["fold", "round", "train_loss", "valid_loss"]
    assert history["fold"].unique().to_list() == [0, 1, 2, 3, 4]
    for fold, kept in zip(history.partition_by("fold"), bag.n_rounds_, strict=True):
        assert fold["round"].to_list() == list(range(1, len(fold) + 1))
        assert kept <= len(fold) < bag.settings_["n_estimators"]
        assert fold["valid_loss"][kept - 1] < 1.02 * fold["valid_loss"].min()
    assert len(fw.plot.history(bag).lines) == 10


def test_ids_of_pure_noise_flatter_neither_validation_nor_training():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({name: rng.integers(1500, size=6000) for name in ("a_id", "b_id")})
    y = rng.random(6000) < 0.5
    model = fw.BoostClassifier(random_state=0).fit(rows[:4000], y[:4000])
    assert model.history_["valid_loss"].min() > 0.68
    assert log_loss(y[4000:], model.predict_proba(rows[4000:])) < 0.7


def test_without_early_stopping_there_is_one_model_of_all_the_rounds():
    model = fw.BoostRegressor(37, early_stopping=False).fit(TRAIN, "y")
    assert model.n_rounds_ == [37] and model.history_["valid_loss"].null_count() == 37


@pytest.mark.parametrize("weighted", [False, True])
def test_an_eval_set_is_scored_as_new_rows_are(weighted):
    weights = np.linspace(0.1, 5, len(TEST)) if weighted else None
    model = fw.BoostRegressor(random_state=0).fit(TRAIN, "y", eval_set=(TEST, "y", weights))
    (kept,) = model.n_rounds_
    expected = root_mean_squared_error(TEST["y"], model.predict(TEST), sample_weight=weights)
    assert model.history_["valid_loss"][kept - 1] == pytest.approx(expected, rel=1e-4)


def test_validating_by_time_gives_one_model_that_has_seen_the_latest_rows():
    days = np.arange(2000) // 4
    rows = pl.DataFrame({"day": np.datetime64("2023-01-01") + days, "y": days / 50.0})
    model = fw.BoostRegressor(validate_by="day", random_state=0).fit(rows, "y")
    assert len(model.n_rounds_) == 1 and model.history_["valid_loss"].min() > 0.5
    assert model.predict(rows[-1:])[0] > 9.5


def test_many_classes():
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    model = fw.BoostClassifier(learning_rate=0.2, n_folds=2, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    np.testing.assert_allclose(model.predict_proba(X_test).sum(axis=1), 1)


def test_sparse_rows_give_the_model_of_dense_ones():
    rng = np.random.default_rng(0)
    X = rng.integers(1, 4, (2000, 60)) * (rng.random((2000, 60)) < 0.05).astype(float)
    X[:, :3] = rng.integers(-3, 3, (2000, 3))
    y = X @ rng.normal(size=60)
    dense, sparse = (
        fw.BoostRegressor(40, **PLAIN).fit(rows, y) for rows in (X, scipy.sparse.csr_array(X))
    )
    np.testing.assert_allclose(sparse.predict(scipy.sparse.csr_array(X)), dense.predict(X))
    assert dense.history_["train_loss"][-1] == pytest.approx(
        root_mean_squared_error(y, dense.predict(X)), rel=1e-4
    )


LOSSES = {
    "squared_error": root_mean_squared_error,
    "absolute_error": mean_absolute_error,
    "huber": mean_absolute_error,
    "quantile": lambda y, found: mean_pinball_loss(y, found, alpha=0.8),
    "poisson": lambda y, found: mean_tweedie_deviance(y, found, power=1),
    "gamma": lambda y, found: mean_tweedie_deviance(y, found, power=2),
    "tweedie": lambda y, found: mean_tweedie_deviance(y, found, power=1.5),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_estimates_its_own_statistic(loss):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(20_000, 1)).astype(float)
    y = rng.exponential(100 + 900 * X[:, 0])
    model = fw.BoostRegressor(150, loss=loss, quantile=0.8, learning_rate=0.2, **PLAIN).fit(X, y)
    assert model.history_["train_loss"][-1] == pytest.approx(
        LOSSES[loss](y, model.predict(X)), rel=1e-3
    )
    for side in (0, 1):
        own, found = y[X[:, 0] == side], model.predict([[side]])[0]
        if loss == "huber":
            assert np.median(own) < found < 1.001 * own.mean()
        else:
            share = {"absolute_error": 0.5, "quantile": 0.8}.get(loss)
            assert found == pytest.approx(np.quantile(own, share) if share else own.mean(), 0.005)


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_shrug_off_outliers(loss):
    X, y = make_friedman1(2000, random_state=0)
    spoilt = y + 1e4 * (np.arange(2000) % 40 == 0)
    model = fw.BoostRegressor(loss=loss, random_state=0).fit(X[:1500], spoilt[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.9


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_scale_of_the_target_changes_nothing(scale):
    X, y = make_friedman1(500, random_state=0)
    plain, scaled = (fw.BoostRegressor(30, **PLAIN).fit(X, y * by) for by in (1, scale))
    np.testing.assert_allclose(scaled.predict(X) / scale, plain.predict(X), rtol=1e-4)


def test_weights_and_class_weights_move_the_odds():
    X, y = np.zeros((1000, 1)), np.arange(1000) % 10 == 0

    def chance(weights=None, **params):
        return fw.BoostClassifier(**params).fit(X, y, weights).predict_proba(X[:1])[0, 1]

    assert chance() == pytest.approx(0.1, abs=0.005)
    assert chance(class_weight="balanced") == pytest.approx(0.5, abs=0.005)
    assert chance(np.where(y, 3.0, 1.0)) == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize("loss", ["squared_error", "quantile"])
def test_monotone_holds_for_numbers_that_could_be_paired_and_for_times(loss):
    rows = TRAIN.with_columns(pl.col("price").round(0))
    rows = rows.with_columns(y=pl.col("y") + pl.col("price").sin() * (pl.col("item") < "i4") * 3)
    signs = {"price": -1, "day": 1}
    model = fw.BoostRegressor(80, loss=loss, monotone=signs, random_state=0).fit(rows, "y")
    days = pl.date_range(dt.date(2023, 12, 1), dt.date(2025, 3, 1), eager=True)
    for name, values in (("price", np.linspace(0, 10, 41)), ("day", days)):
        grid = TEST.head(60).drop(name).join(pl.DataFrame({name: values}), how="cross")
        steps = np.diff(model.predict(grid).reshape(60, -1)) * signs[name]
        assert steps.min() >= 0 and (name == "day" or steps.max() > 0)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"monotone": {"shop": 1}}, "holds categories"),
        ({"monotone": {"prise": 1}}, "price"),
        ({"monotone": {"price": 2}}, "1, -1 or 0"),
        ({"loss": "poisson"}, "zero or positive"),
        ({"loss": "gamma"}, "positive"),
        ({"loss": "hinge"}, "hinge"),
        ({"quantile": 1.0}, "between 0 and 1"),
        ({"max_bins": 256}, "from 2 to 255"),
        ({"n_folds": 20, "validate_by": "item"}, "at most the 12 distinct values"),
    ],
)
def test_what_cannot_work_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        fw.BoostRegressor(**params).fit(TRAIN.head(400), "y")


def test_monotone_needs_one_score():
    with pytest.raises(ValueError, match="more than two classes"):
        fw.BoostClassifier(monotone={"price": 1}).fit(TRAIN.head(400), "item")


@pytest.mark.parametrize("params", [{"early_stopping": False}, {"subsample": 0.6, "n_folds": 2}])
def test_threads_do_not_change_a_model_of_many_rows(params):
    rows = shops(40_000).drop("note")
    first, second = (
        fw.BoostRegressor(15, random_state=0, n_jobs=jobs, **params).fit(rows, "y")
        for jobs in (1, 3)
    )
    np.testing.assert_array_equal(first.predict(rows), second.predict(rows))
    assert first.history_.equals(second.history_)


def test_adult(data):
    train, test = (fw.read(data / f"tables/adult-{part}.csv.gz") for part in ("train", "test"))
    model = fw.BoostClassifier(random_state=0).fit(train, "label")
    assert roc_auc_score(test["label"], model.predict_proba(test)[:, 1]) >= 0.928


def test_columns_of_few_noisy_categories_do_not_flatter_validation():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {f"c{at}": rng.choice(list("abcdefghijklmnopqrst"), 1500) for at in range(30)}
    )
    model = fw.BoostClassifier(random_state=0).fit(rows, rng.random(1500) < 0.5)
    assert model.history_.group_by("fold").min()["valid_loss"].mean() > 0.685


def test_categories_with_equal_means_are_told_apart():
    rng = np.random.default_rng(0)
    group, x = np.arange(4000) % 8, rng.uniform(-1, 1, 4000)
    rows = pl.DataFrame({"group": [f"g{n}" for n in group], "x": x, "y": (group - 3.5) * x})
    model = fw.BoostRegressor(random_state=0).fit(rows[:3000], "y")
    assert model.score(rows[3000:], "y") > 0.98


def test_a_log_link_needs_a_target_above_zero():
    with pytest.raises(ValueError, match="all are zero"):
        fw.BoostRegressor(loss="poisson").fit(np.eye(40), np.zeros(40))


def test_a_number_that_is_a_code_is_learned_in_few_rounds():
    rng = np.random.default_rng(0)
    code = rng.integers(250, size=4000)
    rows = pl.DataFrame({"size": code / 2, "town": rng.choice(list("abc"), 4000)})
    y = rng.normal(size=250)[code]
    model = fw.BoostRegressor(30, max_depth=2, early_stopping=False).fit(rows[:3000], y[:3000])
    assert model.schema_["kind"][0] == "number" and model.score(rows[3000:], y[3000:]) > 0.9
