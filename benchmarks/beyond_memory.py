"""A logistic fit to four times as much data as the workers may hold. It prints its facts as JSON.

Run as ``python -m benchmarks.beyond_memory``. The workers spill about 3 GB to the temporary folder.
"""

import json
import math
import resource
import sys
import time

import dask
import dask.array as da
import numpy as np
from distributed import Client

import riskbound as rb
from riskbound.distributed.cluster import local_cluster

WORKERS, MEMORY_LIMIT = 2, 400_000_000
SPILL_FROM = 0.2  # Dask's 0.6 leaves no room for the libraries, which take half of so small a limit
BLOCK_ROWS, COLUMNS = 20_000, 100
TRUTH = np.linspace(-0.3, 0.3, COLUMNS)


def block(seed):
    rng = np.random.default_rng(seed)
    X = 4 * rng.random((BLOCK_ROWS, COLUMNS)) - 2
    return X, X @ TRUTH + rng.logistic(size=BLOCK_ROWS) > 0


def main():
    count = math.ceil(4 * WORKERS * MEMORY_LIMIT / (8 * BLOCK_ROWS * COLUMNS))
    blocks = [dask.delayed(block, nout=2)(seed) for seed in range(count)]
    X = da.concatenate([da.from_delayed(X, (BLOCK_ROWS, COLUMNS), float) for X, _ in blocks])
    y = da.concatenate([da.from_delayed(y, (BLOCK_ROWS,), bool) for _, y in blocks])
    dask.config.set({"distributed.worker.memory.target": SPILL_FROM})
    with local_cluster(n_workers=WORKERS, memory_limit=MEMORY_LIMIT) as cluster, Client(cluster) as client:
        workers, start = set(client.nthreads()), time.perf_counter()
        model = rb.ERMClassifier(alpha=1e-7).fit(X, y)
        seconds, lost = time.perf_counter() - start, workers - set(client.nthreads())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    facts = {
        "data_bytes": X.nbytes,
        "workers_limit_bytes": WORKERS * MEMORY_LIMIT,
        "client_peak_bytes": peak,
        "workers_lost": len(lost),
        "seconds": round(seconds, 1),
        "relative_gap": model.gap_ / model.objective_,
        "largest_coefficient_error": float(np.abs(model.coef_[0] - TRUTH).max()),
    }
    print(json.dumps(facts, indent=2))


if __name__ == "__main__":
    main()
