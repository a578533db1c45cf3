"""L2 logistic regression on a local Dask cluster, against the solvers of dask-glm, which dask-ml wraps.

Run as ``python -m benchmarks.cluster``. It restarts itself in the peer's environment, so that all
contenders share one cluster and one stored copy of the data.
"""

import json
import os
import subprocess
import sys
import time
import warnings
from collections import Counter
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
from distributed import Client, SchedulerPlugin, futures_of, wait
from threadpoolctl import threadpool_limits

from benchmarks.environments import CACHE, peer_python
from benchmarks.speed import data
from benchmarks.timing import duration, hardware, markdown_table, median_seconds, race

WORKERS, ACCURACY = 2, 1e-6
PROBLEMS = {
    "D(1M, 50), 8 partitions": (partial(data.dense, 1_000_000, 50), 8),
    "D(1M, 50), 32 partitions": (partial(data.dense, 1_000_000, 50), 32),
    "D(250k, 200), sorted by label, 8 partitions": (partial(data.dense, 250_000, 200, twist="sorted"), 8),
}
SOLVERS = ("newton", "lbfgs", "admm", "proximal_grad", "gradient_descent")
SEARCHES = CACHE / "cluster-iterations.json"


class Meter(SchedulerPlugin):
    """Counts the graphs that are submitted, the tasks that run, and those of them that read a block of X."""

    def __init__(self, scheduler, blocks):
        self.scheduler, self.blocks, self.counts = scheduler, {block.key for block in blocks}, Counter()

    def update_graph(self, scheduler, **_):
        self.counts["graphs"] += 1

    def transition(self, key, start, finish, *_, **__):
        if (start, finish) == ("processing", "memory"):
            self.counts["tasks"] += 1
            self.counts["reads"] += any(
                task.key in self.blocks for task in self.scheduler.tasks[key].dependencies
            )


def metered(client, X, call):
    """The counts of one call, with the bytes that crossed the loopback interface."""
    scheduler = client.cluster.scheduler
    meter, before = Meter(scheduler, futures_of(X)), psutil.net_io_counters().bytes_sent
    scheduler.add_plugin(meter, name="meter")
    call()
    scheduler.remove_plugin("meter")
    moved = psutil.net_io_counters().bytes_sent - before
    return {**meter.counts, "passes": meter.counts["reads"] / X.npartitions, "bytes": moved}


def stored(client, values, partitions):
    """An array whose blocks lie on the workers in turn."""
    workers = sorted(client.nthreads())
    blocks = []
    for index, block in enumerate(np.array_split(values, partitions)):
        [future] = client.scatter([np.ascontiguousarray(block)], workers[index % WORKERS], hash=False)
        blocks.append(da.from_delayed(future, block.shape, block.dtype))
    array = da.concatenate(blocks).map_blocks(np.copy).persist()  # blocks arrive misaligned, which slows BLAS
    wait(array)
    return array


def ours(X, y, tol=None):
    import riskbound as rb

    return rb.ERMClassifier(alpha=1 / (2 * len(X)), fit_intercept=False, tol=tol).fit(X, y).coef_[0]


def peer(solver, X, y, iterations):
    """The same objective at C = 1. Its newton and gradient_descent ignore the penalty, which is small."""
    from dask_glm import algorithms

    stop = {"abstol": 0, "reltol": 0} if solver == "admm" else {"tol": 0}
    settings = {"regularizer": "l2", "lamduh": 1.0, "normalize": False, "max_iter": iterations}
    return np.asarray(getattr(algorithms, solver)(X, y, **settings, **stop))


def objective(X, y, coef):
    return np.logaddexp(0, (1 - 2 * y) * (X @ coef)).mean() + coef @ coef / (2 * len(X))


def fewest_iterations(attempt, patience):
    """The least count at which ``attempt`` succeeds, or None once a failure has outlasted the patience."""
    low, high = 0, 1
    while True:
        start = time.perf_counter()
        if attempt(high):
            break
        if time.perf_counter() - start > patience or high > 1000:
            return None
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if attempt(middle) else (middle, high)
    return high


