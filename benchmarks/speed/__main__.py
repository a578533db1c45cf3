"""Time riskbound beside its peers, and rebuild docs/performance/speed.md from the latest results."""

import argparse
import fnmatch
import os
import sys

from benchmarks.speed import data, page, start_up
from benchmarks.speed.contenders import OURS
from benchmarks.speed.contest import Contest, write
from benchmarks.speed.results import START_UP, Result, outcomes
from benchmarks.speed.rows import GROUPS, ROWS, Row


def main() -> None:
    names = "; ".join(f"{group}: {', '.join(row.name for row in rows)}" for group, rows in GROUPS.items())
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__, epilog=names)
    parser.add_argument(
        "rows", nargs="*", help="rows, patterns such as 'hinge*', groups or start-up (default: all)"
    )
    parser.add_argument(
        "--data", default=data.DEFAULT_FOLDER, help="the folder of real data sets (%(default)s)"
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--ours", action="store_true", help="time only riskbound, against peers' recorded times"
    )
    modes.add_argument("--search", action="store_true", help="only find the optima and the peers' tolerances")
    modes.add_argument("--page", action="store_true", help="only write the page, from the results so far")
    options = parser.parse_args()
    os.environ[data.FOLDER_VARIABLE] = options.data

    wanted = [] if options.page else options.rows or [*GROUPS, "start-up"]
    selections = {
        word: GROUPS.get(word) or [ROWS[name] for name in fnmatch.filter(ROWS, word)] for word in wanted
    }
    if unknown := [word for word, rows in selections.items() if not rows and word != "start-up"]:
        parser.error(f"no row is called {unknown[0]!r}; --help lists them")
    for row in (row for rows in selections.values() for row in rows):
        try:
            data.load(row.problem.recipe)
            print(_run(row, options), flush=True)
        except (FileNotFoundError, RuntimeError) as error:
            print(f"{row.name}: skipped. {error}", file=sys.stderr)
    if "start-up" in wanted and not options.search:
        write(START_UP, waits := start_up.measure())
        print(page.start_up_section(waits))
    if options.ours or options.search:
        return
    unmeasured = [row.name for row in ROWS.values() if Result.load(row) is None]
    if unmeasured and not options.page:
        print(f"The page is unchanged: {len(unmeasured)} rows have no result. --page writes it without them.")
    else:
        page.rebuild()


def _run(row: Row, options: argparse.Namespace) -> object:
    contest = Contest(row)
    ours = {} if options.search and row.bar != "ours" else contest.time(OURS)
    found = contest.search()
    rough = {
        name: trial | {"seconds": trial["work"]} if "work" in trial else trial
        for name, trial in found.items()
    }
    if options.search:
        return f"{row.name}: {outcomes(rough)}"
    recorded = Result.load(row)
    peers = (recorded.peers if recorded else rough) if options.ours else contest.time_peers(found)
    result = Result(row, ours | {"excess": contest.excess(ours)} if "score" in ours else ours, peers)
    if not options.ours:
        result.save()
    return result


if __name__ == "__main__":
    main()
