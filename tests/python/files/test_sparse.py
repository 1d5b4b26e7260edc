"""libsvm and libffm files."""

import gzip

import numpy as np
import pytest

import factorwood as fw
from factorwood._files import open_file


def test_libsvm_in_all_its_forms(read_text):
    text = "# café\n+1 qid:3 7:0.5 0:1 # note\r\n\n-1\n2.5\t3:1e-2  2000000000:-4 \n0 1:1"
    expected = [
        (1, [7, 0], [0.5, 1]),
        (-1, [], []),
        (2.5, [3, 2 * 10**9], [0.01, -4]),
        (0, [1], [1]),
    ]
    assert read_text(text).rows() == expected
    assert read_text(gzip.compress(text.encode("latin-1"))).rows() == expected


def test_libffm(read_text):
    found = read_text("1 0:5:1 2:9:0.5\n0 1:3:2\n")
    assert found.columns == ["label", "fields", "indices", "values"]
    assert found.rows() == [(1, [0, 2], [5, 9], [1, 0.5]), (0, [1], [3], [2])]


def test_rows_without_labels(read_text):
    assert read_text("1:1 2:3\n4:1\n").rows() == [(None, [1, 2], [1, 3]), (None, [4], [1])]


def test_long_rows_across_blocks(write):
    row = "1 " + " ".join(f"{i}:{i}" for i in range(20_000)) + "\n"
    file = open_file(write("# a comment\n" + row * 12))
    batches = list(file.frames())
    assert len(batches) > 1
    assert sum(map(len, batches)) == 12
    values = np.concatenate([row for batch in batches for row in batch["values"]])
    assert np.array_equal(values, np.tile(range(20_000), 12))
    assert file.locate(11).endswith("line 13")


def test_times_are_not_features(read_text):
    assert read_text("1 12:30\n0 08:15\n").rows() == [(1, "12:30"), (0, "08:15")]
    assert read_text("1 12:30\n", format="libsvm").rows() == [(1, [12], [30])]


@pytest.mark.parametrize(
    "line", ["1 3", "1 3:", "1 -3:1", "1 a:1", "1 3:x", "1 3:inf", "1 1:2:3", "1,2 3:1", "x 1:1"]
)
def test_bad_lines_are_named(write, line):
    with pytest.raises(ValueError, match=r"table.csv, line 4: "):
        fw.read(write("1 1:1\n0 2:1\n1 1:1\n" + line))
