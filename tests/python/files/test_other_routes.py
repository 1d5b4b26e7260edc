"""Folders, JSON Lines, workbooks and gaps in the target, on the command line and on a cluster."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from models import frame_for
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file

import factorwood as fw
from factorwood._cli import main

FM, FOREST = fw.FMClassifier(rank=4, random_state=0), fw.ForestClassifier(5, random_state=0)
TABLE = frame_for(FM).with_columns(half=pl.int_range(600) // 300)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def run(capfd):
    def run(command, status=0):
        with pytest.raises(SystemExit) as ended:
            main(command.split())
        told = capfd.readouterr()
        assert ended.value.code == status, told.err
        return told

    return run


@pytest.fixture(params=["folder", "jsonl", "xlsx"])
def parts(request):
    """`TABLE` in two parts, and an empty one where the format has them."""
    for half, rows in enumerate(TABLE.iter_slices(300)):
        if request.param == "folder":
            (folder := Path(f"t/half={half}")).mkdir(parents=True)
            rows.drop("half").write_parquet(folder / "0.parquet")
            rows.drop("half").clear().write_parquet(folder / "1.parquet")
        elif request.param == "jsonl":
            rows.select(rows.columns[:: 1 - 2 * half]).write_ndjson(f"{half}.jsonl")
        else:
            rows.to_pandas().to_excel(f"{half}.xlsx", index=False)
    return "t" if request.param == "folder" else f"*.{request.param}"


def test_the_command_line(parts, run):
    run(f"fit forest {parts} --target y --out m --set n_estimators=5 random_state=0")
    expected = clone(FOREST).fit(TABLE, "y")
    report = json.loads(run(f"evaluate m {parts} --json").out)
    assert report["accuracy"] == expected.score(TABLE, "y")
    scored = pl.read_csv(run(f"predict m {parts} --keep half").out.encode())
    assert scored["half"].equals(TABLE["half"])
    assert list(scored["prediction"]) == list(expected.predict(TABLE))


def test_the_sheet_on_the_command_line(run):
    TABLE.to_pandas().to_excel("t.xlsx", index=False, sheet_name="2024")
    run("fit forest t.xlsx --target y --out m --read sheet=2024")
    assert "no sheet 'x'" in run("evaluate m t.xlsx --read sheet=x", status=1).err


def test_gaps_and_unknown_labels_on_the_command_line(run):
    TABLE.with_columns(TABLE["y"].clone().scatter([0, 5], None)).write_csv("t.csv")
    assert "missing in 2 rows" in run("fit forest t.csv --target y --out m").err
    told = run("evaluate m t.csv --json")
    assert json.loads(told.out)["rows"] == 598 and "missing in 2 rows" in told.err
    TABLE.with_columns(TABLE["y"].clone().scatter([0, 3], [None, "No"])).write_csv("t.csv")
    assert "line 5: the target is 'No'" in run("evaluate m t.csv", status=1).err


def test_a_cluster(parts, client):
    frame = dd.from_pandas(TABLE.to_pandas(), npartitions=2)
    for model in (FM, FOREST):
        expected = fw.distributed.fit(clone(model), frame, "y").predict_proba(TABLE)
        fitted = fw.distributed.fit(clone(model), parts, "y")
        found = fw.distributed.predict(fitted, parts, method="predict_proba").compute()
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("model", [FM, FOREST], indirect=True)
def test_a_cluster_counts_the_rows_without_a_target(model, client, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    gappy = TABLE.with_columns(TABLE["y"].clone().scatter([0, 1, 599], None))
    for half, rows in enumerate(gappy.iter_slices(300)):
        rows.write_csv(f"{half}.csv")
    with pytest.warns(UserWarning, match="missing in 3 rows"):
        fw.distributed.fit(model, ["~/0.csv", "~/1.csv"], "y")
    assert model.score(TABLE, "y") > 0.9


@pytest.mark.parametrize("model", [FM, FOREST], indirect=True)
def test_series_of_a_frame_that_dask_read_from_parquet(model, client):
    dd.from_pandas(TABLE.to_pandas(), npartitions=6).to_parquet("t", write_index=False)
    frame = dd.read_parquet("t")
    fw.distributed.fit(model, frame.drop(columns="y"), frame["y"], sample_weight=frame["half"] + 1)
    assert model.score(TABLE, "y") > 0.9


@pytest.mark.parametrize("model", [FM, FOREST], indirect=True)
def test_a_shard_without_any_target(model, client):
    TABLE.write_csv("0.csv")
    TABLE.head(40).with_columns(y=None).write_csv("1.csv")
    with pytest.warns(UserWarning, match="40 rows"):
        assert fw.distributed.fit(model, "*.csv", "y").score(TABLE, "y") > 0.9


def test_shards_whose_fields_share_indices(client):
    for half in (0, 1):
        pairs = [(a, b) for a in range(5) for b in range(5)][:: 1 - 2 * half] * 30
        Path(f"{half}.ffm").write_text("".join(f"{int(a < b)} 0:{a}:3 1:{b}:9\n" for a, b in pairs))
    assert fw.distributed.fit(clone(FM), "*.ffm").score("*.ffm") > 0.95


def test_an_outlier_in_one_shard(client):
    X = np.random.default_rng(0).uniform(0, 40, (2000, 3))
    y, clean = X[:, 1] > 20, scipy.sparse.csr_array(X)
    X[X[:, 1].argmax(), 1] = 1e8
    for half in (0, 1):
        dump_svmlight_file(X[half::2], y[half::2], f"{half}.svm")
    assert fw.distributed.fit(clone(FM), "*.svm").score(clean, y) > 0.93
