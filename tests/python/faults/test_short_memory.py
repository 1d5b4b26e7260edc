"""Work that doesn't fit in memory is streamed or refused, and never ends the process."""

import gzip

import numpy as np
import polars as pl
from processes import linux, printed_by

import factorwood as fw

pytestmark = linux


def test_a_large_model_is_saved_with_little_to_spare(tmp_path):
    script = """
        ids = np.arange(200_000) % 150_000
        settings = {"max_epochs": 1, "early_stopping": False, "learning_rate": 0.1, "l2": 0.0}
        model = fw.FMRegressor(96, categorical=[0], **settings).fit(ids[:, None], ids % 3)
        allow(30)
        model.save("m.fw", resumable=True)
        try:
            pickle.dumps(model)
        except (MemoryError, ValueError):
            print("refused")
        allow(2000)
        print(np.array_equal(fw.load("m.fw").predict(ids[:, None]), model.predict(ids[:, None])))
    """
    assert printed_by(script, tmp_path) == ["refused", "True"]
    assert (tmp_path / "m.fw").stat().st_size > 50e6
    assert [path.name for path in tmp_path.iterdir()] == ["m.fw"]


def test_a_table_beyond_memory_is_refused_with_the_way_out(tmp_path):
    lines = gzip.compress((b"y" * 500 + b",1\n") * 8000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"note,n\n") + lines * 120)
    script = """
        read = fw.read
        allow(300)
        try:
            read("t.csv.gz")
        except ValueError as error:
            print(error)
    """
    (message,) = printed_by(script, tmp_path)
    assert "scan streams it" in message


def test_a_limit_on_data_counts(tmp_path):
    script = """
        ids, model = np.arange(4000), fw.PMF(16_384)
        allow(150, "VmData", resource.RLIMIT_DATA)
        try:
            model.fit(np.c_[ids, ids], ids % 5)
        except ValueError as error:
            print(error)
    """
    (message,) = printed_by(script, tmp_path)
    assert "MB" in message and "GB can" not in message


def test_many_classes_are_scored_in_parts(tmp_path):
    """All the scores at once would take 240 MB."""
    frame = pl.DataFrame({"x": np.arange(60_000) % 500 + 0.5})
    frame.write_csv(tmp_path / "t.csv")
    model = fw.ForestClassifier(2, random_state=0).fit(frame[:5000], np.arange(5000) % 500)
    model.save(tmp_path / "m.fw")
    np.save(tmp_path / "labels.npy", np.tile(model.predict_proba(frame[:500]).argmax(axis=1), 120))
    script = """
        from factorwood._cli import _run, score
        model, before = fw.load("m.fw"), megabytes("VmHWM")
        print((model.predict("t.csv") == np.load("labels.npy")).all())
        print(_run(["predict", "m.fw", "t.csv", "--out", os.devnull]), megabytes("VmHWM") - before)
    """
    same, last = printed_by(script, tmp_path)
    status, growth = last.split()
    assert (same, status) == ("True", "0") and float(growth) < 200
