"""A model of format 1 stores no spellings, and reads the cells of each route as it always did.

Commit 4012998 fitted `golden/format-1/model.fw` to the synthetic `table.csv`, and gave the scores.
"""

import json

import golden
import numpy as np
import pandas as pd
import polars as pl
import pytest

import factorwood as fw

FOLDER = golden.FOLDER / "format-1"
ROWS = FOLDER / "rows.csv"


def text_frame():
    """Text cells, but for the columns whose text that release refused."""
    typed = fw.read(ROWS).select("price", "at", "clock")
    return pl.read_csv(ROWS, separator=";", infer_schema=False).with_columns(typed)


def pandas_frame():
    typed = {column.name: column.to_numpy() for column in text_frame().select("price", "at")}
    seconds = text_frame()["clock"].to_physical().to_numpy() / 1e9
    return pd.read_csv(ROWS, sep=";").assign(**typed, clock=seconds)


ROUTES = {
    "path": lambda: ROWS,
    "read": lambda: fw.read(ROWS),
    "text": text_frame,
    "pandas": pandas_frame,
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.filterwarnings("ignore:.*read as text")
def test_scores_have_not_changed(route, tmp_path):
    expected = json.loads((FOLDER / "scores.json").read_text())[route]
    fw.load(FOLDER / "model.fw").save(tmp_path / "again.fw")
    for path in (FOLDER / "model.fw", tmp_path / "again.fw"):
        np.testing.assert_allclose(fw.load(path).predict(ROUTES[route]()), expected, atol=1e-4)


def test_text_that_only_its_file_reader_took_is_now_read():
    model, cells = (
        fw.load(FOLDER / "model.fw"),
        pl.read_csv(ROWS, separator=";", infer_schema=False),
    )
    assert np.array_equal(model.predict(cells), model.predict(text_frame()))
