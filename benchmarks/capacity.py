"""Times Rademacher averages, stump scans, ε-nets and refusals: ``python -m benchmarks.capacity``."""

import sys
import tracemalloc
from contextlib import suppress
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.timing import duration, hardware, markdown_table, median_seconds, race
from riskbound import complexity as cx


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


def monte_carlo(rng):
    """10,000 functions × 10,000 points × 1,000 draws, beside one float32 product of ready operands."""
    single = rng.random((10_000, 10_000), dtype=np.float32)
    signs = rng.choice(np.float32([-1, 1]), size=(10_000, 1000))
    tables = {"float64": single.astype(np.float64), "float32": single, "bool": single < 0.5}
    calls = {name: partial(cx.rademacher, table, draws=1000) for name, table in tables.items()}
    seconds = race({"bare": lambda: single @ signs, **calls}, repeats=3)
    bare = seconds["bare"]
    rows = [
        [name, duration(seconds[name]), duration(bare), f"{seconds[name] / bare:.2f}×", peak_megabytes(call)]
        for name, call in calls.items()
    ]
    return markdown_table(["Table", "rademacher", "Bare product", "Ratio", "Extra memory"], rows)


def stumps(rng):
    """Ten columns: the time of one sort of each, and of each further draw."""
    rows = []
    for n in (10**4, 10**5, 10**6):
        points = rng.normal(size=(n, 10))
        few, many = (
            median_seconds(partial(cx.rademacher, "stumps", points, draws=draws), repeats=3, budget=2)
            for draws in (64, 192)
        )
        sort = median_seconds(partial(np.argsort, points, axis=0), repeats=3)
        draw = (many - few) / 128
        rows.append([f"{n:,}", duration(sort), duration(draw), f"{draw / points.size * 1e9:.2f} ns"])
    return markdown_table(["Points", "One sort", "Each draw", "Each draw, per entry"], rows)


def net_through_cdist(table, epsilon, p):
    """The same greedy net. Each centre is compared only with the rows still uncovered, without copying them
    unless some have just been covered."""
    metric = {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}.get(p, "minkowski")
    options = {"p": p} if metric == "minkowski" else {}
    reach = epsilon * table.shape[1] ** (1 / p)
    waiting, net = np.arange(len(table)), []
    while len(waiting):
        net.append(waiting[0])
        far = cdist(table[:1], table[1:], metric, **options)[0] > reach
        table, waiting = (table[1:], waiting[1:]) if far.all() else (table[1:][far], waiting[1:][far])
    return net


def nets(rng):
    """10,000 linear functions of 10 features on 1,000 points, and 10,000 rows of noise."""
    linear = rng.normal(size=(10_000, 10)) @ rng.normal(size=(10, 1000)) / np.sqrt(10)
    noise = rng.normal(size=(10_000, 1000))
    cases = [("linear", 2, 2.0), ("linear", 2, 1.0), ("linear", 2, 0.75), ("linear", 1, 0.7)]
    cases += [("linear", 1.5, 1.3), ("linear", 3, 1.6), ("linear", np.inf, 3.2), ("noise", 2, 1.37)]
    rows = []
    for name, p, epsilon in cases:
        arguments = ({"linear": linear, "noise": noise}[name], epsilon, p)
        ours, theirs = [], []
        calls = {
            "ours": lambda into=ours, a=arguments: into.append(cx.epsilon_net(*a).tolist()),
            "cdist": lambda into=theirs, a=arguments: into.append(net_through_cdist(*a)),
        }
        seconds = race(calls, repeats=2, budget=1)
        if ours[0] != theirs[0]:
            raise RuntimeError(f"The nets differ for {name}, p = {p}.")
        ratio = f"{seconds['cdist'] / seconds['ours']:.1f}×"
        rows.append([name, p, epsilon, len(ours[0]), *map(duration, seconds.values()), ratio])
    return markdown_table(["Table", "p", "ε", "Net size", "epsilon_net", "Through cdist", "Speed-up"], rows)


def refusals(rng):
    """How long an exponential search runs before it refuses."""
    table, points = rng.random((1000, 1000)) < 0.5, rng.normal(size=(100, 200))
    searches = {
        "vc_dimension of a random 1,000 × 1,000 table": partial(cx.vc_dimension, table),
        "labelings of 100 points by half-spaces": partial(cx.labelings, "halfspaces", points),
        "shatters, on 100 points in 200 dimensions": partial(cx.shatters, "halfspaces", points),
        'rademacher with draws="all" on 1,000 points': partial(cx.rademacher, table, draws="all"),
    }

    def refuse(search):
        with suppress(ValueError):
            raise RuntimeError(f"Expected a refusal, and got {search()}.")

    rows = [[name, duration(median_seconds(partial(refuse, call), 1))] for name, call in searches.items()]
    return markdown_table(["Search", "Refused after"], rows)


if __name__ == "__main__":
    print(hardware())
    for part in (monte_carlo, stumps, nets, refusals):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part(np.random.default_rng(0))}", flush=True)
