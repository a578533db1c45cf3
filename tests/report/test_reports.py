import hashlib
import html
import json
import os
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import riskbound as rb
from riskbound.certificates.evaluation import pair_labels
from riskbound.report.influence import influence
from riskbound.report.mistakes import confusion
from tests.commands import run

MARKUP = "</text></svg><img src=x>$^$"
QUICK = ["--space", "linear", "--alpha", "0.01", "--jobs", "1"]
COMMANDS = {
    "fit": ["fit", "t.csv", "--target", "truth", "--drop", "guess", "--at-most", "0.9", *QUICK],
    "regression": ["fit", "t.csv", "--target", "size", "--holdout", "0.3", *QUICK],
    "certify": ["certify", "t.csv", "--truth", "truth", "--pred", "guess", "--by", MARKUP],
    "select": ["select", "scores.csv", "--scores", "--range", "0", "1", "--baseline", "old"],
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """For each command, its report and its JSON result, on tables with markup in names and labels."""
    folder, rng = tmp_path_factory.mktemp("reports"), np.random.default_rng(0)
    truth = rng.choice([MARKUP, "東京\x1b"], 120)
    noisy = [np.where(rng.random(120) < 0.8, truth, truth[::-1]) for _ in range(2)]
    size = rng.normal(size=120) + (truth == MARKUP)
    pl.DataFrame({"truth": truth, "guess": noisy[0], MARKUP: noisy[1], "size": size}).write_csv(
        folder / "t.csv"
    )
    pl.DataFrame({MARKUP: rng.binomial(1, 0.9, 120), "old": rng.binomial(1, 0.5, 120)}).write_csv(
        folder / "scores.csv"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return {
            name: (folder / f"{name}.html", run([*words, "--json", "--report", f"{name}.html"]).json)
            for name, words in COMMANDS.items()
        }


def words_of(path):
    body = path.read_text("utf-8").partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


@pytest.mark.parametrize("name", COMMANDS)
def test_the_claim_comes_first_and_can_be_reproduced(reports, name):
    path, result = reports[name]
    words, certificate = words_of(path), result["certificate"]
    assert words.index(certificate["statement"]) < 80
    assert all(assumption in words for assumption in certificate["assumptions"])
    assert hashlib.sha256(path.with_name(COMMANDS[name][1]).read_bytes()).hexdigest() in words
    assert f"riskbound {COMMANDS[name][0]} {COMMANDS[name][1]}" in words
    assert f"numpy {np.__version__}" in words


@pytest.mark.parametrize(
    ("name", "headings"),
    [
        ("fit", ["Confusion", "The model", "What drives the model", "The folds"]),
        ("regression", ["Residuals", "The model", "What drives the model"]),
        ("certify", ["Groups", "Confusion"]),
        ("select", ["The models compared"]),
    ],
)
def test_each_report_has_its_sections(reports, name, headings):
    assert re.findall("<h2>(.*)</h2>", reports[name][0].read_text("utf-8"))[2:-1] == headings


@pytest.mark.parametrize("name", COMMANDS)
def test_markup_stays_text_and_nothing_is_linked(reports, name):
    page = reports[name][0].read_text("utf-8")
    assert "<img" not in page
    assert "\x1b" not in page
    assert re.search(f"<text[^>]*>{re.escape(html.escape(MARKUP))}", page)
    assert re.findall(r'(?:href="|src="|url\()(?!#|data:)|https?:', page) == []


def test_an_unmet_requirement_stands_out_and_is_drawn_only_where_it_applies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"wrong": [False] * 900 + [True] * 30, "site": ["a"] * 900 + ["b"] * 30}).write_csv("t.csv")
    run("certify t.csv --loss wrong --by site --at-most 0.1 --report r.html", 1)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert re.search('class="warning">Requirement.*refuted', page)
    assert page.count("Required: at most 10%") == 1 > page.partition("<h2>Groups")[0].count("Required:")


def test_the_confusion_table_has_truth_in_its_rows():
    section = confusion(pair_labels(list("aaab"), list("abbb")), "here")
    assert section.grid.rows == [("a", "1", "2"), ("b", "0", "1")]


def test_many_classes_list_their_commonest_mistakes():
    section = confusion(pair_labels([*range(30), 4, 4, 4, 9], [*range(30), 7, 7, 7, 1]), "here")
    assert section.grid.rows == [("4 → 7", "3", "75%"), ("9 → 1", "1", "50%")]


def test_influence_is_coefficient_times_spread_in_a_linear_model():
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.normal(size=(1000, 80)) * np.r_[1, 100, np.ones(78)])
    y = X[:, 79] * 4 + X[:, 1] * 0.03
    found = influence(rb.ERMRegressor(alpha=1e-9, encode="always").fit(X, y), X)
    assert list(found)[:2] == ["column_79", "column_1"]
    assert list(found.values())[:3] == pytest.approx([0.8, 0.6, 0], abs=0.05)


def test_influence_names_single_words():
    texts = [
        f"please {'claim' if row % 2 else ''} see note{row % 70} and item{row % 9} today"
        for row in range(200)
    ]
    model = rb.ERMClassifier().fit(pl.DataFrame({"text": texts}), [0, 1] * 100)
    assert sparse.issparse(model.encoder_.transform(pl.DataFrame({"text": texts})))
    assert "claim" in next(iter(influence(model, pl.DataFrame({"text": texts}))))


PROBE = """<script>addEventListener("load", () => { document.body.textContent = "PROBE" + JSON.stringify({
  requests: performance.getEntriesByType("resource").map(entry => entry.name),
  foreign: document.querySelectorAll("img, iframe, object, script:not(:last-of-type)").length,
  labels: [...document.querySelectorAll("svg text")].map(label => label.textContent),
}) + "PROBE" })</script>"""


@pytest.fixture
def inspect_in_browser(tmp_path):
    """A function from a page's source to what Chromium requests and draws for it."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not on the PATH")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""

    def inspect(page):
        (tmp_path / "page.html").write_text(page + PROBE, "utf-8")
        address = f"http://127.0.0.1:{server.server_port}/page.html"
        command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", address]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=100, check=True).stdout
        return json.loads(html.unescape(dom.split("PROBE")[1]))

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield inspect
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_a_browser_makes_no_request_and_draws_markup_as_text(reports, inspect_in_browser, name):
    # Without its security policy the page must be just as quiet, and the probe is allowed to run.
    page = re.sub("<meta http-equiv.*", "", reports[name][0].read_text("utf-8"))
    seen = inspect_in_browser(page)
    assert (seen["requests"], seen["foreign"]) == ([], 0)
    assert MARKUP in seen["labels"]


@pytest.mark.slow
def test_the_browser_check_notices_live_markup(inspect_in_browser):
    seen = inspect_in_browser(f"<!DOCTYPE html><body>{MARKUP}")
    assert seen["foreign"] == 1
    assert any(address.endswith("/x") for address in seen["requests"])
