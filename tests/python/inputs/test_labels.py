"""pandas columns that are labelled by integers or tuples."""

import numpy as np
import pandas as pd
import pytest
from models import MODELS, each, frame_for, scores
from sklearn.base import clone

import factorwood as fw

X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=[1, 2, 3])
Y = X[1] > 0


@each(MODELS)
@pytest.mark.parametrize(
    "label", [lambda at: 2020 - at, lambda at: ("mm", at)], ids=["int", "tuple"]
)
def test_the_same_labels_in_another_order(model, label, tmp_path):
    frame = frame_for(model, 200).to_pandas()
    y = frame.pop("y")
    frame.columns = pd.Index([label(at) for at in range(frame.shape[1])])
    model.fit(frame, y).save(tmp_path / "model")
    found = scores(fw.load(tmp_path / "model"), frame.iloc[:, ::-1])
    np.testing.assert_array_equal(found, scores(model, frame))


def test_later_rows_validation_rows_and_screening():
    model, turned = fw.FMClassifier(max_epochs=3, random_state=0), X.iloc[:, ::-1]
    a, b = (clone(model).fit(X, Y, eval_set=(x, Y)).partial_fit(x, Y) for x in (X, turned))
    assert a.history_.equals(b.history_)
    assert list(fw.FeatureScreener(max_features=1).fit(X, Y).transform(turned).columns) == [1]


@pytest.mark.filterwarnings("error")
def test_other_labels_are_matched_by_position():
    model = fw.FMClassifier(max_epochs=3).fit(X, Y)
    for other in (X.set_axis([0, 1, 2], axis=1), X.to_numpy()):
        np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(X))
    model.partial_fit(X.set_axis([0, 1, 2], axis=1), Y)
    np.testing.assert_array_equal(model.predict_proba(X[[3, 1, 2]]), model.predict_proba(X))


def test_default_labels_in_another_order_get_a_warning():
    plain = pd.DataFrame(X.to_numpy())
    with pytest.warns(UserWarning, match="another order"):
        fw.ForestClassifier(3).fit(plain, Y).predict(plain[[2, 1, 0]])
