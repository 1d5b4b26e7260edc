"""Dates and times as people write them, and what only looks like them."""

import datetime as dt

import polars as pl
import pytest

pytestmark = pytest.mark.filterwarnings("error")

DAYS = [dt.datetime(2023, 9, 3, 0, 5) + dt.timedelta(days=11 * k, hours=5 * k) for k in range(12)]


@pytest.fixture
def column(read_text):
    def column(cells, name="x", **options):
        return read_text("\n".join([f"{name};other", *(f"{c};k" for c in cells)]), **options)[name]

    return column


@pytest.mark.parametrize(
    "form",
    [
        *("%d %b %Y", "%-d %B %Y", "%b %d, %Y", "%B %-d %Y", "%d-%b-%y", "%d%b%Y", "%Y-%b-%d"),
        *("%a, %d %b %Y", "%A, %B %d, %Y", "%a %d/%m/%Y", "%d. %b. %Y", "%d\u00a0%b\u00a0%Y"),
        *("%Y/%m/%d", "%Y.%m.%d", "%Y-%-m-%-d", "%d.%m.%Y", "%-d.%-m.%Y", "%d/%m/%Y", "%d-%m-%Y"),
        *("%m/%d/%Y", "%-m/%-d/%y", "%d/%m/%y", "%d.%m.%y"),
    ],
)
def test_days(column, form):
    found = column([*(day.strftime(form) for day in DAYS), "NA", ""])
    assert found.dtype == pl.Date
    assert found.to_list() == [*(day.date() for day in DAYS), None, None]


@pytest.mark.parametrize(
    "form",
    [
        *("%-m/%-d/%Y %-I:%M:%S %p", "%m/%d/%y %-H:%M", "%d.%m.%Y, %H:%M", "%Y-%m-%d %I:%M%p"),
        *("%b %-d, %Y at %-I:%M\u202f%p", "%a %b %e %H:%M:%S %Y", "%d%b%Y:%H:%M:%S.%f"),
    ],
)
def test_times_without_a_zone_are_as_written(column, form):
    assert column([day.strftime(form) for day in DAYS]).to_list() == DAYS


@pytest.mark.parametrize(
    "cell",
    [
        *("Tue, 17 Dec 2024 12:00:00 GMT", "17/Dec/2024:13:30:00 +0130", "2024/12/17 7:00 -05:00"),
        *("Tue Dec 17 12:00:00 +0000 2024", "17th of December 2024 1 p.m. UTC+01"),
    ],
)
def test_times_with_a_zone_are_instants(column, cell):
    assert column([cell]).to_list() == [dt.datetime(2024, 12, 17, 12, tzinfo=dt.UTC)]


def test_times_of_day(column):
    found = column(["12:05 AM", "12:05:30 pm", "3:05PM", "9:05:10", "23:00:00", "7 am"])
    clocks = [(0, 5), (12, 5, 30), (15, 5), (9, 5, 10), (23,), (7,)]
    assert found.to_list() == [dt.time(*clock) for clock in clocks]


def test_names_in_any_case_and_two_digit_years(column):
    found = column(["1 SEPT 99", "2nd may 05", "Thurs, Feb 29, 2024"])
    assert found.to_list() == [dt.date(1999, 9, 1), dt.date(2005, 5, 2), dt.date(2024, 2, 29)]


def test_a_late_block_can_settle_the_order(column):
    found = column(["03/04/2024"] * 200_000 + ["04/13/2024"])
    assert found[0] == dt.date(2024, 3, 4)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["03/04/2024", "05/06/2024"], "may be day/month or month/day"),
        (["13/04/2024", "04/13/2024"], r"day/month, but line 3 has \"04/13/2024\""),
        (["24/01/05", "24/02/17", "24/03/09"], "may start or end with its year"),
        (["17-Dec-45", "18-Dec-24"], "either of two centuries"),
        (["2024.3.1", "2024.10.2"], "may not be a date"),
        (["17/12/2024"] * 200 + ["31/02/2024"], 'line 202: column "x" has "31/02/2024"'),
        (["17 Dec 2024"] * 200 + ["soon"], 'line 202: column "x" has "soon"'),
        (["Mon 17 Dec 2024"], "if it holds dates"),
        (["17 Dec 2024 10:00 CST"], "if it holds dates"),
    ],
)
def test_dates_in_doubt_stay_text_with_a_warning(column, cells, cause):
    with pytest.warns(UserWarning, match=cause) as told:
        assert column(cells).to_list() == cells
    assert "date_format=" in str(told[0].message)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["1-2-3", "13-2-1"]),
        ("x", ["1.2.3", "13.1.10", "6.1.7601"]),
        ("x", ["2:30", "1:10"]),
        ("x", ["May", "June", "May 5", "Dec 2024"]),
        ("app_version", ["2024.03.01", "2024.11.02"]),
        ("order_id", ["17-12-2024", "18-12-2024"]),
    ],
)
def test_versions_scores_and_ids_are_no_dates(column, name, cells):
    assert column(cells, name).to_list() == cells


