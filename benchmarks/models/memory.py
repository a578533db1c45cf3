"""The peak memory of a process that fits a kernel model to 200,000 rows.

python -m benchmarks.models.memory [ALPHA]
"""

import resource
import sys
import time

import riskbound as rb
from benchmarks.speed.data import curved


def main():
    X, y = curved(200_000, 10, "sign")
    alpha = sys.argv[1] if sys.argv[1:] else "1e-4"
    start = time.perf_counter()
    model = rb.ERMClassifier(space="rbf", alpha=alpha if alpha == "auto" else float(alpha)).fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{len(model.space_.landmarks_)} landmarks, {seconds:.1f} s, peak {peak * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
