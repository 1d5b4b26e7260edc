"""The separator is the one that fits the header and the types."""

import contextlib
import datetime as dt

import polars as pl
import pytest

import factorwood as fw

pytestmark = pytest.mark.filterwarnings("error")

DAY = dt.date(2024, 12, 1)


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", "|", "::"])
@pytest.mark.parametrize("header", [["time", "site", "kind"], ["start time", "site", "kind"], []])
@pytest.mark.parametrize("title", ["", "Report for May\n"])
def test_a_timestamp_in_every_row(read_text, separator, header, title):
    rows = [[f"2024-03-{day:02} 08:15:00", "north", "tap"] for day in range(1, 9)]
    found = read_text(title + "".join(separator.join(row) + "\n" for row in [header, *rows]))
    assert found.columns == (header or ["column_1", "column_2", "column_3"])
    assert found.row(7) == (dt.datetime(2024, 3, 8, 8, 15), "north", "tap")


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("kind, seen, level\ntap, 1 Dec 2024, 1\ntap, 2 Dec 2024, 2\n", ("tap", DAY, 1)),
        ("tap, 1 Dec 2024, 1\ntap, 2 Dec 2024, 2\n", ("tap", DAY, 1)),
        ("my day,my level\n1 Dec 2024,884\n7 Dec 2024,981\n", (DAY, 884)),
        ("site;change\na;1,5\nb;\u22124,25\nc;2,75\n", ("a", 1.5)),
        ("price, EUR;town\n1,5;Paris, France\n2,5;Oslo, Norway\n", (1.5, "Paris, France")),
        ("home\taway\na;b\ta;b\nc;d\tc;d\n", ("a;b", "a;b")),
        ("film,genres\nUp,a|b\nHer,c|d\n", ("Up", "a|b")),
        ("low high\n1,5 2,5\n3,5 4,5\n", (1.5, 2.5)),
        ("at\n2024-03-01 08:15:00\n2024-03-02 08:15:00\n", (dt.datetime(2024, 3, 1, 8, 15),)),
        (
            "at|n\n2024-03-01 08:15:00|3\n2024-03-02 08:15:00|4\n",
            (dt.datetime(2024, 3, 1, 8, 15), 3),
        ),
    ],
)
def test_cells_that_hold_another_separator(read_text, text, row):
    assert read_text(text).row(0) == row


def test_a_models_column_names_show_a_file_of_one_column(write):
    model = fw.ForestClassifier(5).fit(pl.DataFrame({"price": [1.5, 9.5] * 20}), [0, 1] * 20)
    assert model.predict(write("price\n1,5\n9,5\n")).tolist() == [0, 1]


@pytest.mark.parametrize(
    "text",
    [
        '"depth" "soil"\n"1" 2.5 "clay"\n"2" 1 "sand"\n',
        '"depth","soil"\n"a",2.5,"clay"\n"b",1,"sand"\n',
        "depth soil\n1 2.5 clay\n2 1 sand\n",
        "depth\tsoil\nplot a\t2.5\tclay\nplot b\t1\tsand\n",
    ],
)
def test_row_names_that_the_header_leaves_out(read_text, text):
    # Only their quotes tell row names from a column whose name was forgotten.
    with contextlib.nullcontext() if '"' in text else pytest.warns(match="one name short"):
        found = read_text(text)
    assert found.columns == ["column_1", "depth", "soil"]
    assert found.dtypes[0] == pl.String
    assert found.select("depth", "soil").rows() == [(2.5, "clay"), (1, "sand")]


def test_a_split_cell_is_no_row_name(read_text):
    with pytest.raises(ValueError, match="line 2: 3 cells"):
        read_text("plot,depth\n1,2,5\n2,3,5\n")


def test_wekas_format_is_named(read_text):
    with pytest.raises(ValueError, match="ARFF"):
        read_text("% plots\n@RELATION plots\n@ATTRIBUTE depth numeric\n@data\n1.5\n")


def test_typed_names_and_fractions_under_an_id_like_name(read_text):
    found = read_text(
        "user_id:token\tid_02\tid_03\trating:float\n1\t0.5\t1.1\t3\n2\t0.25\t1.10\t4\n"
    )
    assert found.row(1) == ("2", 0.25, "1.10", 4)
