"""Every model treats ids alike."""

import numpy as np
import polars as pl
import pytest
from models import FEATURE_MODELS, MODELS, each, frame_for, refit, scores

import factorwood as fw


def with_numbered_ids(model, rows=200):
    """A frame whose second column holds whole-number ids, and that column's name."""
    frame = frame_for(model, rows)
    name = frame.columns[1]
    return frame.with_columns(pl.col(name).rank("dense").cast(pl.Int64)), name


@each(MODELS)
def test_an_id_is_the_same_in_any_type(model, tmp_path):
    frame, name = with_numbered_ids(model)
    expected = scores(model.fit(frame, "y"), frame)
    for dtype in [pl.String, pl.Float64, pl.UInt8]:
        form = frame.with_columns(pl.col(name).cast(dtype))
        form.write_csv(tmp_path / "t.csv")
        assert np.array_equal(scores(model, form), expected)
        assert np.array_equal(scores(model, tmp_path / "t.csv"), expected)


@each(MODELS)
def test_unseen_ids_share_one_fallback_and_many_get_a_warning(model):
    frame, name = with_numbered_ids(model)
    model.fit(frame, "y")
    few = [scores(model, frame.head(20).with_columns(pl.lit(new).alias(name))) for new in (-1, "x")]
    assert np.isfinite(few[0]).all()
    assert np.array_equal(*few)
    with pytest.warns(UserWarning, match=f"200 of 200 values of '{name}' are unknown"):
        model.predict(frame.with_columns(pl.col(name) + 1000))


@each(FEATURE_MODELS)
def test_a_row_id_in_a_file_sorted_by_label_is_dropped(model, tmp_path):
    frame = frame_for(model, 200).sort("y")
    frame.with_row_index("id").write_csv(tmp_path / "t.csv")
    with pytest.warns(UserWarning, match='"id"'):
        model.fit(tmp_path / "t.csv", "y")
    assert model.schema_.row(0)[:2] == ("id", "row_id")
    assert np.array_equal(scores(model, frame), scores(refit(model, frame), frame))


@each(FEATURE_MODELS)
def test_the_target_among_the_features_is_an_error(model):
    frame = frame_for(model, 200)
    with pytest.raises(ValueError, match=r'"y".*target'):
        model.fit(frame, frame["y"].to_numpy())


@pytest.mark.parametrize(
    ("names", "rated", "listed"),
    [("user,item", pl.String, pl.Int64), ("reader,novel", pl.Int64, pl.Int64)],
)
def test_the_type_in_which_a_text_files_ids_come_back(write, names, rated, listed):
    pairs = fw.datasets.make_ratings(500)
    path = write(f"{names},stars\n" + pairs.write_csv(include_header=False))
    assert fw.read(path).dtypes[:2] == [rated, rated]
    assert fw.RSVD(max_epochs=1).fit(path, "stars").recommend(n=1).dtypes[:2] == [rated, rated]
    assert fw.Recommender(user=0, item=1).fit(path).recommend(n=1).dtypes[:2] == [listed, listed]
