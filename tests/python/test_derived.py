"""The calendar parts of times, and the words and tags of text."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import FEATURE_MODELS, each, scores
from sklearn.base import is_classifier

import factorwood as fw

CALENDAR = ["hour", "weekday", "day_of_month", "day_of_year"]
WORDS = [f"w{n}" for n in range(300)]


def linear(**params):
    return fw.FMRegressor(rank=0, max_epochs=3, random_state=0, **params)


def fitted(cells, **params):
    return linear(**params).fit(pl.DataFrame({"c": cells}), np.arange(len(cells)) % 7)


def features(model, kind):
    return model.linear_weights_.filter(pl.col("kind") == kind)["value"].to_list()


def parts(model):
    return [part for part in CALENDAR if features(model, part)]


def kinds(model):
    return model.schema_["kind"].to_list()


def sentences(rows, seed=0, length=5):
    chosen = np.random.default_rng(seed).integers(len(WORDS), size=(rows, length))
    return [" ".join(WORDS[n] for n in row) for row in chosen]


def times(rows, step, start=dt.datetime(2023, 1, 2)):
    return pl.Series([start + n * step for n in range(rows)])


def table(rows, classify=False):
    """A target that depends on the hour and on one word."""
    at = times(rows, dt.timedelta(minutes=431))
    is_good = np.random.default_rng(1).random(rows) < 0.5
    note = [
        f"{'Good' if g else 'poor'}, {s}" for g, s in zip(is_good, sentences(rows), strict=True)
    ]
    y = is_good + 2.0 * (at.dt.hour() < 12).to_numpy()
    return pl.DataFrame({"at": at, "note": note, "y": y.astype(int) if classify else y})


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (dt.timedelta(minutes=1), []),
        (dt.timedelta(minutes=10), CALENDAR[:1]),
        (dt.timedelta(hours=1), CALENDAR[:2]),
        (dt.timedelta(hours=7), CALENDAR[:3]),
        (dt.timedelta(hours=49), CALENDAR),
        (dt.timedelta(days=2), CALENDAR[1:]),
        (dt.timedelta(days=7), CALENDAR[2:]),
    ],
)
def test_a_time_gives_the_parts_that_vary_over_a_whole_cycle(step, expected):
    model = fitted(times(200, step))
    assert parts(model) == expected and kinds(model) == ["time"]


def test_a_first_partial_fit_keeps_room_for_the_parts_that_come_later():
    first = pl.DataFrame({"c": times(50, dt.timedelta(seconds=1))})
    assert parts(linear().partial_fit(first, np.arange(50))) == CALENDAR
    dates = first.cast(pl.Date)
    assert parts(linear().partial_fit(dates, np.arange(50))) == CALENDAR[1:]


@pytest.mark.parametrize("start", [dt.datetime(1961, 5, 3), dt.datetime(2020, 1, 1)])
@pytest.mark.parametrize("part", ["hour", "weekday", "day", "ordinal_day"])
def test_each_part_is_that_of_the_calendar(part, start):
    X = pl.DataFrame({"at": times(6000, dt.timedelta(minutes=317), start)})
    y = getattr(X["at"].dt, part)().to_numpy()
    model = fw.ForestRegressor(5, random_state=0).fit(X[:5000], y[:5000])
    assert np.abs(model.predict(X[5000:]) - y[5000:]).mean() < 0.005 * y.max()


def test_a_time_with_a_zone_is_read_in_utc():
    rows = table(500)
    model = linear().fit(rows, "y")
    in_tokyo = pl.col("at").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    zoned = rows.with_columns(in_tokyo)
    np.testing.assert_array_equal(model.predict(zoned), model.predict(rows))
    np.testing.assert_array_equal(linear().fit(zoned, "y").predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("The cat, the (Hat)!", {"the", "cat", "hat"}),
        ("Don\u2019t don't", {"don't"}),
        ("Sci-Fi C++ 🙂", {"sci", "fi", "sci-fi", "c", "c++", "🙂"}),
        ("CRE\u0300ME\u00a0\uff21\uff22", {"crème", "ab"}),
        ("東京の雨。", {"東", "京", "の", "雨", "東京", "京の", "の雨"}),
        ("ไทย", {"ไ", "ท", "ย", "ไท", "ทย"}),
        ("short " + "x" * 65, {"short"}),
        ("NA", set()),
    ],
)
def test_words(cell, expected):
    model = fitted([cell, "one two three four five"] + ["six seven"] * 8, text=["c"])
    found = set(features(model, "word")) - {"one", "two", "three", "four", "five", "six", "seven"}
    assert found == expected


@pytest.mark.parametrize("pattern", ["{}|{}", "{},{}", "{}; {}", "['{}', '{}']", "{}、{}"])
def test_tags_stay_whole(pattern):
    tags = ["New York", "Sci-Fi", "12", "c#", "red wine"]
    model = fitted([pattern.format(a, b) for a in tags for b in tags] * 8)
    assert sorted(features(model, "tag")) == sorted(tag.lower() for tag in tags)
    assert model.schema_.rows() == [("c", "text", 5)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (sentences(300), "text"),
        (sentences(30, length=12), "text"),
        (sentences(150, length=2) * 5, "text"),
        ([f"t{n % 4} t{n % 5 + 4}" for n in range(200)], "text"),
        ([f"{chr(0x4E00 + n % 17)}{chr(0x4F00 + n % 19)}" for n in range(300)], "text"),
        (["Neutered Male", "Spayed Female", "Intact Male", "Intact Female"] * 50, "category"),
        ([f"AB-{n % 150}-{n % 3}" for n in range(300)], "category"),
        ([f"customer {n}" for n in range(300)], "row_id"),
        ([f"{n % 7}f-{n}a" for n in range(300)], "row_id"),
    ],
)
def test_which_columns_are_text(cells, kind):
    X = pl.DataFrame({"c": cells, "x": np.arange(len(cells)) % 3})
    with warnings.catch_warnings(action="ignore"):
        assert kinds(linear().fit(X, np.arange(len(cells)) % 7))[0] == kind


def test_a_text_is_also_a_category_only_where_rows_share_it():
    assert len(features(fitted(sentences(150) * 3), "category")) == 150
    assert features(fitted(sentences(300) + sentences(20)), "category") == []


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("mark", ["\u200b", "\u00ad", "\u2060", "\ufeff", "\u200e"])
def test_invisible_marks_are_no_part_of_a_word(mark, copies, write):
    plain = pl.DataFrame({"c": sentences(200) * copies, "y": np.arange(200 * copies) % 200 % 7})
    marked = plain.with_columns(pl.col("c").str.replace_all("w", f"w{mark}"))
    expected, path = linear().fit(plain, "y"), write(marked.write_csv())
    for X in (marked, path):
        model = linear().fit(X, "y")
        assert features(model, "word") == features(expected, "word")
        for rows in (plain, marked, marked.to_pandas(), path):
            np.testing.assert_array_equal(model.predict(rows), expected.predict(plain))


@pytest.mark.parametrize("kind", [fw.ForestClassifier, fw.ForestRegressor])
def test_a_text_of_noise_does_not_crowd_out_a_forests_other_columns(kind):
    X = pl.DataFrame(np.random.default_rng(2).normal(size=(3000, 6)))
    y = (X[:, 0] * X[:, 1] > 0).cast(int).to_numpy()
    plain, noisy = (
        kind(30, max_features="sqrt", random_state=0).fit(rows[:2000], y[:2000])
        for rows in (X, X.with_columns(note=pl.Series(sentences(3000))))
    )
    X = X.with_columns(note=pl.Series(sentences(3000)))[2000:]
    assert kinds(noisy)[-1] == "text"
    assert noisy.score(X, y[2000:]) > plain.score(X, y[2000:]) - 0.05


def test_a_forest_keeps_many_weak_words():
    rng = np.random.default_rng(3)
    chosen = rng.integers(len(WORDS), size=(4000, 12))
    y = (chosen % 2 - 0.5).sum(axis=1) + rng.normal(size=4000) > 0
    notes = [" ".join(WORDS[n] for n in row) for row in chosen]
    X = pl.DataFrame({"note": notes, "x": rng.integers(3, size=4000)})
    assert (
        fw.ForestClassifier(random_state=0).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.68
    )


def test_the_options():
    rows = table(300).with_columns(note=pl.Series(sentences(150) * 2))
    plain = linear(derived_features=False).fit(rows, "y")
    assert kinds(plain) == ["time", "category"] and parts(plain) == []
    assert kinds(linear(categorical=["note"]).fit(rows, "y")) == ["time", "category"]
    assert kinds(linear(text=[1], derived_features=False).fit(rows, "y")) == ["time", "text"]
    hashed = linear(text="note", hash_buckets=8).fit(rows, "y")
    assert set(features(hashed, "word")) == set(" ".join(rows["note"]).split())
    with pytest.raises(ValueError, match=r'"note" is in more than one of'):
        linear(text=["note"], categorical=["note"]).fit(rows, "y")
    with pytest.raises(ValueError, match=r'text: there is no column "notes"'):
        linear(text=["notes"]).fit(rows, "y")


@each(FEATURE_MODELS)
def test_every_family_learns_them_on_every_route(model, tmp_path):
    rows = table(3000, is_classifier(model))
    later = rows[2500:]
    rows[:2500].write_csv(tmp_path / "a.csv")
    later.write_csv(tmp_path / "b.csv")
    with warnings.catch_warnings(action="error"):
        assert model.fit(tmp_path / "a.csv", "y").score(later, "y") > 0.9
        expected = scores(model, later)
    assert kinds(model) == ["time", "text"]
    model.save(tmp_path / "m.fw")
    for X in (tmp_path / "b.csv", pd.read_csv(tmp_path / "b.csv"), later.lazy()):
        np.testing.assert_array_equal(scores(fw.load(tmp_path / "m.fw"), X), expected)
    np.testing.assert_array_equal(scores(model.fit(rows[:2500], "y"), later), expected)


def test_they_are_folded_back_into_their_columns():
    rows = table(1500).insert_column(0, pl.Series("x", np.arange(1500) % 11))
    forest = fw.ForestRegressor(10, oob_importance=True, random_state=0).fit(rows, "y")
    deep = fw.DeepForestRegressor(10, random_state=0).fit(rows, "y")
    for found in (forest.feature_importances_, deep.feature_importances_, forest.oob_importances_):
        np.testing.assert_allclose(found / found.sum(), [0, 0.8, 0.2], atol=0.15)
    model = fw.FMRegressor(rank=4, random_state=0).fit(rows, "y")
    found = model.contributions(rows)
    assert found.columns == ["x", "at", "note", "(bias)"]
    np.testing.assert_allclose(found.sum_horizontal(), model.predict(rows), atol=1e-4)
    assert found["at"].std() == pytest.approx(1, abs=0.1)
    screener = fw.FeatureScreener("rank", max_features=2, random_state=0).fit(rows, "y")
    assert screener.support_.tolist() == [False, True, True]


def test_crosses_may_name_them():
    model = fw.WideDeepRegressor(crosses=[("at.hour", "note")], max_epochs=1).fit(table(300), "y")
    assert model.settings_["crosses"] == [["at.hour", "note"]]


def test_unknown_words_are_reported_and_new_sentences_are_not():
    model = fitted(sentences(150) * 3)
    with warnings.catch_warnings(action="error"):
        model.predict(pl.DataFrame({"c": sentences(200, seed=1)}))
    with pytest.warns(UserWarning, match="values of 'c' are unknown"):
        model.predict(pl.DataFrame({"c": ["quite other words"] * 200}))


@pytest.mark.parametrize("copies", [1, 3])
def test_partial_fit_learns_new_words(copies):
    model = fitted(sentences(200) * copies)
    known = features(model, "word")
    more = pl.DataFrame({"c": [f"{'up' if n % 2 else 'down'} w{n}" for n in range(400)]})
    model.partial_fit(more, np.arange(400) % 2 * 6)
    assert features(model, "word")[: len(known)] == known
    low, high = model.predict(pl.DataFrame({"c": ["down again", "up again"]}))
    assert high - low > 2


def test_a_long_stream_has_a_bounded_vocabulary_and_finds_late_words(tmp_path):
    """Each row has three words of its own and one of 50,000. Only the last rows say ``late``."""
    rows, first_late = 150_000, 140_000
    cells = [f"a{n} b{n} c{n} w{n // 3} v{n % 9} {'late' * (n >= first_late)}" for n in range(rows)]
    frame = pl.DataFrame({"c": cells, "y": np.arange(rows) >= first_late}).cast({"y": int})
    frame.write_csv(tmp_path / "a.csv")
    model = linear().fit(tmp_path / "a.csv", "y")
    assert model.schema_.rows() == [("c", "text", 32_768)]
    assert model.predict(pl.DataFrame({"c": ["so late", "so early"]})).round().tolist() == [1, 0]
    np.testing.assert_array_equal(linear().fit(frame, "y").predict(frame), model.predict(frame))
