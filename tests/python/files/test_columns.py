"""The whole of a column decides its type."""

import datetime as dt
import math

import polars as pl
import pytest

from factorwood._files import open_file

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def column(read_text):
    def column(cells, name="x", separator=";", **options):
        lines = [f"{name}{separator}other", *(f"{cell}{separator}k" for cell in cells)]
        return read_text("\n".join(lines), **options)[name]

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "-0,25", "3"], [1.5, -0.25, 3]),
        (["1,250", "3,125"], [1.25, 3.125]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1 234,5", "1\u00a0000"], [1234.5, 1000]),
        (["1'234.5", "\u22122"], [1234.5, -2]),
        (["1.250", "3.125"], [1.25, 3.125]),
        (["1e-3", "1,5E+02"], [0.001, 150]),
        ([".5", "5.", "+2", "-inf"], [0.5, 5, 2, -math.inf]),
        (["0.1234567890123456789", "1e308"], [0.1234567890123456789, 1e308]),
        (["2,5", "NA", "?", "null", "", "NaN", "#N/A"], [2.5] + [None] * 6),
        (["1"] * 500 + ["2.5"], [1] * 500 + [2.5]),
        ([""] * 500 + ["2.5"], [None] * 500 + [2.5]),
    ],
)
def test_floats(column, cells, values):
    found = column(cells)
    assert found.dtype == pl.Float64
    assert found.to_list() == values


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", '"3"', " 4 "], [1, None, 3, 4]),
        ([str(2**63 - 1), str(-(2**63))], [2**63 - 1, -(2**63)]),
        (["1.234.567", "1.000", "12"], [1234567, 1000, 12]),
    ],
)
def test_integers(column, cells, values):
    found = column(cells)
    assert found.dtype == pl.Int64
    assert found.to_list() == values


def test_other_columns_show_the_decimal_mark(read_text):
    assert read_text("a;b\n1.234;2,5\n12;1\n")["a"].to_list() == [1234, 12]
    assert read_text("a;b\n1.234;2.5\n12;1\n")["a"].to_list() == [1.234, 12]
    assert read_text('a,b\n"1,234",1\n12,1\n')["a"].to_list() == [1234, 12]


@pytest.mark.parametrize(("separator", "mark"), [("\t", ","), (";", ".")])
def test_a_mark_that_may_be_either_is_not_guessed(column, separator, mark):
    cells = ["987", f"1{mark}234"]
    with pytest.raises(ValueError, match=r'line 3: column "x" has "1.234".*decimal='):
        column(cells, separator=separator)
    assert column(cells, separator=separator, decimal=mark).to_list() == [987, 1.234]


def test_two_decimal_marks_in_one_column(column):
    with pytest.raises(ValueError, match=r'line 4: column "x" has "2,5", but line 2 has "1.5"'):
        column(["1.5", "2", "2,5"])


@pytest.mark.parametrize(
    "cells",
    [
        ["FR", "NA", "null", "?"],
        ["007", "07", "7", "7.0", "NA"],
        [str(2**64), str(2**64 + 1), "1"],
        [str(2**63), "1"],
        [str(1_000_000_000 + i) for i in range(500)] + ["156389016X"],
        [str(10_000 + i) for i in range(500)] + ["T8H1N"],
        ["12345678", "68e10123", "68fd1e64"],
        ["1", "2", "more"],
    ],
)
def test_text_is_returned_as_written(column, cells):
    assert column(cells).to_list() == cells


@pytest.mark.parametrize("name", ["user", "item_id", "movieId", "zip"])
def test_columns_named_like_ids_are_text(column, name):
    assert column(["1"] * 500 + ["guest"], name).to_list() == ["1"] * 500 + ["guest"]
    assert column(["7", "7.0", "NA"], name).to_list() == ["7", "7", None]
    assert column(["7", "8"], name, numeric=[name]).to_list() == [7, 8]


@pytest.mark.parametrize("spelling", ["1,005", "1.005", "1\u00a0005", "1005.0"])
def test_ids_that_a_spreadsheet_took_for_numbers(column, spelling):
    assert column(["987", spelling], "item").to_list() == ["987", "1005"]
    assert column(["987", spelling], "item", text=["item"]).to_list() == ["987", spelling]


def test_ids_that_a_spreadsheet_rounded(column):
    with pytest.raises(ValueError, match=r"line 3: .* rounds a long id"):
        column(["987", "1.23457E+15"], "item")


def test_stray_cells_among_dates_and_numbers(column, write):
    with pytest.raises(ValueError, match='line 202: column "x" has "Total", among dates'):
        column(["2024-03-01"] * 200 + ["Total"])
    with pytest.raises(ValueError, match='line 202: column "x" has "#DIV/0!", among numbers'):
        column(["1"] * 200 + ["#DIV/0!"])
    with pytest.raises(ValueError, match='line 2: column "a" has "45498", which is not a date'):
        open_file(write("a,b\n45498,1\n"), {"a": "time"})


def test_a_late_block_can_decide(column):
    assert column(["7"] * 400_000 + ["07"]).n_unique() == 2


def test_stray_words_are_an_error_with_three_remedies(column):
    cells = ["1"] * 150 + ["unknown"] + ["2"] * 50
    with pytest.raises(ValueError, match=r'line 152: column "x" has "unknown", among numbers'):
        column(cells)
    assert column(cells, missing=["unknown"]).null_count() == 1
    assert column(cells, text=["x"]).to_list() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["1"] * 30 + ["oops"],
        ["2.5"] * 300 + ["3kg"],
        ["$5", "$12"],
        ["1", "2-"],
        ["01/02/2024"],
        ["1"] * 200 + ["about 2"],
    ],
)
def test_numbers_that_are_read_as_text_get_a_warning(column, cells):
    with pytest.warns(UserWarning, match=r'line \d+: column "x" has .* read as text'):
        assert column(cells).to_list() == cells


def test_booleans_dates_and_times(column):
    assert column(["true", "FALSE", ""]).to_list() == [True, False, None]
    assert column(["1969-12-31", "NA"]).to_list() == [dt.date(1969, 12, 31), None]
    assert column(["12:30:05.25"]).to_list() == [dt.time(12, 30, 5, 250_000)]
    assert column(["2024-02-29", "2024-03-01 12:30:01.5"]).to_list() == [
        dt.datetime(2024, 2, 29),
        dt.datetime(2024, 3, 1, 12, 30, 1, 500_000),
    ]
    noon = dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)
    assert column(["2024-03-01T12:00Z", "2024-03-01T13:30:00+01:30"]).to_list() == [noon, noon]


def test_row_numbers_from_pandas_are_ids(read_text):
    assert read_text(",x\n0,5\n1,6\n")["column_1"].to_list() == ["0", "1"]


def test_roles_override_what_a_column_looks_like(write):
    path = write("a,b,c,d\n7.0,7.0,TRUE,007\n")
    roles = {"a": "text", "b": "category", "c": "category", "d": "number", "absent": "text"}
    file = open_file(path, roles)
    assert next(file.frames()).row(0) == ("7.0", 7, True, 7)
    assert next(file.frames(["d", "c"], verbatim=True)).row(0) == ("007", "TRUE")
    versions = open_file(write("a,b\n1.1,1\n1.10,1\n"), {"a": "category"})
    assert next(versions.frames())["a"].to_list() == ["1.1", "1.10"]
    with pytest.raises(ValueError, match=r'line 3: column "a" has "5kg", which is not a number'):
        open_file(write("a,b\n1,1\n5kg,1\n"), {"a": "number"})
