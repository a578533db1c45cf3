import bz2
import datetime
import gzip
import hashlib
import io
import lzma
import os
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from riskbound.tables import ReadOptions, find_column, find_label, open_table, read_table, sources
from riskbound.tables import options as limits
from tests.tables.forms import CLEAN, FORMS, GRID, parquet, workbook, write


@pytest.fixture
def table(tmp_path):
    return lambda contents, name="t.csv", **options: open_table(
        write(tmp_path, name, contents), ReadOptions(**options)
    )


@pytest.fixture
def column(table):
    """The values read from a second column that holds these cells."""

    def read(cells, separator="\t", wanted=None, **options):
        lines = [f"k{separator}v", *(f"k{index}{separator}{cell}" for index, cell in enumerate(cells))]
        types = {"v": wanted} if wanted else None
        return table("\n".join(lines), **options).read(["v"], types=types)["v"].to_list()

    return read


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_table(name, tmp_path):
    frame = open_table(write(tmp_path, name)).read(CLEAN.columns)
    assert_frame_equal(frame.rename(str.lower), CLEAN, check_exact=True)


@pytest.mark.parametrize("name", ["clean.csv", "packed.csv.gz", "table.xlsx", "table.parquet", "table.jsonl"])
def test_standard_input_takes_every_format(name, tmp_path, monkeypatch):
    data = write(tmp_path, name).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    opened = open_table("-")
    assert_frame_equal(opened.read(), CLEAN)
    assert opened.sha256 == hashlib.sha256(data).hexdigest()


def test_a_decimal_after_30000_integers_is_kept(column):
    assert column([*range(30_000), "2.5"])[-2:] == [29_999, 2.5]


