"""Parquet: folders with partitions, parts of differing types, and pandas' own types."""

import datetime
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import MODELS, each, frame_for, refit, scores
from polars.testing import assert_frame_equal

import factorwood as fw

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def store(tmp_path):
    def store(name, **columns):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame(columns or {"x": [1]}).write_parquet(path)
        return path

    return store


def both(path):
    table = fw.read(path)
    assert_frame_equal(fw.scan(path).collect(), table)
    return table


def test_partitions_become_columns(store, tmp_path):
    store("run=9/t/town=S%C3%A3o%20Paulo/day=2024-03-01/n=10/code=07/a", x=[3])
    store("run=9/t/town=NA/day=2024-03-02/n=2/code=7/b.parquet", x=[1])
    store("run=9/t/town=NA/day=2024-03-02/n=__HIVE_DEFAULT_PARTITION__/code=7/c.parquet", x=[2])
    first, second = datetime.date(2024, 3, 1), datetime.date(2024, 3, 2)
    table = both(tmp_path / "run=9/t")
    assert table.columns == ["x", "town", "day", "n", "code"]
    assert table.rows() == [
        (1, "NA", second, 2, "7"),
        (2, "NA", second, None, "7"),
        (3, "São Paulo", first, 10, "07"),
    ]
    assert fw.scan(tmp_path / "run=9/t").select("n").collect().height == 3


def test_a_partition_that_the_files_hold_too(tmp_path):
    table = pl.DataFrame(
        {"kind": [1, 1, 2], "x": [0.5, 1.5, 2.5]}, {"kind": pl.Int8, "x": pl.Float64}
    )
    table.write_parquet(tmp_path / "t", partition_by="kind")
    for path in (tmp_path / "t", tmp_path / "t/*/*"):
        assert_frame_equal(both(path), table)


def test_markers_are_no_parts(store, tmp_path):
    store("t/part-0.parquet", x=[1])
    store("t/_temporary/0/part-1.parquet", x=[2])
    store("t/_metadata", x=[3])
    for name in ("_SUCCESS", ".part-0.parquet.crc", "_committed_17"):
        (tmp_path / "t" / name).write_text("")
    files = [path for path in (tmp_path / "t").iterdir() if path.is_file()]
    for path in (tmp_path / "t", tmp_path / "t/*", tmp_path / "t/**/*", files):
        assert both(path).rows() == [(1,)]


def test_other_files_in_a_folder(store, write, tmp_path):
    store("a.parquet")
    write("notes", "README.md")
    with pytest.warns(UserWarning, match=r"README\.md: left out"):
        assert fw.read(tmp_path).rows() == [(1,)]
    write("", "b.parquet")
    with pytest.warns(UserWarning, match="README"), pytest.raises(ValueError, match=r"b\.parquet"):
        fw.read(tmp_path)


def test_a_table_with_a_log_is_refused(store, tmp_path):
    store("_delta_log/0.checkpoint.parquet")
    store("a.parquet")
    with pytest.raises(ValueError, match="Delta Lake"):
        fw.read(tmp_path)


def test_a_glob_through_partitions(store, tmp_path):
    store("kind=a/0.parquet", x=[1, 2])
    store("kind=b/0.parquet", x=[8, 9])
    with pytest.warns(UserWarning, match="'kind', which the table lacks.*name the table's folder"):
        assert fw.read(tmp_path / "*/*.parquet").columns == ["x"]
    assert list(fw.FMClassifier().fit(tmp_path / "*/*.parquet", "kind").classes_) == ["a", "b"]
    with pytest.raises(FileNotFoundError, match="to read a table in folders"):
        fw.read(tmp_path / "*")


@each(MODELS)
def test_a_folder_trains_the_model_of_its_frame(model, tmp_path):
    frame = frame_for(model)
    key = frame.columns[0]
    frame.to_pandas().to_parquet(tmp_path / "t", partition_cols=[key], index=False)
    table = fw.read(tmp_path / "t")
    assert sorted(table[key]) == sorted(frame[key])
    expected = scores(refit(model, table), table)
    np.testing.assert_array_equal(scores(model.fit(tmp_path / "t", "y"), tmp_path / "t"), expected)
    part = min((tmp_path / "t").glob(f"{key}={table[key][0]}/*"))
    np.testing.assert_array_equal(scores(model, part)[0], expected[0])


