"""What is too large is refused, in a process that has only a gigabyte to spare."""

import gzip
import json
import struct
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")

SCRIPT = """
import json, os, resource, sys, warnings
import numpy as np, polars as pl
import factorwood as fw
from models import MODELS, refit

warnings.simplefilter("ignore")
os.chdir(sys.argv[1])
fw.read("sparse")
many = np.arange(300_000)
ids = pl.DataFrame({"user": many // 2, "item": many % 150_000, "y": many % 5})
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, used + 2**30))

work = {
    "line": lambda: fw.read("line.gz"),
    "late line": lambda: fw.read("late-line.gz"),
    "quote": lambda: fw.read("quote.gz"),
    "columns": lambda: fw.read("columns"),
    "matrix": lambda: fw.FMRegressor().fit(np.zeros((2, 1_000_001), np.uint8), [0, 1]),
    "classes": lambda: fw.FMClassifier().fit(many[:, None], many // 2),
    "header": lambda: fw.load("header"),
    "index": lambda: fw.FMClassifier().fit("sparse"),
}
for model in MODELS:
    if "rank" in model.get_params():
        work[f"size of {model!r}"] = lambda model=model: refit(model, ids, rank=1024)
outcomes = {}
for name, call in work.items():
    try:
        call()
        outcomes[name] = "done"
    except ValueError as error:
        outcomes[name] = str(error)
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")

    def packed(start, piece):
        """Four gigabytes of text in a few megabytes."""
        return gzip.compress(start) + gzip.compress(piece * (2**22 // len(piece))) * 1000

    (folder / "line.gz").write_bytes(packed(b"", b"x"))
    (folder / "late-line.gz").write_bytes(packed(b"a,b\n" + b"1,2\n" * 99_999, b"x"))
    (folder / "quote.gz").write_bytes(packed(b'a,b\n1,2\n3,"x\n', b"1," + b"x" * 60 + b"\n"))
    (folder / "columns").write_bytes((b"1," * 1_000_000 + b"1\n") * 2)
    (folder / "header").write_bytes(struct.pack("<Q", 2**40) + b"{}")
    (folder / "sparse").write_text("1 2000000000:1\n0 7:1\n" * 5)
    command = [sys.executable, "-c", SCRIPT, folder]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert ended.returncode == 0, ended.stderr[-2000:]
    return json.loads(ended.stdout)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("line", "line 1: the line is beyond the limit of 64 MB"),
        ("late line", "line 100001: the line is beyond the limit of 64 MB"),
        ("quote", "line 3: a quote that opens here is not closed"),
        ("columns", "line 1: more than the limit of 1000000 columns"),
        ("matrix", "1000000"),
        ("classes", "10000"),
        ("header", "the limit is 16777216"),
        ("index", "done"),
    ],
)
def test_stated_limits(outcomes, name, message):
    assert message in outcomes[name]


def test_a_model_that_cannot_fit_is_refused_with_its_size(outcomes):
    sizes = {name: outcome for name, outcome in outcomes.items() if name.startswith("size of")}
    assert sizes
    for name, outcome in sizes.items():
        assert " would take about " in outcome, name
