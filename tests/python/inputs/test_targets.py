"""Targets with gaps, and labels of unusual types."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from models import FEATURE_MODELS, MODELS, each, frame_for, refit, scores
from sklearn.base import clone, is_classifier

import factorwood as fw

CLASSIFIERS = [model for model in FEATURE_MODELS if is_classifier(model)]
X = np.arange(60.0)[:, None]
HIGH = X[:, 0] >= 30


def with_gaps(frame):
    """The frame with a copy of its first three rows, without targets, at its start and middle."""
    gaps = frame.head(3).with_columns(y=pl.lit(None, frame["y"].dtype))
    return pl.concat([gaps, frame.head(300), gaps, frame.tail(-300)])


@each(MODELS)
@pytest.mark.parametrize("route", ["polars", "pandas", "path"])
def test_rows_without_a_target_are_left_out(model, route, write):
    def given(frame, name):
        if route == "path":
            return write(frame.write_csv(), name)
        return frame.to_pandas() if route == "pandas" else frame

    clean = frame_for(model)
    gappy, clean = given(with_gaps(clean), "gappy.csv"), given(clean, "clean.csv")
    expected = refit(model, clean)
    with pytest.warns(UserWarning, match='"y" is missing in 6 rows, which are left out'):
        model.fit(gappy, "y")
    np.testing.assert_array_equal(scores(model, clean), scores(expected, clean))
    with pytest.warns(UserWarning, match="6 rows, which are left out of the score"):
        assert model.score(gappy, "y") == expected.score(clean, "y")


@pytest.mark.parametrize("kind", [fw.FMClassifier, fw.FMRegressor])
def test_gaps_in_later_rows_and_in_validation_rows(kind):
    model = kind(rank=2, max_epochs=3, random_state=0)
    first, later = frame_for(model), frame_for(model, part=1)
    expected = clone(model).fit(first, "y", eval_set=(later, "y")).partial_fit(later, "y")
    with pytest.warns(UserWarning, match="6 rows, which are left out of eval_set"):
        model.fit(first, "y", eval_set=(with_gaps(later), "y"))
    with pytest.warns(UserWarning, match="6 rows"):
        model.partial_fit(with_gaps(later).lazy(), "y")
    assert model.history_.equals(expected.history_)


def test_a_row_without_a_target_needs_no_weight(write):
    path = write("x,w,y\n1,1,2\n,,\n3,2,NA\n4,1,5\n")
    with pytest.warns(UserWarning, match="2 rows"):
        model = fw.ForestRegressor(2).fit(path, "y", "w")
    with pytest.warns(UserWarning, match="2 rows"):
        assert np.isfinite(model.score(path, "y", "w"))


def test_errors_keep_their_lines_after_rows_without_a_target(write):
    with pytest.raises(ValueError, match=r"line 5, the target: .*continuous"):
        fw.FMClassifier().fit(write("x,y\n1,\n2,\n3,1\n4,0.5\n"), "y")
    ratings = write("user,item,y\na,b,\na,c,\nb,c,3\n,c,4\n")
    with pytest.warns(UserWarning, match="2 rows"), pytest.raises(ValueError, match="line 5, col"):
        fw.RSVD().fit(ratings, "y")


def test_a_target_with_no_value_at_all(write):
    with pytest.raises(ValueError, match=r"'y' is missing in every row of .*table\.csv"):
        fw.ForestRegressor(2).fit(write("x,y\n1,\n2,NA\n"), "y")


def test_screening_sees_classes_between_the_gaps():
    frame = pl.DataFrame({"x": X[:, 0], "z": X[:, 0] % 7, "y": (X[:, 0] // 20)})
    expected = fw.FeatureScreener(random_state=0).fit(frame, "y")
    gappy = pl.concat([frame, frame.head(1).with_columns(y=np.nan)])
    with pytest.warns(UserWarning, match="1 row, which is"):
        found = fw.FeatureScreener(random_state=0).fit(gappy, "y")
    np.testing.assert_array_equal(found.feature_importances_, expected.feature_importances_)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([1.0, np.nan, 0.0], name="y"),
        np.ma.masked_values([1.0, -99.0, 0.0], -99.0),
        np.ma.masked_values([1, -99, 0], -99),
        np.ma.array([True, True, False], mask=[0, 1, 0]),
    ],
)
@pytest.mark.parametrize("kind", [fw.ForestClassifier, fw.FMRegressor])
def test_a_gap_in_an_array_of_targets_is_an_error(kind, y):
    with pytest.raises(ValueError, match="row 1, the target: it is missing"):
        kind().fit(X[:3], y)
    with pytest.raises(ValueError, match="row 1, the target: it is missing"):
        kind().fit(X, HIGH).score(X[:3], y)


@pytest.mark.parametrize("dtype", [int, float])
def test_a_masked_weight_is_an_error(dtype):
    weights = np.ma.masked_values(np.array([1, 1, 9], dtype), 9)
    with pytest.raises(ValueError, match="row 2, sample_weight: it is missing"):
        fw.FMRegressor().fit(X[:3], [1, 2, 3], weights)


def test_masked_words_are_missing():
    words = np.ma.array(np.where(HIGH, "a", "b")[:, None], mask=X < 10)
    assert fw.ForestClassifier(3).fit(words, HIGH).schema_["categories"].to_list() == [2]


@each(CLASSIFIERS)
def test_zero_and_one_name_the_boolean_classes(model):
    found = [
        refit(model, X, y, class_weight=weights).predict_proba(X)
        for y in (HIGH, HIGH.astype(int))
        for weights in ({0: 1, 1: 5}, {False: 1, True: 5}, {1.0: 5})
    ]
    assert all(np.array_equal(found[0], other) for other in found)
    assert not np.array_equal(found[0], refit(model, X, HIGH).predict_proba(X))


@pytest.mark.parametrize("dtype", ["S", object])
def test_labels_that_are_bytes(dtype):
    y = np.where(HIGH, b"hi", b"lo").astype(dtype)
    model = fw.ForestClassifier(10, class_weight={b"hi": 2}, random_state=0).fit(X, y)
    assert list(model.classes_) == ["hi", "lo"]
    assert model.score(X, y) == model.score(X, np.where(HIGH, "hi", "lo")) > 0.95


def test_labels_match_by_value():
    model = fw.ForestClassifier(10, random_state=0).fit(X, HIGH)
    forms = [HIGH.astype(int), HIGH.astype(float), HIGH.astype(object), HIGH.astype(str)]
    assert {model.score(X, y) for y in forms} == {model.score(X, HIGH)}


def test_labels_that_training_never_had():
    model = fw.ForestClassifier(10, random_state=0).fit(X, np.where(HIGH, "hi", "lo"))
    with pytest.warns(UserWarning, match="30 of 60 labels, such as 'Hi'.* are 'hi', 'lo'"):
        assert model.score(X, np.where(HIGH, "Hi", "lo")) == pytest.approx(0.5, abs=0.02)
