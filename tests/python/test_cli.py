"""The command line."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import factorwood as fw
from factorwood._registry import KINDS

FIT = "fit fm clicks.csv --target label --out m.fw --set rank=4 max_epochs=3 random_state=0"


@pytest.fixture
def run(cli):
    """Runs a command in a folder with clicks.csv and stars.csv, and gives its standard output."""
    rng = np.random.default_rng(0)
    user, item, price = rng.integers(9, size=300), rng.integers(40, size=300), rng.random(300)
    pairs = pl.DataFrame({"user": [f"{n:03}" for n in user], "item": item})
    pairs.with_columns(rating=1 + (user + item) % 5).write_csv("stars.csv")
    clicks = pairs.with_columns(price=price, label=(price + user / 9 > 1).astype(int))
    clicks.write_csv("clicks.csv", float_precision=2)
    return cli


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "recommender"])
def test_each_kind_of_model(run, kind):
    data, target = ("clicks.csv", "label") if KINDS[kind][0] else ("stars.csv", "rating")
    few = "--set n_estimators=5" if "forest" in kind else ""
    printed = run(f"fit {kind} {data} --target {target} --out m.fw --valid {data} {few}")
    assert printed.startswith("task: classification" if KINDS[kind][0] else "task: regression")
    assert "mean prediction" in printed
    found = pl.read_csv(io.StringIO(run(f"predict m.fw {data}")))
    assert np.array_equal(found["prediction"], fw.load("m.fw").predict(data))
    assert json.loads(run(f"evaluate m.fw {data} --json"))["rows"] == 300
    described = run("inspect m.fw")
    assert f"{kind} (" in described
    assert "category (9 values)" in described


def test_auto_prints_its_leaderboard(run):
    printed = run("fit auto clicks.csv --target label --out m.fw --set effort=low")
    model = fw.load("m.fw")
    for text in printed, run("inspect m.fw"):
        lines = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
        assert lines["member"] == ["log", "loss", "weight", "seconds", "folds"]
        for member, loss, weight, *_ in model.leaderboard_.rows():
            assert lines[member][:2] == [f"{loss:.5g}", f"{weight:.2f}"]
    assert f"held-out log loss {model.validation_loss_:.6g} (3 folds)" in printed


def test_fit_gives_the_model_that_python_does(run):
    run(FIT, "ignore=item", "--weight", "price")
    model = fw.FMClassifier(rank=4, max_epochs=3, random_state=0, ignore=["item"])
    model.fit("clicks.csv", "label", sample_weight="price").save("python.fw")
    assert Path("m.fw").read_bytes() == Path("python.fw").read_bytes()


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", ["no", "yes"], "classification"),
        ("y", [-1, 1], "classification"),
        ("y", range(10), "classification"),
        ("label", range(26), "classification"),
        ("rating", range(1, 6), "regression"),
        ("y", [0.5, 1.5], "regression"),
        ("y", range(0, 6000, 1000), "regression"),
    ],
)
def test_the_task_is_read_from_the_target(run, name, values, task):
    pl.DataFrame({name: list(values) * 5}).with_row_index("x").write_csv("t.csv")
    assert run(f"fit fm t.csv --target {name} --out m.fw").startswith(f"task: {task} (")
    assert hasattr(fw.load("m.fw"), "classes_") == (task == "classification")


def test_the_task_can_be_given(run):
    run("fit fm stars.csv --target rating --out m.fw --task classification")
    assert fw.load("m.fw").classes_.tolist() == [1, 2, 3, 4, 5]


def test_predict_keeps_columns_as_written_across_blocks(run, monkeypatch):
    run(FIT)
    monkeypatch.setattr("factorwood._files.table.BLOCK_BYTES", 100)
    assert run("predict m.fw clicks.csv --out p.csv --keep price user") == ""
    header, *rows = rows_of(Path("p.csv").read_text())
    assert header == ["price", "user", "prediction", "proba_0", "proba_1"]
    written = rows_of(Path("clicks.csv").read_text())[1:]
    assert [row[:2] for row in rows] == [[row[2], row[0]] for row in written]
    expected = fw.load("m.fw").predict_proba("clicks.csv")
    assert np.array_equal(np.array(rows, float)[:, 3:], expected)


def test_predict_reads_by_the_stored_schema(run):
    run(FIT)
    Path("one.csv").write_text("price;extra;item;user\n0,5;x;7.0;007\n")
    known = pl.DataFrame({"user": ["007"], "item": [7], "price": [0.5]})
    found = float(rows_of(run("predict m.fw one.csv"))[1][2])
    assert found == fw.load("m.fw").predict_proba(known)[0, 1]


def test_ids_stay_text_in_a_spreadsheet(run):
    ids = ["=A1", "+cmd", "-x", "@sum", "-5", "+1.5e3", "a=b"]
    safe = ["'=A1", "'+cmd", "'-x", "'@sum", "-5", "+1.5e3", "a=b"]
    frame = pl.DataFrame({"user": ["=me"] + ["you"] * 7, "=item": ["seen", *ids], "y": range(8)})
    frame.write_csv("t.csv")
    run("fit rsvd t.csv --target y --out m.fw")
    kept = [row[0] for row in rows_of(run("predict m.fw t.csv --keep =item"))]
    assert kept == ["'=item", "seen", *safe]
    header, *rows = rows_of(run("recommend m.fw =me -n 20"))
    assert header == ["user", "item", "score", "rank"]
    assert {(row[0], row[1]) for row in rows} == {("'=me", item) for item in safe}


@pytest.mark.parametrize("kind", ["fm", "forest"])
def test_predict_explains_the_second_class_or_the_predicted_one(run, kind, monkeypatch):
    monkeypatch.setattr("factorwood._files.table.BLOCK_BYTES", 1_000)
    run(f"fit {kind} clicks.csv --target label --out m.fw")
    found = pl.read_csv(io.StringIO(run("predict m.fw clicks.csv --explain --keep user")))
    expected = fw.load("m.fw").contributions("clicks.csv")
    added = [f"contribution_{name}" for name in ("user", "item", "price", "(bias)")]
    assert found.columns == ["user", "prediction", "proba_0", "proba_1", *added]
    assert np.array_equal(found[added], expected)

    run(f"fit {kind} stars.csv --target rating --out m.fw --task classification")
    by_class = np.array([fw.load("m.fw").contributions("stars.csv", label=n) for n in range(1, 6)])
    found = pl.read_csv(io.StringIO(run("predict m.fw stars.csv --explain")))
    assert np.array_equal(found[:, -3:], by_class[found["prediction"] - 1, range(300)])
    found = pl.read_csv(io.StringIO(run("predict m.fw stars.csv --explain --label 4")))
    assert np.array_equal(found[:, -3:], by_class[3])


def test_explained_columns_stay_text_and_sparse_ones_are_listed(run):
    names = ["=A1", 'a,"b"', "@x\n=B2"]
    pl.DataFrame(np.random.default_rng(0).random((30, 4)), [*names, "y"]).write_csv("t.csv")
    run("fit forest t.csv --target y --out m.fw")
    header = rows_of(run("predict m.fw t.csv --explain"))[0]
    assert header == ["prediction", *(f"contribution_{name}" for name in [*names, "(bias)"])]

    Path("t.svm").write_text("0.5 1:1 70:2\n1.5 3:1\n2.5 1:2 3:4\n" * 9)
    run("fit forest t.svm --out m.fw")
    header, *rows = rows_of(run("predict m.fw t.svm --explain"))
    assert header == ["prediction", "contributions", "contribution_(bias)"]
    for prediction, listed, bias in rows:
        pairs = dict(pair.split(":") for pair in listed.split())
        assert set(pairs) <= {"1", "3", "70"}
        assert sum(map(float, [*pairs.values(), bias])) == pytest.approx(float(prediction))


def test_what_cannot_be_explained_is_refused_before_any_output(run):
    run(FIT)
    run("fit rsvd stars.csv --target rating --out stars.fw")
    old = Path(__file__).parents[1] / "golden/forest-sparse.fw"
    Path("t.svm").write_text("1 3:1\n")
    for command, status, message in [
        ("stars.fw stars.csv --explain", 1, "holds a rsvd model"),
        (f"{old} t.svm --explain", 1, "format 1"),
        ("m.fw clicks.csv --explain --label 7", 1, "label must be one of"),
        ("m.fw clicks.csv --explain --keep contribution_user", 1, "would clash"),
        ("m.fw clicks.csv --label 1", 2, "--label goes with --explain"),
    ]:
        assert run(f"predict {command}", status=status) == ""
        assert message in run.stderr


def test_libsvm_needs_no_target(run):
    Path("a.svm").write_text("+1 1:1 5:2\n-1 2:1 5:1\n" * 30)
    Path("b.svm").write_text("+1 1:1 9:1\n-1 2:1 5:1\n")
    run("fit fm a.svm --out m.fw")
    assert [row[0] for row in rows_of(run("predict m.fw b.svm"))] == ["prediction", "1", "-1"]
    assert json.loads(run("evaluate m.fw b.svm --json"))["unseen"] == {"features": 0.25}


def test_reading_options_and_scanners(run):
    Path("t.csv").write_text("1~2~3~4~0\n4~3~2~1~1\n" * 30)
    scanner = "scanner=CRFScanner(shape=(4,),window=2,n_centers=2)"
    command = "fit deep-forest t.csv --target column_5 --out m.fw --read separator=~"
    run(command, "--set", "n_estimators=3", scanner)
    assert fw.load("m.fw").scanner.n_centers == 2


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("fit svm clicks.csv --out o", 2, "'svm' is not one of 'fm'"),
        ("fit fm clicks.csv stars.csv --out o", 2, "must be in quotes"),
        ("fit fm clicks.csv --out o", 1, "--target must name"),
        ("fit fm clicks.csv --target lable --out o", 1, "nearest names are 'label'"),
        ("fit fm absent.csv --target label --out o", 1, "absent.csv: No such file"),
        ("fit fm . --target label --out o", 1, "Is a directory"),
        ("fit fm m.fw --target label --out o", 1, "m.fw"),
        ("fit fm clicks.csv --target label --out absent/o", 1, "No such directory"),
        ("fit fm clicks.csv --target label --out clicks.csv", 1, "would replace clicks.csv"),
        ("fit fm clicks.csv --target label --out o --set rnak=3", 1, "did you mean rank?"),
        ("fit fm clicks.csv --target label --out o --set rank=many", 1, "rank"),
        ("fit fm clicks.csv --target label --out o --set rank", 1, "NAME=VALUE"),
        ("fit fm clicks.csv --target label --out o --read sep=;", 1, "takes no 'sep'"),
        ("fit forest clicks.csv --target label --out o --resumable", 1, "can't be updated"),
        ("fit mrmf clicks.csv --target label --out o", 1, "--set user= and --set item="),
        ("update m.fw clicks.csv --out o", 1, "--resumable"),
        ("predict clicks.csv m.fw", 1, "not a factorwood model file"),
        ("predict m.fw stars.csv --out o", 1, "no column 'price'"),
        ("predict m.fw clicks.csv --keep usr", 1, "nearest names are 'user'"),
        ("predict m.fw bad.csv --out o", 1, 'line 3, column "price": found infinity'),
        ("evaluate m.fw odd.csv", 1, "line 2: the target is '7'"),
        ("recommend m.fw 007", 1, "only pmf"),
    ],
)
def test_a_mistake_gets_one_line(run, command, status, message):
    run(FIT)
    Path("bad.csv").write_text("user,item,price\n001,1,2\n001,1,inf\n")
    Path("odd.csv").write_text("user,item,price,label\n001,1,2,7\n")
    before = sorted(os.listdir())
    run(command, status=status)
    assert run.stderr.startswith("error: ")
    assert run.stderr.count("\n") == 1
    assert message in run.stderr
    assert sorted(os.listdir()) == before


def test_a_message_names_the_option_that_settles_it(run):
    Path("t.csv").write_text("x,y\n" + "1,0\n2,1\n" * 100 + "many,1\n")
    run("fit fm t.csv --target y --out m.fw", status=1)
    assert run.stderr.endswith('list it in --read missing=, or pass --read text="x"\n')
    run("fit fm t.csv --target y --out m.fw --read text=x")
    assert fw.load("m.fw").schema_.row(0) == ("x", "category", 3)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "factorwood", "fit", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in ended.stdout
    assert not any(name in ended.stderr for name in ("numpy", "polars", "sklearn"))


def test_a_dash_reads_standard_input_from_where_it_stands(run, monkeypatch):
    run(FIT)
    rows = Path("clicks.csv").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b,c,d\n" + rows)))
    sys.stdin.buffer.readline()
    assert run("predict m.fw -") == run("predict m.fw clicks.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rows + b"001,1\n")))
    run("predict m.fw -", status=1)
    assert run.stderr.startswith("error: standard input, line 302")


def test_the_demo_serves_each_model_and_keeps_its_files(cli):
    lines = cli("demo --keep kept").splitlines()
    loan, basket, ads = (json.loads(line) for line in lines if line.startswith("{"))
    scores = fw.load("kept/clicks.fw").predict_proba(
        pl.DataFrame({"user": "a7", "ad": ["b3", "b9"], "site": "c1"})
    )
    np.testing.assert_allclose(ads["scores"], scores, atol=1e-5)
    listed = fw.load("kept/orders.fw").recommend([7], n=3)["item"]
    assert [entry["item"] for entry in basket["lists"][0]] == listed.cast(str).to_list()
    # The generator gives this loan a chance of about 0.7, and loans in general 0.3.
    assert loan["classes"] == ["no", "yes"] and loan["scores"][0][1] > 0.5
    cli("demo --keep kept", status=1)
    assert cli.stderr == "error: kept: File exists\n"


def test_in_a_pipeline_whose_reader_stops_early(run):
    run(FIT)
    command = [sys.executable, "-m", "factorwood", "predict", "m.fw", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(b"user,item,price\n" + b"001,1,0.5\n" * 150_000)
        process.stdin.close()
        assert process.stdout.readline() == b"prediction,proba_0,proba_1\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("kind", "name", "target", "rows", "mean", "metric", "least"),
    [
        ("rsvd", "ml1m_ratings_head5000.dat", "column_3", 5000, 3.5744, "r2", 0.3),
        ("fm", "ml1m_ratings_head5000.dat", "column_3", 5000, 3.5744, "r2", 0.12),
        ("rsvd", "book-ratings-quoted.csv", "column_3", 3000, 9640 / 3000, "r2", 0.5),
        ("forest", "adult_head2000.test", "column_15", 2000, 0.2405, "auc", 0.999),
        ("fm", "criteo_head1000.tsv", "column_1", 1000, 0.205, "auc", 0.75),
        ("forest", "yeast_head300.data", "column_10", 300, None, "auc", 0.999),
        ("fm", "agaricus.libsvm", None, 500, 0.098, "auc", 0.999),
        ("ffm", "criteo-small.libffm", None, 200, 0.24, "auc", 0.8),
    ],
)
def test_files_as_they_are_published(run, data, kind, name, target, rows, mean, metric, least):
    path, named = data / "as-found" / name, ["--target", target] if target else []
    printed = run(f"fit {kind} --out m.fw", path, *named, "--set", "random_state=0")
    assert printed.startswith("task: classification" if metric == "auc" else "task: regression")
    report = json.loads(run("evaluate m.fw --json", path))
    assert report["rows"] == rows and report[metric] > least
    if mean is not None:
        assert report["observed_mean"] == pytest.approx(mean)
        assert report["mean_prediction"] == pytest.approx(mean, rel=0.15)


@pytest.mark.parametrize(
    ("kind", "settings", "metric", "rows"),
    [
        ("fm", "", "log loss", "% of the rows, at random"),
        ("deepfm", "validate_by=user", "log loss", '% of the rows, in groups of "user"'),
        ("ffm", "validate_by=day ignore=day", "log loss", 'the latest 10 % by "day"'),
        ("forest", "n_estimators=9", "accuracy", "out of bag"),
        ("deep-forest", "n_estimators=9", "accuracy", "out of bag"),
        ("deep-forest", "n_estimators=9 cv=3", "accuracy", "3 folds"),
        ("rsvd", "", "RMSE", "% of the rows, at random"),
    ],
)
def test_fit_prints_the_held_out_score(run, kind, settings, metric, rows):
    days = np.datetime64("2024-03-01") + np.arange(300) // 10
    pl.read_csv("clicks.csv").with_columns(day=days).write_csv("clicks.csv")
    data = "clicks.csv --target label" if KINDS[kind][0] else "stars.csv --target rating"
    *_, line, saved = run(f"fit {kind} {data} --out m.fw --set n_jobs=1 {settings}").splitlines()
    assert line.startswith(f"held-out {metric} ") and line.endswith(f"{rows})")
    assert saved.startswith("saved m.fw")
    assert line.removeprefix("held-out ") in run("inspect m.fw")


@pytest.mark.parametrize(
    "more", ["--set kind=extra", "--set oob_score=false", "--valid clicks.csv"]
)
def test_fit_prints_no_score_that_was_not_measured(run, more):
    assert "held-out" not in run(f"fit forest clicks.csv --target label --out m.fw {more}")
