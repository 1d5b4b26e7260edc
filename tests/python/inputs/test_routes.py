"""A cell has one meaning: a row gets the same scores however it reaches a model."""

import copy
import datetime as dt
import json
import subprocess

import mutate
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from models import MODELS, each, is_rating_model, scores
from sklearn.base import clone, is_classifier

import factorwood as fw

ROWS = 60
START = dt.datetime(2024, 2, 27)
SWAPPED = str.maketrans(".,", ",.")


def decimal(text, dialect):
    return text.translate(SWAPPED) if dialect["comma"] else text


# For each sort of column: its name, and for the number `k` its cell and the value that this means.
# Row 0 has k = 1, whose amount shows the decimal mark; other amounts, such as 1.250, may not.
COLUMNS = {
    "amount": lambda k, d: (decimal(f"{k / 8 if k > 1 else 0.5:.3f}", d), k / 8 if k > 1 else 0.5),
    "total": lambda k, d: (decimal(f"{k * 700 + (k == 1) / 2:,g}", d), k * 700 + (k == 1) / 2),
    "count": lambda k, d: (str(k - 5).replace("-", d["minus"]), k - 5),
    "user": lambda k, d: (str(k) + decimal(d["id_tail"], d), k),
    "item_id": lambda k, d: (f"{k:05}", f"{k:05}"),
    "version": lambda k, d: (["1.1", "beta", "1.10"][k % 3],) * 2,
    "town": lambda k, d: (["Köln", "São Paulo", "NA", "a, b", 'the "Hague"'][k % 5],) * 2,
    "open": lambda k, d: (d["case"](str(k % 2 == 0)), k % 2 == 0),
    "day": lambda k, d: ((day := START.date() + dt.timedelta(k)).isoformat(), day),
    "at": lambda k, d: ((at := START + dt.timedelta(hours=k)).strftime(d["instant"]), at),
    "clock": lambda k, d: ((clock := dt.time(k, 30, 5)).isoformat(), clock),
}
# The columns in which a word stands for a missing value.
TYPED = ("amount", "total", "count", "user", "open", "day", "at", "clock")

DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from([",", ";", "\t", "|"]),
        "comma": st.booleans(),
        "missing": st.sampled_from(["", "NA", "\\N", "-", "<NA>", "null", "?"]),
        "padding": st.sampled_from(["", " "]),
        "minus": st.sampled_from(["-", "\u2212"]),
        "id_tail": st.sampled_from(["", ".0"]),
        "case": st.sampled_from([str, str.lower, str.upper]),
        "instant": st.sampled_from(
            ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S+00"]
        ),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "end": st.sampled_from(["\n", "\r\n"]),
    }
)


def table(names, dialect, seed, gaps):
    """The cells as text, and the values that they mean."""
    rng = np.random.default_rng(seed)
    cells, values = {}, {}
    for name in names:
        pairs = [COLUMNS[name](k, dialect) for k in [1, *rng.integers(1, 15, ROWS - 1).tolist()]]
        for row in rng.integers(1, ROWS, 5 * gaps):
            pairs[row] = (dialect["missing"] if name in TYPED else "", None)
        padding = [dialect["padding"] * (not set(cell) & set(',"')) for cell, _ in pairs]
        cells[name] = [pad + cell for pad, (cell, _) in zip(padding, pairs, strict=True)]
        values[name] = [value for _, value in pairs]
    return pl.DataFrame(cells), pl.DataFrame(values)


def save(cells, dialect, path):
    def quoted(cell):
        needs_quotes = set(cell) & {'"', dialect["separator"]}
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    lines = [dialect["separator"].join(map(quoted, row)) for row in [cells.columns, *cells.rows()]]
    path.write_bytes("".join(line + dialect["end"] for line in lines).encode(dialect["encoding"]))
    return path


