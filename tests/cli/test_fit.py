from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file

import riskbound as rb
from tests.commands import run

QUICK = "--space linear --alpha 0.01 --jobs 1"
FIT = f"fit loans.csv --target status --drop loss {QUICK}"
REGRESS = f"fit loans.csv --target loss --drop status {QUICK}"


def predictions(command):
    return pl.read_csv(run(command).out.encode(), infer_schema=False)


def test_the_command_is_the_python_procedure(loans):
    found = run(f"{FIT} --confidence 0.9 --seed 3 --json --out m").json
    learner = rb.ERMClassifier(alpha=0.01, standardize=True)
    expected = rb.CertifiedModel(learner, delta=0.1, random_state=3).fit(
        loans.drop("loss", "status"), loans["status"]
    )
    assert found["certificate"] == expected.certificate_.to_dict()
    assert predictions("predict m loans.csv")["prediction"].to_list() == expected.predict(loans).tolist()


def test_the_output_states_the_task_the_claim_and_the_baseline(loans):
    printed = run(f"{FIT} --out m")
    assert "as a classification target" in printed.err
    assert "5 of 5 folds" in printed.err
    assert "With 95% confidence, the true error of this model is at most" in printed.out
    assert f"best constant answer has error {(loans['status'] == 'bad').mean() * 100:g}%" in printed.out
    assert "'loan_id' is set aside" in printed.out
    assert run("show m").out == printed.out
    assert run("show m --json").json == run(f"{FIT} --json").json


@pytest.mark.slow
def test_the_result_does_not_depend_on_the_number_of_cores(loans):
    for jobs in (1, 2):
        run(f"fit loans.csv --target status --drop loss --folds 12 --jobs {jobs} --out {jobs}.model")
    assert Path("1.model").read_bytes() == Path("2.model").read_bytes()


def test_the_demo_searches_and_leaves_only_what_is_asked_for(loans):
    out = run("demo --table tumours.csv --out m").out
    assert all(word in out for word in ("linear", "kernel", "trees", "chosen"))
    certificate = rb.load("m").certificate_
    assert certificate.estimate < certificate.upper < 0.1 < certificate.baseline
    assert {path.name for path in Path().iterdir()} == {"loans.csv", "tumours.csv", "m"}


@pytest.mark.parametrize(
    ("options", "task"),
    [
        ("--target loss", "regression"),
        ("--target branch", "classification"),
        ("--target branch --task regression", "regression"),
        ("--target branch --target-range 0 19", "regression"),
        ("--target branch --loss absolute", "regression"),
    ],
)
def test_the_task_follows_the_target_and_the_options(loans, options, task):
    assert run(f"fit loans.csv {QUICK} {options} --holdout 0.2 --json").json["task"] == task


def test_model_options_reach_the_saved_model(loans):
    run(f"{FIT} --loss hinge --penalty l1 --cost BAD:good=5 --folds 2 --out m")
    model = rb.load("m")
    learner = model.estimator_
    assert (learner.loss, learner.penalty, learner.alpha_, learner.standardize) == ("hinge", "l1", 0.01, True)
    assert learner.costs == {("bad", "good"): 5}
    assert "Predicting 'good' when the truth is 'bad' costs 5." in model.certificate_.assumptions
    found = run(
        "fit loans.csv --target loss --jobs 1 --space linear --loss quantile=0.8 --radius 2 --folds 2 --json"
    ).json
    assert (found["model"]["radius"], list(found["model"]["loss_settings"].values())) == (2, [0.8])


def test_regression_is_capped_unless_a_range_is_declared(loans):
    capped = run(f"{REGRESS} --metric squared --json").json["certificate"]
    assert capped["quantity"] == "mean squared error"
    assert 80 < capped["cap"] <= 10**2
    assert capped["related"]["share_above_cap"]["upper"] < 0.2
    assert run(f"{REGRESS} --target-range 0 10 --out m --json").json["certificate"]["cap"] is None
    pl.DataFrame({"income": [-99, 99], "region": "north", "branch": 1}).write_csv("far.csv")
    assert predictions("predict m far.csv")["prediction"].cast(float).to_list() == [10, 0]


def test_clusters_and_weights_are_not_inputs(loans):
    certificate = run(f"{FIT} --cluster branch --out m --json").json["certificate"]
    assert (certificate["n"], certificate["weighting"]) == (4, "each cluster counting equally")
    assert "branch" not in rb.load("m").feature_names_in_
    assert "by its weight" in run(f"{FIT} --weight branch --max-weight 19 --out m").out
    assert "branch" not in rb.load("m").feature_names_in_


def test_rows_with_no_target_are_counted_in_the_claim(loans):
    loans.with_columns(status=pl.when(pl.int_range(200) >= 50).then("status")).write_csv("loans.csv")
    found = run(f"{FIT} --json").json
    assert (found["rows"], found["rows_without_target"], found["certificate"]["n"]) == (150, 50, 30)
    assert "on rows that have a target" in found["certificate"]["statement"]
    assert "50 rows with none" in found["certificate"]["assumptions"][-1]


