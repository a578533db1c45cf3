"""Writes docs/performance/speed.md and its picture from the recorded results."""

import math
import statistics
from pathlib import Path

from benchmarks.speed.contest import read
from benchmarks.speed.results import START_UP, Result, outcome, outcomes
from benchmarks.speed.rows import GROUPS, ROWS, SCALING
from benchmarks.timing import duration, hardware, markdown_table

PAGE = Path(__file__).parents[2] / "docs" / "performance" / "speed.md"
_CAP = 20
_HEADINGS = {"main": "Main problems", "untuned": "Real data and other shapes", "breadth": "Other jobs"}


def rebuild() -> None:
    groups = {
        heading: list(filter(None, map(Result.load, GROUPS[name]))) for name, heading in _HEADINGS.items()
    }
    groups = {heading: results for heading, results in groups.items() if results}
    if not groups:
        return
    parts = {
        "hardware": hardware(),
        "summary": markdown_table(
            ["Group", "Rows", "Geometric mean", "Rows short of their target"],
            [_summary(heading, results) for heading, results in groups.items()],
        ),
        "comparisons": "\n\n".join(
            f"## {heading}\n\n{_comparison(results)}" for heading, results in groups.items()
        ),
        "scaling": _scaling(),
        "start_up": start_up_section(read(START_UP)),
    }
    PAGE.parent.mkdir(parents=True, exist_ok=True)
    PAGE.write_text(Path(__file__).with_name("page.md").read_text("utf-8").format(**parts), "utf-8")
    _draw([result for results in groups.values() for result in results if result.ratio > 0])


def start_up_section(waits: dict | None) -> str:
    if waits is None:
        return "Not measured."
    header = ["Problem", "First fit ever", "First fit in a later process", "Ctrl-C"]
    table = markdown_table(
        header, [[ROWS[name].title, *map(duration, row)] for name, row in waits["fits"].items()]
    )
    return f"`import riskbound` takes {duration(waits['import'])}.\n\n{table}"


def _summary(heading, results):
    ratios = [min(result.ratio, _CAP) for result in results if not math.isnan(result.ratio)]
    short = [
        f"`{result.row.name}` ({result.ratio_text})"
        for result in results
        if not result.ratio >= result.row.target
    ]
    mean = f"{statistics.geometric_mean(ratios):.1f}×" if ratios else "–"
    return heading, len(ratios), mean, ", ".join(short) or "none"


def _comparison(results):
    header = [
        "Row",
        "Problem",
        "riskbound",
        "Fastest peer",
        "Ratio",
        "Target",
        "Memory, ours / peer's",
        "Other peers",
    ]
    return markdown_table(header, map(_cells, results))


def _cells(result):
    row, others = result.row, dict(result.peers)
    fastest = others.pop(result.fastest, {})
    peer = outcomes({result.fastest: fastest}) if fastest else "none reached the accuracy"
    memory = f"{_megabytes(result.ours)} / {_megabytes(fastest)} MB"
    times = outcome(result.ours), peer, f"**{result.ratio_text}**", f"{row.target:g}×"
    return f"`{row.name}`", row.title, *times, memory, outcomes(others)


def _megabytes(reply):
    return f"{reply['bytes'] / 1e6:.0f}" if "bytes" in reply else "–"


def _scaling():
    lines = []
    for pair in zip(SCALING[::2], SCALING[1::2], strict=True):
        small, large = (result.ours if result else {} for result in map(Result.load, pair))
        if "seconds" in small and "seconds" in large:
            growth, copies = large["seconds"] / small["seconds"], large["bytes"] / large["input_bytes"]
            n_rows = f"{pair[0].problem.recipe.args[0]:,}"
            lines.append(
                [pair[0].title, n_rows, outcome(small), outcome(large), f"{growth:.1f}×", f"{copies:.2f}"]
            )
    return markdown_table(
        ["Problem", "n", "n rows", "10n rows", "Growth", "Memory at 10n, in copies of X"], lines
    )


def _draw(results):
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    from riskbound.plots import style

    figure = Figure(figsize=(9, 1.2 + 0.18 * len(results)), layout="constrained")
    speed, memory = figure.subplots(1, 2, sharey=True)
    names = [result.row.name for result in results]
    speed.barh(names, [result.ratio - 1 for result in results], left=1, color=style.BLUE)
    speed.plot([result.row.target for result in results], names, "|", color=style.BLACK, label="target")
    for label, marker, colour, replies in (
        ("fastest peer", "x", style.RED, [result.peers.get(result.fastest, {}) for result in results]),
        ("riskbound", ".", style.BLUE, [result.ours for result in results]),
    ):
        sizes = [max(reply.get("bytes", math.nan) / 1e6, 0.1) for reply in replies]
        memory.plot(sizes, names, marker, color=colour, label=label)
    for ax, label in (
        (speed, "times faster than the fastest peer"),
        (memory, "peak memory beyond the input (MB)"),
    ):
        ax.set(xscale="log", ylim=(len(names), -1))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if ax is speed else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
        ax.tick_params(axis="y", labelsize="small")
        style.finish(ax, label, "")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speed"}):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None})
