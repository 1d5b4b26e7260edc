"""C programs, compiled against the header, get Python's answers."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import golden
import numpy as np
import polars as pl
import pytest
from service import as_text, saved

import factorwood as fw

ROOT = Path(__file__).parents[3]
COMPILER = os.environ.get("CC", "cc")
FLAGS = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-pthread"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def compiled(built, tmp_path_factory):
    if not shutil.which(COMPILER):
        pytest.skip("there is no C compiler")
    library = Path(built("factorwood_c")).parent
    linking = [f"-I{ROOT}/rust/capi", f"-L{library}", f"-Wl,-rpath,{library}", "-lfactorwood_c"]

    def compiled(source):
        program = tmp_path_factory.mktemp("c") / source.stem
        subprocess.run([COMPILER, *FLAGS, source, "-o", program, *linking], check=True)
        return lambda *arguments, **options: subprocess.run(
            [program, *arguments], stdout=subprocess.PIPE, encoding="utf-8", check=True, **options
        ).stdout.splitlines()

    return compiled


@pytest.fixture(scope="module")
def ask(compiled):
    run = compiled(ROOT / "tests/c/ask.c")
    return lambda name, *arguments: run(golden.FOLDER / f"{name}.fw", *map(str, arguments))


def arguments_of(row):
    """A number follows `#`, and text `=`. A list repeats its column."""
    for column, cell in row.items():
        for item in (cell or [None]) if isinstance(cell, list) else [cell]:
            item = float("nan") if item is None else item
            yield from [column, f"#{item}" if type(item) in (int, float) else f"={as_text(item)}"]
    yield ";"


@pytest.mark.parametrize("name", golden.EXAMPLES)
def test_scores(ask, name):
    _, model, rows = saved(name)
    for context in [{}, dict(list(rows[0].items())[::2])]:
        own = [{key: cell for key, cell in row.items() if key not in context} for row in rows]
        found = ask(name, "score", *(word for row in [context, *own] for word in arguments_of(row)))
        expected = golden.score(model, [context | row for row in own])
        np.testing.assert_allclose(np.array(found, float), expected.ravel(), rtol=1e-5, atol=1e-6)
    assert json.loads(*ask(name, "describe"))["kind"] == model._fitted.kind


def test_lists(ask):
    recommender, ratings = saved("recommender")[1], saved("rsvd")[1]
    for arguments, frame in [
        (("recommender", "recommend", "u1"), recommender.recommend("u1", 5)),
        (("recommender", "recommend", "nobody"), recommender.recommend("nobody", 5)),
        (("recommender", "history", 4, 7), recommender.recommend_for([4, 7], 5)),
        (("recommender", "similar", 4), recommender.similar_items(4, 5)),
        (("rsvd", "similar", 4), ratings.similar_items(4, 5)),
        (
            ("rsvd", "among", "u1", 2, 1, 3, 5),
            ratings.recommend("u1", 5, exclude_seen=False, candidates=[2, 1, 3, 5], exclude=[2]),
        ),
    ]:
        items, scores = zip(*(line.split() for line in ask(*arguments)), strict=True)
        assert list(map(int, items)) == frame[:, frame.columns.index("score") - 1].to_list()
        np.testing.assert_allclose(np.array(scores, float), frame["score"], rtol=1e-5)


def test_failures_and_threads(compiled):
    run = compiled(ROOT / "tests/c/failures.c")
    assert run(golden.FOLDER / "rsvd.fw", golden.FOLDER / "fm.fw", __file__) == ["ok"]


def test_the_manuals_program(compiled, tmp_path, monkeypatch):
    page = (ROOT / "docs/c-interface.md").read_text()
    monkeypatch.chdir(tmp_path)
    code = dict(re.findall(r"^```(\S*)\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
    exec(code["python"], {})
    (tmp_path / "score.c").write_text(code["c"])
    lines = compiled(tmp_path / "score.c")()
    rows = pl.DataFrame({"user": "a7", "ad": ["b3", "b9"], "slot": "c1"})
    expected = fw.load("clicks.fw").predict_proba(rows)[:, 1]
    np.testing.assert_allclose([float(line.split()[-1]) for line in lines], expected, rtol=1e-4)