def test_a_likely_leak_is_named_and_kept(loans):
    assert "'loss' predicts the target" in run(f"fit loans.csv --target status {QUICK} --out m").err
    assert "loss" in rb.load("m").feature_names_in_
    assert "'loss' predicts the target" in run("show m").err
    assert "leak" not in run(FIT).err


def test_a_subject_that_repeats_prompts_for_clusters(loans):
    assert "--cluster" not in run(FIT).err
    loans.with_columns(customer_id=pl.int_range(200) // 4).write_csv("loans.csv")
    assert "'customer_id' looks like an identifier, and has 50 values in 200 rows" in run(FIT).err
    assert run(f"{FIT} --cluster customer_id --json").json["warnings"] == []


def test_a_requirement_sets_the_status_and_the_model_is_saved_either_way(loans):
    assert "shown" in run(f"{FIT} --at-most 0.5").out
    assert run(f"{FIT} --at-most 0.1 --out m --json", 1).json["certificate"]["verdict"] == "undecided"
    assert rb.load("m").certificate_.at_most == 0.1


def test_predict_takes_new_rows_as_they_come(loans):
    run(f"{FIT} --out m")
    Path("new.csv").write_text(
        "extra,Branch,region,loan_id,income\nx,1,west,007,-3\n2,,,010,3\n?,4,north,,\n"
    )
    found = predictions("predict m new.csv --id loan_id --probabilities")
    assert found.columns == ["loan_id", "prediction", "probability_bad", "probability_good"]
    assert found["loan_id"].to_list() == ["007", "010", None]
    assert found["prediction"].to_list()[:2] == ["bad", "good"]
    assert float(found["probability_bad"][0]) > 0.9
    assert run("predict m new.csv --out p.parquet --json").json["rows"] == 3
    assert pl.read_parquet("p.parquet").to_dicts() == run("predict m new.csv --json").json["predictions"]


def test_a_code_for_missing_values_is_remembered(loans):
    run(f"{FIT} --out clean")
    expected = run("predict clean loans.csv --probabilities").out
    loans.fill_null(-999).write_csv("loans.csv")
    run(f"{FIT} --missing -999 --out m")
    assert run("predict m loans.csv --probabilities").out == expected


def test_libsvm_needs_no_target(loans):
    X = np.random.default_rng(0).binomial(1, 0.3, (100, 8))
    dump_svmlight_file(X, 2 * X[:, 3] - 1, "rows.svm")
    run(f"fit rows.svm {QUICK} --out m")
    assert predictions("predict m rows.svm")["prediction"].cast(int).to_list() == (2 * X[:, 3] - 1).tolist()


@pytest.mark.parametrize("named", [True, False])
def test_models_saved_from_python_predict_too(loans, named):
    X = loans.select("loss", "branch")
    model = rb.ERMClassifier().fit(X if named else X.to_numpy(), loans["status"])
    rb.save(model, "m")
    loans.select(("branch", "region", "loss") if named else X.columns).write_csv("new.csv")
    expected = model.predict(X if named else X.to_numpy()).tolist()
    assert predictions("predict m new.csv")["prediction"].to_list() == expected
    assert "no certificate" in run("show m", 2).err


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "empty"),
        ("x,y\n", "empty"),
        ("x,y\n" + "1,a\n2,a\n" * 5, "only one class"),
        ("x,y\n" + "1,7\n2,7\n" * 5, "only one class"),
        ("x,y\n" + "1,\n2,\n" * 5, "empty in every row"),
        ("x,y\n" + "1,a\n2,b\n" * 5 + "inf,a\n", "infinite"),
        ("x,y\n" + "1,0.5\n2,1.5\n" * 5 + "3,-inf\n", "infinite"),
        ("x,y\n1,a\n2,b\n", "at least 5 rows"),
        ("y\na\nb\n", "No column is left"),
        ("x,y\n" + "1,2024-01-31\n2,2024-02-15\n" * 5, "neither labels nor numbers"),
        ("x,y\n" + "".join(f"1,name {row}\n" for row in range(50)), "50 classes"),
    ],
)
def test_a_table_that_cannot_be_learned_from_is_refused(loans, contents, message):
    Path("bad.csv").write_text(contents)
    printed = run("fit bad.csv --target y --jobs 1 --out m", 2)
    assert message in printed.err.splitlines()[-1]
    assert not printed.out
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --target status", "absent.csv"),
        ("fit loans.csv", "--target"),
        ("fit loans.csv --target statsu", "Did you mean 'status'"),
        (f"{FIT} --drop incom", "Did you mean 'income'"),
        (f"{FIT} --cluster ''", "no column"),
        (f"{FIT} --drop status", "is the target"),
        (f"{FIT} --cluster income", "line 2 of the file"),
        (f"{FIT} --task regression", "'status'"),
        (f"{FIT} --cost bad:god=5", "Did you mean 'good'"),
        (f"{FIT} --loss hindge", "hinge"),
        (f"{FIT} --radius 1", "--radius"),
        (f"{FIT} --confidence 95", "For 95%, pass --confidence 0.95."),
        (f"{FIT} --confidence 99.9", "pass --confidence 0.999."),
        (f"{FIT} --confidence 0.05", "(delta) of 0.05, pass --confidence 0.95."),
        (f"{FIT} --confidence nan", "The usual value is 0.95."),
        (f"{FIT} --drop income region", "Left over: region. Repeat an option for each value"),
        ("fit --drop income region loans.csv --target status", "--drop a --drop b"),
        (f"{FIT} --at-most 25", "0.25"),
        ("fit loans.csv --target status --jobs 0", "at least 1"),
        (f"{FIT} --seed -1", "seed"),
        (f"{FIT} --out loans.csv", "overwrite"),
        (f"{FIT} --out same --report same", "overwrite"),
        (f"{FIT} --out nowhere/m", "folder"),
        (f"{FIT} --out -", "file name"),
        (f"{REGRESS} --task regression --cost 1:2=5", "classification"),
        (f"{REGRESS} --loss squared=2", "no parameter"),
        (f"{REGRESS} --loss quantile=high", "quantile=0.8"),
        (f"{REGRESS} --target-range 0 5", "outside the range"),
        ("predict absent loans.csv", "absent"),
        ("show loans.csv", "not a riskbound model"),
    ],
)
def test_bad_options_are_refused(loans, command, message):
    assert message in run(command, 2).err


