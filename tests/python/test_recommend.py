"""Lists, similar items, folding in, their measures, and the plots of training."""

import functools
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from rating_data import FAST, make, rmse, sample
from sklearn.exceptions import NotFittedError
from sklearn.metrics import ndcg_score

import factorwood as fw

every_model = pytest.mark.parametrize("name", FAST)
TRAIN, TEST = sample()


@functools.cache
def fitted(name):
    return make(name).fit(TRAIN, "rating")


@every_model
def test_lists_by_rating_are_the_best_unseen_predictions(name):
    model, users = fitted(name), [5, 999, 0]
    lists = model.recommend(users, 7, by="rating")
    assert lists.columns == ["user", "item", "score", "rank"]
    assert lists["user"].to_list() == np.repeat(users, 7).tolist()
    assert lists["rank"].to_list() == [1, 2, 3, 4, 5, 6, 7] * 3
    assert_array_equal(lists["score"], model.predict(lists))
    for user in users:
        unseen = set(TRAIN["item"]) - set(TRAIN.filter(user=user)["item"])
        best = sorted(model.predict([[user, item]])[0] for item in unseen)
        assert lists.filter(user=user)["score"].to_list() == best[::-1][:7]


@every_model
def test_default_lists_beat_popularity_and_hold_nothing_seen(name):
    lists, liked = fitted(name).recommend(), TEST.filter(pl.col("rating") > 3.5)
    assert lists.height == 2000
    assert lists.join(TRAIN, on=["user", "item"]).is_empty()
    counts = TRAIN["item"].value_counts().sort("count", "item", descending=True)
    popular = TRAIN.select("user").unique().join(counts, how="cross", maintain_order="left_right")
    popular = popular.join(TRAIN, on=["user", "item"], how="anti", maintain_order="left")
    assert fw.metrics.ndcg_at_k(lists, liked) > 2.2 * fw.metrics.ndcg_at_k(popular, liked)


@pytest.mark.parametrize("by", ["interest", "rating"])
def test_a_short_list_is_the_head_of_the_whole_ranking(by):
    model = fitted("MRMF")
    whole = model.recommend(n=10**12, by=by, exclude_seen=False)
    assert whole.height == 200 * 150
    assert model.recommend(n=3, by=by, exclude_seen=False).equals(whole.filter(pl.col("rank") <= 3))
    with pytest.warns(UserWarning, match="1 of 5 candidates are unknown.*'gone'"):
        few = model.recommend(4, by=by, exclude_seen=False, candidates=["9", 3, 3.0, "gone", 70])
    expected = whole.filter(pl.col("item").is_in([9, 3, 70]), user=4)
    assert few.drop("rank").equals(expected.drop("rank"))


def test_a_user_with_little_left_gets_fewer_rows():
    pairs = [["all", "x"], ["all", "y"], ["all", "z"], ["one", "x"]]
    model = fw.MRMF().fit(pairs, [1, 2, 3, 4])
    assert model.recommend(["all", "one", "new"])["user"].to_list() == ["one"] * 2 + ["new"] * 3
    for empty in (
        model.recommend("all"),
        model.recommend([]),
        model.recommend("new", candidates=[]),
    ):
        assert empty.is_empty()
        assert empty.schema == model.recommend("one").schema


@pytest.mark.parametrize(
    ("ids", "dtype"),
    [
        ([7, -8], pl.Int64),
        (["007", "7"], pl.String),
        ([0.5, 2.0], pl.Float64),
        ([True, False], pl.Boolean),
        ([2**70, 1], pl.Int128),
    ],
)
def test_ids_come_back_as_they_were(ids, dtype):
    model = fw.RSVD().fit(pl.DataFrame({"a": ids, "b": ids}, {"a": dtype, "b": dtype}), [3, 4])
    lists = model.recommend(ids)
    assert lists.dtypes[:2] == [dtype, dtype]
    assert (lists["user"].to_list(), lists["item"].to_list()) == (ids, ids[::-1])


def test_users_may_come_in_any_container():
    model = fitted("RSVD")
    expected = model.recommend([3, 4])
    for users in (
        range(3, 5),
        np.array([3.0, 4.0]),
        pd.Series(["3", "4"]),
        pl.Series([3, 4]),
        iter((3, 4)),
    ):
        assert model.recommend(users).equals(expected)
    assert model.recommend([3, "ann", None], 1)["user"].to_list() == ["3", "ann", None]
    with pytest.warns(UserWarning, match="100 of 100 users are unknown"):
        model.recommend(range(1000, 1100))


def test_bad_requests():
    model = fitted("RSVD")
    with pytest.raises(ValueError, match="n must be at least 1"):
        model.recommend(1, 0)
    with pytest.raises(ValueError, match=r"by must be.*interest"):
        model.recommend(1, by="stars")
    with pytest.raises(TypeError, match="flat list"):
        model.recommend(TEST)
    with pytest.raises(NotFittedError):
        fw.MRMF().recommend(1)


