"""Fits on far more data than the workers can hold, and fits that lose a worker."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, SchedulerPlugin

import riskbound as rb
from benchmarks.beyond_memory import MEMORY_LIMIT, WORKERS
from riskbound.distributed.cluster import local_cluster
from tests.distributed.data import cut, problem


class Watcher(SchedulerPlugin):
    """Counts tasks, and kills one of our workers just after it has stored its nth new scores."""

    def __init__(self, scheduler, victim=None, nth=0):
        self.scheduler, self.victim, self.remaining = scheduler, victim, nth
        self.most_known = self.finished = self.largest = 0

    def transition(self, key, start, finish, *_, worker=None, **__):
        if (start, finish) != ("processing", "memory"):
            return
        self.finished += 1
        self.most_known = max(self.most_known, len(self.scheduler.tasks))
        if "riskbound" in str(key):
            self.largest = max(self.largest, self.scheduler.tasks[key].nbytes)
        if self.victim and "rescore" in str(key) and worker == self.victim[0]:
            self.remaining -= 1
            if self.remaining == 0:
                os.kill(self.victim[1], signal.SIGKILL)


def watched_fit(client, model, X, y, **killing):
    scheduler = client.cluster.scheduler
    scheduler.add_plugin(watcher := Watcher(scheduler, **killing), name="watcher")
    try:
        model.fit(X, y)
    finally:
        scheduler.remove_plugin("watcher")
    return watcher


def test_nothing_that_is_stored_holds_a_matrix_and_the_graph_stays_small(client):
    X, y = problem(columns=40, rows=20_000)
    model = rb.ERMClassifier("hinge", alpha=1e-2)
    watcher = watched_fit(client, model, cut(X, (10_000, 10_000)).persist(), y)
    assert 0 < watcher.largest < X[:10_000].nbytes / 4
    assert watcher.most_known < watcher.finished / 4


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "nth"), [({"standardize": True}, 4), ({"loss": "hinge"}, 15)])
def test_killing_a_worker_gives_the_same_model(settings, nth):
    X, y = (cut(values, (500,) * 6) for values in problem())
    with local_cluster(n_workers=2) as cluster, Client(cluster) as client:
        expected, model = rb.ERMClassifier(**settings).fit(X, y), rb.ERMClassifier(**settings)
        victim = min(client.run(os.getpid).items())
        watcher = watched_fit(client, model, X, y, victim=victim, nth=nth)
        assert watcher.remaining <= 0
        assert victim[0] not in client.nthreads()
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    assert (model.objective_, model.gap_) == (expected.objective_, expected.gap_)


@pytest.mark.slow
def test_four_times_the_workers_memory(tmp_path):
    if shutil.disk_usage(tmp_path).free < 10 * WORKERS * MEMORY_LIMIT:
        pytest.skip("too little disk space to spill to")
    command = [sys.executable, "-m", "benchmarks.beyond_memory"]  # in a process whose memory is its own
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    facts = json.loads(done.stdout)
    assert facts["data_bytes"] >= 4 * facts["workers_limit_bytes"]
    assert facts["client_peak_bytes"] < 1e9
    assert facts["workers_lost"] == 0
    assert facts["relative_gap"] <= 1e-6
    assert facts["largest_coefficient_error"] < 0.01
