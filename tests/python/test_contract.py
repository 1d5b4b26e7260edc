"""What every model promises. `inputs/` holds the rest: hard inputs, faults and forks."""

import copy
import json
import pickle
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from models import MODELS, each, frame_for, is_rating_model, refit, scores
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import factorwood as fw

ROOT = Path(__file__).parents[2]

EXEMPT = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    ],
    "a weighted row is one step or one draw, and a repeated row is several",
)


@each([model for model in MODELS if not is_rating_model(model)])
def test_scikit_learns_checks(model):
    results = check_estimator(model, expected_failed_checks=EXEMPT, on_fail=None, on_skip=None)
    failed = {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"}
    assert not failed
    assert sum(result["status"] == "passed" for result in results) >= 40


@each([model for model in MODELS if is_rating_model(model)])
def test_scikit_learns_checks_on_ids(model):
    exempt = EXEMPT | {
        "check_regressors_train": "X holds ids, and each of its floats is another one",
        "check_estimators_nan_inf": "a missing id is refused by fit, and unknown to predict",
    }
    model.set_params(user=0, item=1, n_jobs=1)
    results = check_estimator(model, expected_failed_checks=exempt, on_fail=None, on_skip=None)
    assert not {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"}
    assert sum(result["status"] == "passed" for result in results) >= 40


@each(MODELS)
def test_it_learns(model):
    model.fit(frame_for(model, 2_000), "y")
    floor = 0.15 if is_rating_model(model) else 0.75
    assert model.score(frame_for(model, part=1), "y") > floor


@each(MODELS)
def test_files_and_pickles_keep_the_model(model, tmp_path):
    rows, new = frame_for(model), frame_for(model, part=1)
    model.fit(rows, "y").save(tmp_path / "model.fw")
    loaded = fw.load(tmp_path / "model.fw")
    for other in loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert type(other) is type(model)
        assert repr(other) == repr(model)
        assert other.schema_.equals(model.schema_)
        np.testing.assert_array_equal(scores(other, new), scores(model, new))
    loaded.save(tmp_path / "again.fw")
    assert (tmp_path / "again.fw").read_bytes() == (tmp_path / "model.fw").read_bytes()


@each(MODELS)
def test_threads_do_not_change_the_model(model, tmp_path):
    rows, files, results = frame_for(model, 3_000), set(), []
    for threads in 1, 2, 5:
        fitted = refit(model, rows, n_jobs=threads)
        fitted.save(tmp_path / "model.fw")
        files.add((tmp_path / "model.fw").read_bytes())
        results.append(scores(fitted, rows))
    assert len(files) == 1
    assert all(np.array_equal(result, results[0]) for result in results)


@each(MODELS)
def test_the_same_rows_give_the_same_model(model, tmp_path):
    rows = frame_for(model)
    rows.write_csv(tmp_path / "rows.csv")
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=97)
    pieces = pl.concat([rows.slice(start, 170).lazy() for start in range(0, len(rows), 170)])
    expected = scores(refit(model, rows), rows)
    for source in tmp_path / "rows.csv", str(tmp_path / "rows.parquet"), pieces:
        np.testing.assert_array_equal(scores(refit(model, source), source), expected)
    np.testing.assert_array_equal(
        scores(refit(model, rows.drop("y"), rows["y"].to_numpy()), rows), expected
    )


@each(MODELS)
def test_rows_of_weight_zero_affect_nothing(model):
    rows = frame_for(model).with_columns(w=1.0 + pl.int_range(pl.len()) % 3)
    strangers = frame_for(model, 200, part=1).with_columns(pl.nth(1) + 1000, w=pl.lit(0.0))
    mixed = pl.concat([strangers.head(100), rows.head(300), strangers.tail(100), rows.tail(-300)])
    both = [clone(model).fit(frame, "y", sample_weight="w") for frame in (rows, mixed)]
    np.testing.assert_array_equal(scores(both[0], rows), scores(both[1], rows))


@each(MODELS)
def test_a_failed_fit_keeps_the_earlier_one(model):
    rows = frame_for(model)
    with pytest.raises(NotFittedError):
        model.predict(rows)
    before = scores(model.fit(rows, "y"), rows)
    with pytest.raises(ValueError, match="row 7, the target"):
        model.fit(rows.drop("y"), rows["y"].clone().scatter(7, None))
    np.testing.assert_array_equal(scores(model, rows), before)


@each(MODELS)
def test_pipelines_and_searches(model):
    rows = frame_for(model, 300)
    pipeline = make_pipeline(model)
    grid = {f"{pipeline.steps[0][0]}__random_state": [0, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(rows.drop("y"), rows["y"])
    X, y = rows.drop("y"), rows["y"]
    seed = search.best_estimator_[0].random_state
    np.testing.assert_array_equal(
        search.predict(X), refit(model, X, y, random_state=seed).predict(X)
    )
    folds = check_cv(2, y, classifier=is_classifier(model)).split(X, y)
    alone = [refit(model, X[a], y[a], random_state=seed).score(X[b], y[b]) for a, b in folds]
    assert search.best_score_ == pytest.approx(np.mean(alone))


@each(MODELS)
def test_rust_scores_raw_fields_as_python_does(model, built, tmp_path):
    model.fit(frame_for(model), "y").save(tmp_path / "model.fw")
    new = frame_for(model, 60, part=1)
    new = pl.concat([new, new.head(5).with_columns(pl.nth(1) + 1000)])
    done = subprocess.run(
        [built("score"), tmp_path / "model.fw"],
        input=new.write_ndjson(),
        check=True,
        capture_output=True,
        text=True,
    )
    found = [json.loads(line) for line in done.stdout.splitlines()]
    np.testing.assert_array_equal(found, scores(model, new))
