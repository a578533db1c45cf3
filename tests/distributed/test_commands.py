import os
import socket
import subprocess
import sys

import numpy as np
import polars as pl
import psutil
import pytest

import riskbound as rb
from riskbound.distributed import encoding, folders
from riskbound.tables import options
from tests.commands import run
from tests.distributed.data import table
from tests.distributed.test_certificates import assert_same


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """A table in the folder "parts", of uneven files that spell a label differently, and in one file."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(encoding, "_SAMPLE_ROWS", 500)
    monkeypatch.setattr(folders, "_PIECE_CELLS", 1)
    rng, frame = np.random.default_rng(0), pl.from_pandas(table())
    guess = np.where(rng.random(3000) < 0.8, frame["status"], "left")
    frame = frame.with_columns(
        status=pl.when(pl.col("id") % 9 == 0).then(pl.col("status").str.to_titlecase()).otherwise("status"),
        guess=pl.Series(guess.tolist()),
        owner=pl.Series([f"P{k}" for k in rng.integers(300, size=3000)]),
    ).with_columns(plan=pl.when(pl.int_range(3000) == 2500).then(pl.lit("rare")).otherwise("plan"))
    frame = frame.with_columns(frame["owner"].scatter(2999, "p1"))
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "_SUCCESS").touch()
    for number, part in {1: frame[:1500], 2: frame[:0], 9: frame[1500:2999], 10: frame[2999:]}.items():
        part.write_parquet(f"parts/part.{number}.parquet")
    frame.write_parquet("whole.parquet")
    return frame


@pytest.fixture
def on_cluster(shared_client):
    return f"--scheduler {shared_client.scheduler.address}"


def test_fit_and_predict(rows, on_cluster):
    rows[:7].with_columns(status=None).write_parquet("parts/unlabelled.parquet")
    roles = "--target status --drop guess --cluster owner --cost left:stayed=3"
    printed = run(f"fit parts {roles} --folds 2 --alpha 0.01 --out model --json {on_cluster}")
    facts, certificate = printed.json, printed.json["certificate"]
    assert (facts["rows"], facts["rows_without_target"], facts["classes"]) == (3000, 7, ["left", "stayed"])
    assert list(facts["set_aside"]) == ["id"]
    assert certificate["upper"] < certificate["baseline"]
    assert sum(fold.n for fold in rb.load("model").fold_certificates_) == 300

    os.remove("parts/unlabelled.parquet")
    run("predict model whole.parquet --out expected.parquet --id id --probabilities")
    assert (
        run(f"predict model parts --out out --id id --probabilities --json {on_cluster}").json["rows"] == 3000
    )
    written, expected = pl.read_parquet("out/*.parquet"), pl.read_parquet("expected.parquet")
    assert written["id", "prediction"].equals(expected["id", "prediction"])
    np.testing.assert_allclose(written["probability_left"], expected["probability_left"])
    assert "already exists" in run(f"predict model parts --out out {on_cluster}", status=2).err

    rows.with_columns(age=pl.lit("old")).write_parquet("parts/part.11.parquet")
    assert "part.11.parquet" in run(f"predict model parts --out more {on_cluster}", status=2).err
    assert sorted(os.listdir()) == ["expected.parquet", "model", "out", "parts", "whole.parquet"]


def test_regression_with_columns_in_folder_names(rows, on_cluster):
    rows.drop("remark", "owner").write_parquet("hive", partition_by="status")
    run(f"fit hive --target age --alpha 0.01 --holdout 0.2 --out model {on_cluster}")
    assert "status = stayed" in rb.load("model").estimator_.encoder_.get_feature_names_out()


@pytest.mark.parametrize(
    "measure",
    [
        "--truth status --pred guess --cost stayed:left=2 --by plan --cluster owner",
        "--loss id --range 0 3000 --weight id --max-weight 3000 --at-most 2500",
    ],
)
def test_certify_agrees_with_one_file(rows, on_cluster, measure):
    spread = run(f"certify parts {measure} --json {on_cluster}").json
    assert_same(spread["certificate"], run(f"certify whole.parquet {measure} --json").json["certificate"])


def test_refusals_name_the_remedy(rows, on_cluster, monkeypatch):
    fit = "fit parts --target status"
    assert "--scheduler local" in run(fit, status=2).err
    assert "--report is not supported" in run(f"{fit} --report r.html {on_cluster}", status=2).err
    assert "space='trees' is not supported" in run(f"{fit} --space trees {on_cluster}", status=2).err
    rows.drop("age").write_parquet("parts/short.parquet")
    assert "'age'" in run(f"{fit} {on_cluster}", status=2).err
    rows.write_csv("parts/rows.csv")
    assert "rows.csv: The file is not Parquet" in run(f"{fit} {on_cluster}", status=2).err
    monkeypatch.setattr(options, "_memory", lambda: 10_000)
    assert "--scheduler local" in run("fit whole.parquet --target status", status=2).err


def test_no_file_is_skipped_or_read_twice(rows, tmp_path):
    def count():
        return folders.Folder.open(tmp_path / "parts", options.ReadOptions()).n_rows

    os.mkdir("other")
    rows.write_parquet("other/more.parquet")
    os.symlink("../other", "parts/linked")
    assert count() == 6000
    for name, target, cause in [("again", "../other", "second time"), ("gone.parquet", "nowhere", "gone")]:
        os.symlink(target, f"parts/{name}")
        with pytest.raises(ValueError, match=cause):
            count()
        os.remove(f"parts/{name}")
    os.mkdir("parts/_delta_log")
    with pytest.raises(ValueError, match="outdated copies"):
        count()


def test_an_unreachable_scheduler_is_an_error(rows):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        printed = run(f"fit parts --target status --scheduler {address}", status=2)
    assert printed.err.startswith(f"Error: No Dask scheduler answers at '{address}'")


def test_a_local_cluster_listens_on_loopback_only(shared_client):
    workers = shared_client.run(os.getpid).values()
    sockets = [s for pid in (os.getpid(), *workers) for s in psutil.Process(pid).net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_fits_in_memory_do_not_import_dask():
    code = (
        "import sys, riskbound as rb; X, y = [[k] for k in range(20)], [0, 1] * 10; "
        "rb.certify(y, rb.CertifiedModel(rb.ERMClassifier()).fit(X, y).predict(X)); "
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
