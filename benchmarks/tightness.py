"""Slack, miss rate and labels needed, here and in MAPIE: ``python -m benchmarks.tightness``."""

import bisect
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.optimize import brentq

import riskbound as rb
from benchmarks.environments import peer_python
from benchmarks.timing import markdown_table

N, DELTA, TRIALS, BATCH = 1000, 0.05, 2000, 200
LAWS = {
    "Bernoulli(0.05)": stats.bernoulli(0.05),
    "Beta(2, 18)": stats.beta(2, 18),
    "Beta(20, 20)": stats.beta(20, 20),
    "Beta(0.1, 1.9)": stats.beta(0.1, 1.9),
}


def ours(method):
    return lambda losses: rb.bound(losses, (0, 1), DELTA, method=method).upper


def hoeffding_bentkus(losses):
    """The least risk that MAPIE's p-value rejects, with its tighter form on 0/1 losses."""
    from mapie.risk_control.methods import compute_hoeffding_bentkus_p_value as p_value

    mean, binary = np.array([losses.mean()]), bool(np.isin(losses, (0, 1)).all())
    return brentq(lambda r: p_value(mean, len(losses), r, binary).item() - DELTA, mean[0], 0.999, xtol=1e-7)


def betting(samples, law):
    """MAPIE's default bound. It searches a grid with one point for each sample, so the grid is kept close."""
    from mapie.risk_control.methods import get_r_hat_plus

    grid = np.append(law.mean() + law.std() / np.sqrt(N) * np.linspace(-3, 8, BATCH - 1), 1)
    batches = np.split(samples, TRIALS // BATCH)
    return np.concatenate([get_r_hat_plus(b.T, grid, "rcps", "wsr", DELTA, 0.25)[1] for b in batches])


def labels_to_match(bound, law):
    """The labels at which a bound has the slack of Gaffke's with N, on evenly spaced quantiles of the law."""

    def slack(method, n):
        losses = law.ppf((np.arange(n) + 0.5) / n)
        return method(losses) - losses.mean()

    target, most = slack(ours("gaffke"), N) * (1 + 1e-4), N
    while slack(bound, most) > target:
        most *= 2
    sizes = range(most // 2, most + 1, most // 200)
    return sizes[bisect.bisect_left(sizes, True, key=lambda n: slack(bound, n) <= target)]


def rows_for(name, law, with_mapie):
    samples = law.rvs((TRIALS, N), random_state=0).astype(float)
    bounds = {method: ours(method) for method in ("gaffke", "kl", "empirical-bernstein", "hoeffding")}
    if with_mapie:
        bounds["MAPIE Hoeffding-Bentkus"] = hoeffding_bentkus
    results = [
        (method, np.array([bound(losses) for losses in samples]), f"{labels_to_match(bound, law):,}")
        for method, bound in bounds.items()
    ]
    if with_mapie:
        results.append(("MAPIE betting (WSR)", betting(samples, law), "-"))
    for method, uppers, labels in results:
        slack, misses = np.median(uppers - samples.mean(axis=1)), np.mean(uppers < law.mean())
        yield name, method, f"{slack:.4f}", f"{misses:.1%}", labels


def main():
    with_mapie = find_spec("mapie") is not None
    if not with_mapie and "--no-peer" not in sys.argv and (python := peer_python("mapie")):
        # The peer's environment does not follow an editable install.
        environment = {**os.environ, "PYTHONPATH": str(Path(rb.__file__).parents[1])}
        sys.exit(
            subprocess.run([python, "-m", "benchmarks.tightness", "--no-peer"], env=environment).returncode
        )
    if not with_mapie:
        print("MAPIE is missing, so its rows are left out.\n")
    rows = [row for name, law in LAWS.items() for row in rows_for(name, law, with_mapie)]
    print(markdown_table(("Loss", "Bound", "Median slack", "Miss rate", "Labels to match"), rows))


if __name__ == "__main__":
    main()
