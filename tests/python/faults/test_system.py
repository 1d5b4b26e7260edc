"""Full disks, file systems that can't sync, signals and forks."""

import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from processes import linux, printed_by

import factorwood as fw

pytestmark = linux

FAILING_SYNC = """
#include <errno.h>
#include <stdlib.h>
int fsync(int file) { errno = atoi(getenv("SYNC_ERROR")); return -1; }
"""


@pytest.fixture
def folder(tmp_path):
    clicks = fw.datasets.make_clicks(5000)
    clicks.write_csv(tmp_path / "t.csv")
    fw.FMClassifier(2, max_epochs=1).fit(clicks, "label").save(tmp_path / "m.fw")
    return tmp_path


@pytest.mark.parametrize("line", ["predict m.fw t.csv", "evaluate m.fw t.csv --json"])
def test_output_that_is_cut_short_is_an_error(folder, line):
    import resource

    with open(folder / "out", "wb") as out:
        ended = subprocess.run(
            [sys.executable, "-uB", "-m", "factorwood", *line.split()],
            cwd=folder,
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)),
        )
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1), ended.stderr
    assert "too large" in ended.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminated_command_leaves_no_files(folder, name):
    command = [sys.executable, "-m", "factorwood", "predict", "m.fw", "-", "--out", "p.csv"]
    options = {"cwd": folder, "env": os.environ | {"TMPDIR": str(folder)}, "stdin": subprocess.PIPE}
    number = signal.Signals[name]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL), **options
    ) as process:
        process.stdin.write((folder / "t.csv").read_bytes() * 9)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert sorted(os.listdir(folder)) == ["m.fw", "t.csv"]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(("error", "outcome"), [("EINVAL", "saved"), ("EIO", "refused")])
def test_saving_needs_no_sync_but_heeds_a_failed_one(folder, error, outcome):
    import errno

    compile_it = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "sync.so"]
    subprocess.run(compile_it, input=FAILING_SYNC, cwd=folder, text=True, check=True)
    (folder / "next.fw").write_text("earlier")
    script = """
        try:
            fw.load("m.fw").save("next.fw")
            print("saved")
        except OSError:
            print("refused")
    """
    variables = {"LD_PRELOAD": str(folder / "sync.so"), "SYNC_ERROR": str(getattr(errno, error))}
    assert printed_by(script, folder, **variables) == [outcome]
    expected = (folder / "m.fw").read_bytes() if outcome == "saved" else b"earlier"
    assert (folder / "next.fw").read_bytes() == expected


def test_thousands_of_jobs_start_few_threads_and_change_nothing():
    X = np.random.default_rng(0).random((200, 3))
    before = len(os.listdir("/proc/self/task"))
    many, one = (fw.ForestRegressor(4, random_state=0, n_jobs=n).fit(X, X[:, 0]) for n in (4096, 1))
    assert np.array_equal(many.predict(X), one.predict(X))
    assert len(os.listdir("/proc/self/task")) < before + 16 + 4 * os.cpu_count()


def test_text_and_generated_data_after_a_fork(folder):
    script = """
        import signal
        expected = fw.read("t.csv").lazy().sort("label").collect().shape
        if os.fork() == 0:
            signal.alarm(60)
            shapes = {fw.read("t.csv").shape, fw.datasets.make_clicks(5000).shape}
            print(shapes == {expected}, flush=True)
            os._exit(0)
        os.wait()
    """
    assert printed_by(script, folder) == ["True"]
