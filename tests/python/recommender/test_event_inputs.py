"""Logs and tables of items, in every form and with every fault."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from event_data import ITEMS, LOG, PAIRS, fit, fitted, items_of

import factorwood as fw

pytestmark = pytest.mark.filterwarnings("error")


def test_every_form_gives_the_same_lists(tmp_path):
    LOG.write_csv(tmp_path / "log.csv", separator=";")
    LOG.write_parquet(tmp_path / "log.parquet", row_group_size=97)
    LOG.write_ndjson(tmp_path / "log.jsonl")
    for part in range(2):
        LOG.slice(3_000 * part, 3_000).write_csv(tmp_path / f"part-{part}.csv")
    for log in (
        LOG.lazy(),
        pd.DataFrame(LOG.to_dict(as_series=False)),
        LOG.with_columns(pl.col("time").dt.to_string("%Y-%m-%d %H:%M:%S")),
        LOG.with_columns(pl.col("time").dt.epoch("s")),
        LOG.select("user", "item", note=pl.lit("x"), bought=pl.col("time").dt.to_string()).lazy(),
        pd.DataFrame(LOG.to_dict(as_series=False)).set_index("time"),
        *(tmp_path / f"log.{suffix}" for suffix in ("csv", "parquet", "jsonl")),
        str(tmp_path / "part-*.csv"),
    ):
        assert fit(log).recommend().equals(fitted().recommend())


def test_tables_with_no_names(tmp_path):
    PAIRS.write_csv(tmp_path / "log.tsv", separator="\t", include_header=False)
    expected = fit(PAIRS).recommend()
    for log in PAIRS.to_numpy(), PAIRS.rows(), tmp_path / "log.tsv":
        assert fit(log).recommend().equals(expected)
    numbers = LOG.select(pl.col("time").dt.epoch("s"), "item", "user").to_numpy()
    assert fit(numbers, user=2, item=1, time=0).recommend().equals(fitted().recommend())


def test_a_sparse_matrix_is_users_by_items():
    matrix = scipy.sparse.csr_array([[1, 4, 0, 0], [2, 1, 1, 0], [0, 0, 0, 1]])
    assert items_of(fit(matrix).recommend(0, 1)) == [2]


def test_columns_are_found_in_any_order_beside_others():
    log = LOG.select(
        InvoiceNo=pl.int_range(pl.len()),
        StockCode="item",
        Description=pl.lit(None, pl.String),
        InvoiceDate="time",
        UnitPrice=pl.lit(np.inf),
        CustomerID="user",
    )
    model = fit(log)
    assert model.columns_ == {"user": "CustomerID", "item": "StockCode", "time": "InvoiceDate"}
    kinds = ["ignored", "category", "ignored", "time", "ignored", "category"]
    assert model.schema_["kind"].to_list() == kinds
    assert model.recommend().equals(fitted().recommend())


def test_columns_can_be_given():
    log = LOG.select(a="time", b="item", c="user", user=pl.lit(1))
    assert fit(log, user="c", item="b", time="a").recommend().equals(fitted().recommend())
    assert fit(time=False).recommend().equals(fit(PAIRS).recommend())


@pytest.mark.parametrize(
    "ids", [["007", "7", "x"], [2**62 + 1, 5, 6], [0.5, 1.5, 2.5], ["=A1", "é", "a,b"]]
)
def test_ids_come_back_as_they_were(ids):
    a, b, c = ids
    model = fit([[a, a], [a, b], [b, a], [b, b], [b, c]])
    assert model.recommend(a).select("user", "item").rows() == [(a, c)]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("a", "x")], []),
        ([("a", "x")] * 50, []),
        ([("a", "x"), ("b", "y")], ["y"]),
        ([("a", item) for item in "xyz"], []),
        ([(user, "x") for user in "abc"] + [("c", "y")], ["y"]),
    ],
)
@pytest.mark.parametrize("time", [None, 0, "counting"])
def test_tiny_logs(rows, expected, time):
    log = pl.DataFrame(rows, ["user", "item"], orient="row")
    if time is not None:
        log = log.with_columns(time=time and pl.int_range(pl.len()))
    model = fit(log)
    assert items_of(model.recommend("a")) == expected
    assert fit(log, repeats=True).recommend("a")["score"].sum() == pytest.approx(1)
    assert len(model.similar_items("x")) == log["item"].n_unique() - 1


def test_a_few_missing_or_wild_times_do_no_harm():
    seconds = LOG["time"].dt.epoch("s").cast(float).scatter([5, 50], None).scatter([7], 4e9)
    log = LOG.with_columns(time=seconds.scatter([9], 0))
    ours, popular = fit(log).validation_["ndcg"]
    assert ours > 2 * popular


def test_a_time_that_is_none_gets_a_warning():
    with pytest.warns(UserWarning, match="'time' holds neither dates nor numbers"):
        model = fit(PAIRS.with_columns(time=pl.Series(["noon", "dusk"] * 3_000)))
    assert model.columns_["time"] is None


@pytest.mark.parametrize(
    ("log", "params", "message"),
    [
        (LOG.head(0), {}, "0 rows|no rows"),
        (LOG.select("user"), {}, "user= and item="),
        (LOG.select(a="user", b="item", c="item"), {}, "user= and item="),
        (LOG.select("user", book_id="item", movie_id="item"), {}, "choose with item="),
        (LOG, {"item": "itme"}, "itme.*item"),
        (LOG, {"user": "item", "item": "item"}, "different columns"),
        (LOG, {"time": 7}, "time"),
        (LOG, {"repeats": "yes"}, "repeats"),
        (PAIRS.with_columns(w=pl.lit("noon")), {"time": "w"}, "dates or numbers"),
        (LOG.with_columns(LOG["item"].clone().scatter(7, None)), {}, 'row 7.*"item".*missing'),
        (PAIRS.group_by("user").agg("item"), {}, "one id"),
    ],
)
def test_faults_of_a_log(log, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(log, **params)


def test_a_fault_in_a_file_names_its_line(write):
    with pytest.raises(ValueError, match=r"line 3.*missing"):
        fit(write("user,item\nann,tea\n,jam\n"))


def test_every_form_of_item_table(tmp_path):
    ITEMS.write_csv(tmp_path / "items.csv")
    expected = fit(items=ITEMS).recommend()
    assert not expected.equals(fitted().recommend())
    for items in (
        tmp_path / "items.csv",
        ITEMS.select("topic", product_id="item").lazy(),
        pd.DataFrame(ITEMS.to_dict(as_series=False)),
        pd.DataFrame(ITEMS.to_dict(as_series=False)).set_index("item"),
        ITEMS.rows(),
    ):
        assert fit(items=items).recommend().equals(expected)


def test_a_table_may_lack_items_and_features():
    assert set(items_of(fit(items=ITEMS.tail(100)).similar_items(n=1))) == {
        *LOG["item"],
        *range(340, 440),
    }
    assert items_of(fit(items=ITEMS.select("item")).recommend(1, candidates=[439])) == [439]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (ITEMS.with_columns(pl.col("item") + 1_000), "has no item of the log"),
        (ITEMS.with_columns(ITEMS["item"].clone().scatter(3, None)), "lacks an id"),
        (ITEMS.head(0), "item_features: "),
    ],
)
def test_faults_of_an_item_table(items, message):
    with pytest.raises(ValueError, match=message):
        fit(items=items)


def test_a_rating_model_points_here():
    with pytest.raises(ValueError, match="use Recommender"):
        fw.MRMF().fit(PAIRS)
