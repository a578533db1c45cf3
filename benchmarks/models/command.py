"""Running `riskbound fit` as a user does."""

import json
import subprocess
import sys
import time

from benchmarks.models.tables import REGRESSION, TABLES, path_of


def fit(name, seed, *options):
    """The certificate of the default command, and the seconds that the whole process took."""
    task = "regression" if name in REGRESSION else "classification"
    arguments = ["--target", TABLES[name][1], "--task", task, "--seed", str(seed), "--json", *options]
    start = time.perf_counter()
    command = [sys.executable, "-m", "riskbound", "fit", path_of(name), *arguments]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return json.loads(output)["certificate"], time.perf_counter() - start
