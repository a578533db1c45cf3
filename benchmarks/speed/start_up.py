"""What a new process waits for: the import, compilation, loading compiled kernels, and Ctrl-C."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

from benchmarks.speed import data
from benchmarks.speed.contenders import ours
from benchmarks.speed.problems import Case
from benchmarks.speed.rows import ROWS

_FITS = ("logistic", "logistic-sparse-1", "hinge-wide", "lasso-wide", "lasso-sparse-0.01", "logistic-path")
_IMPORT = "import time; start = time.perf_counter(); import riskbound; print(time.perf_counter() - start)"


def measure() -> dict:
    """The seconds of "import", and for some rows the extra wait of a first fit and the delay of Ctrl-C."""
    fits = {}
    for name in _FITS:
        data.load(ROWS[name].problem.recipe)
        with tempfile.TemporaryDirectory() as kernels:
            (first_ever, _), (later, interrupt) = (
                _ask("-m", __name__, name, NUMBA_CACHE_DIR=kernels) for _ in range(2)
            )
        fits[name] = [first_ever, later, interrupt]
    return {"import": statistics.median(_ask("-c", _IMPORT) for _ in range(5)), "fits": fits}


def _ask(*arguments, **variables):
    return json.loads(subprocess.check_output([sys.executable, *arguments], env=os.environ | variables))


def _seconds(fit):
    start = time.perf_counter()
    with suppress(KeyboardInterrupt):
        fit(None)
    return time.perf_counter() - start


def _waits(name):
    import riskbound

    _ = riskbound.ERMClassifier, riskbound.path  # importing scikit-learn is no part of the fit
    fit = ours(Case.of(ROWS[name].problem), threads=1)
    first, second = _seconds(fit), _seconds(fit)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, second / 4)
    return max(first - second, 0.0), _seconds(fit) - second / 4


if __name__ == "__main__":
    print(json.dumps(_waits(sys.argv[1])))
