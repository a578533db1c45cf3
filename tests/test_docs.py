"""Runs each page's `python` blocks, and the `riskbound` lines of its `sh` blocks, in an empty folder."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LOCAL_LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)")


def run_commands(block):
    for line in block.replace("\\\n", " ").splitlines():
        if line.startswith("riskbound "):
            command = [Path(sys.executable).with_name("riskbound"), *shlex.split(line, comments=True)[1:]]
            done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
            states_requirement = "--at-most" in line or "--at-least" in line
            assert done.returncode in ((0, 1) if states_requirement else (0,)), done.stderr
            assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {"__name__": "__main__"}
    for language, block in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        else:
            run_commands(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = LOCAL_LINK.findall(page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
