"""A file that changes between two passes is refused, and never misread."""

import gzip
import os

import polars as pl
import pytest

import factorwood as fw
from factorwood._files import open_file

BEFORE = "a,b\n" + "120,1\n" * 50_000
CHANGES = {
    "another value": BEFORE[:-6] + "1.2,1\n",
    "other columns": BEFORE.replace("a,b", "b,a"),
    "more rows": BEFORE + "7,0\n",
    "fewer rows": BEFORE[:-6],
    "nothing": "",
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_even_with_the_same_size_and_time(write, change, pack):
    path = write(pack(BEFORE.encode()))
    query, times = fw.scan(path), path.stat()
    write(pack(CHANGES[change].encode()))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(OSError, match=r"table\.csv.*has changed"):
        fw.FMRegressor(2).fit(query, "b")
    with pytest.raises((OSError, pl.exceptions.ComputeError), match="has changed"):
        query.collect()


def test_the_same_bytes_written_again_are_read(write):
    query = fw.scan(write(BEFORE))
    expected = fw.read(write(BEFORE))
    assert expected.shape == (50_000, 2) and query.collect().equals(expected)


def test_sparse_text(write):
    opened = open_file(write("1 3:10\n0 4:10\n", "t.svm"))
    write("1 3:.1\n0 4:.1\n", "t.svm")
    with pytest.raises(OSError, match="has changed"):
        fw.FMClassifier(2).fit(opened)


@pytest.mark.parametrize(("name", "writer"), [("t.parquet", "parquet"), ("t.jsonl", "ndjson")])
def test_typed_files(tmp_path, name, writer):
    frame = pl.DataFrame({"a": [864, 672], "b": [1, 0]})
    getattr(frame, f"write_{writer}")(tmp_path / name)
    opened = open_file(tmp_path / name)
    getattr(pl.concat([frame] * 3).select("b", "a"), f"write_{writer}")(tmp_path / name)
    with pytest.raises(OSError, match="has changed"):
        opened.whole()
