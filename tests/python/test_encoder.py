"""Equal values are encoded alike, whatever holds them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import factorwood as fw


def quick(**params):
    settings = {"rank": 2, "max_epochs": 1, "learning_rate": 0.1, "l2": 0, "random_state": 0}
    return fw.FMRegressor(**settings, n_jobs=1, **params)


def optional(values):
    return st.none() | values


ROW = st.fixed_dictionaries(
    {
        "word": optional(st.text(max_size=14)),
        "item_id": optional(st.integers(-(2**63), 2**63 - 1)),
        "flag": optional(st.booleans()),
        "amount": optional(st.floats(allow_infinity=False)),
        "when": optional(
            st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2200, 1, 1))
        ),
        "tags": st.lists(st.sampled_from("abc"), max_size=3),
    }
)
FIRST = {
    "word": "w",
    "item_id": 1,
    "flag": True,
    "amount": 0.5,
    "when": datetime.datetime(2020, 1, 1),
    "tags": ["a"],
}


@given(st.lists(ROW, min_size=1, max_size=20))
def test_polars_and_pandas_give_the_same_model(rows):
    rows = [FIRST, *rows]
    y = np.sqrt(np.arange(2.0, len(rows) + 2))
    frame = pl.DataFrame(rows)
    objects = pd.DataFrame(rows, dtype=object)
    typed = objects.astype(
        {"word": "string", "item_id": "Int64", "flag": "boolean", "amount": float, "when": "M8[us]"}
    )
    coded = frame.with_columns(
        pl.col("word").cast(pl.Categorical), pl.col("item_id").cast(pl.Int128)
    )
    chunked = pl.concat([frame.head(1), frame.tail(-1)], rechunk=False)
    model = quick().fit(frame, y)
    expected = model.predict(frame)
    assert np.isfinite(expected).all()
    for other in objects, typed, typed.astype({"word": "category"}), coded, chunked:
        np.testing.assert_array_equal(model.predict(other), expected)
        np.testing.assert_array_equal(quick().fit(other, y).predict(frame), expected)


TYPES = {
    "integers": [pl.Int8, pl.Int16, pl.Int32, pl.Int128, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64],
    "floats": [pl.Float16, pl.Float32, pl.Decimal(10, 2)],
    "words": [pl.Categorical, pl.Enum(["a", "of more than twelve bytes"])],
    "pairs": [pl.Array(pl.Int8, 2), pl.List(pl.String)],
    "times": [pl.Datetime("ms"), pl.Datetime("ns", "UTC"), pl.Date],
    "spans": [pl.Duration("ms"), pl.Duration("ns")],
    "flags": [pl.Boolean],
}


def test_every_polars_type_in_slices_and_chunks():
    numbers = [None if n % 7 == 0 else n % 11 for n in range(60)]
    cells = {
        "integers": lambda n: n,
        "floats": lambda n: n / 4 - 1,
        "words": lambda n: "a" if n % 2 else "of more than twelve bytes",
        "pairs": lambda n: [n, n % 3],
        "times": lambda n: datetime.datetime(1969, 12, 25) + datetime.timedelta(n),
        "spans": lambda n: datetime.timedelta(seconds=n / 2),
        "flags": lambda n: n % 3 == 0,
    }
    frame = pl.DataFrame(
        {k: [None if n is None else f(n) for n in numbers] for k, f in cells.items()}
    )
    model = quick().fit(frame, np.arange(60.0) % 11)
    expected = model.predict(frame)
    assert len(set(expected)) == 12
    for name, dtypes in TYPES.items():
        for dtype in dtypes:
            typed = frame.with_columns(pl.col(name).cast(dtype))
            pieces = pl.concat([typed[3:13], typed[13:13], typed[13:]], rechunk=False)
            np.testing.assert_array_equal(model.predict(pieces), expected[3:], str(dtype))
            np.testing.assert_array_equal(model.predict(typed[9:30]), expected[9:30], str(dtype))


@given(st.lists(st.text(min_size=1, max_size=12), min_size=1, max_size=30))
def test_distinct_texts_are_distinct_categories(words):
    model = quick().fit(pl.DataFrame({"word": words}), np.arange(len(words)) + 0.5)
    found = model.embeddings_.filter(kind="category")["value"].to_list()
    assert found == list(dict.fromkeys(words))


def test_the_schema_shows_what_was_decided():
    rows = pl.DataFrame(
        {"user": [1, 2], "age": [30, 40], "zip": [10, 10], "code": ["1", "2"], "note": [b"a", b"b"]}
    )
    model = quick(categorical=["zip"], numeric=["code"], ignore=[4]).fit(rows, [0.5, 1.5])
    assert model.schema_.rows() == [
        ("user", "category", 2),
        ("age", "number", None),
        ("zip", "category", 1),
        ("code", "number", None),
        ("note", "ignored", None),
    ]
    with pytest.raises(TypeError, match="column 'note' has the type Struct"):
        quick().fit(rows.with_columns(note=pl.struct("age")), [0.5, 1.5])


def test_an_instant_is_the_same_in_any_zone_and_as_text():
    hours = pl.datetime_range(
        datetime.datetime(2024, 1, 1), datetime.datetime(2024, 1, 3), "1h", eager=True
    )
    rows = pl.DataFrame({"at": hours})
    model = quick().fit(rows, np.arange(len(rows)))
    zoned = rows.select(pl.col("at").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"))
    for other in zoned, zoned.select(pl.col("at").dt.to_string("%FT%T%:z")), rows.cast(pl.String):
        np.testing.assert_array_equal(model.predict(other), model.predict(rows))


def test_unnamed_integer_ids_get_a_warning():
    X = np.random.default_rng(0).integers(500, size=(2_000, 2))
    with pytest.warns(UserWarning, match="categorical="):
        quick().fit(X, X[:, 0] % 2)
    assert (
        quick(categorical=[0, 1]).fit(X, X[:, 0] % 2).schema_["kind"].to_list() == ["category"] * 2
    )
