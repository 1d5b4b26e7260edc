"""Every model keeps its state whole through resuming, interruption, forks and threads."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from models import MODELS, each, frame_for, refit, scores

import factorwood as fw

RESUMABLE = [model for model in MODELS if hasattr(model, "partial_fit")]
unix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


@each(RESUMABLE)
def test_resuming_from_a_file_changes_nothing(model, tmp_path):
    first, second = frame_for(model, 200), frame_for(model, 200, part=1)
    model.partial_fit(first, "y").save(tmp_path / "m.fw", resumable=True)
    resumed = fw.load(tmp_path / "m.fw").partial_fit(second, "y")
    before = scores(model, first)
    assert np.array_equal(scores(resumed, first), scores(model.partial_fit(second, "y"), first))
    assert not np.array_equal(scores(resumed, first), before)


@each(RESUMABLE)
def test_new_categories_join_and_old_ones_keep_their_meaning(model):
    frame, test = frame_for(model), frame_for(model, part=1)
    before = model.fit(frame, "y").score(test, "y")
    model.partial_fit(frame.head(3).with_columns(city=pl.lit("Aachen")), "y")
    assert model.schema_.row(0) == ("city", "category", 7)
    assert model.score(test, "y") > before - 0.05


@unix
@each(MODELS)
def test_an_interrupted_fit_leaves_the_earlier_one(model, tmp_path, monkeypatch):
    small = frame_for(model, 200)
    expected = scores(model.fit(small, "y"), small)
    frame_for(model, 100_000).write_csv(tmp_path / "large.csv")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    endless = {"max_epochs": 10**6, "early_stopping": False, "n_estimators": 20_000}
    endless |= {"n_stencils": 500}
    model.set_params(**{name: endless[name] for name in endless.keys() & model.get_params()})

    timer = threading.Timer(0.06, signal.raise_signal, [signal.SIGINT])
    timer.start()
    # Processor time, because other work on the machine can stretch the clock.
    started = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(n_jobs=1).fit(tmp_path / "large.csv", "y")
    finally:
        timer.cancel()
    assert time.process_time() - started < 2
    assert np.array_equal(scores(model, small), expected)
    assert os.listdir(tmp_path) == ["large.csv"]


@unix
@pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*look like ids")
@each(MODELS)
def test_a_forked_child_fits_and_predicts(model, tmp_path):
    frame = frame_for(model, 300)
    frame.write_csv(tmp_path / "t.csv")
    X = frame.drop("y").select(pl.all().rank("dense").fill_null(0)).to_numpy()
    y, many = frame["y"].to_numpy(), np.tile(X, (20, 1))
    on_arrays, on_frame = scores(model.fit(X, y), many), scores(refit(model, frame), frame)
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            assert np.array_equal(scores(model, many), on_arrays)
            assert np.array_equal(scores(refit(model, X, y), many), on_arrays)
            assert np.array_equal(scores(refit(model, tmp_path / "t.csv"), frame), on_frame)
            with pytest.raises(RuntimeError, match="forked"):
                fw.scan(tmp_path / "t.csv")
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@each(MODELS)
def test_many_threads_predict_on_one_model(model):
    frame = frame_for(model, 200)
    model.fit(frame, "y")
    batches = [pl.concat([frame] * 8), frame.head(1)] * 6
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda batch: scores(model, batch), batches))
    assert all(map(np.array_equal, found, [scores(model, batch) for batch in batches[:2]] * 6))
