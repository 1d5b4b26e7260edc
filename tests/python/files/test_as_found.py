"""Public files in the form in which they are published."""

import datetime as dt

import pytest

import factorwood as fw

# Each file's separator, the lines above its rows, and its columns: Integer, Float or String.
TABLES = {
    "adult_head2000.test": (", ", 1, "ISISISSSSSIIISS"),
    "book-ratings-quoted.csv": (";", 0, "ISI"),
    "criteo_head1000.tsv": ("\t", 0, "I" * 14 + "S" * 26),
    "ml1m_ratings_head5000.dat": ("::", 0, "IIII"),
    "movies.dat": ("::", 0, "ISS"),
    "u.item": ("|", 0, "ISDFS" + "I" * 19),
    "u.user": ("|", 0, "IISSS"),
    "yeast_head300.data": (None, 0, "SFFFFFFFFS"),
}


def day(cell):
    return dt.datetime.strptime(cell, "%d-%b-%Y").date()


@pytest.mark.parametrize("name", TABLES)
def test_tables_match_a_plain_split(data, name):
    separator, above, types = TABLES[name]
    path = data / "as-found" / name
    lines = path.read_text("latin-1").splitlines()[above:]
    convert = [{"I": int, "F": float, "S": str, "D": day}[letter] for letter in types]
    cells = ([cell.strip().strip('"') for cell in line.split(separator)] for line in lines)
    expected = [tuple(f(c) if c else None for f, c in zip(convert, r, strict=True)) for r in cells]
    found = fw.read(path)
    assert "".join(str(dtype)[0] for dtype in found.dtypes) == types
    assert found.rows() == expected


@pytest.mark.parametrize("name", ["agaricus.libsvm", "criteo-small.libffm"])
def test_sparse_files_match_a_plain_split(data, name):
    path = data / "as-found" / name
    for line, (label, *lists) in zip(
        path.read_text().splitlines(), fw.read(path).rows(), strict=True
    ):
        first, *features = line.split()
        assert label == float(first)
        assert list(zip(*lists, strict=True)) == [tuple(map(float, f.split(":"))) for f in features]
