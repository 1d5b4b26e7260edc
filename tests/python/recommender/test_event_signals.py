"""What the recommender learns, each on a log that has nothing else to learn."""

import numpy as np
import polars as pl
import pytest
from event_data import ITEMS, LATER, LOG, PAIRS, fit, fitted, items_of

import factorwood as fw


def test_it_reports_its_held_out_scores_beside_popularity():
    ours, popular = fitted().validation_.rows(named=True)
    assert (ours["model"], popular["model"]) == ("recommender", "popularity")
    assert ours["ndcg"] > 2 * popular["ndcg"] > 0
    assert ours["recall"] > 2 * popular["recall"] > 0
    assert ours["held_out"] == "the latest 12 % of the events"
    assert fit(PAIRS).validation_["held_out"][0] == "a random fifth of the events"
    assert fitted().score(LATER) > 0.25


def test_noise_gets_no_good_held_out_score():
    rng = np.random.default_rng(0)
    model = fit(rng.integers([2_000, 400], size=(30_000, 2)))
    assert model.validation_["recall"].to_list() == pytest.approx([20 / 388] * 2, abs=0.025)


def test_order():
    rng = np.random.default_rng(0)
    walks = [(user, rng.integers(100), 4 + user % 9) for user in range(600)]
    rows = [(user, (start + k) % 100, k) for user, start, size in walks for k in range(size)]
    log = pl.DataFrame(rows, ["user", "item", "position"], orient="row")
    model = fit(log.sample(fraction=1, shuffle=True, seed=0))
    assert model.validation_["held_out"][0] == "the last events"
    assert items_of(model.recommend_for([70, 71, 20, 21], 1)) == [22]
    assert items_of(model.recommend_for([20, 21, 70, 71], 1)) == [72]


def test_trends():
    rng = np.random.default_rng(0)
    time = np.arange(20_000)
    items = time // 100 + rng.integers(30, size=len(time))
    log = pl.DataFrame({"user": rng.integers(1_000, size=len(time)), "item": items, "time": time})
    model = fit(log)
    assert (model.recommend(n=5)["item"] > 185).mean() > 0.9
    assert min(items_of(model.recommend_for([]))) > 185


def test_repeats():
    rng = np.random.default_rng(0)
    staples, users = rng.integers(300, size=(300, 3)), rng.integers(300, size=9_000)
    usual, other = staples[users, rng.integers(3, size=9_000)], rng.integers(300, size=9_000)
    items = np.where(rng.random(9_000) < 0.7, usual, other)
    log = pl.DataFrame({"user": users, "item": items, "time": range(9_000)})
    model = fit(log, repeats=True)
    lists = model.recommend(range(300), 3)["item"].to_numpy().reshape(300, 3)
    assert (lists[:, :, None] == staples[:, None]).any(axis=2).mean() > 0.9
    assert model.recommend(exclude_seen=True).join(log, on=["user", "item"]).is_empty()


def test_items_that_exclude_each_other():
    """Everyone has one item of each of six groups, so the next one is of the group that is left."""
    picks = np.random.default_rng(0).integers(5, size=(1_500, 6)) + 5 * np.arange(6)
    model = fit(np.column_stack([np.arange(1_500).repeat(6), picks.ravel()]))
    assert sorted(items_of(model.recommend_for([0, 6, 17, 23, 29], 5))) == [10, 11, 12, 13, 14]


@pytest.mark.parametrize("log", [LOG, PAIRS], ids=["time", "no time"])
@pytest.mark.parametrize(
    "feature",
    [
        pl.col("topic"),
        pl.format("a fine thing of the kind {}, number n{}", "topic", "item"),
        pl.concat_list("topic", pl.lit("sale")),
    ],
    ids=["category", "text", "tags"],
)
def test_items_with_no_events(log, feature):
    model = fit(log, ITEMS.select(feature.alias("about"), "item"))
    cold = model.recommend_for([3, 23, 43], 2, candidates=range(400, 440))
    assert sorted(items_of(cold)) == [403, 423]
    assert {403, 423} <= set(items_of(model.recommend_for([3, 23, 43], 40)))
    assert (model.similar_items(407, 5)["similar"] % 20 == 7).all()


def test_near_numbers_make_items_alike():
    model = fit(LOG, ITEMS.select("item", price=pl.col("item") % 20 * 1.5))
    assert set(model.similar_items(410, 5)["similar"] % 20) <= {9, 10, 11}


def test_a_robot_neither_sets_trends_nor_spoils_lists():
    rng = np.random.default_rng(0)
    items = np.where(rng.random(100_000) < 0.5, 399, rng.integers(400, size=100_000))
    times = LOG["time"].sample(100_000, with_replacement=True, seed=0)
    model = fit(
        pl.concat([LOG, pl.DataFrame({"user": [-1] * 100_000, "item": items, "time": times})])
    )
    assert model.score(LATER) > 0.9 * fitted().score(LATER)
    assert items_of(model.recommend_for([], 1)) != [399]


@pytest.mark.parametrize(("name", "floor"), [("lastfm", 0.217), ("citeulike", 0.31)])
def test_real_logs(data, name, floor):
    train, test, items = (data / f"events/{name}-{p}.csv.gz" for p in ("train", "test", "items"))
    model = fw.Recommender(random_state=0).fit(train, items if items.exists() else None)
    assert model.score(test) > floor - 0.003
