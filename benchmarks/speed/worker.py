"""A process that runs contenders on request, inside a peer's environment, and its handle in the benchmark."""

import ctypes
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
import traceback
import warnings
from functools import cache, lru_cache
from pathlib import Path

from scipy import sparse

from benchmarks.environments import peer_python
from benchmarks.speed.contenders import CONTENDERS, OURS
from benchmarks.speed.problems import Case
from benchmarks.speed.rows import ROWS

_workers: dict[Path, subprocess.Popen] = {}


@cache
def interpreter(package: str | None) -> Path | None:
    return Path(sys.executable) if package is None else peer_python(package)


def run(row: str, name: str, tolerance, limit: float, threads: int = 1, budget: float = 0.0) -> dict:
    """Run a contender once, and again until ``budget`` seconds have gone.

    The reply holds "seconds" (the median), "work" (processor seconds, which no other load inflates),
    "bytes", "input_bytes" and "score"; or "stopped", if a run passed ``limit`` processor seconds; or "error".
    """
    python = interpreter(CONTENDERS[name].package)
    if python not in _workers:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        _workers[python] = subprocess.Popen([python, "-m", __name__], **pipes)
    worker = _workers[python]
    print(json.dumps([row, name, tolerance, limit, threads, budget]), file=worker.stdin, flush=True)
    if reply := worker.stdout.readline():
        return json.loads(reply)
    status = _workers.pop(python).wait()
    return {"stopped": limit} if status == -signal.SIGPROF else {"error": f"crashed with status {status}"}


@lru_cache(maxsize=1)
def _case(row):
    return Case.of(ROWS[row].problem)


@lru_cache(maxsize=1)
def _warm_call(row, name, threads):
    contender, case = CONTENDERS[name], _case(row)
    call = contender.adapter(case, threads)
    if name == OURS:  # it loads its kernels only for large inputs
        call(None)
    else:
        contender.adapter(case.thumbnail(), threads)(contender.tolerances[0])
    return call


def _memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _measure(row, name, tolerance, limit, threads, budget):
    call = _warm_call(row, name, threads)

    def timed():
        signal.setitimer(signal.ITIMER_PROF, limit)  # the signal ends the process, even in compiled code
        wall, processor = time.perf_counter(), time.process_time()
        try:
            return call(tolerance), time.perf_counter() - wall, time.process_time() - processor
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    ctypes.CDLL(None).malloc_trim(0)  # freed memory would otherwise be used again unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident = _memory("VmRSS")
    answer, seconds, work = timed()
    peak, times = _memory("VmHWM") - resident, [seconds]
    while sum(times) < budget and (len(times) < 7 or sum(times) < budget / 10):
        times.append(timed()[1])
    case = _case(row)
    stored = (case.X.data, case.X.indices) if sparse.issparse(case.X) else (case.X,)
    work = min(work, seconds) if seconds > 0.02 else seconds  # the processor's clock ticks coarsely
    return {
        "seconds": statistics.median(times),
        "work": work,
        "bytes": peak,
        "input_bytes": sum(array.nbytes for array in stored),
        "score": case.score(answer).tolist(),
    }


def _serve():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some peers print from compiled code
    warnings.showwarning = lambda *_: None  # the score says whether a fit converged
    for request in sys.stdin:
        try:
            reply = _measure(*json.loads(request))
        except Exception as error:
            traceback.print_exc(limit=-3)
            reply = {"error": repr(error)[:200]}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
