"""Generated tables survive a round trip, and arbitrary text gives a table or a clear error."""

import csv
import datetime
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from riskbound.tables import ReadOptions, TableEncoder, open_table, write_table
from tests.tables.forms import write

# Lower-case texts that start and end with a letter, so that tidying has nothing to change.
LABELS = st.builds(
    "{}q{}z".format, st.sampled_from(["", "=", "@", "'=", "#"]), st.text("aé漢,;|\"'\t\n", max_size=5)
)
VALUES = {
    pl.Int64: st.integers(-(10**14), 10**14),
    pl.Float64: st.floats(-1e6, 1e6).map(lambda value: round(value) + 0.0625),
    pl.String: LABELS.filter(lambda text: len(text.split()) == 1) | st.sampled_from(["q\nz", "k\tz", "j j"]),
    pl.Boolean: st.booleans(),
    pl.Date: st.dates(datetime.date(1950, 1, 1), datetime.date(2100, 1, 1)),
}


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 6))
    columns = [pl.Series("row", range(rows))]
    for index, dtype in enumerate(draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))):
        rest = st.lists(st.none() | VALUES[dtype], min_size=rows - 1, max_size=rows - 1)
        columns.append(pl.Series(f"c{index}", [draw(VALUES[dtype]), *draw(rest)], dtype))
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("generated")


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "jsonl", "xlsx"])
@given(frame=tables())
def test_written_tables_read_back_unchanged(folder, suffix, frame):
    write_table(frame, folder / f"t.{suffix}")
    assert_frame_equal(open_table(folder / f"t.{suffix}").read(), frame, check_exact=True)


@settings(max_examples=100)
@given(tables(), st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_tables_from_another_writer_read_back_unchanged(folder, frame, separator, ending, quote_all):
    file = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(file, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([frame.columns, *frame.rows()])
    expected = frame.with_columns(pl.col(pl.String).str.replace("^'=", "="))
    assert_frame_equal(open_table(write(folder, "t.csv", file.getvalue())).read(), expected, check_exact=True)


def read_and_encode(path, **options):
    """Anything but one of our own messages, which are whole sentences, fails the test."""
    try:
        frame = open_table(path, ReadOptions(**options)).read()
        return TableEncoder().fit_transform(frame)
    except ValueError as error:
        if type(error) is not ValueError or not str(error).endswith((".", "?")) or "\x1b" in str(error):
            raise


PIECES = [*',,,;\t|\n\n\n\r"" #-.:$%(){}[]\0\x1b\ufeff', "a", "B", "1", "02", "1,234", "1e999", "NA", "inf"]
PIECES += ["2024-01-31", "1/2/03", " 10:00", "Total", "true", "sep=", '{"a":', "3:1"]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join),
    st.sampled_from(["", "a,b\n", "a;b\n1;"]),
    st.sampled_from(["t.csv", "t.csv", "t", "t.jsonl", "t.svm"]),
    st.sampled_from([None, True, False]),
)
def test_arbitrary_text_gives_a_table_or_a_clear_error(folder, text, opening, name, header):
    read_and_encode(write(folder, name, opening + text), header=header)


@pytest.mark.parametrize("name", ["clean.csv", "packed.csv.gz", "table.xlsx", "table.parquet", "table.jsonl"])
@given(place=st.floats(0, 1, exclude_max=True), patch=st.binary(max_size=3))
def test_a_damaged_file_gives_a_table_or_a_clear_error(folder, name, place, patch):
    data = write(folder, name).read_bytes()
    start = int(place * len(data))
    read_and_encode(write(folder, name, data[:start] + patch + data[start + 2 :]))
