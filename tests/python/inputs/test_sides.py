"""Users and items are found by their columns' names, in either order."""

import polars as pl
import pytest
from models import RATING_MODELS, each, frame_for, refit

import factorwood as fw

NAMES = [
    ("userId", "movieId"),
    ("User-ID", "ISBN"),
    ("user_id:token", "item_id:token"),
    ("CustomerID", "StockCode"),
    ("reviewerID", "asin"),
    ("user", "wallpaper"),
    ("who", "products"),
]


@each(RATING_MODELS)
def test_items_before_users(model, tmp_path):
    frame = frame_for(model)
    expected = refit(model, frame).recommend(n=2)
    model.fit(frame.select("item", "user", "y"), "y").save(tmp_path / "model")
    assert fw.load(tmp_path / "model").recommend(n=2).equals(expected)


@pytest.mark.parametrize(("user", "item"), NAMES)
@pytest.mark.parametrize("step", [1, -1])
def test_names_of_users_and_items(user, item, step):
    pairs = pl.DataFrame({user: ["ann", "bo"], item: ["tea", "jam"]}).select([user, item][::step])
    assert fw.RSVD().fit(pairs, [1, 2]).user_factors_["user"].to_list() == ["ann", "bo"]
    lists = pl.DataFrame({"rank": [1, 1], "item": ["tea", "rye"], "user": ["ann", "bo"]})
    assert fw.metrics.recall_at_k(lists, pairs) == fw.metrics.ndcg_at_k(pairs, lists) == 0.5


def test_the_callers_choice_and_unknown_names_keep_their_sides():
    pairs = pl.DataFrame({"item": ["tea", "jam"], "user": ["ann", "bo"]})
    for model, X in [(fw.RSVD(user="item"), pairs), (fw.RSVD(), pairs.select(a="item", b="user"))]:
        assert model.fit(X, [1, 2]).user_factors_["user"].to_list() == ["tea", "jam"]


def test_metrics_find_the_ids_among_other_columns():
    liked = {"rating": [5], "movie_title": ["Up"], "user_age": [9], "movieId": [7], "userId": [1]}
    assert fw.metrics.recall_at_k([[1, 7]], pl.DataFrame(liked)) == 1
