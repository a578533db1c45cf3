"""The certify, select, plan and monitor commands."""

import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

import riskbound as rb
from riskbound.cli import main

ROWS = [("bad", "bad")] * 25 + [("bad", "good")] * 5 + [("good", "bad")] * 10 + [("good", "good")] * 60
TRUTH, PREDICTED = zip(*ROWS, strict=True)
CERTIFY = "certify p.csv --truth status --pred decision"


def write(name, header, rows):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command beside some small files, check its status, and give its output (or its error)."""
    monkeypatch.chdir(tmp_path)
    rows = [(*row, "NS"[i % 2] * (i > 0), i // 4, int(row[0] != row[1])) for i, row in enumerate(ROWS)]
    write("p.csv", "status,decision,region,person,wrong", rows)
    write("old.csv", "item,score", [(i, int(i >= 40)) for i in range(100)])
    write("new.csv", "Item,score", [(i, int(i >= 20)) for i in reversed(range(100))])

    def run(command, status=0):
        assert main(shlex.split(command)) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status == 2 else json.loads(printed.out) if "--json" in command else printed.out

    return run


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("", {}),
        ("--cost BAD:good=5", {"costs": {("bad", "good"): 5}}),
        ("--metric precision --positive Bad", {"metric": "precision", "positive": "bad"}),
        ("--metric recall --side both", {"metric": "recall", "side": "both"}),
        ("--method kl --confidence 0.99", {"method": "kl", "delta": 0.01}),
        ("--cluster person --max-cluster-size 5", {"cluster": np.arange(100) // 4, "max_cluster_size": 5}),
        ("--weight person --max-weight 30", {"sample_weight": np.arange(100) // 4, "max_weight": 30}),
    ],
)
def test_certify_gives_what_python_does(run, options, keywords):
    expected = rb.certify(TRUTH, PREDICTED, **keywords)
    assert run(f"{CERTIFY} {options} --json")["certificate"] == expected.to_dict()
    assert run(f"{CERTIFY} {options}").strip() == expected.summary()


def test_exit_status_follows_the_verdict(run):
    assert run(f"{CERTIFY} --at-most 0.25 --json")["verdict"] == "shown"
    assert run(f"{CERTIFY} --at-least 0.95 --json", 1)["verdict"] == "refuted"
    groups = run(f"{CERTIFY} --by region --at-most 0.4 --json", 1)["certificate"]["groups"]
    assert {name: group["verdict"] for name, group in groups.items()} == {
        "N": "shown",
        "S": "shown",
        "(missing)": "undecided",
    }


@pytest.mark.parametrize(
    "spellings",
    [
        ("Yes", "No", " yes ", "NO"),
        ("1", "0", "1.0", "0.0"),
        ("True", "False", "TRUE", "false"),
        ("a b", "c", "A  b", "c"),
        ("True", "False", "1", "0"),
    ],
)
def test_spelling_does_not_make_an_error(run, spellings):
    yes, no, yes_again, no_again = spellings
    write("s.csv", "y,p", [(yes, yes_again)] * 9 + [(no, no_again)] * 10 + [(yes, no_again)])
    assert run("certify s.csv --truth y --pred p --json")["certificate"]["empirical_risk"] == 0.05
    assert run("select s.csv --truth y --json")["certificate"]["empirical_risk"] == 0.05


def test_spelling_among_free_text_and_failed_predictions(run):
    write("s.csv", "truth,guess", [(f"Town {i}", f"town {max(i, 6)}") for i in range(60)])
    assert run("certify s.csv --truth truth --pred guess --json")["certificate"]["empirical_risk"] == 0.1
    write("s.csv", "truth,guess", [(1, 1.0), (0, 0.0)] * 9 + [(1, "failed")] * 2)
    assert run("select s.csv --truth truth --text guess --json")["empirical_risks"] == {"guess": 0.1}


def test_letter_case_can_be_declared_to_matter(run):
    write("s.csv", "y,p", [("a", "A"), ("b", "b")])
    assert run("select s.csv --truth y --letter-case keep --cost a:A=3 --json")["empirical_risks"] == {
        "p": 1.5
    }
    assert (
        run("certify s.csv --truth y --pred p --letter-case keep --json")["certificate"]["empirical_risk"]
        == 0.5
    )


def test_losses_scores_probabilities_and_regression(run):
    upper = pytest.approx(beta.isf(0.05, 16, 85))
    assert run("certify p.csv --loss wrong --range 0 1 --json")["certificate"]["upper"] == upper
    assert run("certify p.csv --score wrong --range -1 1 --json")["certificate"]["side"] == "lower"
    write("q.csv", "y,p_dog,p_cat,ok,t", [("cat", 0.2, 0.8, True, 1), ("dog", 0.4, 0.6, False, 0)])
    for options, risk in [
        ("--score ok", 0.5),
        ("--truth y --probabilities p_dog p_cat", 0.5),
        ("--truth y --probabilities p_dog p_cat --classes cat dog --metric brier", 0.4),
        ("--truth y --probabilities p_cat --positive cat", 0.2),
        ("--truth t --pred p_cat --metric brier", 0.2),
        ("--truth t --pred p_cat --target-range 0 1", 0.4),
    ]:
        assert run(f"certify q.csv {options} --json")["certificate"]["empirical_risk"] == pytest.approx(risk)


def test_select_joins_files_by_id(run):
    pl.read_csv("new.csv").write_parquet("new.parquet")
    for new in ("new.csv", "new.parquet"):
        found = run(f"select old.csv {new} --id item --scores --range 0 1 --baseline OLD --json")
        assert (found["winner"], found["comparison"]["verdict"]) == ("new", "better")
        assert found["comparison"]["p_value"] == pytest.approx(2 * 0.5**20)
    assert "undecided" in run("select old.csv new.csv --id item --scores --range 0 1 --at-least 0.8", 1)


def test_select_sets_remarks_aside_but_not_a_model_that_often_failed(run):
    write("r.csv", "prompt,a,b", [("add 2 and 3", 1, 0), ("sort", 0, 0)])
    found = run("select r.csv --range 0 1 --json")
    assert list(found["empirical_risks"]) == ["b", "a"]
    assert "'prompt'" in found["inputs"][0]["notes"][0]
    write("r.csv", "a,b", [("timeout", 0), ("timeout", 0), (1, 0)])
    assert "timeout" in run("select r.csv --range 0 1", 2)


def test_select_reads_standard_input_and_keeps_names_harmless(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\x1b[2J,b\n0,1\n0,1\n1,1\n")))
    printed = run("select - --range 0 1")
    assert "winner" in printed
    assert "\x1b" not in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [f"{CERTIFY} --by region", "select old.csv new.csv --id item --range 0 1"]
)
def test_a_report_is_written_but_never_over_an_input(run, command):
    run(f"{command} --report page.html")
    assert "With 95% confidence" in Path("page.html").read_text("utf-8")
    assert command.split()[1] in run(f"{command} --report {command.split()[1]}", 2)


def test_plan(run):
    assert run("plan --at-most 0.10 --expect 0.05 --power 0.8 --json")["n"] == 203
    assert run("plan --n 500 --expect 0.95 --scores").strip() == str(
        rb.plan(n=500, expect=0.95, higher_is_better=True)
    )


def test_monitor_shows_each_look(run):
    found = run("monitor p.csv --truth status --pred decision --every 30 --at-most 0.5 --json")
    assert [look["rows"] for look in found["looks"]] == [30, 60, 90, 100]
    assert found["certificate"]["upper"] == pytest.approx(rb.Monitor().update(np.arange(100) < 15).upper)
    found = run(
        "monitor p.csv --truth status --pred decision --metric sensitivity --positive good --every 25 --json"
    )
    assert [look["n"] for look in found["looks"]] == [0, 20, 45, 70]
    assert "25 clusters" in run("monitor p.csv --loss wrong --range 0 1 --cluster person")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("certify p.csv", "Name the columns"),
        ("certify p.csv --truth staus --pred decision", "Did you mean 'status'"),
        ("certify p.csv --truth status --pred Status", "named twice"),
        ("certify p.csv --truth status --pred region", "line 2 of the file"),
        ("certify p.csv --truth status --pred wrong", "share no value"),
        ("certify p.csv --loss wrong", "--range LOW HIGH"),
        ("certify p.csv --loss person --range 0 1", "outside the range"),
        ("certify p.csv --loss wrong --truth status", "does not go with --truth"),
        ("certify p.csv --truth status --probabilities person wrong", "after --classes"),
        (f"{CERTIFY} --confidence 95", "--confidence"),
        (f"{CERTIFY} --at-most 25", "as a fraction"),
        (f"{CERTIFY} --cluster region", "Every row needs one"),
        ("select old.csv --columns item score --range 0 1", "outside the range"),
        ("select old.csv new.csv --range 0 1", "joined by an id"),
        ("select old.csv --id score --columns item --range 0 100", "is repeated"),
        ("select old.csv old.csv --id item", "named twice"),
        ("select old.csv new.csv --id item --range 0 1 --baseline olde", "Did you mean 'old'"),
        ("plan --at-most 0.05 --expect 0.1", "must be below"),
        ("monitor p.csv --truth status --pred decision --metric recall", "--positive"),
    ],
)
def test_bad_input_gives_a_message_and_status_2(run, command, message):
    assert message in run(command, 2)


def test_certify_imports_nothing_heavy(run):
    heavy = {"sklearn", "numba", "pandas", "matplotlib", "scipy.stats", "scipy.optimize"}
    outcome = f"riskbound.cli.main({CERTIFY.split()}) or len({heavy} & set(sys.modules))"
    code = f"import sys, riskbound.cli; sys.exit({outcome})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_real_results(run, shared_data):
    found = run(f"select {shared_data}/llm_mbpp_plus.csv --id example_id --scores --range 0 1 --json")
    assert (found["winner"], len(found["empirical_risks"])) == ("gpt-4-1106-preview", 59)
    assert found["certificate"]["lower"] == pytest.approx(beta.ppf(0.025 / 59, 280, 99))

    columns = " ".join(f"p{k}" for k in range(10))
    found = run(
        f"certify {shared_data}/cifar10_probabilities.csv.gz --truth label --probabilities {columns} "
        "--metric recall --json"
    )["certificate"]
    assert found["empirical_risk"] == pytest.approx(0.9294)
    assert found["groups"]["3"]["lower"] == pytest.approx(beta.ppf(0.0045, 846, 155))

    answers = pl.read_csv(shared_data / "verbal_aggression.csv")
    rule = pl.when(pl.col("btype") == "curse").then(pl.lit("Y")).otherwise(pl.lit("N"))
    answers.with_columns(guess=rule).write_csv("v.csv")
    found = run("certify v.csv --truth r2 --pred guess --cluster id --by Gender --json")["certificate"]
    assert (found["n"], found["n_rows"], sum(g["n"] for g in found["groups"].values())) == (316, 7584, 316)


def test_probabilities_given_as_predictions_of_words_are_named_as_the_cause(run):
    write("scores.csv", "status,p", [(label, (i + 1) / 128) for i, label in enumerate(TRUTH)])
    assert "look like scores, not labels" in run("certify scores.csv --truth status --pred p", 2)


def test_codes_that_are_equal_only_as_numbers_are_not_merged(run):
    write("codes.csv", "truth,pred", [("250.1", "250.10"), ("250.10", "250.10"), ("401.9", "401.9")] * 10)
    command = "certify codes.csv --truth truth --pred pred"
    assert "'250.1', '250.10'" in run(command, 2)
    assert "observed 33.3%" in run(f"{command} --text truth")
    assert "observed 0%" in run(f"{command} --number truth")


def test_true_and_false_beside_ones_and_zeros_get_one_note(run):
    write("flags.csv", "truth,pred", [("True", 1), ("False", 0), ("False", 1), ("True", 1)] * 5)
    result = run("certify flags.csv --truth truth --pred pred --json")
    assert result["certificate"]["empirical_risk"] == 0.25
    assert result["inputs"][0]["notes"] == ["Among the predictions, read '0 as False', '1 as True'."]


@pytest.mark.parametrize(("name", "first", "step"), [("", 0, 2), ("Unnamed: 0", 3, 2), ("nr", 1, 1)])
def test_row_numbers_are_not_a_model(run, name, first, step):
    write("marks.csv", f"{name},old,new", [(first + step * i, i % 5, i % 7) for i in range(40)])
    result = run("select marks.csv --scores --range 0 100 --json")
    assert list(result["empirical_risks"]) == ["new", "old"]
    assert "numbers the rows" in result["inputs"][0]["notes"][0]


@pytest.mark.parametrize("declared", ["", "--range 0 1"])
def test_yes_and_no_are_results(run, declared):
    write("marked.csv", "old,new", [("Yes" if i % 2 else "No", "y" if i % 4 else "n") for i in range(40)])
    assert "accuracy" in run(f"certify marked.csv --score old {declared}")
    assert run(f"select marked.csv --scores {declared} --json")["empirical_risks"] == {
        "new": 0.75,
        "old": 0.5,
    }


def test_other_words_are_not_results(run):
    write("marked.csv", "result", [("pass",), ("fail",)] * 5)
    assert "yes and no" in run("certify marked.csv --score result", 2)


def test_a_floor_on_losses_is_taken_for_a_forgotten_direction(run):
    assert "--scores" in run("select old.csv new.csv --id item --range 0 1 --at-least 0.3", 2)
