"""The server gives Python's scores, explanations and lists, for every kind of model."""

from concurrent.futures import ThreadPoolExecutor

import golden
import numpy as np
import polars as pl
import pytest
from service import as_text, saved, serving

import factorwood as fw

CLOSE = {"rtol": 1e-5, "atol": 1e-6}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served"), saved("fm")[0]) as server:
        yield server


@pytest.fixture
def load(server):
    """Has the server take up a golden example, and gives its model and its rows."""

    def load(name):
        content, model, rows = saved(name)
        server.take_up(content)
        return model, rows

    return load


@pytest.mark.parametrize("name", golden.EXAMPLES)
def test_scores(server, load, name):
    model, rows = load(name)
    scores = golden.score(model, rows)
    picks = [np.random.default_rng(n).integers(len(rows), size=1 + n % 5) for n in range(24)]
    picks.append(np.arange(900) % len(rows))
    with ThreadPoolExecutor(8) as clients:
        bodies = [{"rows": [rows[at] for at in pick]} for pick in picks]
        answers = clients.map(lambda body: server.ask("/score", body), bodies)
    for pick, answer in zip(picks, answers, strict=True):
        np.testing.assert_allclose(answer["scores"], scores[pick], **CLOSE)

    cells = [{column: as_text(cell) for column, cell in row.items()} for row in rows]
    np.testing.assert_allclose(server.ask("/score", {"rows": cells})["scores"], scores, **CLOSE)

    context = dict(list(rows[0].items())[::2])
    own = [{column: cell for column, cell in row.items() if column not in context} for row in rows]
    found = server.ask("/score", {"context": context, "rows": own})["scores"]
    np.testing.assert_allclose(found, golden.score(model, [context | row for row in own]), **CLOSE)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("fm", None),
        ("fm-classes", "top"),
        ("boost", "low"),
        ("forest-covers", "mid"),
        ("boost-sparse", None),
        ("auto", "low"),
    ],
)
def test_explanations(server, load, name, label):
    model, rows = load(name)
    answer = server.ask("/explain", {"rows": rows} | ({"label": label} if label else {}))
    expected = model.contributions(golden.as_input(model, rows), label=label)
    np.testing.assert_allclose(answer["scores"], golden.score(model, rows), **CLOSE)
    if not isinstance(expected, pl.DataFrame):
        names = [f"x{at}" for at in range(model.n_features_in_)]
        expected = pl.DataFrame(expected.toarray(), [*names, "(bias)"], orient="row")
    for found, row in zip(answer["contributions"], expected.to_dicts(), strict=True):
        assert answer["bias"] == pytest.approx(row.pop("(bias)"))
        assert dict.fromkeys(row, 0) | found == pytest.approx(row, abs=1e-6)


def assert_lists(answer, *frames):
    for found, frame in zip(answer["lists"], frames, strict=True):
        item = frame.columns[frame.columns.index("score") - 1]
        assert [entry["item"] for entry in found] == frame[item].cast(str).to_list()
        np.testing.assert_allclose([entry["score"] for entry in found], frame["score"], **CLOSE)


@pytest.mark.parametrize("name", ["pmf", "rsvd", "accams", "awmf", "mrmf", "recommender-repeats"])
def test_lists(server, load, name):
    model, _ = load(name)
    users = ["u1", "nobody", "u2"]
    for options in [
        {},
        {"n": 3, "exclude_seen": False, "candidates": [1, 2, 3, 5], "exclude": [2]},
    ]:
        answer = server.ask("/recommend", {"users": users, **options})
        assert_lists(answer, *(model.recommend([user], **options) for user in users))
        assert answer["unknown"] == [1]
    answer = server.ask("/similar", {"items": [3, "4", 999], "n": 4})
    assert_lists(answer, *(model.similar_items([item], 4) for item in (3, 4, 999)))
    assert answer["unknown"] == [2]
    if isinstance(model, fw.Recommender):
        assert_lists(server.ask("/recommend", {"history": [4, 7]}), model.recommend_for([4, 7]))
    else:
        options = {"by": "rating", "exclude_seen": False}
        answer = server.ask("/recommend", {"users": ["u1"], **options})
        assert_lists(answer, model.recommend(["u1"], **options))


def test_what_a_model_cannot_do_is_refused(server, load):
    for name, path, body, message in [
        ("fm", "/recommend", {"users": ["u1"]}, "no lists"),
        ("fm-classes", "/explain", {"rows": []}, "`label` must be one of the classes"),
        ("pmf", "/recommend", {"history": [1]}, "history"),
        ("pmf", "/recommend", {"items": [1]}, "either `users` or `history`"),
        ("pmf", "/similar", {"items": [[1]]}, "flat list"),
        ("pmf", "/explain", {"rows": [{"user": "u1", "item": 1}]}, "contributions"),
    ]:
        load(name)
        status, answer = server.send(path, body)
        assert (status, message in answer["error"]) == (422, True), answer


def test_the_description(server, load):
    load("fm")
    model = server.ask("/model")
    assert (model["kind"], model["classes"]) == ("fm", ["low", "mid"])
    assert model["columns"][2] == {"name": "size", "kind": "number"}


def test_metrics_give_each_columns_shares_beside_trainings(server, tmp_path):
    odd = 'a "b"\\\n} 1'
    frame = pl.DataFrame({odd: ["x", "y"] * 50, "size": [1.0, 2.0, 3.0, None] * 25})
    fw.FMRegressor(2, max_epochs=1).fit(frame, np.arange(100.0)).save(tmp_path / "m.fw")
    server.take_up((tmp_path / "m.fw").read_bytes())
    before = server.metrics()
    rows = [{odd: cell, "size": None} for cell in ("x", "new", "newer", None)]
    scores = server.ask("/score", {"rows": rows})["scores"]
    server.ask("/score", {"context": {odd: "new"}, "rows": [{"size": 1}] * 4})
    server.send('/"unknown"')
    found = server.metrics()
    assert found["column_unseen_share", odd] == 6 / 8
    assert found["column_missing_share", odd] == 1 / 8
    assert found["column_missing_share", "size"] == 0.5
    assert found["column_training_missing_share", "size"] == 0.25
    assert found["column_training_unseen_share", odd] == 0
    assert found[("scored_rows_total",)] == 8
    assert found[("score_sum",)] > np.sum(scores)
    for key, more in [
        (("requests_total", "/score", "200"), 2),
        (("requests_total", "other", "404"), 1),
    ]:
        assert found[key] == before.get(key, 0) + more

    for _ in range(3):
        server.ask("/score", {"rows": [{odd: "x", "size": 1}] * 10_000})
    found = server.metrics()
    assert (found["column_unseen_share", odd], found["column_unseen_total", odd]) == (0, 6)
