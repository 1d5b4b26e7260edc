"""Every model takes files, however they were saved."""

import gzip
import re

import numpy as np
import polars as pl
import pytest
from models import FEATURE_MODELS, MODELS, each, frame_for, refit, scores
from sklearn.base import is_classifier

import factorwood as fw


def european(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";"))


def quote_all(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


SAVED_AS = {
    "Excel, UTF-8": lambda text: (text + ",,\n,,\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel, German": lambda text: european(text).replace("\n", "\r\n").encode("cp1252"),
    "Excel, Unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "old Mac, with a title": lambda text: ("All rows\n" + text).replace("\n", "\r").encode(),
    "quoted and packed": lambda text: gzip.compress(quote_all(text).encode()),
}


@each(MODELS)
def test_a_file_gives_the_model_and_scores_that_its_frame_does(model, write, monkeypatch):
    frame = frame_for(model, 200)
    expected = scores(model.fit(frame, "y"), frame)
    monkeypatch.setattr("factorwood._files.table.BLOCK_BYTES", 200)
    for name, save in SAVED_AS.items():
        assert np.array_equal(scores(model, write(save(frame.write_csv()))), expected), name
    path = write(SAVED_AS["Excel, German"](frame.write_csv()))
    frame.write_parquet(path.with_suffix(".parquet"))
    for source in [path, fw.scan(path), path.with_suffix(".parquet")]:
        assert np.array_equal(scores(model.fit(source, "y"), frame), expected)


@pytest.mark.parametrize(
    ("name", "target", "estimator"),
    [
        ("ratings/ml-100k", "rating", lambda: fw.RSVD(user="user", item="item", max_epochs=3)),
        ("clicks/criteo-train", "label", lambda: fw.FMClassifier(rank=4, max_epochs=2)),
        ("tables/housing-train", "label", lambda: fw.ForestRegressor(5)),
    ],
)
def test_real_files_saved_in_other_ways(data, write, name, target, estimator):
    lines = gzip.decompress((data / f"{name}.csv.gz").read_bytes()).decode().splitlines(True)
    text = "".join(lines[:1000])

    def predictions(content):
        path = write(content)
        return scores(estimator().set_params(random_state=0).fit(path, target), path)

    expected = predictions(text)
    for how, save in SAVED_AS.items():
        assert np.array_equal(predictions(save(text)), expected), how


@each(MODELS)
def test_a_file_sorted_by_its_target(model, tmp_path, monkeypatch):
    monkeypatch.setattr("factorwood._files.table.BLOCK_BYTES", 1000)
    frame, test = frame_for(model, 1500), frame_for(model, part=1)
    frame.sort("y").write_csv(tmp_path / "t.csv")
    shuffled = refit(model, frame).score(test, "y")
    assert model.fit(tmp_path / "t.csv", "y").score(test, "y") > shuffled - 0.05


@each(MODELS)
def test_bad_files_and_a_missing_target(model, write):
    text = frame_for(model, 200).rename({"y": "target"}).write_csv()
    with pytest.raises(ValueError, match="no column 'Target'; the nearest names are 'target'"):
        model.fit(write(text), "Target")
    with pytest.raises(ValueError, match="line 202: 2 cells"):
        model.fit(write(text + "1,2\n"), "target")


@each(FEATURE_MODELS)
@pytest.mark.parametrize("field", ["", "0:"], ids=["libsvm", "libffm"])
def test_sparse_files_whose_indices_differ_from_trainings(model, write, field):
    def lines(*rows):
        return write("".join(row.replace(" ", f" {field}") + "\n" for row in rows))

    model.fit(lines(*["1 2000000000:1 0:1", "0 5:1 0:1"] * 40))
    model.save(path := write(b"", "m.fw"))
    assert path.stat().st_size < 1e6
    known = scores(model, lines("1 2000000000:1 0:1", "0 0:1 5:1"))
    assert known[0, -1] > known[1, -1]
    assert np.array_equal(scores(model, lines("0 0:1 5:1")), known[1:])
    assert np.array_equal(scores(model, lines("0 0:1 3:1 5:1 3000000000:1")), known[1:])
    if is_classifier(model):
        assert model.score(lines("1 2000000000:1 0:1", "0 0:1 5:1")) == 1


@each(FEATURE_MODELS[:1])
def test_a_text_column_stays_text_in_a_file_of_digits(model, write):
    frame = frame_for(model, 200).with_columns(city=pl.col("city").replace({"Oslo": "1.0"}))
    rows = frame.filter(city="1.0")
    assert np.array_equal(
        scores(model.fit(frame, "y"), write(rows.write_csv())), scores(model, rows)
    )
