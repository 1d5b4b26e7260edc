"""A model reads dates from every sort of input, and each row by itself."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import factorwood as fw

pytestmark = pytest.mark.filterwarnings("error")

DAYS = pd.date_range("2024-01-01", periods=120, freq="3D")
LATE = np.arange(120) >= 60
TYPED = pd.DataFrame({"day": DAYS})


def forest(**params):
    return fw.ForestClassifier(10, random_state=0, **params)


def written(form, days=DAYS):
    return pl.DataFrame({"day": list(days.strftime(form))})


def saved(frame, path):
    (frame.write_parquet if path.suffix == ".parquet" else frame.write_csv)(path)
    return path


ROUTES = {
    "polars": lambda frame, _: frame,
    "polars categorical": lambda frame, _: frame.cast(pl.Categorical),
    "pandas": lambda frame, _: frame.to_pandas(),
    "pandas objects": lambda frame, _: frame.to_pandas().astype(object),
    "pandas categorical": lambda frame, _: frame.to_pandas().astype("category"),
    "array": lambda frame, _: frame.to_numpy(),
    "lazy": lambda frame, _: frame.lazy(),
    "parquet": lambda frame, folder: saved(frame, folder / "t.parquet"),
    "path": lambda frame, folder: saved(frame, folder / "t.csv"),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%b %d, %Y", "%d/%m/%Y", "%m/%d/%Y %I:%M %p"])
def test_text_trains_the_model_that_typed_dates_do(route, form, tmp_path):
    X = ROUTES[route](written(form), tmp_path)
    model = forest().fit(X, LATE)
    assert model.schema_["kind"].to_list() == ["time"]
    expected = forest().fit(TYPED, LATE).predict_proba(TYPED)
    assert np.array_equal(model.predict_proba(X), expected)
    # Its second day is 4 January, which could be 1 April.
    alone = ROUTES[route](written(form)[1], tmp_path)
    assert np.array_equal(model.predict_proba(alone), expected[[1]])


@pytest.mark.parametrize("route", ["polars", "path"])
def test_a_date_that_contradicts_training_or_that_nothing_settles(route, tmp_path):
    def cells(*days):
        return ROUTES[route](pl.DataFrame({"day": days}), tmp_path)

    model = forest().fit(written("%d/%m/%Y"), LATE)
    with pytest.raises(ValueError, match=r'"12/17/2024", but the model was fitted with.*day/month'):
        model.predict(cells("03/04/2024", "12/17/2024"))
    model = forest().fit(TYPED, LATE)
    assert model.predict(cells("17/01/2024", "17/12/2024")).tolist() == [False, True]
    with pytest.raises(ValueError, match=r"may be day/month or month/day.*date_format="):
        model.predict(cells("03/12/2024"))


@pytest.mark.parametrize("route", ["polars", "pandas", "lazy", "path"])
@pytest.mark.parametrize("form", ["%m/%d/%Y", "%Y%m%d", "week of %d %B %Y"])
def test_date_format_on_the_estimator_is_stored(route, form, tmp_path):
    days = pd.to_datetime([f"2024-{m}-{d}" for m in range(1, 13) for d in range(1, 11)])
    frame = written(form, days).cast(pl.Int64 if form == "%Y%m%d" else pl.String)
    X = ROUTES[route](frame, tmp_path)
    forest(date_format=form).fit(X, LATE).save(tmp_path / "model.fw")
    model, typed = fw.load(tmp_path / "model.fw"), pd.DataFrame({"day": days})
    expected = forest().fit(typed, LATE).predict_proba(typed)
    for rows in (X, typed, saved(frame, tmp_path / "test.csv")):
        assert np.array_equal(model.predict_proba(rows), expected)


def test_a_files_own_date_format_overrides_the_models(tmp_path):
    model = forest().fit(written("%d/%m/%Y"), LATE)
    path = saved(written("%m/%d/%Y"), tmp_path / "t.csv")
    assert model.score(fw.scan(path, date_format="%m/%d/%Y"), LATE) == 1


@pytest.mark.parametrize("params", [{}, {"hash_buckets": 10_000}])
@pytest.mark.parametrize("fit_on", ["text", "path", "typed"])
def test_dates_that_are_categories_stay_so_on_every_route(fit_on, params, tmp_path):
    days, y = DAYS[np.arange(120) % 12], np.arange(120) % 2
    text = written("%d/%m/%Y", days)
    inputs = {
        "text": text,
        "path": saved(text, tmp_path / "t.csv"),
        "typed": fw.read(tmp_path / "t.csv"),
        "names": written("%d %b %Y", days),
        "iso": saved(written("%Y-%m-%d", days), tmp_path / "iso.csv"),
    }
    model = fw.FMClassifier(2, categorical=["day"], date_format="%d/%m/%Y", random_state=0)
    model.set_params(**params).fit(inputs[fit_on], y)
    assert model.schema_.row(0) == ("day", "category", 12)
    expected = model.predict_proba(inputs[fit_on])
    for name, X in inputs.items():
        assert np.array_equal(model.predict_proba(X), expected), name


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_times_served_as_numbers(unit, tmp_path):
    model = forest().fit(TYPED, LATE)
    numbers = (DAYS.strftime(unit) if "%" in unit else DAYS.as_unit(unit)).astype("int64")
    frame = pl.DataFrame({"day": np.asarray(numbers)})
    for X in (
        frame,
        frame.cast(pl.Float64),
        frame.cast(pl.String),
        saved(frame, tmp_path / "t.csv"),
    ):
        assert np.array_equal(model.predict_proba(X), model.predict_proba(TYPED))


def test_a_serial_date_is_refused_unless_training_had_such_times():
    with pytest.raises(ValueError, match=r"row 0, column .day.: found 45498.*serial date"):
        forest().fit(TYPED, LATE).predict(pl.DataFrame({"day": [45498]}))
    early = pl.DataFrame({"day": [dt.datetime(1970, 1, 1, 0, k // 2) for k in range(120)]})
    assert forest().fit(early, LATE).predict(pl.DataFrame({"day": [60, 3500]})).tolist() == [0, 1]


def test_typed_times_are_never_taken_for_another_unit():
    odd = [dt.datetime(1970, 8, 23, 6, 15, 5), dt.datetime(8000, 1, 1), None]  # 20240105 seconds
    model = forest().fit(TYPED, LATE)
    found = model.predict_proba(pl.DataFrame({"day": odd}))
    text = pl.DataFrame({"day": ["1970-08-23 06:15:05", "8000-01-01", ""]})
    assert np.array_equal(found, model.predict_proba(text))
    assert found[:2].argmax(axis=1).tolist() == [0, 1]


def test_times_of_day_as_text_are_numbers():
    cells = pl.DataFrame({"at": [f"{dt.time(k // 5, k % 5):%I:%M %p}" for k in range(120)]})
    model = forest().fit(cells, LATE)
    assert model.schema_["kind"].to_list() == ["number"]
    assert model.predict(pl.DataFrame({"at": ["9:15", "17:45:00"]})).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore:.*read as text")
@pytest.mark.parametrize("stream", ["lazy", "parquet"])
def test_the_whole_of_a_stream_decides(stream, tmp_path):
    usual = {"day": "03/04/2024", "depth": "1.5", "seen": "2024-01-01", "gaps": None}
    last = {"day": "04/13/2024", "depth": "deep", "seen": "never", "gaps": "2.5"}
    parts = [pl.DataFrame([row] * 50).cast(pl.String) for row in (usual, usual, last)]
    paths = [saved(part, tmp_path / f"{k}.parquet") for k, part in enumerate(parts)]
    X = paths if stream == "parquet" else fw.scan(paths).select(list(usual))
    y = np.arange(150) >= 100
    model = forest().fit(X, y)
    assert model.schema_["kind"].to_list() == ["time", "category", "category", "number"]
    whole = pl.concat(parts)
    assert np.array_equal(model.predict_proba(X), forest().fit(whole, y).predict_proba(whole))


def test_labels_that_look_like_dates_come_back_as_written(write):
    model = forest().fit(write("n,y\n" + "1,17 Dec 2024\n2,18 Dec 2024\n" * 30), "y")
    assert model.classes_.tolist() == ["17 Dec 2024", "18 Dec 2024"]
