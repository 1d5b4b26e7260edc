"""What every model promises, for the one model that has no target."""

import copy
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from event_data import ITEMS, LOG, PAIRS, fit, fitted
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.utils import estimator_checks

import factorwood as fw

unix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
    ],
)
def test_scikit_learns_checks_that_pass_no_target(check):
    assert getattr(estimator_checks, check)("Recommender", fw.Recommender()) is None


def test_a_search_scores_later_events():
    grid = {"time": [None, False]}
    search = GridSearchCV(clone(fitted()), grid, cv=TimeSeriesSplit(2), error_score="raise")
    assert search.fit(LOG).cv_results_["mean_test_score"].min() > 0.19


@pytest.mark.parametrize(("log", "repeats"), [(LOG, True), (PAIRS, False)])
def test_files_pickles_and_threads_keep_the_model(log, repeats, tmp_path):
    models, files = [fit(log, ITEMS, repeats=repeats, n_jobs=n) for n in (1, 2, 5)], set()
    models[0].save(tmp_path / "m.fw")
    models += [fw.load(tmp_path / "m.fw"), pickle.loads(pickle.dumps(models[0]))]
    for model in *models, copy.deepcopy(models[0]):
        assert model.recommend().equals(models[0].recommend())
        assert model.similar_items().equals(models[0].similar_items())
        assert model.validation_.equals(models[0].validation_)
        assert (model.repeats, model.columns_) == (repeats, models[0].columns_)
        model.save(tmp_path / "m.fw")
        files.add((tmp_path / "m.fw").read_bytes())
    assert len(files) == 1


def test_a_failed_fit_keeps_the_earlier_one():
    model = clone(fitted())
    with pytest.raises(NotFittedError):
        model.recommend(1)
    with pytest.raises(ValueError, match="no item of the log"):
        model.fit(LOG).fit(PAIRS, [["x", "y"]])
    assert model.recommend().equals(fitted().recommend())


@unix
def test_an_interrupted_fit_leaves_the_earlier_one():
    model = copy.deepcopy(fitted()).set_params(n_jobs=1)
    large = fw.datasets.make_events(1_000_000, n_users=20_000, n_items=50_000)
    timer = threading.Timer(0.4, signal.raise_signal, [signal.SIGINT])
    timer.start()
    started = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(large)
    finally:
        timer.cancel()
    assert time.process_time() - started < 2
    assert model.recommend().equals(fitted().recommend())


@unix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_and_lists():
    pairs = PAIRS.to_numpy()
    model = fit(pairs)
    expected = model.recommend()["item"].to_numpy()
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            for one in model, fit(pairs):
                assert np.array_equal(one.recommend()["item"].to_numpy(), expected)
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


def test_many_threads_list_from_one_model():
    model = fitted()
    calls = [model.recommend, lambda: model.recommend(3, 300), lambda: model.similar_items(3)]
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda call: call(), calls * 6))
    assert all(lists.equals(call()) for lists, call in zip(found, calls * 6, strict=True))
