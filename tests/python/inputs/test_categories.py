"""Which columns are categories, and which cells are the same category."""

import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pytest

import factorwood as fw

pytestmark = pytest.mark.filterwarnings("ignore:column .* (is left out|holds|is named)")

Y = np.arange(300) % 3 == 0


def forest(**params):
    return fw.ForestClassifier(10, random_state=0, **params)


def kind(X, **params):
    """That of the first column."""
    return forest(**params).fit(X, np.resize(Y, len(X))).schema_["kind"][0]


@pytest.mark.parametrize("params", [{}, {"hash_buckets": 1000}])
@pytest.mark.parametrize(
    ("word", "other"),
    [
        ("né", unicodedata.normalize("NFD", "né")),
        (unicodedata.normalize("NFD", "São Tomé and Príncipe"), "São Tomé and Príncipe"),
        ("한국", unicodedata.normalize("NFD", "한국")),
        ("New York", "New\u00a0York"),
        ("New\u202fYork", "\u3000New\u2009York\u00a0"),
        ("Oslo", "\ufeffOs\u00adlo\u200b"),
    ],
)
def test_text_that_looks_the_same_is_one_category(word, other, params, write):
    towns = np.where(Y, word, "Lima").astype(object)
    towns[3] = other
    model = fw.FMClassifier(2, random_state=0, **params).fit(pl.DataFrame({"t": list(towns)}), Y)
    assert model.schema_["categories"][0] == 2
    expected = model.predict_proba(pl.DataFrame({"t": [word]}))
    for X in (pl.DataFrame({"t": [other]}), write(f"t,n\n{other},1\n")):
        assert np.array_equal(model.predict_proba(X), expected)


def test_joiners_and_accents_still_count():
    words = ["e", "é", "می\u200cشود", "میشود"]
    assert forest().fit(pl.DataFrame({"t": words * 75}), Y).schema_["categories"][0] == 4


def test_ids_come_back_in_the_form_that_training_had(tmp_path):
    items = ["cre\u0300me", "oat\u00a0milk"]
    ratings = pl.DataFrame({"user": ["a", "b"], "item": items})
    fw.RSVD(random_state=0).fit(ratings, [5, 3]).save(tmp_path / "m.fw")
    found = fw.load(tmp_path / "m.fw").recommend("c", candidates=["crème", "oat milk"])
    assert sorted(found["item"]) == items


def test_invisible_marks_around_values(read_text):
    found = read_text("n,d,f\n\u00a012,\u200e2024-03-01,true\u200b\n3\u200b,\u00a0,false\n")
    assert found.dtypes == [pl.Int64, pl.Date, pl.Boolean]
    assert found["n"].to_list() == [12, 3]


@pytest.mark.parametrize("params", [{}, {"hash_buckets": 1000}])
@pytest.mark.parametrize("fit_in", [pl.Float32, pl.Float64])
def test_a_fraction_is_one_category_in_32_bits_and_in_64(fit_in, params):
    sizes = pl.DataFrame({"size": [0.1, 1 / 3, 2.7] * 100})
    model = fw.FMClassifier(2, categorical=["size"], random_state=0, **params)
    expected = model.fit(sizes.cast(fit_in), Y).predict_proba(sizes.cast(fit_in))
    for X in (sizes, sizes.cast(pl.Float32), sizes.cast(pl.String), sizes.to_numpy().astype("f4")):
        assert np.array_equal(model.predict_proba(X), expected)


def test_exact_ids_served_as_rounded_floats_are_refused():
    ids = pl.DataFrame({"user": 2**24 + np.arange(300) % 9})
    model = forest().fit(ids, Y)
    for X in (ids.cast(pl.Float32), ids.to_pandas().astype("f4"), ids.to_numpy().astype("f4")):
        with pytest.raises(ValueError, match=r"row 2, .*32-bit float beyond 2\^24"):
            model.predict(X)
    assert model.score(ids.cast(pl.Float64), Y) == 1


@pytest.mark.parametrize("name", ["Unnamed: 0", "Unnamed: 0.1", "__index_level_0__", ""])
def test_a_saved_index_is_no_feature(name, tmp_path):
    frame = pl.DataFrame({name: np.arange(300) % 70, "depth": Y * 2.5})
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    for X in (frame, frame.to_pandas(), frame.lazy(), tmp_path / "t.csv", tmp_path / "t.parquet"):
        model = forest().fit(X, Y)
        assert model.schema_["kind"].to_list() == ["row_id", "number"]
        assert model.score(frame.select("depth"), Y) == 1
    assert kind(frame, numeric=[name]) == "number"