def peer_calls(name, X, y, excess):
    """Each solver that may be the first to reach the accuracy, at its fewest iterations."""
    searches = json.loads(SEARCHES.read_text()) if SEARCHES.exists() else {}
    found, calls, patience = searches.setdefault(name, {}), {}, 60.0
    for solver in SOLVERS:
        call = partial(peer, solver, X, y)
        if solver not in found:
            if calls and patience == 60:
                patience = 2 * median_seconds(next(iter(calls.values())), repeats=0)
            found[solver] = fewest_iterations(
                lambda count, call=call: excess(call(count)) <= ACCURACY, patience
            )
            SEARCHES.write_text(json.dumps(searches))
        if found[solver]:
            calls[f"dask-glm {solver}"] = partial(call, found[solver])
    return calls


def contest(client, name, recipe, partitions):
    import riskbound as rb

    X, y = data.load(recipe)
    y = (y > 0).astype(float)
    best = rb.ERMClassifier(alpha=1 / (2 * len(X)), fit_intercept=False, tol=1e-11).fit(X, y)
    spread = stored(client, X, partitions), stored(client, y, partitions)

    least = objective(X, y, best.coef_[0])

    def excess(coef):
        return objective(X, y, coef) / least - 1

    loosest = next(tol for tol in 10.0 ** -np.arange(1, 7) if excess(ours(*spread, tol)) <= ACCURACY)
    calls = {
        "riskbound": partial(ours, *spread),
        f"riskbound, tol={loosest:g}": partial(ours, *spread, loosest),
    }
    calls |= peer_calls(name, *spread, excess)
    results = {}
    for contender, call in calls.items():
        coefs = []
        results[contender] = metered(client, spread[0], lambda call=call, coefs=coefs: coefs.append(call()))
        results[contender]["excess"] = excess(coefs[0])
    for contender, seconds in race(calls, repeats=3, budget=7.0).items():
        results[contender]["seconds"] = seconds
    return results, pass_seconds(X, y)


def pass_seconds(X, y):
    """What one core takes for the risk and its gradient, in memory."""
    from riskbound.losses import Logistic
    from riskbound.objective import EmpiricalRisk

    risk = EmpiricalRisk.of(X, Logistic().bind(2 * y - 1, np.full(len(y), 1 / len(y))), False)
    with threadpool_limits(1):
        return median_seconds(lambda: risk.at(risk.origin() + 0.01), 3)


def overheads(client):
    """The seconds for each graph and for each task, from two fits with hardly any arithmetic."""
    X, y = data.dense(20_000, 10)
    counts, seconds = [], []
    for partitions in (2, 24):
        spread = stored(client, X, partitions), stored(client, (y > 0).astype(float), partitions)
        found = metered(client, spread[0], partial(ours, *spread))
        counts.append((found["graphs"], found["tasks"]))
        seconds.append(median_seconds(partial(ours, *spread), 3))
    return np.linalg.solve(counts, seconds)


def main():
    from riskbound.distributed.cluster import local_cluster

    warnings.simplefilter("ignore")
    timings, model = [], []
    with local_cluster(n_workers=WORKERS) as cluster, Client(cluster) as client:
        per_graph, per_task = overheads(client)
        for name, problem in PROBLEMS.items():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            results, one_pass = contest(client, name, *problem)
            own = results["riskbound"]
            fastest = min(r["seconds"] for contender, r in results.items() if "dask-glm" in contender)
            for contender, r in results.items():
                times = (
                    duration(r["seconds"]),
                    f"{fastest / r['seconds']:.1f}×",
                    f"{max(r['excess'], 1e-16):.0e}",
                )
                counts = f"{r['passes']:.0f}", r["graphs"], r["tasks"], f"{r['bytes'] / 1e6:.1f} MB"
                timings.append((name, contender, *times, *counts))
            predicted = (
                own["graphs"] * per_graph + own["tasks"] * per_task + own["passes"] * one_pass / WORKERS
            )
            model.append((name, duration(one_pass), duration(predicted), duration(own["seconds"])))
    header = "Problem", "Solver", "Time", "Speed", "Excess", "Passes", "Graphs", "Tasks", "Moved"
    print(hardware(), markdown_table(header, timings), sep="\n\n")
    print(f"\n{duration(per_graph)} for each graph, and {duration(per_task)} for each task.\n")
    print(markdown_table(("Problem", "One pass", "Cost model", "Measured"), model))


if __name__ == "__main__":
    if find_spec("dask_glm"):
        main()
    else:
        python = peer_python("dask-ml", "dask-glm") or sys.exit("The peer could not be installed.")
        source = {"PYTHONPATH": str(Path(find_spec("riskbound").origin).parents[1])}
        sys.exit(
            subprocess.call([python, "-m", "benchmarks.cluster", *sys.argv[1:]], env=os.environ | source)
        )