def test_drop_leaves_a_later_path_alone(loans):
    run(f"fit --drop loss --drop branch loans.csv --target status {QUICK} --out m")
    assert rb.load("m").feature_names_in_.tolist() == ["loan_id", "income", "region"]


def test_classes_that_are_equal_as_numbers_are_not_merged_unasked(loans):
    Path("codes.csv").write_text("x,code\n" + "1,250.1\n2,250.10\n3,401.9\n" * 10)
    command = f"fit codes.csv --target code {QUICK} --json"
    for options in ("", "--task classification"):
        assert "--text 'code'" in run(f"{command} {options}", 2).err
    assert run(f"{command} --text code").json["classes"] == ["250.1", "250.10", "401.9"]
    assert run(f"{command} --number code").json["classes"] == [250.1, 401.9]
    assert run(f"{command} --task regression").json["task"] == "regression"


@pytest.mark.parametrize("encoded", [True, False])
def test_predict_counts_empty_columns_and_unseen_labels(loans, encoded):
    (loans if encoded else loans["branch", "loss", "status"]).write_csv("loans.csv")
    run(f"{FIT} --out m")
    assert not run("predict m loans.csv").err
    regions = ["west", "west", "NORTH", None, "south"]
    loans[:5].drop("region").with_columns(Region=pl.Series(regions), branch=None).write_csv("new.csv")
    printed = run("predict m new.csv")
    unseen = "Column 'region' has a label that was unseen or rare in training in 2 of 5 rows."
    assert printed.err.splitlines() == [unseen] * encoded + ["Column 'branch' is empty in 5 of 5 rows."]
    assert len(printed.out.splitlines()) == 6


def test_predict_refuses_what_it_cannot_do(loans):
    run(f"{REGRESS} --out m")
    loans.select("branch", prediction="income", income="income").write_csv("new.csv")
    assert "'region'" in run("predict m new.csv", 2).err
    assert "no probabilities" in run("predict m loans.csv --probabilities", 2).err
    assert "overwrite" in run("predict m loans.csv --out m", 2).err
    loans.with_columns(prediction=1).write_csv("new.csv")
    assert "Cannot keep" in run("predict m new.csv --id prediction", 2).err


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("adult.csv.gz", "income"),
        ("german_credit_labelled.csv", "class"),
        ("satellite.csv.gz", "classes"),
        ("california_housing.csv.gz", "median_house_value"),
    ],
)
def test_a_reloaded_model_predicts_exactly_as_the_fitted_one(
    shared_data, tmp_path, monkeypatch, name, target
):
    fitted, save = [], rb.save
    monkeypatch.setattr(
        "riskbound.modelfile.save", lambda model, path: (fitted.append(model), save(model, path))
    )
    table, model, out = shared_data / name, tmp_path / "m", tmp_path / "p.parquet"
    run(["fit", table, "--target", target, "--holdout", 0.8, "--out", model])
    run(["predict", model, table, "--out", out])
    assert pl.read_parquet(out)["prediction"].to_list() == fitted[0].predict(rb.read_table(table)).tolist()
    assert fitted[0].certificate_.upper < fitted[0].certificate_.baseline * 1.2
