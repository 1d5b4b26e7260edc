"""The recommender's lists: their order, filters, fresh histories and similar items."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from event_data import LATER, LOG, PAIRS, fit, fitted, items_of
from numpy.testing import assert_array_equal

import factorwood as fw


def test_lists_are_full_ordered_and_hold_nothing_seen():
    lists = fitted().recommend(n=7)
    assert lists.columns == ["user", "item", "score", "rank"]
    assert lists["rank"].to_list() == [1, 2, 3, 4, 5, 6, 7] * LOG["user"].n_unique()
    assert lists.join(LOG, on=["user", "item"]).is_empty()
    assert lists.select(pl.col("score").diff().over("user").max()).item(0, 0) <= 0
    assert_array_equal(fitted().predict(lists.with_columns(time=None)), lists["score"])
    assert fitted().recommend([9, 4, 9], 1)["user"].to_list() == [9, 4, 9]


def test_a_long_list_holds_every_unseen_item_once():
    whole = fitted().recommend(5, 10**9)
    assert sorted(items_of(whole)) == sorted(set(LOG["item"]) - set(LOG.filter(user=5)["item"]))
    assert whole["score"].is_sorted(descending=True)
    assert whole.head(10).equals(fitted().recommend(5))
    assert len(fitted().recommend(5, 10**9, exclude_seen=False)) == LOG["item"].n_unique()


@pytest.fixture(scope="module", params=["recommender", "rating model"])
def lister(request):
    if request.param == "recommender":
        return fitted()
    return fw.RSVD(4, random_state=0).fit(PAIRS, (LOG["item"] + LOG["user"]) % 5)


@pytest.mark.parametrize("method", ["recommend", "similar_items"])
def test_filters_take_items_out_of_the_whole_order(lister, method):
    make = getattr(lister, method)
    owner, listed = make(5, 1).columns[:2]
    order = {query: make(query, 10**6)[listed].to_list() for query in (5, 8)}

    def found(**filters):
        lists = make([5, 8], 3, **filters)
        return [lists.filter(pl.col(owner) == query)[listed].to_list() for query in (5, 8)]

    worst = order[5][-6:]
    assert found(candidates=worst)[0] == worst[:3]
    assert found(candidates=worst, exclude=worst[:2])[0] == worst[2:5]
    assert found(exclude=order[5][:150])[0] == order[5][150:153]
    assert found(exclude={8: order[8][:2]}) == [order[5][:3], order[8][2:5]]
    assert found(candidates={"8": order[8][50:40:-1]}) == [[], order[8][41:44]]
    pairs = {owner: [5, 8, 5], listed: [order[5][30], order[8][9], order[5][1]]}
    for frame in pl.DataFrame(pairs), pl.LazyFrame(pairs), pd.DataFrame(pairs):
        assert found(candidates=frame) == [[order[5][1], order[5][30]], [order[8][9]]]
    assert found(candidates=[]) == [[], []]


def test_unknown_ids_get_a_warning():
    with pytest.warns(UserWarning, match="1 of 2 users are unknown.*'new'.*popular"):
        lists = fit(PAIRS).recommend([3, "new"], 5, exclude=[0]).filter(user="new")
    counts = PAIRS.unique().filter(pl.col("item") != 0)["item"].value_counts()
    listed = lists.join(counts, on="item", maintain_order="left")["count"]
    assert listed.to_list() == counts["count"].top_k(5).sort(descending=True).to_list()
    with pytest.warns(UserWarning, match="1 of 2 candidates are unknown"):
        assert items_of(fitted().recommend(3, candidates=[-1, 399])) == [399]
    with pytest.warns(UserWarning, match="1 of 1 items are unknown"):
        assert fitted().similar_items("gone").is_empty()
    with pytest.warns(UserWarning, match="1 of 2 items of the history are unknown"):
        assert fitted().recommend_for([7, "gone"]).equals(fitted().recommend_for(7))


def test_a_fresh_history_gets_the_list_of_a_user_who_has_it(tmp_path):
    own, expected = LOG.filter(user=5), fitted().recommend(5).drop("user")
    own.write_csv(tmp_path / "own.csv")
    for history in own, own.reverse().drop("user").lazy(), tmp_path / "own.csv":
        assert fitted().recommend_for(history).equals(expected)
    model = fit(PAIRS)
    assert model.recommend_for(own["item"]).equals(model.recommend(5).drop("user"))
    with pytest.raises(ValueError, match="one user's events"):
        fitted().recommend_for(LOG)


def test_baskets_and_similar_items_stay_in_their_topic():
    lists = fitted().recommend_for([3, 23, 43], 5, exclude=[63])
    assert lists.columns == ["item", "score", "rank"]
    assert {item % 20 for item in items_of(lists)} == {3}
    assert not {3, 23, 43, 63} & set(items_of(lists))
    similar = fitted().similar_items(range(20), 3)
    assert (similar["item"] == similar["similar"] % 20).mean() > 0.9
    assert (similar["item"] != similar["similar"]).all() and similar["score"].max() <= 1
    assert len(fitted().recommend_for([])) == 10


def test_score_is_the_ndcg_of_new_pairs():
    new = LATER.join(LOG, on=["user", "item"], how="anti")
    known = new.join(LOG, on="user", how="semi")
    expected = fw.metrics.ndcg_at_k(fitted().recommend(n=20), known.select("user", "item"), 20)
    assert fitted().score(LATER.join(LOG, on="user", how="semi")) == pytest.approx(expected)
    with pytest.raises(ValueError, match="nothing to measure"):
        fitted().score(LOG)


def test_a_file_without_histories_still_serves_baskets(tmp_path):
    fitted().save(tmp_path / "m.fw", seen=False)
    loaded = fw.load(tmp_path / "m.fw")
    assert loaded.recommend_for([3, 23]).equals(fitted().recommend_for([3, 23]))
    with pytest.warns(UserWarning, match="seen=False"):
        assert loaded.recommend(5).drop("user").equals(fitted().recommend_for([]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.recommend(1, n=0), ValueError, "n must be at least 1"),
        (lambda m: m.recommend(1, n=2.5), (TypeError, ValueError), "n"),
        (lambda m: m.recommend(np.zeros((2, 2))), TypeError, "flat list"),
        (lambda m: m.recommend(1, exclude={1: [2], 2: 3}), TypeError, "each value of exclude"),
        (lambda m: m.recommend_for([1], candidates={1: [2]}), TypeError, "one history"),
        (lambda m: m.recommend_for(pl.DataFrame({"item": 1, "time": "x"})), ValueError, "time"),
    ],
)
def test_wrong_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(fitted())