@every_model
@pytest.mark.parametrize("by", ["interest", "rating"])
def test_an_item_is_most_like_its_twin(name, by):
    twin = TRAIN.filter(item=TRAIN["item"].mode().min())
    model = make(name).fit(
        pl.concat([TRAIN, twin.with_columns(item=pl.lit(999, pl.Int64))]), "rating"
    )
    with pytest.warns(UserWarning, match="1 of 2 items are unknown"):
        similar = model.similar_items([999, "none"], 3, by=by)
    assert similar.columns == ["item", "similar", "score", "rank"]
    assert similar["item"].to_list() == [999] * 3
    assert similar["similar"][0] == twin["item"][0]
    assert 0.8 < similar["score"][0] < 1


@every_model
@pytest.mark.parametrize("side", ["user", "item"])
def test_folding_in_comes_close_to_training(name, side, tmp_path):
    new = pl.col(side) < 20
    make(name).fit(TRAIN.filter(~new), "rating").save(tmp_path / "old.fw", seen=False)
    old = fw.load(tmp_path / "old.fw")
    before = old.predict(TEST)
    old.fold_in(TRAIN.filter(new), "rating").save(tmp_path / "grown.fw")
    grown = fw.load(tmp_path / "grown.fw")
    assert grown.get_params() == old.get_params()
    assert rmse(grown, TEST.filter(new)) < rmse(fitted(name), TEST.filter(new)) + 0.05
    known = TEST.select(~new).to_series().to_numpy()
    assert_array_equal(grown.predict(TEST)[known], before[known])
    assert_array_equal(old.predict(TEST), before)


def test_folded_users_and_items_join_the_lists():
    rows = [["ann", 1], ["ann", 2], ["ann", "new"], [5, "new"], ["bob", "newer"]]
    model = fitted("MRMF").fold_in(rows, [5, 1, 4, 4, 2])
    for user, seen in [("ann", {"1", "2", "new"}), ("bob", {"newer"})]:
        assert set(model.item_factors_["item"]) - set(model.recommend(user, 999)["item"]) == seen
    assert "new" not in model.recommend(5, 999)["item"]
    assert_array_equal(list(model.staged_predict(rows))[-1], model.predict(rows))
    first = fitted("MRMF").recommend(5, 1)
    with pytest.warns(UserWarning, match="no new user or item"):
        marked = fitted("MRMF").fold_in(first, [3])
    assert marked.recommend(5, 1)["item"][0] == fitted("MRMF").recommend(5, 2)["item"][1]


def test_histories_can_be_left_out_of_the_file(tmp_path):
    model = fitted("MRMF")
    model.save(tmp_path / "with.fw")
    model.save(tmp_path / "without.fw", seen=False)
    assert fw.load(tmp_path / "with.fw").recommend().equals(model.recommend())
    saved = os.path.getsize(tmp_path / "with.fw") - os.path.getsize(tmp_path / "without.fw")
    assert saved > 4 * len(TRAIN)
    with pytest.warns(UserWarning, match="seen=False"):
        lists = fw.load(tmp_path / "without.fw").recommend()
    assert lists.equals(model.recommend(exclude_seen=False))


@pytest.mark.parametrize("k", [1, 5, 40])
def test_measures_agree_with_dense_ones(k):
    rng = np.random.default_rng(k)
    scores, relevant = rng.random((20, 30)), rng.random((20, 30)) < 0.2
    relevant[:, 0] = True
    order = np.argsort(-scores)
    lists = pl.DataFrame(
        {"user": np.repeat(range(20), 30), "item": order.ravel(), "rank": np.tile(range(1, 31), 20)}
    )
    pairs = np.argwhere(relevant)
    recall = np.take_along_axis(relevant, order[:, :k], 1).sum(1) / relevant.sum(1)
    for given, wanted in [
        (lists.sample(fraction=1, shuffle=True, seed=0), np.repeat(pairs, 2, axis=0)),
        (lists.drop("rank").to_numpy().astype(float), pd.DataFrame(pairs.astype(str))),
    ]:
        assert fw.metrics.ndcg_at_k(given, wanted, k) == pytest.approx(
            ndcg_score(relevant, scores, k=k)
        )
        assert fw.metrics.recall_at_k(given, wanted, k) == pytest.approx(recall.mean())


def test_measures_count_a_missing_list_as_zero_and_a_repeat_once():
    assert fw.metrics.recall_at_k([["a", 1], ["a", 1], ["c", 1]], [["a", 1], ["b", 1]]) == 0.5
    assert fw.metrics.ndcg_at_k([], [["a", 1]]) == 0
    with pytest.raises(ValueError, match="no rows"):
        fw.metrics.ndcg_at_k([["a", 1]], [])
    with pytest.raises(ValueError, match="k must be"):
        fw.metrics.recall_at_k([["a", 1]], [["a", 1]], 0)


def test_plots_draw_the_errors():
    model = fitted("RSVD")
    lines = fw.plot.history(model, ax=Figure().subplots()).lines
    assert [line.get_label() for line in lines] == ["training", "validation"]
    assert_array_equal(lines[1].get_ydata(), model.history_["valid_loss"])
    (line,) = fw.plot.stages(fitted("MRMF"), TEST, "rating", ax=Figure().subplots()).lines
    assert list(line.get_xdata()) == [1, 2]
    assert_allclose(line.get_ydata()[-1], rmse(fitted("MRMF"), TEST))
    with pytest.raises(TypeError, match="only an MRMF"):
        fw.plot.stages(model, TEST, "rating")
    with pytest.raises(NotFittedError):
        fw.plot.history(fw.RSVD())
