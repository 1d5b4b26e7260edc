"""Which categories a model keeps over many updates: `min_count` and `max_categories`."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import each
from sklearn.base import clone

import factorwood as fw

NETWORKS = [
    fw.FMRegressor(4, random_state=0),
    fw.FFMRegressor(2, random_state=0),
    fw.DeepFMRegressor(4, hidden_layers=(8,), random_state=0),
    fw.WideDeepRegressor(4, hidden_layers=(8,), random_state=0),
]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def known(model, kind="category", column="user"):
    return set(model.embeddings_.filter(kind=kind, column=column)["value"])


def learn(model, users):
    return model.partial_fit(pl.DataFrame({"user": list(users)}), np.arange(len(users)) / 2)


def reloaded(model, folder):
    model.save(folder / "m.fw", resumable=True)
    return fw.load(folder / "m.fw")


def test_a_fit_keeps_the_most_frequent():
    frame = pl.DataFrame({"user": list("abbbccddddd")})
    model = fw.FMRegressor(2, max_categories=2).fit(frame, np.arange(11.0))
    assert known(model) == {"b", "d"}


def test_min_count_counts_over_updates_and_saves(tmp_path):
    model = fw.FMRegressor(2, min_count=3)
    for users, expected in [("aaabbc", "a"), ("bcd", "ab"), ("dee", "ab"), ("cd", "abcd")]:
        model = reloaded(learn(model, users), tmp_path)
        assert known(model) == set(expected)


@given(
    st.lists(st.text("abcdefgh", min_size=2, max_size=12), min_size=1, max_size=6),
    st.integers(1, 5),
)
def test_the_stalest_are_evicted(days, limit):
    model, uses = fw.FMRegressor(2, max_categories=limit, categorical=["user"]), {}
    for today, users in enumerate(days):
        for user, rows in Counter(users).items():
            uses[user] = today, uses.get(user, (0, 0))[1] + rows
        kept = known(learn(model, users))
        assert sorted(uses[user] for user in kept) == sorted(uses.values())[-limit:]
        uses = {user: uses[user] for user in kept}


def test_a_limit_can_be_set_and_lowered_later():
    model = learn(fw.FMRegressor(2), "abcdef")
    assert known(learn(model.set_params(max_categories=3), "ffeg")) == set("efg")
    assert known(learn(model.set_params(max_categories=1), "ggf")) == {"g"}
    assert known(learn(model.set_params(max_categories=None), "abc")) == set("abcg")


def day(number, rows=2000):
    """Fifty regulars, whose number decides their target, and the visitors of one day."""
    rng = np.random.default_rng(number)
    user = rng.integers(100, size=rows)
    names = [f"r{n:02}" if n < 50 else f"v{number:02}-{n}" for n in user]
    y = np.where(user < 50, user % 2 * 2 - 1, 3 * (-1) ** number) + rng.normal(0, 0.1, rows)
    return pl.DataFrame({"user": names, "slot": rng.choice(["a", "b"], rows), "y": y})


@each(NETWORKS)
def test_the_size_stays_flat_and_regulars_keep_what_was_learned(model, tmp_path):
    unlimited, resumed, sizes = clone(model), clone(model.set_params(max_categories=120)), []
    for number in range(8):
        for one in (unlimited, model, resumed):
            one.partial_fit(day(number), "y")
        resumed = reloaded(resumed, tmp_path)
        sizes.append((tmp_path / "m.fw").stat().st_size)
    test = day(7)
    assert np.array_equal(resumed.predict(test), model.predict(test))
    assert known(model) >= set(test["user"]) and len(known(model)) == 120
    assert max(sizes[2:]) < 1.05 * sizes[2] or isinstance(model, fw.WideDeepRegressor)
    assert model.score(test, test["y"]) > unlimited.score(test, test["y"]) - 0.05


@each(NETWORKS[:3])
def test_a_newcomer_inherits_nothing_from_the_category_it_evicts(model):
    first = pl.DataFrame({"user": ["high", "low"] * 500, "y": [5.0, -5.0] * 500})
    model.set_params(max_categories=2).fit(first, "y")
    model.partial_fit(pl.DataFrame({"user": ["low", "new"], "y": [-5.0, 0.0]}), "y")
    evicted, new, low, unseen = model.predict(pl.DataFrame({"user": ["high", "new", "low", "?"]}))
    assert evicted == unseen
    assert abs(new) < 2 and low < -4


def test_lists_and_words_are_limited_too():
    model = fw.FMRegressor(2, max_categories=3, text=["title"])
    for words in (["red", "big", "old"], ["old", "new", "far"]):
        frame = pl.DataFrame({"tags": [words] * 9, "title": [" ".join(words)] * 9})
        model.partial_fit(frame, np.arange(9.0))
        assert known(model, column="tags") == known(model, "word", "title") == set(words)


@pytest.mark.parametrize(
    ("model", "lines", "expected"),
    [
        (fw.FMRegressor(2), ["1:1 5:1 9:1", "9:1 2:1", "7:1 9:1"], {2, 7, 9}),
        (
            fw.FFMRegressor(2),
            ["0:1:1 0:2:1 0:3:1 1:4:1", "0:3:1 0:5:1", "0:6:1 0:3:1"],
            {3, 4, 5, 6},
        ),
    ],
)
def test_sparse_features_are_limited_in_each_field(write, tmp_path, model, lines, expected):
    model.set_params(max_categories=3)
    for line in lines:
        model = reloaded(model.partial_fit(write(f"0.5 {line}\n1.5 {line}\n", "t.txt")), tmp_path)
    assert {int(name[1:]) for name in model.embeddings_.filter(kind="sparse")["column"]} == expected
