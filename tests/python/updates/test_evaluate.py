"""`evaluate`: its figures, weights, rows with no labels, and each column beside training's."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import factorwood as fw

ROWS = 400


@pytest.fixture
def rows(cli):
    rng = np.random.default_rng(0)
    user, price = rng.integers(9, size=ROWS), rng.random(ROWS).round(2)
    frame = pl.DataFrame(
        {
            "user": [f"u{n}" for n in user],
            "price": pl.Series(price).scatter(range(0, ROWS, 10), None),
            "w": rng.integers(1, 5, ROWS),
            "y": (price + user / 9 + rng.normal(0, 0.2, ROWS) > 1).astype(int),
        }
    )
    frame.write_csv("t.csv")
    return frame


def report_of(cli, line):
    return json.loads(cli(f"evaluate m.fw {line} --json --details"))


@pytest.mark.parametrize(("option", "weight"), [("", "w"), ("--unweighted", None)])
def test_figures_agree_with_scikit_learn(cli, rows, option, weight):
    def measured(metric, predicted):
        return metric(y, predicted, sample_weight=weights)

    y, weights = rows["y"].to_numpy(), weight and rows[weight].to_numpy()
    for task in ("classification", "regression"):
        cli(f"fit fm t.csv --target y --weight w --task {task} --out m.fw --set rank=2")
        if task == "regression":
            p = fw.load("m.fw").predict(rows)
            expected = {
                "rmse": measured(metrics.root_mean_squared_error, p),
                "mae": measured(metrics.mean_absolute_error, p),
                "r2": measured(metrics.r2_score, p),
            }
        else:
            p = fw.load("m.fw").predict_proba(rows)[:, 1]
            expected = {
                "auc": measured(metrics.roc_auc_score, p),
                "log_loss": measured(metrics.log_loss, p),
                "accuracy": measured(metrics.accuracy_score, p > 0.5),
            }
        expected |= {"rows": ROWS, "weight": weight}
        expected["mean_prediction"] = np.average(p, weights=weights)
        expected["observed_mean"] = np.average(y, weights=weights)
        report = report_of(cli, f"t.csv {option}")
        assert set(report) - set(expected) == {"unseen", "missing", "training"}
        assert {key: report[key] for key in expected} == pytest.approx(expected)


def test_a_rating_model(cli):
    user, item = np.random.default_rng(0).integers(9, size=(2, ROWS))
    y = 1 + (user + item) % 5
    pl.DataFrame({"user": user, "item": item, "rating": y}).write_csv("t.csv")
    cli("fit rsvd t.csv --target rating --out m.fw")
    report, p = report_of(cli, "t.csv"), fw.load("m.fw").predict("t.csv")
    expected = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert [report[key] for key in ("rmse", "mae", "r2")] == [f(y, p) for f in expected]


def test_an_undefined_figure_is_null(cli, rows):
    cli("fit forest t.csv --target y --out m.fw --set n_estimators=3")
    rows.filter(y=1).write_csv("ones.csv")
    assert report_of(cli, "ones.csv")["auc"] is None


def test_validation_rows_are_weighted(cli, rows):
    printed = cli("fit fm t.csv --target y --weight w --valid t.csv --out m.fw --set rank=2")
    assert f"(observed {np.average(rows['y'], weights=rows['w']):.6g})" in printed
    model = fw.FMClassifier(2, random_state=0).fit("t.csv", "y", "w", eval_set=("t.csv", "y", "w"))
    cli("fit fm t.csv --target y --weight w --valid t.csv --out m.fw --set rank=2 random_state=0")
    assert fw.load("m.fw").history_.equals(model.history_)


@pytest.mark.parametrize("kind", ["fm", "forest", "boost"])
def test_columns_are_compared_with_training_even_with_no_labels(cli, rows, kind):
    cli(f"fit {kind} t.csv --target y --out m.fw --set ignore=w")
    later = rows.with_columns(pl.col("user").replace("u3", "new"), price=None)
    later.write_csv("labelled.csv")
    later.drop("y").write_csv("unlabelled.csv")
    labelled, report = (report_of(cli, name) for name in ("labelled.csv", "unlabelled.csv"))
    assert "has no column 'y'" in cli.stderr
    assert "auc" not in report
    assert report.pop("mean_prediction") == pytest.approx(labelled["mean_prediction"])
    assert report.items() <= labelled.items()
    assert report["unseen"] == {"user": (rows["user"] == "u3").mean()}
    assert report["missing"] == {"user": 0, "price": 1}
    assert report["training"] == {"unseen": {"user": 0}, "missing": {"user": 0, "price": 0.1}}
    assert "100.00% of 'price' (in training 10.00%)" in cli("evaluate m.fw unlabelled.csv")


def test_plain_json_keeps_the_first_releases_keys_and_warns_of_a_lost_column(cli, rows):
    cli("fit fm t.csv --target y --out m.fw --set rank=2")
    report = json.loads(cli("evaluate m.fw t.csv --json"))
    assert cli.stderr == ""
    assert report.pop("unseen") == {"user": 0}
    assert list(report) == [
        "rows",
        "auc",
        "log_loss",
        "accuracy",
        "mean_prediction",
        "observed_mean",
    ]
    rows.with_columns(price=None).write_csv("later.csv")
    assert set(json.loads(cli("evaluate m.fw later.csv --json"))) == {*report, "unseen"}
    assert "'price' is missing in 100.00% of the rows, against 10.00% in training" in cli.stderr


def test_trainings_unseen_share_is_what_new_rows_get(cli):
    users = np.random.default_rng(0).zipf(1.3, 20_000)
    frame = pl.DataFrame({"user": users, "y": users % 2}).cast({"user": str})
    frame.head(10_000).write_csv("t.csv")
    frame.tail(10_000).write_csv("later.csv")
    cli("fit fm t.csv --target y --out m.fw --set rank=2 max_epochs=1 categorical=user")
    report = report_of(cli, "later.csv")
    assert report["unseen"]["user"] > 0.05
    assert report["training"]["unseen"] == pytest.approx(report["unseen"], rel=0.15)


@pytest.mark.parametrize("columns", [["user", "price", "w"], ["user", "price", "w", "y"]])
def test_a_bad_weight_is_refused(cli, rows, columns):
    cli("fit fm t.csv --target y --weight w --out m.fw --set rank=2")
    rows.with_columns(w=-pl.col("w")).select(columns).write_csv("bad.csv")
    cli("evaluate m.fw bad.csv", status=1)
    assert "weight" in cli.stderr
