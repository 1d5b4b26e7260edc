"""Every model takes values as people have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from models import FEATURE_MODELS, MODELS, each, frame_for, refit, scores
from sklearn.base import is_classifier

CLASSIFIERS = [model for model in MODELS if is_classifier(model)]
REGRESSORS = [model for model in MODELS if not is_classifier(model)]
ITERATIVE = [model for model in FEATURE_MODELS if hasattr(model, "partial_fit")]


@each(FEATURE_MODELS)
def test_numbers_on_any_scale_with_gaps_beside_categories(model):
    def huge(frame):
        size = 1e9 + pl.col("size")
        gaps = pl.when(pl.int_range(pl.len()) % 50 == 0).then(np.nan).otherwise(size)
        return frame.with_columns(size=gaps)

    train, test = frame_for(model), frame_for(model, part=1)
    plain = refit(model, train).score(test, "y")
    assert plain > 0.85
    assert model.fit(huge(train), "y").score(huge(test), "y") > plain - 0.08
    assert np.isfinite(scores(model, huge(test))).all()


@each(ITERATIVE)
def test_divergence_names_the_epoch_and_the_remedy(model):
    with pytest.raises(ValueError, match=r"diverged in epoch \d+.*learning_rate"):
        refit(model, frame_for(model), learning_rate=1e30)


@each(REGRESSORS)
def test_the_scale_of_the_target_does_not_matter(model):
    train, test = frame_for(model), frame_for(model, part=1)
    plain = refit(model, train).score(test, "y")
    for rescaled in [pl.col("y") * 1e5 + 3e5, pl.col("y") / 50 - 1]:
        model.fit(train.with_columns(rescaled), "y")
        assert model.score(test.with_columns(rescaled), "y") == pytest.approx(plain, abs=0.05)


@each(CLASSIFIERS)
def test_labels_of_any_type_give_the_same_probabilities(model):
    frame = frame_for(model, 200)
    X, positive = frame.drop("y"), (frame["y"] == "yes").to_numpy().astype(int)
    expected = refit(model, frame).predict_proba(X)
    for labels in [[0, 1], [-1, 1], [1, 2], [False, True]]:
        model.fit(X, np.array(labels)[positive])
        assert np.array_equal(model.predict_proba(X), expected)
        predicted = model.predict(X)
        assert predicted.dtype == np.array(labels).dtype
        assert np.array_equal(predicted, np.array(labels)[expected.argmax(axis=1)])


@each(FEATURE_MODELS)
def test_infinity_is_an_error_with_its_row(model, tmp_path):
    frame = frame_for(model, 100)
    bad = frame.with_columns(frame["size"].clone().scatter(17, np.inf))
    bad.write_csv(tmp_path / "bad.csv")
    for call in [lambda X: refit(model, X), model.fit(frame, "y").predict]:
        with pytest.raises(ValueError, match=r'row 17, column "size": found infinity'):
            call(bad)
        with pytest.raises(ValueError, match=r'bad\.csv, line 19, column "size": found infinity'):
            call(tmp_path / "bad.csv")


@each(MODELS)
def test_a_missing_target_is_an_error_with_its_row(model):
    frame = frame_for(model, 100)
    with pytest.raises(ValueError, match=r"row 17.*(target|rating)"):
        model.fit(frame.drop("y"), frame["y"].clone().scatter(17, None))


@each(FEATURE_MODELS)
def test_a_constant_column_an_empty_row_and_a_class_of_one_row(model):
    frame = frame_for(model, 200).with_columns(number=7.0, word=pl.lit("same"))
    odd = pl.DataFrame({"y": ["rare" if is_classifier(model) else 0.0]})
    frame = pl.concat([frame, odd], how="diagonal")
    found = scores(model.fit(frame, "y"), frame)
    assert np.isfinite(found).all()
    if is_classifier(model):
        assert model.classes_.tolist() == ["no", "rare", "yes"]
        assert found.shape == (201, 3)
        np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-6)


@each(MODELS)
def test_a_constant_target(model):
    frame = frame_for(model, 100).with_columns(y=4)
    np.testing.assert_allclose(model.fit(frame, "y").predict(frame), 4, rtol=0.05)
    if is_classifier(model):
        assert model.predict_proba(frame).tolist() == [[1]] * 100


@each([model for model in ITERATIVE if is_classifier(model)])
def test_validation_rows_of_one_class(model):
    valid = frame_for(model, part=1).filter(y="yes")
    model.fit(frame_for(model), "y", eval_set=(valid, "y"))
    assert model.history_["valid_loss"].drop_nulls().is_finite().all()
    assert model.score(frame_for(model, part=2), "y") > 0.85


def matrix_for(model):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (120, 6)) * (rng.random((120, 6)) < 0.5) / 2
    return X, X[:, 0] > 1 if is_classifier(model) else X[:, 0] - X[:, 1]


@each(FEATURE_MODELS)
def test_arrays_in_any_layout(model):
    X, y = matrix_for(model)
    expected = scores(refit(model, X, y), X)
    frozen = X.copy()
    frozen.flags.writeable = False
    for form in [np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], frozen, X.astype(">f8")]:
        assert np.array_equal(scores(model.fit(form, y), form), expected)
        assert np.array_equal(form, X)


@each(FEATURE_MODELS)
def test_csr_with_wide_unsorted_and_repeated_indices(model):
    X, y = matrix_for(model)
    plain = scipy.sparse.csr_array(X)
    # Each row backwards, and each entry as two halves.
    order = np.concatenate(
        [np.arange(a, b)[::-1] for a, b in zip(plain.indptr, plain.indptr[1:], strict=False)]
    )
    parts = plain.data[order].repeat(2) / 2, plain.indices[order].repeat(2), plain.indptr * 2
    messy = scipy.sparse.csr_array(X.shape)
    messy.data, messy.indices, messy.indptr = (
        parts[0].copy(),
        *(p.astype(np.int64) for p in parts[1:]),
    )
    assert np.array_equal(scores(model.fit(messy, y), messy), scores(refit(model, plain, y), plain))
    assert all(map(np.array_equal, (messy.data, messy.indices, messy.indptr), parts))


@each(MODELS)
def test_columns_are_matched_by_name(model):
    frame = frame_for(model, 200)
    expected = scores(model.fit(frame, "y"), frame)
    shuffled = frame.select(frame.columns[::-1]).with_columns(extra=pl.lit("x"))
    assert np.array_equal(scores(model, shuffled), expected)
    with pytest.raises(ValueError, match=f"no column '{frame.columns[1]}'"):
        model.predict(frame.drop(frame.columns[1]))
    with pytest.raises(ValueError, match=f"7 features.* {frame.width - 1} features"):
        model.predict(np.zeros((2, 7)))


@each(MODELS)
def test_categories_are_encoded_by_value(model):
    frame = frame_for(model, 200)
    name = frame.columns[0]
    frame = frame.with_columns(pl.col(name).cast(pl.String))
    expected, words = scores(refit(model, frame), frame), sorted(set(frame[name]))
    model.fit(frame.with_columns(pl.col(name).cast(pl.Enum(words))), "y")
    in_pandas = pd.DataFrame(frame.to_dict(as_series=False))
    for form in [
        frame.with_columns(pl.col(name).cast(pl.Enum(words[::-1]))),
        frame.with_columns(pl.col(name).cast(pl.Categorical)),
        in_pandas.astype({name: pd.CategoricalDtype(words[::-1])}),
    ]:
        assert np.array_equal(scores(model, form), expected)
