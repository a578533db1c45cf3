"""Every form of a table gives the clean file's result through every command."""

import contextlib
import io
import json

import polars as pl
import pytest

from riskbound.cli import main
from tests.tables.forms import CLEAN, FORMS, text, write

RESULT = ("upper", "lower", "empirical_risk", "n")
QUICK = ("--alpha", "0.01", "--space", "linear", "--folds", "2", "--jobs", "1")


def run(*words, status=0):
    """Standard output, or standard error if the command is meant to fail."""
    out, errors = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        actual = main([str(word) for word in words])
    assert actual == status, errors.getvalue()
    return (errors if status else out).getvalue()


def certificate(*words):
    fields = json.loads(run(*words, "--json"))["certificate"]
    return {name: fields[name] for name in RESULT}


def results(path, model, *options):
    """What each command makes of a file. `predict` uses the clean file's model, and the file's own."""
    own = path.with_name("own.model")
    return {
        "fit": certificate("fit", path, "--target", "status", "--out", own, *QUICK, *options),
        "predict": run("predict", model or own, path, "--probabilities", *options),
        "predict the clean file": run("predict", own, write(path.parent, "clean.csv"), "--probabilities"),
        "certify": certificate(
            "certify", path, "--truth", "status", "--pred", "decision", "--cluster", "opened", *options
        ),
        "certify groups": run(
            "certify", path, "--loss", "model_a", "--range", 0, 1, "--by", "region", *options
        ).lower(),
        "select": certificate("select", path, "--columns", "model_a", "model_b", "--range", 0, 1, *options),
    }


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    path = write(tmp_path_factory.mktemp("clean"), "clean.csv")
    return results(path, None), path.with_name("own.model")


@pytest.mark.parametrize("name", FORMS)
def test_every_form_through_every_command(name, clean, tmp_path):
    expected, model = clean
    assert results(write(tmp_path, name), model) == expected


def test_a_file_with_no_header_needs_one_option(clean, tmp_path):
    path, model = write(tmp_path, "bare.csv", text().split("\n", 1)[1]), tmp_path / "m"
    for words, name in [
        (("fit", path, "--target", "column_6", "--out", model, *QUICK), "fit"),
        (("certify", path, "--truth", "column_6", "--pred", "column_7", "--cluster", "column_5"), "certify"),
        (("select", path, "--columns", "column_8", "column_9", "--range", 0, 1), "select"),
    ]:
        assert "--no-header" in run(*words, status=2)
        assert certificate(*words, "--no-header") == clean[0][name]
    assert run("predict", model, path, "--no-header", "--probabilities") == clean[0]["predict"]


def test_a_late_decimal_counts_in_every_command(tmp_path):
    path, model = write(tmp_path, "late.csv", "a,b\n" + "0,0\n1,1\n" * 15_000 + "0.25,1\n"), tmp_path / "m"
    mean = pytest.approx(15_000.25 / 30_001, abs=1e-12)
    assert certificate("certify", path, "--loss", "a", "--range", 0, 1)["empirical_risk"] == mean
    assert certificate("select", path, "--range", 0, 1)["empirical_risk"] == mean
    run("fit", path, "--target", "b", "--out", model, *QUICK)
    *_, zero, one, late = pl.read_csv(run("predict", model, path, "--probabilities").encode())[:, -1]
    assert zero < late < one


@pytest.mark.parametrize("row", range(6))
def test_one_new_row_is_read_as_the_training_rows_were(row, clean, tmp_path):
    path = write(tmp_path, "one.csv", CLEAN[row].write_csv())
    alone = pl.read_csv(run("predict", clean[1], path, "--probabilities").encode()).row(0)
    assert alone == pytest.approx(pl.read_csv(clean[0]["predict"].encode()).row(row))


PUBLISHED = {
    "adult.csv.gz": (48_842, "--target income"),
    "german_credit.csv": (1000, "--target column_21 --no-header"),
    "german_credit_labelled.csv": (1000, "--target class"),
    "spambase.csv.gz": (4601, "--target type"),
    "letter.csv.gz": (20_000, "--target lettr"),
    "satellite.csv.gz": (6435, "--target classes"),
    "winequality-red.csv": (1599, "--target quality --task regression"),
    "winequality-white.csv": (4898, "--target quality --task regression"),
    "california_housing.csv.gz": (20_640, "--target median_house_value"),
    "golub_leukemia.csv.gz": (38, "--target class"),
    "sms_spam.tsv": (5574, "--target column_1 --no-header"),
    "sms_spam.svm.gz": (5574, "--target label"),
    "verbal_aggression.csv": (7584, "--target r2 --drop resp --cluster id"),
    "parkinsons_telemonitoring.csv.gz": (5875, "--target total_UPDRS --drop motor_UPDRS --cluster subject#"),
    "nycflights13.parquet": (336_776, "--target arr_delay --drop arr_time --drop air_time"),
    "davis.csv": (200, "--target sex"),
    "howell1.csv": (544, "--target male"),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tables_are_fitted_and_predicted(name, shared_data, tmp_path):
    rows, options = PUBLISHED[name]
    path, model = shared_data / name, tmp_path / "m"
    found = certificate("fit", path, "--out", model, *QUICK, *options.split())
    assert found["empirical_risk"] < found["upper"]
    reading = ["--no-header"] * ("--no-header" in options)
    assert run("predict", model, path, *reading).count("\n") == rows + 1


def test_published_results_are_certified(shared_data):
    cifar = shared_data / "cifar10_probabilities.csv.gz"
    outputs = pl.read_csv(cifar, n_rows=1).drop("label").columns
    found = certificate(
        "certify", cifar, "--truth", "label", "--probabilities", *outputs, "--metric", "error"
    )
    assert found["empirical_risk"] == pytest.approx(1 - 0.9294)
    scores = pl.read_csv(shared_data / "llm_mbpp_plus.csv")
    found = certificate(
        "certify", shared_data / "llm_mbpp_plus.csv", "--loss", scores.columns[1], "--range", 0, 1
    )
    assert found["empirical_risk"] == pytest.approx(scores[:, 1].mean())
