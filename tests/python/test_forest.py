"""Forests beside scikit-learn's: parameters, weights, out-of-bag estimates and importances."""

import pickle

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn import ensemble
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.metrics import accuracy_score, r2_score, recall_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import factorwood as fw

KINDS = ["random", "extra", "completely_random"]
ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


def peer(kind, task):
    name = "RandomForest" if kind == "random" else "ExtraTrees"
    options = {"max_features": 1} if kind == "completely_random" else {}
    return getattr(ensemble, name + task)(100, random_state=0, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_as_accurate_as_scikit_learn(kind):
    X, y = load_digits(return_X_y=True)
    ours = fw.ForestClassifier(kind=kind, random_state=0).fit(X[::2], y[::2])
    theirs = peer(kind, "Classifier").fit(X[::2], y[::2])
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.015

    X, y = make_friedman1(1200, noise=0.5, random_state=0)
    ours = fw.ForestRegressor(kind=kind, random_state=0).fit(X[::2], y[::2])
    theirs = peer(kind, "Regressor").fit(X[::2], y[::2])
    assert ours.score(X[1::2], y[1::2]) > theirs.score(X[1::2], y[1::2]) - 0.03
    assert np.abs(ours.feature_importances_ - theirs.feature_importances_).max() < 0.04


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 17},
        {"min_samples_leaf": 0.07},
        {"min_samples_split": 60},
        {"max_leaf_nodes": 9},
        {"min_weight_fraction_leaf": 0.06},
        {"min_impurity_decrease": 0.3},
    ],
    ids=str,
)
def test_one_regression_tree_equals_scikit_learns(limit):
    X, y = make_friedman1(250, random_state=1)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    ours = fw.ForestRegressor(**ONE_TREE, **limit).fit(X, y, weights)
    theirs = DecisionTreeRegressor(random_state=0, **limit).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-4)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "log_loss"])
@pytest.mark.parametrize("classes", [2, 4])
def test_one_classification_tree_equals_scikit_learns(criterion, classes):
    X, y = make_classification(250, 6, n_informative=4, n_classes=classes, random_state=2)
    weights = np.random.default_rng(0).uniform(0.5, 3, len(y))
    options = {"criterion": criterion, "min_impurity_decrease": 0.02, "class_weight": {0: 2.0}}
    ours = fw.ForestClassifier(**ONE_TREE, **options).fit(X, y, weights)
    theirs = DecisionTreeClassifier(random_state=0, **options).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_weights_set_the_shares_of_equal_rows(bootstrap):
    y = np.arange(400) % 2
    model = fw.ForestClassifier(bootstrap=bootstrap, random_state=0)
    model.fit(np.zeros((400, 1)), y, 1 + 3 * y)
    assert model.predict_proba([[0.0]])[0, 1] == pytest.approx(0.8, abs=0.01)


def test_a_row_can_be_drawn_more_often_than_sixteen_bits_count():
    model = fw.ForestRegressor(3, max_samples=400_000, random_state=0)
    assert model.fit([[0.0], [0.0]], [0.0, 1.0], [1, 9]).predict([[0.0]]) == pytest.approx(
        0.9, 0.01
    )


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {1: 19}], ids=str)
def test_class_weights_raise_the_recall_of_a_rare_class(class_weight):
    X, y = make_classification(4000, 8, weights=[0.95], class_sep=0.6, random_state=0)

    def recall(weights):
        model = fw.ForestClassifier(30, min_samples_leaf=10, class_weight=weights, random_state=0)
        return recall_score(y[1::2], model.fit(X[::2], y[::2]).predict(X[1::2]))

    assert recall(class_weight) > recall(None) + 0.15


@pytest.mark.parametrize("bootstrap", [True, False])
def test_a_class_of_weight_zero_is_never_predicted(bootstrap):
    X, y = load_digits(n_class=3, return_X_y=True)
    model = fw.ForestClassifier(10, class_weight={1: 0}, bootstrap=bootstrap).fit(X, y)
    assert not model.predict_proba(X)[:, 1].any()


@pytest.mark.parametrize("kind", KINDS)
def test_out_of_bag_scores_estimate_test_scores(kind):
    X, y = make_classification(8000, 8, n_informative=5, flip_y=0.2, random_state=0)
    model = fw.ForestClassifier(kind=kind, oob_score=True, random_state=0).fit(X[::2], y[::2])
    assert model.oob_score_ == accuracy_score(y[::2], model.oob_decision_function_.argmax(axis=1))
    assert model.oob_score_ == pytest.approx(model.score(X[1::2], y[1::2]), abs=0.03)

    X, y = make_friedman1(8000, 5, noise=2, random_state=0)
    model = fw.ForestRegressor(kind=kind, oob_score=True, random_state=0).fit(X[::2], y[::2])
    assert model.oob_score_ == pytest.approx(r2_score(y[::2], model.oob_prediction_))
    assert model.oob_score_ == pytest.approx(model.score(X[1::2], y[1::2]), abs=0.04)


