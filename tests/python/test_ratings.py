"""Fitting the rating models: accuracy, inputs and parameters."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from rating_data import FAST, make, rmse, sample

import factorwood as fw

every_model = pytest.mark.parametrize("name", FAST)
TRAIN, TEST = sample()
PAIRS = TRAIN.select("user", "item")


@every_model
def test_defaults_find_the_structure(name):
    model = getattr(fw, name)(random_state=0).fit(TRAIN, "rating")
    assert rmse(model, TEST) < (0.55 if name == "ACCAMS" else 0.4) < 0.6 * TEST["rating"].std()


@every_model
def test_the_rating_scale_makes_no_difference(name):
    plain = make(name).fit(TRAIN, "rating").predict(TEST)
    for factor, shift in [(0.25, -7), (2.0**20, 1e9)]:
        scaled = make(name).fit(PAIRS, TRAIN["rating"] * factor + shift).predict(TEST)
        assert np.abs((scaled - shift) / factor - plain).mean() < 0.01


@every_model
def test_counts_with_a_long_tail_do_not_diverge(name):
    rng = np.random.default_rng(0)
    plays = np.where(rng.random(len(PAIRS)) < 0.002, 660, 1 + (TRAIN["rating"].to_numpy() > 4))
    model = getattr(fw, name)(random_state=0).fit(PAIRS, plays)
    predicted = model.predict(TEST)
    assert ((predicted >= 1) & (predicted <= 660)).all()
    assert np.median(predicted) < 4


@every_model
@pytest.mark.parametrize("ratings", [[0.0], [3, 3, 3, 3], [0, 1], [-2, 0, 5, 0]])
def test_tiny_and_constant_ratings(name, ratings):
    pairs = [["a", "x"], ["b", "x"], ["a", "y"], ["a", "y"]][: len(ratings)]
    model = make(name).fit(pairs, ratings)
    predicted = model.predict([*pairs, ["new", "new"]])
    assert ((predicted >= min(ratings)) & (predicted <= max(ratings))).all()
    assert model.recommend("new", 5).height == len({item for _, item in pairs})
    assert model.fold_in([["c", "x"]], [4]).similar_items("x").height == (len(ratings) > 2)


@every_model
def test_an_unknown_id_is_an_average_one(name):
    model = make(name).fit(TRAIN, "rating")
    means = TRAIN.group_by("item", maintain_order=True).agg(pl.col("rating").mean())
    unknown = model.predict(means.head(90).with_columns(user=pl.lit("nobody")))
    assert np.corrcoef(unknown, means["rating"][:90])[0, 1] > 0.8
    both = model.predict([["nobody", "nothing"], [None, None]])
    assert both[0] == both[1] == pytest.approx(3, abs=0.2)


def test_every_form_of_input_gives_the_same_model(tmp_path):
    rows = TRAIN.sort("user", "item")
    users, items, ratings = (column.to_numpy() for column in rows)
    rows.write_csv(tmp_path / "named.csv")
    rows.write_csv(tmp_path / "bare.tsv", separator="\t", include_header=False)
    asked = TEST.select("user", "item").to_numpy()
    expected = make("MRMF").fit(rows, "rating").predict(asked)
    for X, y in [
        (rows.lazy(), "rating"),
        (tmp_path / "named.csv", "rating"),
        (tmp_path / "bare.tsv", "column_3"),
        (pd.DataFrame({"who": users.astype(str), "what": pd.Categorical(items)}), ratings),
        (np.column_stack([users, items]), ratings),
        (np.column_stack([users, items]).astype(float), list(ratings)),
        (scipy.sparse.csc_array((ratings, (users, items))), None),
    ]:
        assert_array_equal(make("MRMF").fit(X, y).predict(asked), expected)


def test_a_sparse_matrix_holds_the_ratings_zeros_included():
    matrix = scipy.sparse.csr_array(([0.0, 2.0, 4.0], ([0, 0, 5], [1, 2, 1])))
    model = fw.RSVD(random_state=0).fit(matrix, eval_set=(matrix, None))
    assert model.global_mean_ == 2
    assert_array_equal(model.predict(matrix), model.predict([[0, 1], [0, 2], [5, 1]]))
    assert model.score(matrix) == model.score([[0, 1], [0, 2], [5, 1]], [0, 2, 4])
    with pytest.raises(ValueError, match="users by items"):
        model.fit(matrix, np.ones(6))


def test_an_id_is_its_text():
    model = make("RSVD").fit(TRAIN, "rating")
    expected = model.predict([[7, 3]])
    assert model.predict([["7", "3"]]) == model.predict([[7.0, 3.0]]) == expected
    assert model.predict([["07", 3]]) != expected
    with pytest.warns(UserWarning, match="unknown to the model"):
        model.predict(TEST.with_columns(pl.col("user") + 10_000))


def test_a_repeated_pair_counts_twice():
    pairs = [["a", "x"]] * 4
    assert fw.RSVD().fit(pairs, [1, 1, 1, 5]).predict(pairs[:1]) == pytest.approx(2, abs=0.1)


def test_other_columns_need_user_and_item_to_be_named():
    wide = TRAIN.select(pl.lit("noon").alias("time"), "item", "rating", "user")
    with pytest.raises(ValueError, match=r"user= and item=.*FMRegressor"):
        fw.MRMF().fit(wide, "rating")
    expected = make("MRMF").fit(TRAIN, "rating")
    for user, item in [("user", "item"), (2, 1)]:
        model = make("MRMF", user=user, item=item).fit(wide, "rating")
        assert_array_equal(model.predict(TEST), expected.predict(TEST))
        assert model.recommend(3).equals(expected.recommend(3))


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, {"user": [1, 2]}, "a user and an item column"),
        ({}, {"user": [1, None], "item": [1, 2]}, 'row 1, column "user": the id is missing'),
        ({}, {"user": [1, 2], "item": [[1], [2]]}, "one id a row"),
        ({"user": "usr"}, {"user": [1, 2], "item": [1, 2]}, "no column 'usr'.*user"),
        ({"user": 0, "item": "user"}, {"user": [1, 2], "item": [1, 2]}, "different columns"),
        ({"item": 2}, {"user": [1, 2], "item": [1, 2]}, "from 0 to 1"),
    ],
)
def test_unusable_columns(params, X, message):
    with pytest.raises(ValueError, match=message):
        fw.RSVD(**params).fit(pl.DataFrame(X), [4, 5])


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("PMF", "momentum", 1),
        ("PMF", "rank", 0),
        ("RSVD", "decay", 0),
        ("RSVD", "l2", -1),
        ("ACCAMS", "n_clusters", 256),
        ("AWMF", "covariates", "all"),
        ("AWMF", "beta1", 1.0),
        ("MRMF", "ranks", ()),
        ("MRMF", "ranks", (2, 0)),
        ("MRMF", "max_epochs", 0),
    ],
)
def test_a_bad_parameter_is_named(name, option, value):
    with pytest.raises(ValueError, match=option):
        make(name, **{option: value}).fit(TRAIN, "rating")


@pytest.mark.parametrize(
    "model", [fw.PMF(2**60), fw.RSVD(2**60), fw.ACCAMS(2**60), fw.AWMF(2**60), fw.MRMF([2**63] * 2)]
)
def test_an_impossible_size_is_refused(model):
    with pytest.raises(MemoryError, match="would take about"):
        model.fit(TRAIN, "rating")


@pytest.mark.parametrize("name", ["RSVD", "AWMF", "MRMF"])
def test_divergence_names_the_remedy(name):
    with pytest.raises(ValueError, match=r"diverged in epoch \d+; lower learning_rate"):
        make(name, learning_rate=1e4).fit(TRAIN, "rating")


def test_no_learning_rate_makes_pmf_diverge():
    assert rmse(make("PMF", learning_rate=1e4).fit(TRAIN, "rating"), TEST) < 0.45


@every_model
def test_weights_are_relative_and_light_ratings_barely_count(name):
    noise = TRAIN.with_columns(rating=6 - pl.col("rating"))
    both, weights = pl.concat([TRAIN, noise]), np.repeat([1, 1 / 64], len(TRAIN))
    weighted = make(name).fit(both, "rating", weights)
    assert rmse(weighted, TEST) < 0.7 * rmse(make(name).fit(both, "rating"), TEST)
    assert_array_equal(
        weighted.predict(TEST), make(name).fit(both, "rating", weights * 1024).predict(TEST)
    )


@pytest.mark.parametrize("name", ["PMF", "RSVD", "ACCAMS"])
def test_early_stopping_keeps_the_best_step(name):
    model = getattr(fw, name)(l2=0, random_state=0).fit(
        TRAIN[:2500], "rating", eval_set=(TEST, "rating")
    )
    errors = model.history_["valid_loss"]
    assert errors.arg_min() < len(errors) - 1
    assert rmse(model, TEST) == pytest.approx(errors.min(), abs=1e-4)


def test_without_early_stopping_every_epoch_runs():
    history = fw.RSVD(max_epochs=7, early_stopping=False).fit(TRAIN, "rating").history_
    assert history["epoch"].to_list() == [1, 2, 3, 4, 5, 6, 7]
    assert history["valid_loss"].null_count() == 7
    assert history["train_loss"].is_sorted(descending=True)


def test_one_stencil_holds_the_means_of_its_blocks():
    model = fw.ACCAMS(1, n_clusters=5, learning_rate=1, l2=0, biases=False, early_stopping=False)
    rows = TRAIN.with_columns(predicted=model.fit(TRAIN, "rating").predict(TRAIN))
    rows = rows.join(model.user_clusters_, on="user").join(model.item_clusters_, on="item")
    means = rows.select(pl.col("rating").mean().over("clusters", "clusters_right"))["rating"]
    assert_allclose(rows["predicted"], means, atol=1e-4)
    assert rows["predicted"].n_unique() > 15


@pytest.mark.parametrize("name", ["PMF", "RSVD", "AWMF", "MRMF"])
def test_the_factors_give_the_predictions(name):
    model = make(name).fit(TRAIN, "rating")
    rows = TEST.join(model.user_factors_, on="user").join(model.item_factors_, on="item")
    product = (rows["factors"].to_numpy() * rows["factors_right"].to_numpy()).sum(axis=1)
    total = model.global_mean_ + rows["bias"] + rows["bias_right"] + product
    assert_allclose(
        total.clip(TRAIN["rating"].min(), TRAIN["rating"].max()), model.predict(rows), atol=1e-4
    )


def test_stages_are_the_models_with_fewer_ranks():
    options = {"max_epochs": 15, "covariates": "counts", "random_state": 0}
    model = fw.MRMF((1, 2, 4), **options).fit(TRAIN, "rating", eval_set=(TEST, "rating"))
    staged = list(model.staged_predict(TEST))
    assert_array_equal(staged[2], model.predict(TEST))
    assert_allclose(
        staged[1], fw.MRMF((1, 2), **options).fit(TRAIN, "rating").predict(TEST), atol=1e-5
    )
    errors = [np.std(predicted - TEST["rating"].to_numpy()) for predicted in staged]
    assert errors[1] < 0.8 * errors[0]
    assert errors[2] < errors[1] + 0.005
    assert model.history_["stage"].to_list() == [1] * 15 + [2] * 15 + [3] * 15
    assert model.history_["valid_loss"][-1] == pytest.approx(errors[2], abs=0.02)


def test_stage_weights():
    weighed = fw.MRMF((1, 2), random_state=0).fit(TRAIN, "rating").stage_weights_
    assert ((weighed > 0.5) & (weighed <= 2) & (weighed != 1)).all()
    weights = fw.MRMF((4, 4, 4, 4), em=False, random_state=0).fit(TRAIN, "rating").stage_weights_
    assert weights[0] == 1
    assert set(weights) == {0, 1}


def test_erratic_users_get_low_weights():
    noise = np.random.default_rng(0).normal(size=len(TRAIN)) * (TRAIN["user"] < 20).to_numpy()
    model = fw.AWMF(4, random_state=0).fit(PAIRS, TRAIN["rating"] + noise)
    weights = model.user_weights_.sort("user")["weight"]
    assert weights[:20].mean() < 0.6 < 1 <= weights[20:].median()
    model.set_params(adaptive_weights=False).fit(PAIRS, TRAIN["rating"] + noise)
    assert set(model.user_weights_["weight"]) == set(model.item_weights_["weight"]) == {1}


def test_covariates_are_used_where_they_help():
    # Users pick mostly among their own group's items, and like those; the noise hides the rest.
    rng = np.random.default_rng(0)
    users, own = rng.integers(500, size=9000), rng.random(9000) < 0.75
    items = 2 * rng.integers(30, size=9000) + (users + ~own) % 2
    rows = pl.DataFrame({"user": users, "item": items, "rating": own + rng.normal(size=9000)})
    errors = {
        choice: rmse(
            fw.AWMF(2, covariates=choice, random_state=0).fit(rows[:6000], "rating"), rows[6000:]
        )
        for choice in ("auto", "patterns", "counts", "none")
    }
    assert errors["auto"] == errors["patterns"] < min(errors["counts"], errors["none"]) - 0.01


def test_new_items_are_not_taken_for_obscure_ones():
    # Most items are rarely rated and disliked, but most ratings go to the others.
    rng = np.random.default_rng(0)
    popular = rng.random(6000) < 0.85
    items = np.where(popular, rng.integers(30, size=6000), rng.integers(30, 230, size=6000))
    pairs = np.column_stack([rng.integers(200, size=6000), items])
    model = make("MRMF").fit(pairs, 2 + 2 * popular + rng.normal(0, 0.5, 6000))
    assert model.predict([[0, 999]])[0] == pytest.approx(model.global_mean_, abs=0.3)


@pytest.mark.parametrize(("name", "most"), [("ml-100k", 0.886), ("douban", 0.722)])
def test_the_error_on_real_ratings(name, most):
    if "FACTORWOOD_DATA" not in os.environ:
        pytest.skip("FACTORWOOD_DATA is not set")
    rows = pl.read_csv(Path(os.environ["FACTORWOOD_DATA"], "ratings", f"{name}.csv.gz"))
    model = fw.MRMF(user="user", item="item", random_state=0)
    assert rmse(model.fit(rows.filter(pl.col("fold") > 0), "rating"), rows.filter(fold=0)) <= most
