"""The record of one row's contest, kept on disk so that rows can be run in separate calls."""

import math
from dataclasses import dataclass

from benchmarks.environments import CACHE
from benchmarks.speed.contest import read, write
from benchmarks.speed.rows import Row
from benchmarks.timing import duration

FOLDER = CACHE / "results"
START_UP = FOLDER / "start-up.json"


@dataclass(frozen=True)
class Result:
    """The workers' replies for riskbound and for each peer. ``ours`` also holds its relative "excess"."""

    row: Row
    ours: dict
    peers: dict[str, dict]

    @classmethod
    def load(cls, row: Row) -> "Result | None":
        record = read(FOLDER / f"{row.name}.json")
        return (
            cls(row, record["ours"], record["peers"]) if record and record["key"] == row.problem.key else None
        )

    def save(self) -> None:
        record = {"key": self.row.problem.key, "ours": self.ours, "peers": self.peers}
        write(FOLDER / f"{self.row.name}.json", record)

    @property
    def fastest(self) -> str | None:
        """The quickest peer that reached the accuracy."""
        timed = [name for name, reply in self.peers.items() if "seconds" in reply]
        return min(timed, key=lambda name: self.peers[name]["seconds"], default=None)

    @property
    def peer_seconds(self) -> float:
        """The fastest peer's time. If none reached the accuracy, the time limit."""
        if self.fastest:
            return self.peers[self.fastest]["seconds"]
        return min(
            (reply["stopped"] for reply in self.peers.values() if "stopped" in reply), default=math.nan
        )

    @property
    def ratio(self) -> float:
        """How many times faster riskbound is. NaN if it missed the accuracy, or has no peer."""
        accurate = self.ours.get("excess", math.inf) <= self.row.accuracy
        return self.peer_seconds / self.ours["seconds"] if accurate else math.nan

    @property
    def ratio_text(self) -> str:
        if self.ours.get("excess", math.inf) > self.row.accuracy:
            return "inaccurate" if "excess" in self.ours else "failed"
        return "–" if math.isnan(self.ratio) else f"{'' if self.fastest else 'over '}{self.ratio:.1f}×"

    def __str__(self) -> str:
        ours = f"{outcome(self.ours)}, {self.ours.get('bytes', 0) / 1e6:.0f} MB"
        verdict = (
            f"{self.ratio_text} (target {self.row.target:g}×), excess {self.ours.get('excess', math.nan):.0e}"
        )
        return f"{self.row.name}: {ours}" + (f", {verdict} | {outcomes(self.peers)}" if self.peers else "")


def outcome(reply: dict) -> str:
    """A contender's time, or why it has none."""
    if "seconds" in reply:
        return duration(reply["seconds"])
    if "outclassed" in reply:
        return f"about {duration(reply['outclassed'])}"
    if "stopped" in reply:
        return f"over {duration(reply['stopped'])}"
    if "inaccurate" in reply:
        return f"stalls {reply['inaccurate']:.0e} above the best"
    return "missing" if "missing" in reply else "failed"


def outcomes(replies: dict[str, dict]) -> str:
    return "; ".join(f"{name} {outcome(reply)}" for name, reply in replies.items())
