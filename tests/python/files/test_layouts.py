"""However a table is written, it is read as the same table."""

import bz2
import codecs
import gzip
import lzma
import os
import pickle
import threading
import zipfile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import factorwood as fw
from factorwood._files import open_file

TABLE = pl.DataFrame(
    {"city": ["Zürich", "Besançon", "Ávila"], "visits": [3, None, -12], "share": [0.5, 1.25, 8.0]}
)
CSV = TABLE.write_csv()


@pytest.mark.parametrize("separator", [",", "\t", ";", "|", "::", ", ", " | "])
def test_separators(read_text, separator):
    assert_frame_equal(read_text(CSV.replace(",", separator)), TABLE)


def test_runs_of_spaces(read_text):
    text = "  city  visits share\nZürich \t 3   0.5  \nBesançon NA 1.25\n Ávila -12 8.0\n"
    assert_frame_equal(read_text(text), TABLE)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_told_from_the_content(read_text, pack):
    assert_frame_equal(read_text(pack(CSV.encode())), TABLE)


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA"])
def test_zip_of_one_file(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", getattr(zipfile, f"ZIP_{method}")) as archive:
        archive.writestr("folder/t.csv", CSV)
    assert_frame_equal(fw.read(tmp_path / "t.zip"), TABLE)


def test_parquet_keeps_its_types(tmp_path, monkeypatch):
    monkeypatch.setattr("factorwood._files.parquet.SLICE_CELLS", 1)
    table = pl.concat([TABLE] * 900).with_columns(user=pl.int_range(2700, dtype=pl.UInt32))
    table.write_parquet(tmp_path / "t[1]", row_group_size=700)
    assert_frame_equal(fw.read(tmp_path / "t[1]"), table)
    assert_frame_equal(fw.scan(tmp_path / "t[1]").collect(), table)
    assert [frame.height for frame in open_file(tmp_path / "t[1]").frames()] == [1000, 1000, 700]


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_glob_of_parts_in_natural_order(tmp_path, write):
    for number, row in zip([1, 2, 10], TABLE.iter_slices(1), strict=True):
        write(row, tmp_path / f"part-{number}")
    write(TABLE.clear(), tmp_path / "part-3")
    assert_frame_equal(fw.read(tmp_path / "part-*"), TABLE)


def test_all_parts_decide_a_type_and_later_ones_may_lack_the_header(tmp_path):
    (tmp_path / "a").write_text("code,x\n1,1\n2,2\n")
    (tmp_path / "b").write_text("03,2.5\n4,4\n")
    found = fw.read([tmp_path / "a", tmp_path / "b"])
    assert found.to_dict(as_series=False) == {"code": ["1", "2", "03", "4"], "x": [1, 2, 2.5, 4]}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"]
)
def test_encodings_and_line_ends(read_text, encoding, end):
    assert_frame_equal(read_text(CSV.replace("\n", end).encode(encoding)), TABLE)


