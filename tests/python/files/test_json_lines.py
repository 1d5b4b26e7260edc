"""JSON Lines."""

import bz2
import gzip
import json
import lzma
import zipfile

import numpy as np
import polars as pl
import pytest
from models import MODELS, each, frame_for, refit, scores
from polars.testing import assert_frame_equal

import factorwood as fw

TWO = b'{"a": 1, "tags": ["x", "y"]}\r\n\r\n{"tags": [], "a": null}'


@pytest.fixture(params=[1, 1 << 20], ids=["a block for each line", "one block"], autouse=True)
def _block_size(request, monkeypatch):
    monkeypatch.setattr("factorwood._files.json_lines.BLOCK_BYTES", request.param)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "pack", [bytes, lambda text: b"\xef\xbb\xbf" + text, gzip.compress, bz2.compress, lzma.compress]
)
def test_it_is_told_from_the_content(write, pack):
    assert fw.read(write(pack(TWO), "rows")).rows() == [(1, ["x", "y"]), (None, [])]


def test_a_zip(tmp_path, write):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.jsonl", TWO)
    plain = fw.read(write(TWO, "t.jsonl"))
    assert plain.height == 2 and fw.read(tmp_path / "t.zip").equals(plain)


def test_late_keys_and_late_types(write):
    text = lines(
        {"n": 1, "code": 7, "tags": [], "gap": None},
        {},
        {"n": float("nan"), "user": {"id": "007"}},
        {"n": 2.5, "code": "7x", "tags": [3], "gap": True, "user": {"home": {"zip": 5}}},
    )
    table = fw.read(path := write(text, "t.jsonl"))
    assert table.to_dict(as_series=False) == {
        "n": [1.0, None, None, 2.5],
        "code": ["7", None, None, "7x"],
        "tags": [[], None, None, [3]],
        "gap": [None, None, None, True],
        "user.id": [None, None, "007", None],
        "user.home.zip": [None, None, None, 5],
    }
    assert_frame_equal(fw.scan(path).collect(), table)
    assert fw.scan(path).select("user.id").drop_nulls().collect().item() == "007"


def test_parts_and_partitions(write, tmp_path):
    for day, text in enumerate([lines({"a": 1}), "", lines({"b": None, "a": 2.5}, {"b": "x"})]):
        (tmp_path / f"day={day}").mkdir()
        write(text, f"day={day}/part.json")
    assert fw.read(tmp_path).rows() == [(1, None, 0), (2.5, None, 2), (None, "x", 2)]


def test_options(write):
    path = write(lines({"a": 1, "b": "2.5"}), "t.jsonl")
    assert fw.read(path, text=["a"], numeric=["b"]).rows() == [("1", 2.5)]
    with pytest.raises(ValueError, match="option header doesn't apply"):
        fw.read(path, header=False)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (b'{"a": 1', "line 4: not a whole JSON object"),
        (b"[1]", "line 4: found no object"),
        (b'{"a": "\xe9"}', "line 4: the text is not UTF-8"),
        (b'{"a": Infinity}', "line 4: found infinity"),
        (b'{"a": [1]}', "line 4: 'a' holds a list, but a number in .*line 1"),
        (b'{"a": true}', "line 4: 'a' holds a boolean, but a number"),
        (b'{"a": {"b": 1}}', "line 4: 'a' holds an object, but a number"),
    ],
)
def test_bad_lines(write, last, message):
    with pytest.raises(ValueError, match=f"t.jsonl, {message}"):
        fw.read(write(TWO + b"\n" + last, "t.jsonl"))


def test_a_file_that_is_cut_short(write):
    text = lines(*({"a": k} for k in range(900)))
    with pytest.raises(ValueError, match="cut short"):
        fw.read(write(gzip.compress(text.encode())[:-9], "t.jsonl.gz"))


@pytest.mark.parametrize("document", [{"a": {"0": 1}}, {"a": [1, 2]}, {"n": 1, "data": [{"a": 1}]}])
def test_a_whole_document_is_not_a_row(write, document):
    with pytest.raises(ValueError, match="JSON"):
        fw.read(write(json.dumps(document), "t.json"))


def test_a_bad_cell_has_its_line(write):
    path = write('{"x": 1, "y": 1}\n\n{"x": 2, "y": 0.5}\n', "t.jsonl")
    with pytest.raises(ValueError, match=r"t\.jsonl, line 3, the target"):
        fw.FMClassifier().fit(path, "y")


@each(MODELS[::4])
def test_a_file_trains_the_model_of_its_frame(model, write):
    frame = frame_for(model, 60)
    if "city" in frame:
        frame = frame.with_columns(tags=pl.concat_list("city", pl.lit("all")))
    path = write(frame.write_ndjson(), "t.jsonl")
    expected = scores(refit(model, frame), frame)
    np.testing.assert_array_equal(scores(model.fit(path, "y"), path), expected)


def test_a_key_that_no_line_has(write):
    rows = [{"a": k % 5, "y": k % 3} | ({"b": "x"} if k % 3 else {}) for k in range(30)]
    model = fw.ForestRegressor(3).fit(path := write(lines(*rows), "t.jsonl"), "y")
    with pytest.warns(UserWarning, match="no line of .* has 'b'"):
        assert model.predict(write(lines(rows[0]), "one.jsonl"))[0] == model.predict(path)[0]
    with pytest.raises(ValueError, match="has no column 'a'"):
        model.predict(write(lines({"c": 1}), "other.jsonl"))
