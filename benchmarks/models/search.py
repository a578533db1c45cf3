"""The time of the whole `fit` command, beside the same search written with GridSearchCV.

python -m benchmarks.models.search [TABLE ...] [--patience 10]

Both sides are a new process that reads the file, and on each of five folds prepares the columns, compares
linear models, kernels and trees on held-out rows, and refits the winner. Both use every core.
"""

import argparse
import math
import os
import signal
import subprocess
import sys
import time

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

from benchmarks.models.command import fit
from benchmarks.models.tables import CLASSIFICATION, preparation, read
from benchmarks.timing import duration, hardware

HELD_OUT_ROWS = 1200  # as in our search: as many splits of a fifth, up to five, as hold out this many


def grid_search(name):
    X, y = read(name)
    grid = [
        {"model": [LogisticRegression(max_iter=1000)], "model__C": [10 ** (k / 2) for k in range(-5, 5)]},
        {"model": [SVC()], "model__C": [10 ** (k / 2) for k in range(-2, 4)], "model__gamma": ["scale", 0.2]},
        {
            "model": [HistGradientBoostingClassifier(max_iter=2000, early_stopping=True)],
            "model__max_leaf_nodes": [6, 31],
        },
    ]
    splits = StratifiedShuffleSplit(
        min(math.ceil(HELD_OUT_ROWS / (0.16 * len(y))), 5), test_size=0.2, random_state=0
    )
    search = GridSearchCV(Pipeline([("model", SVC())]), grid, cv=splits, n_jobs=-1)
    cross_val_score(make_pipeline(preparation(), search), X, y, cv=KFold(5, shuffle=True, random_state=0))


def peer_seconds(name, limit):
    """The time of the grid search, or None if it passes the limit."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "benchmarks.models.search", "--peer", name]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            if process.wait(limit):
                raise RuntimeError("The grid search failed.")
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # its workers too
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(CLASSIFICATION))
    parser.add_argument(
        "--patience", type=float, default=10, help="stop the peer at this many times our time"
    )
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        grid_search(options.peer)
        return
    print(hardware())
    for name in options.tables:
        certificate, ours = fit(name, 0)
        peer = peer_seconds(name, options.patience * ours)
        ratio = f"over {options.patience:g}×" if peer is None else f"{duration(peer)}, {peer / ours:.1f}×"
        print(
            f"{name:<11}{duration(ours)} (certified {certificate['upper']:.4f}); GridSearchCV {ratio}",
            flush=True,
        )


if __name__ == "__main__":
    main()