def from_rust(program, model, rows, folder):
    """The scores of `Model::score_row`."""
    model.save(folder / "model.fw")
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    ended = subprocess.run(
        [program, folder / "model.fw"], input=lines, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    return np.array([json.loads(line) for line in ended.stdout.splitlines()])


@each(MODELS)
@pytest.mark.filterwarnings("error")
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    names=st.lists(st.sampled_from(list(COLUMNS)), min_size=4, unique=True),
    dialect=DIALECTS,
    seed=st.integers(0, 99),
)
def test_every_route_gives_the_same_scores(model, built, tmp_path, names, dialect, seed):
    rates = is_rating_model(model)
    cells, values = table(["user", "item_id"] if rates else names, dialect, seed, gaps=not rates)
    y = np.random.default_rng(seed).integers(1, 30, ROWS) / 8
    y = np.where(y > 2, "yes", "no") if is_classifier(model) else np.r_[0.5, y[1:]]
    written = y if is_classifier(model) else [decimal(f"{value:.3f}", dialect) for value in y]
    cells, values = cells.with_columns(y=pl.Series(written)), values.with_columns(y=y)
    path = save(cells, dialect, tmp_path / "table.csv")
    save(cells, dialect | {"encoding": "utf-8"}, plain := tmp_path / "plain.csv")
    separator = dialect["separator"]
    routes = {
        "path": path,
        "scan": fw.scan(path, separator=separator),
        "read": fw.read(path),
        "values": values,
        "pandas values": values.to_pandas(),
        "text": cells,
        "polars' text": pl.scan_csv(plain, separator=separator, infer_schema=False),
        "pandas' text": pd.read_csv(plain, sep=separator, dtype=str, keep_default_na=False),
    }

    fitted = clone(model).fit(path, "y")
    expected = scores(fitted, values)
    assert np.array_equal(scores(clone(model).fit(values, "y"), values), expected)
    for name, X in routes.items():
        assert np.array_equal(scores(fitted, X), expected), name
    for row in (seed % ROWS, ROWS - 1):
        alone = save(cells[row], dialect, tmp_path / "alone.csv")
        np.testing.assert_allclose(scores(fitted, alone), expected[[row]], rtol=1e-5, atol=1e-6)
    served = from_rust(built("score"), fitted, cells.to_dicts(), tmp_path)
    np.testing.assert_allclose(served, expected, rtol=1e-5, atol=1e-6)

    if hasattr(fitted, "partial_fit"):
        updated = scores(copy.deepcopy(fitted).partial_fit(values, "y"), values)
        for name, X in routes.items():
            assert np.array_equal(scores(copy.deepcopy(fitted).partial_fit(X, "y"), X), updated), (
                name
            )


def test_rust_trains_the_model_that_python_does(built, tmp_path):
    dialect = {
        **{"separator": ";", "comma": True, "missing": "NA", "padding": " ", "minus": "-"},
        **{"id_tail": ".0", "case": str.upper, "instant": "%Y-%m-%d %H:%M"},
        **{"encoding": "cp1252", "end": "\r\n"},
    }
    cells = pl.concat(table(COLUMNS, dialect, seed, gaps=True)[0] for seed in range(20))
    cells = cells.with_columns(label=pl.col("town").str.contains("a").cast(pl.Int8).cast(pl.String))
    path = save(cells, dialect, tmp_path / "raw.csv")
    subprocess.run([built("train_csv"), path, "label", tmp_path / "rust.fw"], check=True)
    fw.FMClassifier(random_state=0).fit(path, "label").save(tmp_path / "python.fw")

    ours, theirs = (
        mutate.unpack((tmp_path / f"{by}.fw").read_bytes()) for by in ("rust", "python")
    )
    del theirs[0]["entries"]["python"]
    assert ours[0]["entries"] == theirs[0]["entries"]
    np.testing.assert_equal(ours[1], theirs[1])
    assert fw.load(tmp_path / "rust.fw").score(path, "label") == 1


def forest(**params):
    return fw.ForestClassifier(10, random_state=0, **params)


def test_the_decimal_mark_comes_from_the_model(write):
    model = forest().fit(write("shop;price;y\n" + "a;1,25;0\na;1250,5;1\n" * 50), "y")
    assert model.predict(write("shop;price\na;1.250\n")).tolist() == [1]
    assert model.predict(write("shop;price\na;1,250\n")).tolist() == [0]
    # These cells contradict the model, so its mark may be wrong for 1.250.
    mixed = write("shop;price\na;1.250\na;2.5\n")
    with pytest.raises(
        ValueError, match=r'line 3: column "price" has "2.5", but the model.*decimal='
    ):
        model.predict(mixed)
    assert model.predict(fw.scan(mixed, decimal=".")).tolist() == [0, 0]
    # Another separator shows that the file was saved in another way.
    assert model.predict(write("shop,price\na,1.250\n")).tolist() == [0]


def test_numbers_as_text_in_a_frame_settle_their_mark():
    cells = pl.DataFrame({"price": ["1,25", "1.250"] * 50, "y": [0, 1] * 50})
    model = forest(numeric=["price"]).fit(cells, "y")
    assert model.predict(pl.DataFrame({"price": [1.25, 1250.0]})).tolist() == [0, 1]


