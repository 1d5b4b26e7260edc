"""The recommender on the command line."""

import io
import json
from pathlib import Path

import polars as pl
import pytest
from event_data import ITEMS, LATER, LOG, fit, items_of
from test_cli import rows_of
from test_cli import run as run

import factorwood as fw

FIT = "fit recommender log.csv --items items.csv --out m.fw --set random_state=0"


@pytest.fixture
def model(run):
    for name, rows in {"log": LOG, "items": ITEMS, "later": LATER}.items():
        rows.write_csv(f"{name}.csv")
    run.fitted = run(FIT)
    return fit(LOG, ITEMS)


def frame(text):
    return pl.read_csv(io.StringIO(text))


def test_fit_and_inspect_show_the_held_out_scores(run, model):
    ours, popular = model.validation_["ndcg"]
    assert run.fitted.startswith("user: 'user', item: 'item', time: 'time'")
    for text in run.fitted, run("inspect m.fw"):
        assert f"NDCG@20 {ours:.4f}" in text and f"popularity's {popular:.4f}" in text
    assert "ndcg@20" in run(FIT, "repeats=true", "time=false", "--valid", "later.csv")
    assert fw.load("m.fw").repeats and fw.load("m.fw").columns_["time"] is None


def test_lists(run, model, monkeypatch):
    monkeypatch.setattr("factorwood._cli.lists.BATCH_ROWS", 500)
    run("recommend m.fw -n 3 --out lists.csv")
    assert pl.read_csv("lists.csv").equals(model.recommend(n=3))
    assert frame(run("recommend m.fw 7 3")).equals(model.recommend([7, 3]))
    assert frame(run("similar m.fw -n 2")).equals(model.similar_items(n=2))
    basket = frame(run("recommend m.fw --history 3 --history 23"))
    assert basket.equals(model.recommend_for([3, 23]))
    assert len(frame(run("recommend m.fw stranger"))) == 10
    assert "popular items" in run.stderr


def test_filters(run, model):
    Path("stock.csv").write_text("item\n401\n402\n403\n")
    Path("banned.csv").write_text("item,user\n402,7\n")
    lists = frame(run("recommend m.fw 7 3 --candidates stock.csv --exclude banned.csv"))
    assert sorted(items_of(lists.filter(user=7))) == [401, 403]
    assert sorted(items_of(lists.filter(user=3))) == [401, 402, 403]


def test_evaluate(run, model):
    report = json.loads(run("evaluate m.fw later.csv --json -k 5"))
    new = LATER.join(LOG, on=["user", "item"], how="anti").select("user", "item")
    with pytest.warns(UserWarning, match="unknown"):
        lists = model.recommend([*new["user"].unique(), -1], 5).filter(pl.col("user") >= 0)
    assert report["ndcg"] == pytest.approx(fw.metrics.ndcg_at_k(lists, new, 5))
    assert report["recall"] == pytest.approx(fw.metrics.recall_at_k(lists, new, 5))
    assert report["coverage"] == lists["item"].n_unique() / 440
    assert (report["rows"], report["users"]) == (2_000, new["user"].n_unique())
    assert f"{model.score(LATER):.6g}" in run("evaluate m.fw later.csv")


def test_ids_stay_text_in_a_spreadsheet(run):
    Path("log.csv").write_text("user,item\n=me,tea\nyou,tea\nyou,@jam\n")
    run("fit recommender log.csv --out m.fw")
    assert rows_of(run("recommend m.fw"))[1][:2] == ["'=me", "'@jam"]
    assert rows_of(run("similar m.fw tea"))[1][:2] == ["tea", "'@jam"]


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("fit mrmf log.csv --out x.fw", 1, "factorwood fit recommender"),
        ("fit fm log.csv --target item --items items.csv --out x.fw", 1, "takes no --items"),
        ("fit recommender log.csv --target item --out x.fw", 1, "takes no --target"),
        ("fit recommender log.csv --out x.fw --set rank=3", 1, "rank"),
        ("fit recommender log.csv --items items.csv --out items.csv", 1, "items.csv"),
        ("recommend m.fw --out m.fw", 1, "m.fw"),
        ("recommend m.fw 3 --history 7", 2, "either users or --history"),
        ("update m.fw later.csv --out x.fw", 1, "recommender"),
        ("evaluate m.fw log.csv", 1, "nothing to measure"),
    ],
)
def test_mistakes(run, model, command, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run(command, status=status)
    assert message in run.stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir()}
