"""Random tables in random dialects read back as they were, wherever the blocks end."""

import csv
import datetime as dt
import gzip
import io
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

import factorwood as fw
from factorwood._files import table

# Each starts with a letter that no number, boolean or missing value does, and ends with no space.
WORDS = st.text("ab é€'\"\n,;|:\t\\#1", max_size=16).map(lambda middle: f"w{middle}z")
CELLS = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.integers(-(10**6), 10**6).map(lambda cents: cents / 100),
    st.dates(dt.date(1000, 1, 1)),
    st.booleans(),
    WORDS,
]


@st.composite
def tables(draw):
    """The first column has a number in every row, so the header and the last row are certain."""
    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5))
    row = st.tuples(st.integers(0, 99), *(st.none() | kind for kind in kinds))
    return draw(st.lists(row, min_size=2, max_size=12))


DIALECTS = st.fixed_dictionaries(
    {
        "separator": st.sampled_from([",", ";", "\t", "|", "::", ", "]),
        "end": st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "title": st.sampled_from(["", "A title", "# a comment"]),
        "quote_all": st.booleans(),
        "header": st.booleans(),
        "gzip": st.booleans(),
        "block": st.integers(8, 200),
    }
)


def spell(value, dialect):
    text = "" if value is None else str(value)
    if isinstance(value, float) and dialect["separator"] == ";":
        text = text.replace(".", ",")
    if dialect["quote_all"] or set(text) & set('\n"' + dialect["separator"].strip(" ")):
        return '"' + text.replace('"', '""') + '"'
    return text


def read_in_blocks(path, size, **options):
    with mock.patch.multiple(table, BLOCK_BYTES=size):
        return fw.read(path, **options)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(rows=tables(), dialect=DIALECTS)
def test_round_trip(tmp_path_factory, rows, dialect):
    stem = "name" if dialect["header"] else "column_"
    names = [f"{stem}{i + 1}" for i in range(len(rows[0]))]
    records = [names, *rows] if dialect["header"] else rows
    lines = [dialect["separator"].join(spell(v, dialect) for v in row) for row in records]
    data = dialect["end"].join([dialect["title"], *lines]).encode(dialect["encoding"])
    path = tmp_path_factory.getbasetemp() / "round-trip"
    path.write_bytes(gzip.compress(data) if dialect["gzip"] else data)

    found = read_in_blocks(path, dialect["block"])
    assert found.columns == names
    assert found.rows() == rows


@settings(max_examples=50, deadline=None, derandomize=True)
@given(rows=st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=8), size=st.integers(1, 40))
def test_what_the_csv_module_writes(tmp_path_factory, rows, size):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "csv-module"
    path.write_bytes(text.getvalue().encode())
    assert read_in_blocks(path, size, separator=",", header=False).rows() == rows


@settings(max_examples=150, deadline=None, derandomize=True)
@given(text=st.text('ab1.-,;:"\\ \t\r\n#é', max_size=60), size=st.integers(1, 20))
def test_any_text_is_read_or_refused_alike_in_any_blocks(tmp_path_factory, text, size):
    path = tmp_path_factory.getbasetemp() / "any-text"
    path.write_bytes(text.encode())

    def outcome(size):
        try:
            return read_in_blocks(path, size).rows()
        except ValueError as error:
            return str(error)

    assert outcome(size) == outcome(1000)