def test_a_plain_file_and_its_frame_give_one_model_file(tmp_path):
    dialect = {"comma": False, "missing": "", "padding": "", "minus": "-", "case": str}
    _, values = table(["amount", "count", "town", "open", "day"], dialect, seed=0, gaps=True)
    values.with_columns(y=pl.int_range(ROWS)).write_csv(tmp_path / "t.csv")
    for name, X in [("path", tmp_path / "t.csv"), ("frame", fw.read(tmp_path / "t.csv"))]:
        fw.ForestRegressor(3, random_state=0).fit(X, "y").save(tmp_path / name)
    assert (tmp_path / "path").read_bytes() == (tmp_path / "frame").read_bytes()


def test_a_comma_that_nothing_settles_is_refused(write):
    model = forest().fit(write("price;y\n" + "1;0\n1250;1\n" * 50), "y")
    with pytest.raises(ValueError, match=r'"1,250".*may be decimal or may group thousands'):
        model.predict(pl.DataFrame({"price": ["1,250"]}))


def test_words_listed_as_missing_are_stored(write, built, tmp_path):
    path = write(
        "depth,soil,y\n" + "-999,clay,1\n-500,clay,0\n5,void,1\n5,sand,0\nvoid,sand,1\n" * 30
    )
    model = forest().fit(fw.scan(path, missing=["-999", "void"]), "y")
    gaps = pl.DataFrame(
        {"depth": [None, -500, 5, 5, None], "soil": ["clay"] * 2 + [None] + ["sand"] * 2}
    )
    expected = model.predict_proba(gaps)
    assert expected.argmax(axis=1).tolist() == [1, 0, 1, 0, 1]
    cells = pl.read_csv(path, infer_schema=False)
    for X in (path, fw.scan(path), cells, gaps.fill_null(-999)):
        assert np.array_equal(model.predict_proba(X)[:5], expected)
    assert np.array_equal(
        from_rust(built("score"), model, cells[:5].to_dicts(), tmp_path), expected
    )


@pytest.mark.parametrize("params", [{}, {"hash_buckets": 1000}])
@pytest.mark.parametrize("cell", ["None", " clay ", "a long name with padding "])
@pytest.mark.parametrize("fit_by_path", [True, False])
def test_a_path_and_pandas_agree(write, cell, fit_by_path, params):
    path = write("soil,user,y\n" + f"{cell},1.0,1\nsand,NA,0\nsand,2.0,0\nsilt,3.0,0\n" * 50)
    frames = [pd.read_csv(path), pd.read_csv(path, dtype=str), fw.read(path)]
    for X in [path] if fit_by_path else [frames[0], frames[2]]:
        model = fw.FMClassifier(4, random_state=0, **params).fit(X, "y")
        for frame in frames:
            assert np.array_equal(model.predict_proba(frame), model.predict_proba(path))


@pytest.mark.parametrize("fit_by_path", [True, False])
def test_spaces_around_a_name_do_not_count(write, built, tmp_path, fit_by_path):
    path = write("soil, depth, y\n" + "clay, 1.5, 0\nclay, 2.5, 1\n" * 50)
    frame = pd.read_csv(path)
    model = forest().fit(path if fit_by_path else frame, "y")
    for X in (path, frame, pl.scan_csv(path, infer_schema=False)):
        assert model.predict(X)[:2].tolist() == [0, 1]
    assert model.score(path, "y") == model.score(frame, "y") == 1
    rows = [{"soil": "clay", name: "2.5"} for name in ("depth", " depth")]
    assert from_rust(built("score"), model, rows, tmp_path).tolist() == [[0, 1]] * 2


def test_a_column_that_the_model_does_not_read_is_not_typed(write):
    model = forest().fit(write("depth\ty\n" + "1.5\t0\n2.5\t1\n" * 50), "y")
    rows = "2\t1,250\t1\n" + "1\t7\t1\n" * 200 + "3\t7\toops\n"
    assert model.predict(write("depth\tcost\tcount\n" + rows))[-2:].tolist() == [0, 1]


def test_codes_that_a_frames_reader_made_numbers_or_dates_of(write):
    path = write(
        "zip,day,y\n" + "02134,2024-01-05,1\n10001,2024-01-06,0\n00501,2024-01-07,0\n" * 50
    )
    model = fw.FMClassifier(4, categorical=["day"], random_state=0).fit(path, "y")
    typed = pl.read_csv(path, try_parse_dates=True)
    assert typed.row(0)[:2] == (2134, dt.date(2024, 1, 5))
    assert np.array_equal(model.predict_proba(typed), model.predict_proba(path))


def test_ids_are_found_in_any_spelling_and_returned_as_written():
    ratings = pl.DataFrame({"user": ["33", "33", "34"], "item": ["tea ", "jam ", "rye "]})
    model = fw.RSVD(random_state=0).fit(ratings, [5, 4, 3])
    for user in ("33", "33.0", " 33", 33.0):
        assert model.recommend([user], candidates=["rye", "tea"])["item"].to_list() == ["rye "]