def test_rows_that_are_never_out_of_bag_get_a_fallback():
    X, y = load_digits(n_class=4, return_X_y=True)
    options = {"n_estimators": 1, "oob_score": True, "oob_importance": True, "random_state": 0}
    model = fw.ForestClassifier(**options).fit(X, y)
    drawn = (model.oob_decision_function_ == 0.25).all(axis=1)
    assert 0.55 < drawn.mean() < 0.7
    assert model.oob_score_ == model.score(X[~drawn], y[~drawn])
    assert (fw.ForestRegressor(**options).fit(X, y).oob_prediction_[drawn]) == pytest.approx(
        y.mean()
    )

    alone = fw.ForestRegressor(**options).fit([[1.0]], [3.0])
    assert (alone.oob_score_, *alone.oob_prediction_, *alone.oob_importances_) == (1, 3, 0)


def test_estimates_survive_saving(tmp_path):
    X, y = make_friedman1(200, random_state=0)
    model = fw.ForestRegressor(10, oob_score=True, oob_importance=True).fit(X, y)
    model.save(tmp_path / "model.fw")
    loaded = fw.load(tmp_path / "model.fw")
    for name in ("oob_score_", "oob_importances_", "feature_importances_"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name))
    with pytest.raises(AttributeError, match="resumable"):
        _ = loaded.oob_prediction_
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.oob_prediction_, model.oob_prediction_)
    assert not hasattr(fw.ForestRegressor(2).fit(X, y), "oob_score_")


def test_permutation_importance_is_not_fooled_by_a_noisy_column():
    rng = np.random.default_rng(0)
    flag = rng.integers(2, size=3000)
    X = np.column_stack([rng.normal(size=3000), flag, np.ones(3000)])
    y = flag ^ (rng.random(3000) < 0.3)
    model = fw.ForestClassifier(50, oob_importance=True, random_state=0).fit(X, y)
    assert model.feature_importances_.argmax() == 0
    assert model.feature_importances_.sum() == pytest.approx(1)
    # A full tree is right 0.7 * 0.7 + 0.3 * 0.3 of the time, and half the time once shuffled.
    assert model.oob_importances_ == pytest.approx([0, 0.08, 0], abs=0.025)


def test_permutation_importance_of_a_sum_is_twice_each_terms_variance():
    X = np.random.default_rng(0).integers(2, size=(4000, 3)).astype(float)
    model = fw.ForestRegressor(20, oob_importance=True, random_state=0).fit(X, X @ [4, 2, 0])
    assert model.oob_importances_ == pytest.approx([8, 2, 0], rel=0.03)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"n_estimators": 0}, ValueError),
        ({"n_estimators": "ten"}, TypeError),
        ({"kind": "boosted"}, ValueError),
        ({"criterion": "squared_error"}, ValueError),
        ({"max_depth": 0}, ValueError),
        ({"max_features": "auto"}, ValueError),
        ({"max_features": 1.5}, ValueError),
        ({"max_features": 0}, ValueError),
        ({"min_samples_leaf": -1}, ValueError),
        ({"min_samples_split": 1}, ValueError),
        ({"max_leaf_nodes": 1}, ValueError),
        ({"max_samples": 0.0}, ValueError),
        ({"min_weight_fraction_leaf": 0.6}, ValueError),
        ({"min_impurity_decrease": -1}, ValueError),
        ({"class_weight": "even"}, ValueError),
        ({"oob_score": True, "bootstrap": False}, ValueError),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named_before_any_row_is_read(options, error):
    with pytest.raises(error, match=next(iter(options))):
        fw.ForestClassifier(**options).fit("no such file.csv", "label")


def test_the_plot_shows_the_most_important_columns_first():
    X, y = make_friedman1(300, 6, random_state=0)
    model = fw.ForestRegressor(20, oob_importance=True, ignore=["a"], random_state=0)
    model.fit(pl.DataFrame(X, list("abcdef")), y)
    for kind, values in (
        ("impurity", model.feature_importances_),
        ("permutation", model.oob_importances_),
    ):
        ax = fw.plot.importances(model, kind=kind, top=3, ax=Figure().subplots())
        assert [bar.get_width() for bar in ax.patches] == sorted(values, reverse=True)[:3]
        assert [label.get_text() for label in ax.get_yticklabels()][:2] == ["d", "b"]
    with pytest.raises(ValueError, match="oob_importance=True"):
        fw.plot.importances(fw.ForestRegressor(2).fit(X, y), kind="permutation")
