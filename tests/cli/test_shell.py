"""How the program behaves towards a shell and a terminal."""

import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from riskbound.cli import COMMANDS, output
from riskbound.cli.options import delta_of
from tests.commands import run

PROGRAM = [sys.executable, "-m", "riskbound"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert f"riskbound {name}" in run([name, "--help"]).out


@pytest.mark.parametrize("command", ["fitt", "fit", "fit t.csv --folds many", "show m --unknown"])
def test_a_usage_error_is_one_line_and_status_2(command):
    printed = run(command, 2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)


def test_a_fault_of_ours_is_not_mistaken_for_a_verdict(monkeypatch):
    monkeypatch.setattr("riskbound.modelfile.load", lambda path: 1 / 0)
    assert "ZeroDivisionError" in run("show m", 3).err


def test_help_loads_no_numerical_library():
    code = "import sys, riskbound.cli as c; c.main(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_confidence_becomes_delta_without_rounding_error():
    assert [delta_of(level) for level in (0.95, 0.9, 0.999999, 0.5)] == [0.05, 0.1, 1e-6, 0.5]


def test_users_text_stays_text(loans):
    nasty = "[red]\x1b[2J\u202e\x9bx"
    loans.with_columns(pl.col("status").replace("bad", nasty)).rename({"status": f"{nasty}!"}).write_csv(
        "t.csv"
    )
    words = [
        "fit",
        "t.csv",
        "--target",
        f"{nasty}!",
        "--space",
        "linear",
        "--jobs",
        "1",
        "--cost",
        f"{nasty}:good=2",
    ]
    printed = run(words)
    assert r"[red]\x1b[2J\u202e\x9bx" in printed.out
    assert (
        (printed.out + printed.err + run([*words, "--drop", f"no{nasty}"], 2).err)
        .replace("\n", "")
        .isprintable()
    )
    assert nasty in run([*words, "--json"]).json["classes"]


def test_tables_align_wide_characters_and_keep_to_their_lines(capsys):
    output.say_table(["Name", "n"], [["東京", 1], ["a\nb", 22]])
    assert capsys.readouterr().out == "  Name   n\n  東京   1\n  a\\nb  22\n"


def test_a_narrow_encoding_loses_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    output.say("δ")
    assert sys.stdout.buffer.getvalue().strip() == rb"\u03b4"


def test_json_is_strict(capsys):
    output.say_json({"values": np.array([1, np.nan]), "nested": {2: (np.int64(3), np.inf)}})
    assert json.loads(capsys.readouterr().out) == {"values": [1, None], "nested": {"2": [3, None]}}


def test_a_terminal_gets_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with output.progress("Training", "fold") as advance:
        advance(2, 5)
    assert "2/5" in capsys.readouterr().err


@posix_only
def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*PROGRAM, "plan", "--at-most", "0.1", "--expect", "0.05"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
@pytest.mark.slow
@pytest.mark.parametrize("ending", ["interrupt", "kill"])
def test_a_run_that_is_ended_leaves_no_file_and_no_helper(loans, ending):
    command = [*PROGRAM, "fit", "loans.csv", "--target", "status", "--folds", "200", "--out", "m"]
    # A job that a shell starts in the background would otherwise ignore the signal.
    listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=listen, process_group=0
    ) as process:
        next(line for line in process.stderr if ": 4 of" in line)
        # A terminal interrupts the whole group, while a kill reaches the parent alone.
        os.killpg(process.pid, signal.SIGINT) if ending == "interrupt" else process.kill()
        rest = process.communicate(timeout=60)[1]  # This waits for the helpers too, which share the pipe.
    assert (process.returncode == 130 and rest.endswith("Interrupted.\n")) == (ending == "interrupt")
    assert "Traceback" not in rest
    assert os.listdir() == ["loans.csv"]
