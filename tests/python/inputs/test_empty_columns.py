"""A column that training had filled, and that a scored batch lacks altogether."""

import numpy as np
import polars as pl
import pytest
from models import MODELS, each, frame_for

import factorwood as fw

pytestmark = pytest.mark.filterwarnings("error")

ROWS = np.arange(200)
TABLE = pl.DataFrame(
    {
        "weight": ROWS / 3,
        "colour": [["red", "blue"][k % 2] for k in ROWS],
        "born": pl.Series(ROWS * 7_000_000, dtype=pl.Int64).cast(pl.Datetime("ms")),
        "tags": [["a", "b"][: 1 + k % 2] for k in ROWS],
        "rare": [1.0 if k % 4 == 0 else None for k in ROWS],
    }
)


def emptied(frame, name):
    return frame.with_columns(pl.lit(None, frame[name].dtype).alias(name))


@each(MODELS)
def test_every_model_warns(model, write):
    frame = frame_for(model)
    model.fit(frame, "y").save(saved := write("", "model"))
    name = frame.columns[0]
    with pytest.warns(UserWarning, match=f"all 600 rows lack a value in '{name}', which"):
        fw.load(saved).predict(write(emptied(frame, name).write_csv()))


@pytest.mark.parametrize("name", ["weight", "colour", "born", "tags"])
def test_every_kind_of_column(name):
    model = fw.ForestRegressor(3).fit(TABLE, ROWS % 5)
    with pytest.warns(UserWarning, match=f"lack a value in '{name}', which") as told:
        model.predict(emptied(TABLE, name))
    assert len(told) == 1


@pytest.mark.parametrize("kind", [fw.ForestRegressor, fw.FMRegressor])
def test_a_column_of_a_matrix(kind):
    X = TABLE.select("weight", "rare", other="weight").to_numpy()
    model = kind().fit(X, ROWS % 5)
    with pytest.warns(UserWarning, match="lack a value in 'x2', which"):
        model.predict(X * [1, np.nan, np.nan])


def test_what_is_no_cause_for_a_warning():
    model = fw.ForestRegressor(3).fit(TABLE, ROWS % 5)
    empty = emptied(TABLE, "weight")
    one_value = pl.concat([*[empty] * 30, TABLE.head(1)])
    for rows in (emptied(TABLE, "rare"), empty.head(20), one_value):
        assert len(model.predict(rows)) == rows.height
