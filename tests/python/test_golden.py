"""Model files from earlier releases open, and score as they did. `golden.py` writes them."""

import json

import golden
import numpy as np
import pytest

import factorwood as fw
from factorwood._registry import KINDS

FILES = sorted(golden.FOLDER.glob("*.fw"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_scores_have_not_changed(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model, rows = fw.load(path), expected["rows"]
    # Another processor adds 32-bit floats in another order.
    np.testing.assert_allclose(golden.score(model, rows), expected["scores"], rtol=1e-4, atol=1e-5)
    if "recommended" in expected:
        assert golden.recommended(model) == expected["recommended"]

    model.save(tmp_path / "again")
    assert np.array_equal(
        golden.score(fw.load(tmp_path / "again"), rows), golden.score(model, rows)
    )
    if path.stem.endswith("-resumable"):
        before = golden.score(model, rows)
        y = model.predict(golden.as_input(model, rows))
        after = golden.score(model.partial_fit(golden.as_input(model, rows), y[::-1]), rows)
        assert np.isfinite(after).all()
        assert not np.array_equal(after, before)


def test_every_kind_has_a_file():
    assert {path.stem for path in FILES} >= set(golden.EXAMPLES), "run tests/python/golden.py"
    assert {fw.load(path)._fitted.kind for path in FILES} == set(KINDS)
