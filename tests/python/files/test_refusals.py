"""A file that can't be read gets one line that says where and why."""

import gzip
import random

import pytest

import factorwood as fw

ROWS = "1,2,3\n" * 300


@pytest.mark.parametrize("reader", [fw.read, lambda path: fw.scan(path).select("a").collect()])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"a,b,c\n{ROWS}1,2,oops\n", 'line 302: column "c" has "oops"'),
        (f"a,b,c\n{ROWS}1,2,3,4\n", 'line 302: 4 cells .* has 3; "4" comes after .* "c"'),
        (f"a,b,c\n{ROWS}\n1,2\n{ROWS}", 'line 303: 2 cells .* column "c" has no cell'),
        (f"a,b,c\n1,2\n{ROWS}", "line 2: 2 cells"),
        (f"a,b\n{ROWS}", "line 2: 3 cells"),
        (f"1,2\n{ROWS}", "line 2: 3 cells"),
        (f"a,b\n1,2\na,b,c\n{ROWS}", "line 3: 3 cells"),
        ("a,b,c\n1,2\n", "line 2: 2 cells"),
        (f"a,b,c\n{ROWS}# note\n", 'line 302: .* comment="#"'),
        (f'a,b,c\n{ROWS}1,"2,3\n{ROWS}', 'line 302: the quote that opens column "b"'),
        (f'a,b,c\n1,"x,3\n{ROWS}1,"y",3\n', 'line 2: the quote that opens column "b"'),
        (f"a,b,a\n{ROWS}", "line 1: the header has 'a' twice, as columns 1 and 3"),
        (f"a,b1,c1\n{ROWS}a,b1,c1\n{ROWS}", "line 302: the header is repeated"),
        (f"5,oops,3\n{ROWS}", "line 1: .* header=True or header=False"),
        ("a\n1,5\n2,25\n", "line 1: .* decimal commas"),
        ("a,b\né,1\nè,1\n".encode() + b"\xe9,1\n", "line 4: .* not UTF-8"),
        ("a,b\nx,1\n".encode("utf-16")[:-1], "not valid utf-16"),
        ("a,b,c\n" + ROWS * 200 + "\0\0", "line 60002: a zero byte"),
        (gzip.compress(f"a,b,c\n{ROWS}".encode())[:-9], "cut short"),
        (b"PAR1\x15\0\x15", "Parquet"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b,c\n", "a header but no rows"),
        ("a,b,c\n,,\n", "a header but no rows"),
        (random.Random(0).randbytes(5000), "binary file"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Excel"),
        ('{"a": 1, "b": 2}\n', "JSON"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and value[:1] != "a" else "",
)
def test_bad_files(write, reader, content, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}") as caught:
        reader(write(content))
    assert "\n" not in str(caught.value)


def test_paths_that_are_no_files(tmp_path):
    with pytest.raises(IsADirectoryError, match=r"\*\.csv"):
        fw.read(tmp_path)
    for name in ["absent.csv", "part-*.csv"]:
        with pytest.raises(FileNotFoundError, match="No"):
            fw.read(tmp_path / name)
    with pytest.raises(TypeError, match="path must be"):
        fw.read(3)


def test_parts_with_other_columns(write):
    with pytest.raises(ValueError, match=r"two has column 'b' where .*one has column 'a'"):
        fw.read([write("a,b\n1,2\n", "one"), write("b,a\n2,1\n", "two")])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"sep": ","}, TypeError, "no option 'sep'.*separator"),
        ({"header": 0}, TypeError, "header must be"),
        ({"missing": [1]}, TypeError, "list of strings"),
        ({"separator": ""}, ValueError, "separator must be"),
        ({"encoding": "hex"}, ValueError, "encoding must be"),
        ({"encoding": "ascii"}, ValueError, "line 2: .* not valid ascii"),
        ({"decimal": ";"}, ValueError, "decimal must be"),
        ({"quote": "ab"}, ValueError, "quote must be"),
        ({"format": "xml"}, ValueError, "format must be"),
        ({"skip_lines": -1}, ValueError, "skip_lines must be"),
        ({"text": ["Prize"]}, ValueError, "no column 'Prize'; the nearest names are 'price'"),
    ],
)
def test_bad_options(read_text, options, error, message):
    with pytest.raises(error, match=message):
        read_text("name,price\né,1\n", **options)


def test_a_file_that_shrinks_after_it_was_opened(write):
    frame = fw.scan(write(f"a,b,c\n{ROWS}"))
    write("a,b,c\n1,2,3\n")
    with pytest.raises(OSError, match="lost rows"):
        frame.collect()