def test_an_unnamed_column_that_is_no_index_stays():
    assert kind(pl.DataFrame({"Unnamed: 0": ["clay", "sand"] * 50, "n": 1})) == "category"
    assert kind(pl.DataFrame({"Unnamed: 3": range(100), "n": 1})) == "number"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["?", "12", "7"], [None, 12, 7]),
        ([" ", "1.5", "29.85"], [None, 1.5, 29.85]),
        (["1,5", "1.250,5", "3"], [1.5, 1250.5, 3]),
        (["1,200.5", "2,500", "3"], [1200.5, 2500, 3]),
    ],
)
def test_numbers_that_a_reader_left_as_text(cells, values):
    text, typed = pl.DataFrame({"x": cells * 100}), pd.DataFrame({"x": values * 100})
    expected = forest().fit(typed, Y).predict_proba(typed)
    for X in (text, text.to_pandas(), text.to_pandas().astype(object), text.lazy()):
        model = forest().fit(X, Y)
        assert model.schema_["kind"][0] == "number"
        assert np.array_equal(model.predict_proba(X), expected)
        assert np.array_equal(model.predict_proba(typed), expected)
    for X in (text.cast(pl.Categorical), text.to_pandas().astype("category")):
        assert kind(X) == "category"
    assert kind(text, categorical=["x"]) == "category"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["1", "2", "30"]),
        ("x", ["007", "?", "8"]),
        ("x", ["1.5", "2", "many"]),
        ("user", ["1", "?", "3"]),
        ("version", ["1.1", "1.10", "2.0"]),
    ],
)
def test_text_that_is_meant_as_categories_stays_so(name, cells):
    assert kind(pl.DataFrame({name: cells * 100})) == "category"


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("campaign", RNG.geometric(0.35, 2000), "number"),
        ("session", RNG.poisson(4, 2000), "number"),
        ("Item", RNG.negative_binomial(3, 0.3, 300), "number"),
        ("campaign_id", RNG.geometric(0.35, 2000), "category"),
        ("user", RNG.geometric(0.35, 2000), "category"),
        ("campaign", RNG.integers(1, 30, 2000), "category"),
        ("store", RNG.permutation(40)[RNG.geometric(0.2, 2000) % 40], "category"),
        ("track", RNG.zipf(1.2, 2000) % 900, "category"),
        ("campaign", 900 + RNG.geometric(0.35, 2000), "category"),
    ],
)
def test_counts_are_told_from_ids_by_their_values(name, values, expected, tmp_path):
    frame = pl.DataFrame({name: values, "depth": 1.5})
    frame.write_csv(tmp_path / "t.csv")
    gaps = frame.to_pandas().astype(float).shift()
    for X in (frame, gaps, frame.cast(pl.String), fw.read(tmp_path / "t.csv")):
        assert kind(X) == expected
    model = forest().fit(tmp_path / "t.csv", np.resize(Y, len(values)))
    assert model.schema_["kind"][0] == expected
    assert (
        kind(frame, categorical=[name]) == kind(frame.to_pandas().astype("category")) == "category"
    )


def test_ids_in_a_log_are_never_counts_and_a_doubt_is_told(write):
    items = RNG.geometric(0.35, 2000)
    assert kind(pl.DataFrame({"item": items, "user": np.arange(2000) % 50})) == "category"
    with pytest.warns(UserWarning, match='"store" is named like an id.*may be counts'):
        found = fw.read(write("store\n" + "\n".join(map(str, items.clip(max=9)))))
    assert found.dtypes == [pl.String]


def test_vectors_are_not_taken_for_categories():
    vectors = RNG.normal(size=(300, 4))
    for column in (pl.Series(vectors), pl.Series(vectors.astype("f4").tolist())):
        frame = pl.DataFrame({"v": column, "depth": 1.5})
        assert kind(frame) == kind(frame.to_pandas()) == "ignored"
        assert kind(frame, categorical=["v"]) == "list"
        with pytest.raises(ValueError, match="give each element a column of its own"):
            kind(frame.select("v"))
    assert kind(pl.DataFrame({"v": [[1.0, 2.0], [3.0, None]] * 50})) == "list"
    assert kind(pl.DataFrame({"v": [[7.5, 8.5], [7.5]] * 50})) == "list"


@pytest.mark.parametrize("spell", [str, lambda v: str(v.tolist()), lambda v: " ".join(map(str, v))])
def test_vectors_as_text_are_not_taken_for_words(spell, write):
    vectors = np.random.default_rng(0).normal(size=(300, 4)).round(3)
    rows = pl.DataFrame({"v": list(map(spell, vectors)), "x": vectors[:, 0], "y": vectors[:, 1]})
    for X in (rows, write(rows.write_csv())):
        with pytest.warns(UserWarning, match='"v" holds lists of fractions, and is left out'):
            assert fw.ForestRegressor(2).fit(X, "y").schema_["kind"][0] == "ignored"
