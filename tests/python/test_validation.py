"""Holding rows out by time or by group."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import clone

import factorwood as fw
from factorwood._cli.describe import held_out_score

FM = fw.FMRegressor(rank=4, random_state=0)
DEEP = fw.DeepForestRegressor(n_estimators=20, max_levels=2, random_state=0)
NETWORKS = [
    FM,
    fw.FFMRegressor(random_state=0),
    fw.WideDeepRegressor(hidden_layers=(16,), random_state=0),
    fw.DeepFMRegressor(hidden_layers=(16,), random_state=0),
]
ROWS = 2000


def name(model):
    return type(model).__name__


def by(model, column, **params):
    return clone(model).set_params(validate_by=column, **params)


def described(model):
    return held_out_score(model).partition(" (")[2][:-1]


def score(model):
    return float(held_out_score(model).split()[1])


def sales():
    """100 days of 20 rows, shuffled. In the last ten days the target is higher by 5."""
    rng = np.random.default_rng(0)
    day, price = rng.permutation(ROWS) // 20, rng.normal(size=ROWS).round(3)
    sold = (price + 5 * (day >= 90) + 0.1 * rng.normal(size=ROWS)).round(3)
    when = np.datetime64("2024-01-01") + day
    return pl.DataFrame({"when": when, "price": price, "new": day >= 90, "sold": sold})


def visits():
    """200 customers of 10 rows. Each has a level of its own, which says nothing about others."""
    rng = np.random.default_rng(0)
    who = rng.permutation(ROWS) // 10
    spent = (rng.normal(size=200)[who] + 0.1 * rng.normal(size=ROWS)).round(3)
    names = [f"c{number}" for number in who]
    return pl.DataFrame({"customer": names, "age": rng.random(200)[who].round(4), "spent": spent})


@pytest.mark.parametrize("model", [*NETWORKS, DEEP], ids=name)
def test_the_latest_rows_are_held_out_and_then_learned(model):
    rows = sales()
    fitted = by(model, "when", ignore=["when"]).fit(rows, "sold")
    assert described(fitted) == 'the latest 10 % by "when"'
    assert score(fitted) < -5 if model is DEEP else score(fitted) > 2.5
    latest = rows.filter("new")
    error = fitted.predict(latest.drop("when")) - latest["sold"].to_numpy()
    assert abs(error.mean()) < 0.4


@pytest.mark.parametrize(
    "model", [*NETWORKS, DEEP, clone(DEEP).set_params(cv=3)], ids=lambda model: name(model)
)
def test_groups_stay_together(model):
    rows = visits()
    flattered, honest = (by(model, c).fit(rows, "spent") for c in (None, "customer"))
    assert 'groups of "customer"' in described(honest)
    if isinstance(model, fw.DeepForestRegressor):
        assert score(honest) < 0.1 < 0.9 < score(flattered)
    else:
        assert score(flattered) < 0.4 < 0.7 < score(honest)


@pytest.mark.parametrize("ignored", [False, True])
@pytest.mark.parametrize(("rows", "column"), [(sales(), "when"), (visits(), "customer")])
def test_every_route_gives_one_model(rows, column, ignored, tmp_path):
    rows.write_csv(tmp_path / "rows.csv")
    parts = pl.concat([part.lazy() for part in rows.iter_slices(333)])
    model, target = by(FM, column, ignore=[column] * ignored), rows.columns[-1]
    first, *others = (
        clone(model).fit(X, target) for X in (rows, tmp_path / "rows.csv", parts, rows.to_pandas())
    )
    for other in others:
        assert described(other) == described(first)
        np.testing.assert_array_equal(other.predict(rows), first.predict(rows))


@pytest.mark.parametrize(
    ("column", "values", "is_time"),
    [
        ("timestamp", lambda day: day, True),
        ("createdAt", lambda day: 1.7e18 + day * 8.64e13, True),
        ("order_year", lambda day: 1900 + day, True),
        ("column_4", lambda day: 900_000_000 + day * 86_400, True),
        ("sent", lambda day: 1_700_000_000_000 + day * 86_400_000, True),
        ("sent", lambda day: (day - 50).astype("datetime64[D]").astype("datetime64[ms]"), True),
        ("shop_id", lambda day: 1_700_000_000 + day, False),
        ("shop_id", lambda day: 2**62 + day, False),
        ("batch", lambda day: day, False),
        ("day", lambda day: [f"d{number}" for number in day], False),
    ],
)
def test_which_columns_are_times(column, values, is_time):
    rows = sales()
    day = (rows["when"].to_numpy() - np.datetime64("2024-01-01")).astype(np.int64)
    rows = rows.drop("when").with_columns(pl.Series(column, values(day)))
    fitted = by(FM, column, ignore=[column]).fit(rows, "sold")
    words = "the latest 10 % by" if is_time else "10 % of the rows, in groups of"
    assert described(fitted) == f'{words} "{column}"'
    assert (score(fitted) > 2.5) == is_time


@pytest.mark.parametrize("option", ["ignore", "categorical", "numeric"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%d %b %Y"])
def test_dates_as_text(form, option, write):
    rows = sales().with_columns(pl.col("when").dt.strftime(form))
    for X in (rows, rows.lazy(), write(rows.write_csv())):
        fitted = by(FM, "when", **{option: ["when"]}).fit(X, "sold")
        assert described(fitted) == 'the latest 10 % by "when"'
        assert score(fitted) > 2.5


def test_dates_in_doubt_are_not_taken_for_groups():
    rows = sales().filter(pl.col("when").dt.day() <= 12)
    rows = rows.with_columns(pl.col("when").dt.strftime("%d/%m/%Y"))
    with pytest.raises(ValueError, match=r"validate_by: .*date_format="):
        by(FM, "when", ignore=["when"]).fit(rows, "sold")
    fitted = by(FM, "when", ignore=["when"], date_format="%d/%m/%Y").fit(rows, "sold")
    assert described(fitted).startswith("the latest")


def test_a_column_of_a_matrix_by_position():
    rows = visits()
    X = np.column_stack([rows["age"], rows["customer"].str.slice(1).cast(float)])
    fitted = by(DEEP, 1).fit(X, rows["spent"])
    assert described(fitted) == 'out of bag, in groups of "x1"'
    assert score(fitted) < 0.1


def test_an_instant_or_a_group_is_never_cut():
    rows = sales()
    late = rows.with_columns(year=pl.Series([2020] * 1400 + [2021] * 600))
    assert described(by(FM, "year").fit(late, "sold")) == 'the latest 30 % by "year"'
    uneven = rows.with_columns(site=pl.Series(["big"] * 1900 + ["small"] * 100))
    for seed in range(4):
        fitted = by(FM, "site", random_state=seed).fit(uneven, "sold")
        assert described(fitted) == '5 % of the rows, in groups of "site"'


def test_missing_values():
    rows = sales().with_columns(when=pl.when(~pl.col("new")).then("when"))
    assert score(by(FM, "when", ignore=["when"]).fit(rows, "sold")) < 1  # they are never held out
    rows = visits().with_columns(customer=pl.when(pl.col("age") < 0.05).then("customer"))
    assert described(by(FM, "customer").fit(rows, "spent")).startswith("10 % of the rows")


def test_a_column_that_is_dropped_as_a_row_id():
    rows = visits().with_columns(visit=pl.format("v{}", pl.int_range(ROWS)))
    with pytest.warns(UserWarning, match="row id"):
        fitted = by(FM, "visit").fit(rows, "spent")
    assert score(fitted) < 0.4
    assert fitted.predict(rows.drop("visit")).shape == (ROWS,)


def test_eval_set_wins():
    rows = sales()
    valid = (rows.head(200).drop("when"), "sold")
    a, b = (by(FM, c, ignore=["when"]).fit(rows, "sold", eval_set=valid) for c in (None, "when"))
    np.testing.assert_array_equal(a.predict(rows), b.predict(rows))


def test_partial_fit_needs_the_column_only_at_first(tmp_path):
    rows = sales()
    model = by(FM, "when", ignore=["when"])
    model.partial_fit(rows.filter(pl.col("when") == rows["when"][0]), "sold")
    model.save(tmp_path / "m.fw", resumable=True)
    model = fw.load(tmp_path / "m.fw").partial_fit(rows.drop("when"), "sold")
    assert model.validate_by == "when"
    assert len(model.history_) == 2


def test_the_score_is_saved(tmp_path):
    for model in (FM, DEEP):
        fitted = by(model, "when").fit(sales(), "sold")
        fitted.save(tmp_path / "m.fw")
        assert score(fw.load(tmp_path / "m.fw")) == score(fitted)


@pytest.mark.parametrize("model", [FM, DEEP], ids=name)
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("custmer", 'validate_by: there is no column "custmer"; the nearest names are "customer"'),
        ("spent", "can't be the target"),
        ("one", 'column "one" has only one distinct value'),
        ("none", 'column "none" has only missing values'),
        ("tags", "a column of single values"),
    ],
)
def test_refusals(model, column, message):
    none = pl.lit(None, pl.String)
    rows = visits().with_columns(one=pl.lit("a"), none=none, tags=pl.concat_list("customer"))
    with pytest.raises(ValueError, match=message):
        by(model, column).fit(rows, "spent")


def test_more_folds_than_groups_and_a_sparse_matrix():
    rows = sales()
    with pytest.raises(ValueError, match="cv must be at most the 2 distinct values"):
        by(DEEP, "new", cv=3).fit(rows, "sold")
    with pytest.raises(ValueError, match="validate_by must be unset for a sparse matrix"):
        by(FM, 0).fit(scipy.sparse.eye(ROWS), rows["sold"])


def test_a_forest_leaves_groups_and_periods_out_of_bag():
    forest = fw.ForestRegressor(20, oob_score=True, random_state=0)
    assert by(forest, "customer").fit(visits(), "spent").oob_score_ < 0.1
    assert described(by(forest, "when").fit(sales(), "sold")) == 'out of bag, in periods of "when"'


def test_the_whole_stream_settles_the_order_of_an_ignored_date(write):
    rows = sales().sort("when").with_columns(pl.col("when").dt.strftime("%d/%m/%Y"))
    parts = pl.concat([part.lazy() for part in rows.iter_slices(100)])
    for X in (parts, write(rows.write_csv())):
        assert described(by(FM, "when", ignore=["when"]).fit(X, "sold")).startswith("the latest")


@pytest.mark.parametrize(
    "model",
    [fw.PMF(), fw.RSVD(), fw.ACCAMS(), fw.AWMF(), fw.MRMF(), fw.MRMF(covariates="counts")],
    ids=name,
)
def test_a_timestamp_beside_ratings(model, write):
    rows = fw.datasets.make_ratings(ROWS).with_columns(timestamp=10**9 + pl.int_range(ROWS))
    rows = rows.with_columns(pl.col("rating") + 4 * (pl.int_range(ROWS) >= 1800))
    rows = rows.select("timestamp", pl.exclude("timestamp")).sample(
        fraction=1, shuffle=True, seed=0
    )
    model = by(model, "timestamp", random_state=0)
    a, b = (clone(model).fit(X, "rating") for X in (rows, write(rows.write_csv())))
    assert described(a) == 'the latest 10 % by "timestamp"'
    assert score(a) > 3
    np.testing.assert_allclose(b.predict(rows.drop("timestamp")), a.predict(rows), atol=1e-4)


def test_ratings_by_user_and_by_a_misspelt_column():
    rows = fw.datasets.make_ratings(ROWS)
    assert 'groups of "user"' in described(fw.RSVD(validate_by="user").fit(rows, "rating"))
    with pytest.raises(ValueError, match="no column 'usr'"):
        fw.RSVD(validate_by="usr").fit(rows, "rating")
