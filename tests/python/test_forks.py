"""After a fork, a call on a text file works or raises, and never waits for polars' lost threads."""

import os
import signal

import polars as pl
import pytest

import factorwood as fw
from factorwood._files import table

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


def in_child(work):
    """The status of a child that runs `work` once polars has started its threads."""
    pl.LazyFrame({"a": [1, 2]}).group_by("a").len().collect()
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            work()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1]


def test_a_table_of_several_blocks_and_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BLOCK_BYTES", 1 << 12)
    rows, parts = fw.datasets.make_clicks(3_000), [tmp_path / "1.csv", tmp_path / "2.csv"]
    for path, part in zip(parts, rows.iter_slices(1_500), strict=True):
        part.write_csv(path)
    model = fw.FMClassifier(rank=2, max_epochs=1).fit(rows, "label")
    explained = model.contributions(rows).rows()

    def work():
        assert fw.read(parts).rows() == rows.rows()
        assert model.contributions(parts).rows() == explained
        assert (model.predict(fw.read(parts)) == model.predict(rows)).all()

    assert in_child(work) == 0


def test_a_recommender_lists_and_refuses_what_needs_a_query(tmp_path):
    log = fw.datasets.make_events(2_000)
    log.write_csv(path := tmp_path / "log.csv")
    expected = fw.Recommender(random_state=0).fit(path).recommend([3]).rows()
    lazy = log.lazy().select("item")

    def work():
        model = fw.Recommender(random_state=0).fit(path)
        assert model.recommend([3]).rows() == expected
        for call in lambda: model.score(path), lambda: model.recommend([3], exclude=lazy):
            with pytest.raises(RuntimeError, match="forked"):
                call()

    assert in_child(work) == 0
