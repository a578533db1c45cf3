"""One row's contest: find the optimum and each peer's loosest sufficient tolerance, then time everyone."""

import json
import math
import os
from pathlib import Path

import numpy as np

from benchmarks.environments import CACHE
from benchmarks.speed import worker
from benchmarks.speed.contenders import CONTENDERS, OURS
from benchmarks.speed.rows import Row

_FAR_SLOWER = 3.0  # a peer that needs this many times the best one's work cannot catch up on two cores
_BUDGET = 1.5  # seconds of repeats for each contender
_PATIENCE = 240.0  # processor seconds for riskbound and for referees


class Contest:
    """Every trial of a peer is kept on disk, so only the first contest of a row pays for the search."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.folder = CACHE / "trials" / row.problem.key
        self.best = np.array(np.inf)  # the score to come close to

    def time(self, name: str, tolerance=None, threads: int = 1) -> dict:
        limit = _PATIENCE if name == OURS else 4 * self.row.limit
        return self._noted(name, worker.run(self.row.name, name, tolerance, limit, threads, _BUDGET))

    def search(self) -> dict[str, dict]:
        """Each peer's trial at its loosest sufficient tolerance, or why it has none."""
        row, found = self.row, {}
        installed = [name for name in row.peers if worker.interpreter(CONTENDERS[name].package)]
        if row.bar == "optimum" and installed:
            referee = row.referee if row.referee in installed else OURS
            tight = row.accuracy / 100 if referee == OURS else CONTENDERS[referee].tolerances[-3:][0]
            if "score" not in (reference := self._trial(referee, tight, _PATIENCE)):
                raise RuntimeError(f"{referee} found no optimum for the row {row.name}: {reference}")
        for name in installed:
            leader = min((trial.get("work", math.inf) for trial in found.values()), default=math.inf)
            found[name] = self._loosest(name, min(row.limit, _FAR_SLOWER * leader + 0.1))
        return {name: found.get(name, {"missing": True}) for name in row.peers}

    def time_peers(self, found: dict[str, dict]) -> dict[str, dict]:
        """Time the peers that might be the fastest. The others keep the record of their search."""
        leader = min((trial.get("work", math.inf) for trial in found.values()), default=math.inf)
        results = {}
        for name, trial in found.items():
            if "work" not in trial:
                results[name] = trial
            elif trial["work"] > _FAR_SLOWER * leader + 0.01:
                results[name] = {"outclassed": trial["work"]}
            else:
                counts = {1, os.cpu_count()} if CONTENDERS[name].threaded else {1}
                timings = [self._time_accurately(name, trial["tolerance"], threads) for threads in counts]
                results[name] = min(timings, key=lambda timing: timing.get("seconds", math.inf))
        return results

    def excess(self, reply: dict) -> float:
        """The largest relative excess of a score over the best."""
        if self.row.bar == "defaults" or not self.row.peers:
            return 0.0
        return float(np.max(np.array(reply["score"]) / self.best - 1))

    def accurate(self, reply: dict) -> bool:
        return "score" in reply and self.excess(reply) <= self.row.accuracy

    def _loosest(self, name, limit):
        """Tighten two steps at a time, and then look at the step that was skipped."""
        tolerances = CONTENDERS[name].tolerances
        for index in range(0, len(tolerances), 2):
            trial = self._trial(name, tolerances[index], limit)
            if "error" in trial:
                return trial
            if "stopped" in trial or self.accurate(trial):
                skipped = self._trial(name, tolerances[index - 1], limit) if index else trial
                return skipped if self.accurate(skipped) else trial
        return {"inaccurate": self.excess(trial)}

    def _time_accurately(self, name, loosest, threads):
        """Threads and random orders change the answer, so a tolerance may have to be tightened again."""
        tolerances = CONTENDERS[name].tolerances
        for tolerance in tolerances[tolerances.index(loosest) :][:3]:
            timing = self.time(name, tolerance, threads)
            if "score" not in timing or self.accurate(timing):
                return timing | {"tolerance": tolerance}
        return {"inaccurate": self.excess(timing)}

    def _trial(self, name, tolerance, limit):
        file = self.folder / f"{name} {tolerance}.json"
        trial = read(file)
        if trial is None or trial.get("stopped", math.inf) < limit / 1.5:
            trial = worker.run(self.row.name, name, tolerance, limit)
            if "error" not in trial:
                write(file, trial)
        return self._noted(name, trial) | {"tolerance": tolerance}

    def _noted(self, name, reply):
        if "score" in reply and self.row.bar in ("optimum", "ours" if name == OURS else "peer"):
            self.best = np.fmin(self.best, reply["score"])
        return reply


def read(file: Path):
    return json.loads(file.read_text()) if file.exists() else None


def write(file: Path, record) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(record))