def test_first_accent_a_million_rows_in(tmp_path):
    words = ["café", "cafè", "caf€", "caf\x81"]
    tail = b"caf\xe9,1\ncaf\xe8,1\ncaf\x80,1\ncaf\x81,1\n"
    (tmp_path / "t").write_bytes(b"word,n\n" + b"a,1\n" * 1_000_000 + tail)
    assert fw.scan(tmp_path / "t").tail(4).collect()["word"].to_list() == words


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_several_streams_and_a_damaged_one(read_text, pack):
    first, more = pack(b"a,y\n" + b"1,2\n" * 100), pack(b"3,4\n" * 100)
    assert read_text(first + more).height == 200
    damaged = bytearray(more)
    damaged[len(more) // 2] ^= 0x55
    with pytest.raises(ValueError, match="damaged"):
        read_text(first + bytes(damaged) + more)


@pytest.mark.parametrize("encoding", ["cp1251", "cp866", "cp855", "utf-7"])
def test_named_encoding(read_text, encoding):
    assert read_text("щит,n\nШиши,1\n".encode(encoding), encoding=encoding).rows() == [("Шиши", 1)]


@pytest.mark.parametrize(
    "above",
    [
        "Visits by city\n",
        "Visits\n\n",
        "Visits by city,,\n,,\n",
        "Exported on Monday, 3 May\nby the front desk\n",
        "# one\n# two, three, four\n",
        "sep=,\n",
        "\n\n",
    ],
)
def test_lines_above_the_header(read_text, above):
    assert_frame_equal(read_text(above + CSV), TABLE)


@pytest.mark.parametrize("above", ["", "Visits by city\n", "# a comment\n", "Visits by city,,\n"])
def test_no_header(read_text, above):
    found = read_text(above + CSV.partition("\n")[2])
    assert found.columns == ["column_1", "column_2", "column_3"]
    assert found.rows() == TABLE.rows()


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("colour,size\nred,big\nblue,small\n", ["colour", "size"]),
        ("red,big\nblue,small\nred,big\n", None),
        ("u1,i7\nu2,i30\nu3,i9\n", None),
        ("C1,C2\nu2,i30\nu3,i9\n", ["C1", "C2"]),
        ("043935806X,5\n0739432540,3\n0739434187,4\n", None),
        ("?,a\n2,b\n3,a\n", None),
        ("#ff0000,1\n#00ff00,2\n#0000ff,3\n", None),
        ("label,0,1\n1,0.5,0.2\n0,0.1,0.7\n", ["label", "0", "1"]),
        ("0,1,2\n" + "0.5,0.2,1\n" * 5, ["0", "1", "2"]),
        ("0,1,2\n" + "3,7,5\n" * 5, None),
        ("land,2019,2020\nFR,1.5,2.5\nDE,3.5,1.0\n", ["land", "2019", "2020"]),
        ("# x,y\n1,2\n3,4\n", ["x", "y"]),
        ("# x y\n1 2\n3 4\n", ["x", "y"]),
        (",x,\n0,1,2\n1,3,4\n", ["column_1", "x", "column_3"]),
        ("name\nAda Lovelace\nAlan Turing\n", ["name"]),
        ('"a\nb",c\n1,2\n', ["a\nb", "c"]),
        ("feat1,feat2\n0.125,12345\n0.250,54321\n", ["feat1", "feat2"]),
        (",,\n1,2,3\n4,5,6\n", None),
        ("1;2,5\n2;3,5\n", None),
    ],
)
def test_header_detection(read_text, text, columns):
    found = read_text(text)
    assert found.columns == (columns or [f"column_{i + 1}" for i in range(found.width)])
    assert found.height == text.count("\n") - (columns is not None) - text.count('a\nb"')


def test_blank_lines_are_no_rows(read_text):
    assert_frame_equal(read_text(CSV.replace("\n", "\n\n  \n")), TABLE)


def test_lines_of_separators_are_dropped_only_at_the_end(read_text):
    found = read_text("a,b,c\n1,2,3\n,,\n,\n4,5,6\n,,\n\n,,\n")
    assert found.rows() == [(1, 2, 3), (None,) * 3, (None,) * 3, (4, 5, 6)]


@pytest.mark.parametrize("header", ["a,b", "a,b,"])
def test_separator_at_the_end_of_each_line(read_text, header):
    assert read_text(header + "\n1,2,\n3,4,\n").to_dicts() == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('"a,b"', "a,b"),
        ('"say ""hi"""', 'say "hi"'),
        ('"two\r\nlines"', "two\r\nlines"),
        ('  " padded "  ', " padded "),
        ('5" disk', '5" disk'),
        ('"Carmen" (1983)', '"Carmen" (1983)'),
        (r'"C:\data\"', "C:\\data\\"),
        (r'"say \"a,b\""', 'say "a,b"'),
    ],
)
def test_quotes(read_text, cell, value):
    assert read_text(f'n,text\n1,plain\n2,{cell}\n3,"x"\n')["text"].to_list() == [
        "plain",
        value,
        "x",
    ]


def test_options_override_detection(read_text):
    text = "a;b\nc;d\n'x~y'~1,5\n! note\n\"z~-999\n"
    options = {"separator": "~", "header": False, "skip_lines": 2, "quote": "'", "comment": "!"}
    found = read_text(text, decimal=",", missing=["-999"], **options)
    assert found.rows() == [("x~y", 1.5), ('"z', None)]


def test_no_final_line_end_and_dos_end_mark(read_text):
    assert_frame_equal(read_text(CSV.rstrip()), TABLE)
    assert_frame_equal(read_text(codecs.BOM_UTF8 + CSV.encode() + b"\x1a"), TABLE)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=(CSV, "utf-8")).start()
    assert_frame_equal(fw.read(tmp_path / "pipe"), TABLE)


