"""Refits under way, old pickles, absurd values, and floods of warnings."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from models import MODELS, each, frame_for, scores

import factorwood as fw


def test_a_refit_in_the_middle_of_predict_mixes_no_models():
    """The rows are converted after `predict` has begun, and that is when the model is refitted."""
    X = np.arange(100.0)[:, None]
    model = fw.ForestClassifier(3).fit(X, np.where(X[:, 0] < 50, "cat", "dog"))

    class Rows:
        def __array__(self, dtype=None, copy=None):
            model.fit(X, np.where(X[:, 0] < 50, "cat", "ant"))
            return np.array([[1.0], [99.0]])

    assert model.predict(Rows()).tolist() == ["cat", "dog"]
    assert model.classes_.tolist() == ["ant", "cat"]


@each([MODELS[0], MODELS[-1]])
def test_every_pickle_protocol(model):
    rows = frame_for(model)
    expected = scores(model.fit(rows, "y"), rows)
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        assert np.array_equal(scores(pickle.loads(pickle.dumps(model, protocol)), rows), expected)


@each([model for model in MODELS if "max_epochs" in model.get_params()])
@pytest.mark.parametrize("rate", [1e3, 1e19, 1e39])
def test_whatever_was_fitted_can_be_loaded(model, rate, tmp_path):
    if "learning_rate" not in model.get_params():
        pytest.skip("it has no learning rate")
    rows = frame_for(model, 120)
    try:
        model.set_params(learning_rate=rate, max_epochs=1).fit(rows, "y")
    except ValueError as error:
        assert "learning_rate" in str(error)  # noqa: PT017
        return
    model.save(tmp_path / "m.fw")
    assert np.isfinite(scores(fw.load(tmp_path / "m.fw"), rows)).all()


def test_many_columns_share_one_warning():
    seen, new = (
        pl.DataFrame({f"c{at}": pair * 60 for at in range(99)}) for pair in (["a", "b"], ["c", "d"])
    )
    model = fw.FMClassifier(2, max_epochs=1).fit(seen, [0, 1] * 60)
    with pytest.warns(UserWarning, match="and 88 more") as caught:
        model.predict(new)
    assert len(caught) == 1


def test_amounts_as_classes_are_pointed_out():
    X, model = np.arange(12_000.0)[:, None] + 0.5, fw.ForestClassifier(1, max_depth=1)
    with pytest.warns(UserWarning, match="egress"):
        model.fit(X, X[:, 0].astype(int) // 4 * 50)
    with warnings.catch_warnings(action="error"):
        model.fit(X, X[:, 0].astype(int) % 300)
