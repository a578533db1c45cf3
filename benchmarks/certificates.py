"""The time that certificates take: ``python -m benchmarks.certificates``."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import riskbound as rb
from benchmarks.timing import duration, hardware, markdown_table, median_seconds, race


def calls(random):
    """Each job, the call that does it, and its target if it has one."""
    yield "`bound`, 1,000 0/1 losses", partial(rb.bound, random.random(1000) < 0.1), "1 ms"
    for n, target in ((1000, "20 ms"), (10**6, "500 ms")):
        shapes = {
            "Beta(2, 18)": random.beta(2, 18, n),
            "skewed": random.beta(0.05, 5, n),
            "tightly bunched": random.normal(0.3, 0.1 / np.sqrt(n), n),
        }
        for shape, losses in shapes.items():
            yield f"`bound`, {n:,} distinct losses, {shape}", partial(rb.bound, losses, (0, 1)), target

    errors = random.random((10_000, 1000)) < np.linspace(0.1, 0.2, 1000)
    job = "`select`, 1,000 models × 10,000 items"
    yield f"{job}, 0/1 losses", partial(rb.select, errors.astype(float), (0, 1), baseline=500), "2 s"
    yield f"{job}, distinct losses", partial(rb.select, random.random(errors.shape), (0, 1)), ""

    truth, predicted, group = random.choice(np.array(list("abcdefghij"), dtype=object), (3, 10**6))
    clustered = partial(rb.certify, truth, predicted, by=group, cluster=random.integers(0, 10**5, 10**6))
    yield "`certify`, 1,000,000 text labels, 10 groups, 100,000 clusters", clustered, ""
    yield "`plan`, 203 labels", partial(rb.plan, at_most=0.1, expect=0.05), ""
    yield "`plan`, 550,000 labels", partial(rb.plan, at_most=0.1, expect=0.099), ""
    monitor = rb.Monitor((0, 1))
    monitor.update(random.random(10**6))
    yield "`Monitor.update`, one loss after 1,000,000", partial(monitor.update, 0.5), ""


def command_rows(random, folder):
    """Whole processes, beside one that only imports scikit-learn's metrics."""
    commands = {'`python -c "import sklearn.metrics"`': [sys.executable, "-c", "import sklearn.metrics"]}
    for n in (200, 10**6):
        path = folder / f"{n}.csv"
        pl.DataFrame({name: random.choice(["good", "bad"], n) for name in ("truth", "pred")}).write_csv(path)
        certify = [Path(sys.executable).with_name("riskbound"), "certify", path]
        commands[f"`riskbound certify`, {n:,} rows"] = [*certify, "--truth", "truth", "--pred", "pred"]
    run = partial(subprocess.run, check=True, capture_output=True)
    times = race({name: partial(run, command) for name, command in commands.items()})
    for (name, seconds), target in zip(times.items(), ("", "the import", ""), strict=True):
        yield name, duration(seconds), target


def main():
    random = np.random.default_rng(0)
    rows = [(job, duration(median_seconds(call, budget=2)), target) for job, call, target in calls(random)]
    with tempfile.TemporaryDirectory() as folder:
        rows += command_rows(random, Path(folder))
    print(hardware(), markdown_table(("Job", "Median time", "Target"), rows), sep="\n\n")


if __name__ == "__main__":
    main()
