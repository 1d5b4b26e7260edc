"""The FM, and through it the trainer that its relatives share."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, roc_auc_score

import factorwood as fw
from factorwood.datasets import make_clicks

TRAIN, TEST = make_clicks(20_000), make_clicks(5_000, part=1)
FIXED = {"learning_rate": 0.2, "l2": 0.003, "random_state": 0}


def auc(model, rows=TEST):
    return roc_auc_score(rows["label"], model.predict_proba(rows)[:, 1])


@pytest.fixture(scope="module")
def fitted():
    return fw.FMClassifier(rank=8, random_state=0).fit(TRAIN, "label")


def test_pairs_beat_the_linear_model(fitted):
    assert auc(fitted) > auc(fw.FMClassifier(rank=0, random_state=0).fit(TRAIN, "label")) + 0.01


@pytest.mark.parametrize("rank", [3, 16, 20, 40])
def test_scores_follow_the_formula_from_the_named_parameters(rank):
    model = fw.FMClassifier(rank=rank, max_epochs=2, **FIXED).fit(TRAIN, "label")
    table = model.embeddings_.with_columns(model.linear_weights_["weight"])
    named = {(c, v): (np.array(e), w) for c, _, v, e, w in table.iter_rows()}
    bias = model.contributions(TRAIN.head(1))["(bias)"][0]
    rows = TRAIN.head(20).drop("label")
    for row, found in zip(rows.iter_rows(named=True), model.predict_proba(rows)[:, 1], strict=True):
        factors, weights = zip(*(named[item] for item in row.items()), strict=True)
        pairs = sum(a @ b for at, a in enumerate(factors) for b in factors[:at])
        assert found == pytest.approx(expit(bias + sum(weights) + pairs), abs=1e-5)


def test_the_settings_that_won_reproduce_the_model(fitted):
    chosen = {name: fitted.settings_[name] for name in ("learning_rate", "l2")}
    again = fw.FMClassifier(rank=8, random_state=0, **chosen).fit(TRAIN, "label")
    np.testing.assert_array_equal(again.predict_proba(TEST), fitted.predict_proba(TEST))


def test_early_stopping_restores_the_best_checkpoint():
    model = fw.FMClassifier(learning_rate=0.5, l2=0.0, random_state=0)
    history = model.fit(TRAIN, "label", eval_set=(TEST, "label")).history_
    assert history["epoch"][0] < 1 and history["epoch"][-1] < 20
    assert history["valid_loss"].min() < history["valid_loss"][-1]
    found = log_loss(TEST["label"], model.predict_proba(TEST))
    assert found == pytest.approx(history["valid_loss"].min(), rel=1e-5)


def test_without_early_stopping_every_epoch_runs():
    model = fw.FMClassifier(max_epochs=3, early_stopping=False, random_state=0).fit(TRAIN, "label")
    assert model.history_["epoch"].to_list() == [1, 2, 3]
    assert model.history_["valid_loss"].null_count() == 3


def test_class_weights_equal_sample_weights_and_raise_the_probabilities():
    by_class = fw.FMClassifier(class_weight={1: 5.0}, max_epochs=2, **FIXED).fit(TRAIN, "label")
    by_row = fw.FMClassifier(max_epochs=2, **FIXED).fit(TRAIN, "label", 1 + 4 * TRAIN["label"])
    np.testing.assert_allclose(by_class.predict_proba(TEST), by_row.predict_proba(TEST), atol=1e-4)
    assert by_class.predict_proba(TEST)[:, 1].mean() > TEST["label"].mean() + 0.1


def test_min_count_and_hashing_bound_the_vocabulary():
    pooled = fw.FMClassifier(min_count=50, max_epochs=2, **FIXED).fit(TRAIN, "label")
    frequent = (TRAIN["field_0"].value_counts()["count"] >= 50).sum()
    assert pooled.schema_["categories"][0] == frequent < 200
    hashed = fw.FMClassifier(hash_buckets=64, max_epochs=2, **FIXED).fit(TRAIN, "label")
    assert hashed.schema_["categories"].max() <= 64
    assert min(auc(pooled), auc(hashed)) > 0.7


def test_the_fallback_learns_what_rare_categories_are_like():
    rng = np.random.default_rng(0)
    rare = rng.random(6_000) < 0.3
    ids = np.where(rare, 100 + np.arange(6_000), rng.integers(20, size=6_000))
    rows = pl.DataFrame({"user": ids, "y": rng.random(6_000) < np.where(rare, 0.8, 0.1)})
    model = fw.FMClassifier(random_state=0).fit(rows, "y")
    known, unseen = model.predict_proba(pl.DataFrame({"user": [3, -1]}))[:, 1]
    assert known < 0.2 and unseen > 0.7


def test_a_list_column_is_a_set_of_categories():
    rng = np.random.default_rng(0)
    tags = [[f"t{t}" for t in rng.choice(12, rng.integers(4), replace=False)] for _ in range(2_000)]
    rows = pl.DataFrame({"tags": tags, "y": ["t3" in row for row in tags]})
    model = fw.FMClassifier(rank=4, random_state=0).fit(rows, "y")
    assert model.score(rows, "y") > 0.99
    found = model.predict_proba(
        pl.DataFrame({"tags": [["t3", "t1"], ["t1", "t3", "t3"], [], None]})
    )
    assert np.array_equal(found[0], found[1]) and np.array_equal(found[2], found[3])


def test_many_noisy_columns_do_no_harm():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1_500, 300)), rng.integers(2, size=1_500)
    model = fw.FMClassifier(rank=8, random_state=0).fit(X[:1_000], y[:1_000])
    assert log_loss(y[1_000:], model.predict_proba(X[1_000:])) < 0.75


def test_lock_free_training_learns_as_well():
    plain = fw.FMClassifier(rank=8, **FIXED).fit(TRAIN, "label")
    racing = fw.FMClassifier(rank=8, lock_free=True, n_jobs=3, **FIXED).fit(TRAIN, "label")
    assert auc(racing) == pytest.approx(auc(plain), abs=0.01)


def test_shares_add_up_to_the_score(fitted):
    odds = fitted.contributions(TEST).sum_horizontal().to_numpy()
    np.testing.assert_allclose(expit(odds), fitted.predict_proba(TEST)[:, 1], atol=1e-5)
    assert fitted.contributions(TEST, label=0).equals(fitted.contributions(TEST).select(-pl.all()))

    rows = TRAIN.head(3_000)
    many = fw.FMClassifier(rank=4, max_epochs=2, **FIXED).fit(rows, "field_4")
    raw = [many.contributions(rows, label=label).sum_horizontal() for label in many.classes_]
    np.testing.assert_allclose(
        softmax(np.transpose(raw), axis=1), many.predict_proba(rows), atol=1e-5
    )
    with pytest.raises(ValueError, match="label must be one of"):
        many.contributions(rows)

    X = 1e6 * scipy.sparse.random_array((500, 30), density=0.2, rng=0)
    sparse = fw.FMRegressor(rank=4, **FIXED).fit(X, X @ np.arange(30.0))
    assert sparse.score(X, X @ np.arange(30.0)) > 0.95
    np.testing.assert_allclose(sparse.contributions(X).sum(axis=1), sparse.predict(X), atol=100)


def test_a_planted_interaction_ranks_first():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({name: rng.choice(list("abcdefgh"), 20_000) for name in "pqr"})
    planted = (rows["p"] == "a") & (rows["r"] == "c")
    model = fw.FMRegressor(rank=4, random_state=0).fit(
        rows, 5 * planted.to_numpy() + rng.normal(0, 0.1, 20_000)
    )
    best = model.interactions(rows, 3).row(0)
    assert best[:5] == ("p", "a", "r", "c", planted.sum()) and best[5] > 2


def test_a_saved_model_holds_rank_plus_one_floats_a_feature(tmp_path):
    rows = make_clicks(20_000, sizes=[5_000, 2_000])
    model = fw.FMClassifier(rank=10, max_epochs=1, **FIXED).fit(rows, "label")
    model.save(tmp_path / "model.fw")
    features = model.embeddings_
    text = features["value"].str.len_bytes().sum()
    assert (tmp_path / "model.fw").stat().st_size <= 4 * 12 * len(features) + text + 4_000


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"rank": -1}, ValueError, "rank must be a non-negative integer, got -1"),
        ({"rank": "8"}, TypeError, "rank must be"),
        ({"max_epochs": 0}, ValueError, "max_epochs must be at least 1"),
        ({"learning_rate": float("nan")}, ValueError, "learning_rate must be finite"),
        ({"learning_rate": 1e9}, ValueError, "diverged in epoch 1; lower learning_rate"),
        ({"l2": -1}, ValueError, "l2 must be zero or positive"),
        ({"class_weight": {"yes": 2}}, ValueError, "class_weight must be keyed by the classes"),
        ({"categorical": ["feild_1"]}, ValueError, 'nearest names are "field_1"'),
        ({"n_jobs": 0}, ValueError, "n_jobs must be"),
        ({"random_state": "a"}, TypeError, "random_state must be"),
    ],
)
def test_bad_parameters_are_named(params, error, message):
    with pytest.raises(error, match=message):
        fw.FMClassifier(**params).fit(TRAIN.head(500), "label")


@pytest.mark.parametrize(
    ("name", "floor"), [("clicks/frappe", 0.977), ("clicks/criteo", 0.730), ("tables/adult", 0.918)]
)
def test_default_auc_on_real_data(data, name, floor):
    model = fw.FMClassifier(random_state=0).fit(data / f"{name}-train.csv.gz", "label")
    test = data / f"{name}-test.csv.gz"
    assert roc_auc_score(fw.read(test)["label"], model.predict_proba(test)[:, 1]) >= floor


def test_default_r2_on_housing(data):
    model = fw.FMRegressor(random_state=0).fit(data / "tables/housing-train.csv.gz", "label")
    assert model.score(data / "tables/housing-test.csv.gz", "label") >= 0.795