def test_scan_answers_queries_again_and_again(tmp_path):
    table = pl.DataFrame({"n": range(400_000), "word": ["a", "bb"] * 200_000})
    table.write_csv(tmp_path / "t")
    for query in [
        lambda frame: frame.filter(pl.col("n") > 399_990).select("word"),
        lambda frame: frame.filter(pl.col("word") == "a").head(3),
        lambda frame: frame.head(300_000).filter(pl.col("n") % 7 == 0),
        lambda frame: frame.select("word", "n").slice(250_000, 5),
        lambda frame: frame.select(pl.len()),
    ]:
        assert_frame_equal(query(fw.scan(tmp_path / "t")).collect(), query(table))


def test_rows_are_located_by_their_line(tmp_path):
    (tmp_path / "t").write_text('A title here\nn,text\n1,"a\nb"\n\n' + "2,c\n" * 400_000)
    file = pickle.loads(pickle.dumps(open_file(tmp_path / "t")))
    lines = [file.locate(row).rpartition(" ")[2] for row in (0, 1, 400_000)]
    assert lines == ["3", "6", "400005"]


@pytest.mark.parametrize("last", ["Total,-9,9.75\n", '"Grand total:",-9,9.75', "SUM,,\r\n\r\n"])
def test_a_row_of_totals_is_kept_with_a_warning(last, tmp_path):
    path = tmp_path / "visits.csv"
    path.write_bytes((CSV + last).encode())
    with pytest.warns(UserWarning, match="row of totals"):
        assert fw.read(path).height == 4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("last", ["total,1,1\ntotal,2,2\n", "Sum,1,1\nTotalville,2,2\n"])
def test_a_category_called_total_is_no_row_of_totals(last, tmp_path):
    path = tmp_path / "visits.csv"
    path.write_bytes((CSV + last).encode())
    assert fw.read(path).height == 5


@pytest.mark.parametrize(
    "units",
    [",kg,m/s", "-,[°C],(arb. units)", "text,%,µmol m-2 s-1", ",kg,", ",-,", "name,W/m²,kWh"],
)
def test_a_row_of_units_is_skipped_with_a_warning(read_text, units):
    with pytest.warns(UserWarning, match="line 2: this line is skipped as a row of units"):
        found = read_text(f"site,mass,speed\n{units}\nnorth,1.5,3\nsouth,2,4\n")
    assert found.rows() == [("north", 1.5, 3), ("south", 2, 4)]


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ("east,kg,7", {}),
        ("north,m,", {}),
        ("-,-,-", {}),
        ("east,unknown,unknown", {}),
        (",kg,m", {"missing": ["kg", "m"]}),
        (",kg,m", {"text": ["mass", "speed"]}),
    ],
)
def test_a_first_row_that_may_be_data_is_kept(read_text, row, options):
    assert read_text(f"site,mass,speed\n{row}\nnorth,1.5,3\nsouth,2,4\n", **options).height == 3


def test_a_row_of_groups_above_the_names(read_text):
    found = read_text("Place,,Readings,\nsite,soil,mass,speed\nnorth,clay,1.5,3\nsouth,sand,2,4\n")
    assert found.columns == ["site", "soil", "mass", "speed"]
    assert found.row(0) == ("north", "clay", 1.5, 3)


def test_a_markdown_fence_is_named(read_text):
    text = "```csv\nsite,mass\nnorth,1.5\nsouth,2\n```\n"
    with pytest.raises(ValueError, match=r"line 5: .*fence of a Markdown block"):
        read_text(text)
    assert read_text(text, comment="```").shape == (2, 2)


def test_a_comment_on_the_last_line(read_text):
    assert read_text("site,mass\nnorth,1.5\n# the end\n", comment="#").rows() == [("north", 1.5)]


@pytest.mark.parametrize("units", ["text,kilograms,furlongs", ",mg/dL,beats/min"])
def test_any_words_above_several_columns_of_numbers_are_units(read_text, units):
    with pytest.warns(UserWarning, match="line 2: this line is skipped as a row of units"):
        found = read_text(f"site,mass,speed\n{units}\n" + "north,1.5,3\nsouth,2,4\n" * 3)
    assert found.rows()[:2] == [("north", 1.5, 3), ("south", 2, 4)]


def test_a_header_below_a_row_of_group_names_is_pointed_out(read_text):
    text = "Details,,Values,\nsite,mass,speed,age\n" + "north,1.5,3,7\nsouth,2,4,9\n" * 3
    with pytest.warns(UserWarning, match="if it is the header, pass skip_lines=1"):
        read_text(text)
    assert read_text(text, skip_lines=1).columns == ["site", "mass", "speed", "age"]