def test_a_rating_model_passes_over_partitions(store, tmp_path):
    store("year=2024/0.parquet", movie=[1, 2], user=["a", "b"], y=[1, 5])
    assert fw.RSVD().fit(tmp_path, "y").user_factors_["user"].to_list() == ["a", "b"]


def test_parts_keep_their_ids(store):
    large, floats = store("1", id=[2**62 + 1, 2**62 + 2]), store("2", id=[7.0, None, np.nan])
    assert both([floats, large])["id"].to_list() == [7, None, None, 2**62 + 1, 2**62 + 2]
    words = store("3", id=["7", "x"])
    assert both([words, floats])["id"].to_list() == ["7", "x", "7", None, None]
    assert both([store("4", id=[1]), floats])["id"].dtype == pl.Float64
    with pytest.raises(ValueError, match=r"'id' holds integers beyond 2\^53 in .*1 and floats"):
        fw.read([large, store("5", id=[0.5])])


@pytest.mark.parametrize("name", ["^a.*$", "*"])
def test_a_name_is_no_pattern(name, store):
    path = store("t", **{name: [1, 2], "ab": [3, 4], "y": [0, 1]})
    assert both(path).rows() == [(1, 3, 0), (2, 4, 1)]
    model = fw.ForestRegressor(2, random_state=0).fit(path, "y")
    assert list(model.predict(fw.scan(path))) == list(model.predict(fw.read(path)))


STEPS = np.arange(120) // 3
PANDAS_TYPES = {
    "months": pd.period_range("2019-01", periods=40, freq="M")[STEPS],
    "weeks": pd.period_range("2019-01-01", periods=40, freq="W-WED")[STEPS],
    "quarters": pd.period_range("2001Q1", periods=40, freq="Q-MAR")[STEPS],
    "intervals": pd.interval_range(0, 40, closed="left")[STEPS],
    "fractions": pd.interval_range(0.0, 20.0, freq=0.5)[STEPS],
    "spans": pd.interval_range(pd.Timestamp("2020-01-01"), periods=40)[STEPS],
    "categories": pd.Categorical(STEPS),
    "uuids": [uuid.uuid5(uuid.NAMESPACE_DNS, str(k)) for k in STEPS],
    "bytes": [b"%016d" % k for k in STEPS],
    "zoned": pd.date_range("2020-01-01", periods=40, tz="Asia/Tokyo")[STEPS],
    "nullable": pd.array(STEPS, "Int16"),
}


@pytest.mark.parametrize("name", PANDAS_TYPES)
@pytest.mark.parametrize("gap", [False, True])
def test_pandas_types_mean_what_they_do_in_the_frame(name, gap, tmp_path):
    frame = pd.DataFrame({"c": PANDAS_TYPES[name], "y": STEPS / 2})
    if gap:
        frame["c"] = frame["c"].where(frame.index != 5, None)
    frame.to_parquet(path := tmp_path / "t.parquet")
    by_frame, by_path = (fw.ForestRegressor(3, random_state=0).fit(X, "y") for X in (frame, path))
    assert by_path.schema_.equals(by_frame.schema_)
    for X in (frame, path, pl.read_parquet(path), pl.scan_parquet(path)):
        np.testing.assert_array_equal(by_path.predict(X), by_frame.predict(frame))


def test_a_model_of_ordinals_goes_on_reading_them(tmp_path):
    months = PANDAS_TYPES["months"]
    pd.DataFrame({"c": months}).to_parquet(tmp_path / "t.parquet")
    ordinals = pl.DataFrame({"c": months.asi8})
    model = fw.ForestRegressor(3).fit(ordinals, STEPS)
    np.testing.assert_array_equal(model.predict(tmp_path / "t.parquet"), model.predict(ordinals))
