"""Excel workbooks."""

import datetime as dt
import sys
import tempfile

import numpy as np
import openpyxl
import pytest
from models import MODELS, each, frame_for, refit, scores

import factorwood as fw


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "hidden" else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_cells_keep_their_values(workbook):
    columns = {
        "code": ["007", "1.10"],
        "tiny": [1.25e-12, 0.1234567890123456],
        "count": [123456789012345, None],
        "day": [dt.date(2024, 1, 2), dt.date(1950, 3, 4)],
        "when": [dt.datetime(2024, 1, 2), dt.datetime(2024, 1, 2, 3, 4, 5)],
        "clock": [dt.time(3, 4), dt.time(23, 59, 1)],
        "paid": [True, False],
        "note": ['a "b",\nc', "é"],
    }
    path = workbook(only=[list(columns), *zip(*columns.values(), strict=True)])
    assert fw.read(path).to_dict(as_series=False) == columns
    assert fw.scan(path).collect().equals(fw.read(path))


def test_a_sheet_as_people_lay_it_out(workbook):
    rows = [[], [None, "Stock in May"], [], [None, "item", "kg", "age"]]
    rows += [[None, "tea", 2.5, dt.timedelta(hours=30)], [], [None, "jam", "n/a", "#N/A"]]
    rows += [[None, "rye", "4", dt.timedelta(minutes=1)]]
    table = fw.read(workbook(hidden=[[1]], stock=rows))
    assert table.columns == ["item", "kg", "age"]
    assert table.rows() == [("tea", 2.5, 108_000), ("jam", None, None), ("rye", 4, 60)]


def test_an_error_names_the_sheets_row(workbook):
    rows = [[], ["a", "b"], *[[1, 2]] * 300, [], [1, "oops"]]
    with pytest.raises(ValueError, match=r'book\.xlsx, line 304: column "b" has "oops"'):
        fw.read(workbook(only=rows))


def test_several_sheets(workbook, write):
    path = workbook(north=[["a"], [1]], south=[["a"], [2]])
    with pytest.raises(ValueError, match=r"sheets 'north', 'south'; .* sheet=\"north\""):
        fw.read(path)
    assert fw.read(path, sheet="south").item() == fw.scan(path, sheet=2).collect().item() == 2
    with pytest.raises(ValueError, match=r"no sheet 'east'; its sheets are .*'south'"):
        fw.read(path, sheet="east")
    with pytest.raises(ValueError, match="is no workbook"):
        fw.read(write("a\n1\n"), sheet=0)


def test_an_empty_workbook(workbook):
    with pytest.raises(ValueError, match="is empty"):
        fw.read(workbook())


def test_without_the_extra(workbook, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(ValueError, match=r"book\.xlsx is an Excel workbook; .* extra 'excel'"):
        fw.read(workbook())


def test_no_temporary_file_stays(workbook, tmp_path, monkeypatch):
    path = workbook(only=[["a"], [1]])
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    fw.read(path)
    assert list(tmp_path.iterdir()) == [path]


@each(MODELS[::4])
def test_a_workbook_trains_the_model_of_its_frame(model, workbook):
    frame = frame_for(model, 100)
    path = workbook(only=[frame.columns, *frame.rows()])
    expected = scores(refit(model, frame), frame)
    np.testing.assert_array_equal(scores(model.fit(path, "y"), path), expected)