def test_long_tables_are_read_alike_in_threads(table):
    frame = pl.concat([CLEAN] * 1200)
    assert_frame_equal(table(frame.write_csv()).read(), frame)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "12", ""], ["007", "12", None]),
        (["12345678901234567890", "12345678901234567891"], ["12345678901234567890", "12345678901234567891"]),
        (["9007199254740993", "NA"], [9007199254740993, None]),
        (["007", "12", "NA"], ["007", "12", None]),
        (["1", "2", "3+", "3+", "None"], ["1", "2", "3+", "3+", "None"]),
        (["1.0", "2.0", "nan"], [1, 2, None]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["NA", "EU", "None", "n/a"], ["NA", "EU", "None", None]),
        (["yes", "no", "NA"], ["yes", "no", None]),
        ([">50K", ">50K.", ">50K"], [">50K"] * 3),
        (["don't", "don’t", "don't\0"], ["don't"] * 3),
        (["+", "-", "+"], ["+", "-", "+"]),
        (["M", "F", "m", "M"], ["M", "F", "M", "M"]),
        (["0", "1", "2", "3+", "3+"], ["0", "1", "2", "3+", "3+"]),
        (["36 months", "60 months"], ["36 months", "60 months"]),
        ([f"{n} kg" for n in range(20)], list(range(20))),
        (["1,23,456.5", "12-", "(3)"], [123456.5, -12.0, -3.0]),
        (["１２", "3"], [12, 3]),
        (["1.2.3", "1.10.2"], ["1.2.3", "1.10.2"]),
        (['5" nail', '6" nail'], ['5" nail', '6" nail']),
        (["2024-01-02", "3 Feb 2024"], [datetime.date(2024, 1, 2), datetime.date(2024, 2, 3)]),
        (["1/13/2024 3:04 PM"], [datetime.datetime(2024, 1, 13, 15, 4)]),
    ],
)
def test_cells(column, cells, expected):
    values = column(cells)
    assert values == expected
    assert list(map(type, values)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("cells", "separator", "message", "option", "expected"),
    [
        (["1,234", "5"], ";", "'1,234' in row 1 .*--decimal", {"decimal": ","}, [1.234, 5]),
        (["1.234", "5"], ";", "'1.234' in row 1 .*--decimal", {"decimal": ","}, [1234, 5]),
        (["1,234", "5"], "\t", "--decimal", {"decimal": "."}, [1234, 5]),
        (["01/02/2024"], ",", "--date-order", {"date_order": "month-first"}, [datetime.date(2024, 1, 2)]),
        (["01/02/2024"], ",", "--date-order", {"date_order": "day-first"}, [datetime.date(2024, 2, 1)]),
        (["1", "2", "tbc"], ",", r"'tbc' in row 3 \(line 4 .*--missing", {"missing": "tbc"}, [1, 2, None]),
        (["1", "2", "tbc"], ",", "--text 'v'", {"text": "V"}, ["1", "2", "tbc"]),
        (["AA", "Aa", "aa"], ",", "--letter-case", {"letter_case": "keep"}, ["AA", "Aa", "aa"]),
        (list("abcdeABCDE"), ",", "--letter-case", {"letter_case": "ignore"}, list("ABCDEABCDE")),
        (["1", "inf"], ",", "infinite value in row 2", {"missing": "inf"}, [1, None]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(
    column, cells, separator, message, option, expected
):
    with pytest.raises(ValueError, match=message):
        column(cells, separator)
    assert column(cells, separator, **option) == expected


@pytest.mark.parametrize(
    ("cells", "culprit"),
    [
        ([*range(40), *["unknown"] * 200], "'unknown' in row 41"),
        (["1.5", "2.5", "3.25", "4,75"], "'4,75' in row 4"),
        (["2024-01-02", "2024-01-03", "2024-02-30"], "'2024-02-30' in row 3"),
    ],
)
def test_a_stray_cell_is_reported_with_its_row(column, cells, culprit):
    with pytest.raises(ValueError, match=culprit):
        column(cells)


def test_a_line_number_counts_titles_gaps_and_line_breaks_in_cells(table):
    with pytest.raises(ValueError, match=r"row 3 \(line 8 of the file\)"):
        table('Title\n\na,b,c\n1,"x\ny",z\n\n2,x,z\noops,x,z\n').read()


def test_other_columns_settle_the_decimal_mark(table):
    assert table("a;b\n1.234;0,5\n2.000;1,5").read().rows() == [(1234, 0.5), (2000, 1.5)]
    assert table("a;b\n1.234;0.5\n2.000;1.5").read().rows() == [(1.234, 0.5), (2, 1.5)]


def test_typed_thousands_points_in_a_workbook_are_not_taken_for_decimals(table):
    contents = workbook({"Sheet": [["a", "b", "c"], ["1.234", "0,5", 0.25], [17, "1,5", 0.5]]})
    with pytest.raises(ValueError, match="--decimal"):
        table(contents).read()
    assert table(contents, decimal=",").read().rows() == [(1234, 0.5, 0.25), (17, 1.5, 0.5)]


def test_one_column_with_decimal_commas(table):
    assert table("loss\n0,5\n0,25\n1\n").read()["loss"].to_list() == [0.5, 0.25, 1]


def test_leading_zeros_make_codes_unless_the_column_is_declared_numeric(table):
    opened = table("hour\n08\n12\n")
    assert opened.read()["hour"].to_list() == ["08", "12"]
    assert "--number 'hour'" in opened.notes[0]
    assert table("hour\n08\n12\n", number="hour").read()["hour"].to_list() == [8, 12]


def test_a_declared_missing_number_matches_every_spelling(column):
    assert column(["-999.0", "-999", "1.5"], missing=[-999]) == [None, None, 1.5]


def test_a_fault_in_an_unused_column_stops_nothing(table):
    assert table("a,b\n1,1\n2,2\n3,oops").read(["A"]).rows() == [(1,), (2,), (3,)]


def test_known_types_override_what_a_few_rows_suggest(column):
    assert column(["1.50", "12"], wanted="text") == ["1.50", "12"]
    assert column(["007"], wanted="number") == [7]
    assert column(["NA"], wanted="number") == column([""], wanted="date") == [None]
    with pytest.raises(ValueError, match="'old' in row 1"):
        column(["old"], wanted="number")
    with pytest.raises(ValueError, match="'45000' in row 1"):
        column(["45000"], wanted="date")


def test_columns_read_together_share_their_labels(table):
    words = table("truth,pred\nyes,YES\nno,No\nyes,yes\nno,1").read(together=["truth", "pred"])
    assert words["pred"].to_list() == ["yes", "no", "yes", "1"]
    with pytest.raises(ValueError, match=r"Column 'pred' holds numbers, but has 'unsure' in row 2 "):
        table("truth,pred\n1,1\n0,unsure\n").read(together=["truth", "pred"])
    mixed = table(parquet(pl.DataFrame({"truth": ["1", "0"], "pred": [1.0, 1.0]})))
    assert mixed.read(together=["truth", "pred"]).rows() == [(1, 1), (0, 1)]


@pytest.mark.parametrize(
    "contents", ["1.5,a\n2.5,b\n", "ham\thello there\nspam\twin\nham\tbye\n", "0,1\n1,1\n"]
)
def test_a_first_row_of_data_is_never_taken_for_names(table, contents):
    with pytest.raises(ValueError, match="--no-header"):
        table(contents)
    assert table(contents, header=False).columns == ["column_1", "column_2"]
    assert len(table(contents, header=False)) == len(table(contents, header=True)) + 1 == contents.count("\n")


@pytest.mark.parametrize(
    ("contents", "names"),
    [
        (",loss\n0,0.5\n1,0.25\n", ["column_1", "loss"]),
        ("0,1,2,y\n.5,.1,.3,a\n", ["0", "1", "2", "y"]),
        ("a,,c\n1,2,3\n", ["a", "column_2", "c"]),
        ("a,,c\nx,y,z\nu,v,w\n", ["a", "column_2", "c"]),
        ("x,x,y\n1,2,3\n", ["x (1)", "x (2)", "y"]),
        ("#,^a.*$\n1,2\n", ["#", "^a.*$ "]),
        ("# Made on May 1, 2024\ntruth,pred\na,b\nb,b\n", ["truth", "pred"]),
        ("Source:,CRM\n\ntruth,pred\na,b\nb,b\n", ["truth", "pred"]),
        ("truth,pred\n\na,b\nc,d\n", ["truth", "pred"]),
        ("Loans, May\n\nx,y\n1,2\n3,4\n", ["x", "y"]),
    ],
)
def test_headers(table, contents, names):
    assert table(contents).read().columns == names


def test_a_row_that_starts_with_a_hash_is_data(table):
    assert table("tag,n\n#one,1\ntwo,2\n").read().rows() == [("#one", 1), ("two", 2)]


def test_quotes_in_plain_tab_separated_text_swallow_no_rows(table):
    rows = [("a", '"Hello'), ("b", "there"), ("c", 'bye"')]
    assert table("label\ttext\n" + "\n".join(map("\t".join, rows))).read().rows() == rows


def test_a_total_row_is_neither_kept_nor_dropped_unasked(table):
    contents = "item,n\na,1\nb,2\nTotal,3\n"
    with pytest.raises(ValueError, match="--skip-footer 1"):
        table(contents)
    assert [len(table(contents, skip_footer=count)) for count in (0, 1)] == [3, 2]
    assert len(table(contents + "\nSource: a, b and c, 2024\n", skip_footer=2)) == 2


def test_skipping_rows_and_naming_the_dialect(table):
    contents = "a b\nc d\nx   y\n1 é\n".encode("cp850")
    assert table(contents, skip_rows=2, separator="space", encoding="cp850").read().rows() == [(1, "é")]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "\n \n", "empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "a,b,c\n1,2,3\n4,5\n", "Line 3 has 2 field"),
        ("t.csv", "a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 field"),
        ("t.csv", 'a,b\n1,"x\n2,y\n', "Line 2 has a quote.*--no-quotes"),
        ("t.csv", bytes(range(128, 255)) * 3, "--encoding"),
        ("t.csv.gz", FORMS["packed.csv.gz"][:-20], "cut short"),
        ("t.xlsx", FORMS["table.xlsx"][:-20], "damaged"),
        ("t.xlsx", workbook({"Train": GRID, "Test": GRID}), "'Train', 'Test'.*--sheet"),
        ("t.parquet", FORMS["table.parquet"][:-20], "cut short"),
        ("t.parquet", parquet(pl.Series("a", [2**31 - 1]).cast(pl.Date).to_frame()), "date out of range"),
        ("t.csv", "a,b\n1,x\0\0y\n", "Line 2 has a NUL"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        ("t.jsonl", '{"a": [1, 2], "b": 1}\n', "Column 'a' holds List"),
        ("t.json", '{"a": {"0": 1, "1": 2}}', "whole columns"),
        ("t.csv.bz2", bz2.compress(b"a,b\n1,2\n"), "bzip2"),
        ("t.csv.xz", lzma.compress(b"a,b\n1,2\n"), "xz"),
        ("t.feather", CLEAN.write_ipc(None).getvalue(), "Feather"),
        ("t.svm", "1 1:2\n-1 3:x\n", "Line 2 has '3:x'"),
        ("t.svm", "1 1:2 1:3\n", "each index once"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_broken_files_get_a_clear_message(table, name, contents, message):
    with pytest.raises(ValueError, match=message):
        table(contents, name).read()


def test_a_missing_file_and_a_bad_option(tmp_path):
    with pytest.raises(ValueError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="name of a file, not a StringIO"):
        read_table(io.StringIO("a,b"))
    with pytest.raises(ValueError, match="'day-first', 'month-first'"):
        ReadOptions(date_order="dmy")


def test_a_workbook_keeps_every_digit_and_offers_its_sheets(table):
    rows = [["x"], [1 / 3], [1e-12], ["n/a"]]
    opened = table(workbook({"Loans": GRID, "Small": rows}), sheet="small")
    assert opened.read()["x"].to_list() == [pytest.approx(1 / 3, rel=1e-15), 1e-12, None]


def test_libsvm_stays_sparse(table):
    frame = table("# note\n+1 qid:7 2:0.5 4000000000:1 # more\n-1 qid:8\n", "data.txt").read()
    assert frame.rows() == [
        (1, [{"index": 2, "value": 0.5}, {"index": 4_000_000_000, "value": 1}], 7),
        (-1, [], 8),
    ]


def test_what_was_assumed_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="Skipped the text above the table: 'Report'"):
        read_table(write(tmp_path, "t.csv", "Report\nx,y\n1,2\n"))
    with pytest.warns(UserWarning, match="read 'YES as yes'"):
        read_table(write(tmp_path, "t.csv", "x,y\n1,yes\n2,YES\n3,yes\n"))


def test_limits_refuse_before_loading(table, monkeypatch):
    with pytest.raises(ValueError, match="100,001 columns"):
        table("x," * 100_000 + "y\n")
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(ValueError, match="810 cells"):
        table(FORMS["table.parquet"])
    monkeypatch.setattr(sources, "MAX_BYTES", 2**20)
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", b"0" * 2**21)
    for contents in (b"0" * 2**21, gzip.compress(b"0" * 2**21), zipped.getvalue()):
        with pytest.raises(ValueError, match="limit of 1 MiB"):
            table(contents)


def test_one_far_off_cell_in_a_sheet_is_refused_but_formatting_there_is_not(table):
    def contents(value):
        file = io.BytesIO()
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["x", 1, 2])
            sheet.write("XFD1048576", value, book.add_format({"bold": True}))
        return file.getvalue()

    assert table(contents(None)).read()["x"].to_list() == [1, 2]
    with pytest.raises(ValueError, match="span 17,179,869,184 cells"):
        table(contents("oops"))


def test_names_forgive_case_and_spacing_and_suggest_the_nearest():
    assert find_column("Credit Amount", ["credit_amount", "age"]) == "credit_amount"
    assert find_column("a", ["A", "a"]) == "a"
    assert (find_label("YES", ["yes", "no"]), find_label("1", [0.0, 1.0])) == ("yes", 1.0)
    with pytest.raises(ValueError, match="Did you mean 'income'"):
        find_column("incme", ["age", "income"])
    with pytest.raises(ValueError, match="could be any of"):
        find_column("ab", ["AB", "Ab"])


def test_reading_imports_nothing_heavy(tmp_path):
    code = "import sys, riskbound; riskbound.read_table(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", code, write(tmp_path, "clean.csv")]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert {"sklearn", "pandas", "scipy", "numba"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("odd", "value"),
    [
        ("1.234,5", 1234.5),
        ("1 234,5", 1234.5),
        (" 2,5 ", 2.5),
        ("2,5-", -2.5),
        ("NA", None),
        (",", "fault"),
        ("2.5", "fault"),
        ("1.23,5", "fault"),
        ("inf", "fault"),
    ],
)
def test_one_odd_cell_outside_the_sample_of_a_long_column_is_not_misread(column, odd, value):
    cells = [f"{index},25" for index in range(1000)]
    cells[501] = odd
    if value == "fault":
        with pytest.raises(ValueError, match="row 502"):
            column(cells, ";")
    else:
        assert column(cells, ";")[500:503] == [500.25, value, 502.25]


def test_a_merged_cell_holds_for_each_of_its_rows(table):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("Notes").merge_range("C3:C9", "Another sheet's merge")
        sheet = book.add_worksheet("Loans")
        sheet.write_row("B2", ["segment", "amount"])
        sheet.merge_range("B3:B5", "retail")
        sheet.write_column("C3", [1, 2, 3, 4])
        sheet.merge_range("B7:B8", "one tall")
        sheet.merge_range("C7:C8", "5")
        sheet.write_row("B9", ["firms", 6])
    opened = table(file.getvalue(), sheet="Loans")
    assert opened.read().to_dict(as_series=False) == {
        "segment": ["retail", "retail", "retail", None, "one tall", "firms"],
        "amount": [1, 2, 3, 4, 5, 6],
    }
    assert "3 merged cell(s)" in opened.notes[0]


@pytest.mark.parametrize("label", ["{} Total", "Subtotal"])
def test_subtotals_are_not_taken_for_data(table, label):
    groups = [f"{name},1\n{name},2\n{label.format(name)},3\n" for name in ("North", "South")]
    text = "region,amount\n" + "".join(groups) + "Grand Total,6\n"
    with pytest.raises(ValueError, match=r"2 rows.*subtotals"):
        table(text, skip_footer=1)
    assert len(table(text, skip_footer=0)) == 7


def test_labels_that_end_in_total_are_data(table):
    assert len(table("test,value\n" + "Urea,1\nProtein,2\nProtein Total,3\nIron,4\n" * 2)) == 8


def test_a_panic_in_polars_gives_only_our_message(table, monkeypatch, capfd):
    def panic(data):
        os.write(2, b"thread 'async-executor-0' panicked at bitmap.rs:1:1:\n")
        raise pl.exceptions.PanicException

    scan = pl.scan_parquet
    monkeypatch.setattr(pl, "scan_parquet", panic)
    with pytest.raises(ValueError, match="damaged"):
        table(FORMS["table.parquet"])
    monkeypatch.setattr(pl, "scan_parquet", lambda data: os.write(2, b"another's log") and scan(data))
    assert len(table(FORMS["table.parquet"])) == len(CLEAN)
    assert capfd.readouterr().err == "another's log"


def test_arguments_written_as_for_pandas(tmp_path):
    path = write(tmp_path, "t.csv", "zip,age\n007,30\n012,40\n")
    assert read_table(path, "age").columns == ["age"]
    with pytest.raises(ValueError, match="'number', 'text', 'date', not <class 'str'>"):
        read_table(path, types={"zip": str})
    with pytest.raises(ValueError, match=r"no option 'sep'.*separator"):
        read_table(path, sep=";")


def test_times_read_as_their_parquet_form_does(table, column):
    times = [datetime.time(hour, 5, 30 * (hour % 2)) for hour in range(24)]
    seconds = table(parquet(pl.DataFrame({"v": times})), "t.parquet").read(["v"])["v"].to_list()
    assert seconds[13] == 13 * 3600 + 330
    for style in ("%H:%M:%S", "%I:%M:%S %p"):
        assert column([*(time.strftime(style) for time in times), "n/a"]) == [*map(round, seconds), None]
    assert column(["8:30", "12:00am"], wanted="number") == [30_600, 0]


def test_a_few_times_are_labels_and_a_stray_among_many_is_named(column):
    assert column(["08:00", "16:00"] * 20) == ["08:00", "16:00"] * 20
    with pytest.raises(ValueError, match="holds times, but has 'noon' in row 25"):
        column([*(f"{hour}:15" for hour in range(24)), "noon"])


@pytest.mark.parametrize("rule", ["-,-", "-,", "----, ---"])
def test_a_row_of_dashes_below_the_header_is_no_data(table, rule):
    opened = table(f"a,b\n{rule}\n1,x\n-,-\n2,y\n")
    assert opened.read(["a"])["a"].to_list() == [1, None, 2]
    assert "Skipped the row of dashes below the header." in opened.notes
