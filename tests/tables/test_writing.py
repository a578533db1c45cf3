import csv
import os
import sys
import zipfile

import polars as pl
import pytest

from riskbound.files import atomic_write, check_outputs
from riskbound.tables import write_table

FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1"]


def test_csv_text_cannot_run_as_a_formula(tmp_path):
    labels = [*FORMULAS, "-1", "<=50K"]
    write_table(pl.DataFrame({"=name": labels, "n": range(-8, 0)}), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n"]
    assert [row[0] for row in rows] == [*("'" + text for text in FORMULAS), "-1", "<=50K"]
    assert rows[0][1] == "-8"


def test_a_workbook_holds_no_formula_or_link(tmp_path):
    write_table(pl.DataFrame({"=name": [*FORMULAS, "{=1}", "https://example.org"]}), tmp_path / "out.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert sheet.count('t="s"') == 9
    assert "<f" not in sheet
    assert "hyperlink" not in sheet


def test_a_terminal_gets_no_control_characters(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table(pl.DataFrame({"a": ["\x1b[2Jx"]}), "-")
    assert capsys.readouterr().out == "a\n\ufffd[2Jx\n"


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, failure):
    path = tmp_path / "out"
    path.write_text("old")

    def write():
        with atomic_write(path) as file:
            file.write(b"half")
            raise failure

    with pytest.raises(failure):
        write()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_replacing_a_file_keeps_its_links_and_permissions(tmp_path):
    path, link = tmp_path / "out", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_no_output_may_be_an_input_under_any_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = tmp_path / "data.csv"
    data.write_text("a\n1\n")
    os.symlink(data, "soft")
    os.link(data, "hard")
    for name in ("data.csv", "./soft", "hard"):
        with pytest.raises(ValueError, match="overwrite an input"):
            check_outputs([name], [data])
    with open(data) as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        with pytest.raises(ValueError, match="overwrite an input"):
            check_outputs([data], ["-"])
    check_outputs(["new.csv", None, "-"], [data, None])


def test_outputs_that_cannot_be_written_are_refused_beforehand(tmp_path):
    for outputs, message in [
        ([tmp_path / "a", tmp_path / "a"], "another output"),
        ([tmp_path / "absent" / "a"], "folder does not exist"),
        ([tmp_path], "it is a folder"),
    ]:
        with pytest.raises(ValueError, match=message):
            check_outputs(outputs, [])