@pytest.mark.parametrize(
    ("form", "cell", "value"),
    [
        ("%d/%m/%Y", "03/04/2024", dt.date(2024, 4, 3)),
        ("%m/%d/%Y", "3-4-2024 10:30", dt.datetime(2024, 3, 4, 10, 30)),
        ("%y/%m/%d", "24/01/05", dt.date(2024, 1, 5)),
        ("%d-%b-%y", "17-Dec-45", dt.date(2045, 12, 17)),
        ("%Y%m%d", "20240105", dt.date(2024, 1, 5)),
        ("%d%m%Y", "05012024", dt.date(2024, 1, 5)),
        ("%b %Y", "Dec 2024", dt.date(2024, 12, 1)),
        ("%Y年%m月%d日 %H時", "2024年1月5日 9時", dt.datetime(2024, 1, 5, 9)),
        ("%H:%M", "08:15", dt.time(8, 15)),
    ],
)
def test_date_format(read_text, form, cell, value):
    found = read_text(f"a,iso,n\n{cell},2024-03-04,20240105\n,2024-03-05,7\n", date_format=form)
    assert found["a"].to_list() == [value, None]
    assert found.row(0)[1:] == (dt.date(2024, 3, 4), 20240105)


def test_a_date_format_that_is_none_or_is_contradicted(column):
    for form in ("dd/mm/yyyy", "%d/%Q"):
        with pytest.raises(ValueError, match="date_format must be a strftime format"):
            column(["03/04/2024"], date_format=form)
    with pytest.raises(ValueError, match=r'line 3: .*"04/13/2024", but date_format= gives.*day/m'):
        column(["03/04/2024", "04/13/2024"], date_format="%d/%m/%Y")


@pytest.mark.parametrize(("cell", "cause"), [(45498, "serial date"), (20240105, "%Y%m%d")])
def test_numbers_under_the_name_of_a_date_get_a_warning(column, cell, cause):
    with pytest.warns(UserWarning, match=cause):
        assert column([cell], "order_date").to_list() == [cell]
    assert column([cell], "order_date", numeric=["order_date"]).to_list() == [cell]


@pytest.mark.parametrize("top", ["day\n", "order date\n", "date of birth\n", ""])
@pytest.mark.parametrize("form", ["%d %b %Y", "%b %d, %Y", "%a, %d %b %Y"])
def test_a_file_of_one_column(read_text, top, form):
    found = read_text(top + "".join(f"{day.strftime(form)}\n" for day in DAYS))
    assert found.columns == [top.strip() or "column_1"]
    assert found.to_series().to_list() == [day.date() for day in DAYS]


def test_a_header_that_names_the_parts_of_a_date(read_text):
    assert read_text("day month year\n17 Dec 2024\n18 Dec 2024\n").row(0) == (17, "Dec", 2024)
    assert read_text("day,year\nDec 17,2024\nDec 18,2024\n").row(0) == ("Dec 17", 2024)


def test_dates_may_name_columns_or_fill_the_first_row(read_text):
    wide = read_text("town,1/22/20,1/23/20,1/24/20\nOslo,0,1,4\nLima,2,2,3\n")
    assert wide.columns == ["town", "1/22/20", "1/23/20", "1/24/20"]
    assert read_text("17 Dec 2024,tap\n18 Jan 2025,well\n").height == 2


def test_many_serial_dates_get_a_warning_under_any_name(column):
    with pytest.warns(UserWarning, match="serial date"):
        column([45_000.25 + 7 * k for k in range(12)], "started")
    assert column([30_000 + 2500 * k for k in range(12)], "salary").dtype == pl.Int64


def test_clocks_between_tabs_are_not_features_of_libffm(read_text):
    found = read_text("at\tuntil\tn\n" + "2024-08-06 04:29:00\t05:04:00\t3\n" * 5)
    assert found.row(0) == (dt.datetime(2024, 8, 6, 4, 29), dt.time(5, 4), 3)
