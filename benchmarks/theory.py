"""Time the calibration analyses and the gallery: ``python -m benchmarks.theory``.

With ``--pictures`` it also refreshes the gallery's pictures in docs/images.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import riskbound as rb
from benchmarks.timing import duration, hardware, markdown_table, median_seconds
from riskbound.losses import MarginLoss, MulticlassLoss, Pairwise, SumToZero

ROOT = Path(__file__).resolve().parents[1]
ORDINAL = [[0, 1, 2], [1, 0, 1], [2, 1, 0]]
HINGE = MarginLoss.from_function(lambda t: np.maximum(1 - t, 0))
BRIER = MulticlassLoss.from_function(lambda f, y: ((f - np.eye(f.shape[1])[y]) ** 2).sum(axis=1))
# The arguments of each analysis, and its limit in seconds.
ANALYSES = {
    "logistic": (["logistic"], 0.2),
    "perceptron": (["perceptron"], 0.2),
    "shifted logistic, as a function": ([MarginLoss.from_function(lambda t: np.logaddexp(0, 1 - t))], 0.2),
    "1 − exp(−(t − 1)²), not convex": (
        [MarginLoss.from_function(lambda t: 1 - np.exp(-((t - 1) ** 2)))],
        0.2,
    ),
    "3 classes: softmax": (["softmax"], 5),
    "3 classes: multiclass hinge": (["multiclass_hinge"], 5),
    "3 classes: pairwise, ordinal costs": (["pairwise", 3, ORDINAL], 5),
    "3 classes: sum-to-zero hinge, as a function, ordinal costs": ([SumToZero(HINGE), 3, ORDINAL], 5),
    "3 classes: Brier, as a function": ([BRIER], 5),
    "10 classes: pairwise logistic": ([Pairwise("logistic"), 10], None),
    "10 classes: sum-to-zero hinge, as a function": ([SumToZero(HINGE), 10], None),
}


def analyse(loss, n_classes=None, costs=None):
    """All that a user asks of a report: the verdict, properness, ψ, its inverse and the best scores."""
    report = rb.calibration(loss, n_classes, costs)
    classes = getattr(report, "n_classes", None)
    chances = 0.7 if classes is None else np.arange(1, classes + 1) / (classes * (classes + 1) / 2)
    return str(report), report.psi(np.linspace(0, 1, 101)), report.psi_inverse(0.01), report.link(chances)


def run_example(script, keep_picture):
    """The seconds that a script takes in a new process, imports included."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        environment = os.environ | {"MPLBACKEND": "Agg"}
        subprocess.run(
            [sys.executable, script], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL
        )
        seconds = time.perf_counter() - start
        if keep_picture:
            with Image.open(Path(folder, f"{script.stem}.png")) as picture:
                small = picture.convert("RGB").quantize(
                    128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE
                )
                small.save(ROOT / "docs" / "images" / f"{script.stem}.png", optimize=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", action="store_true")
    keep_pictures = parser.parse_args().pictures
    timings = [
        (name, median_seconds(partial(analyse, *arguments), budget=2), limit)
        for name, (arguments, limit) in ANALYSES.items()
    ]
    for script in sorted((ROOT / "examples").glob("*.py")):
        timings.append((f"examples/{script.name}", run_example(script, keep_pictures), 30))
    rows = [(name, duration(seconds), f"{limit} s" if limit else "") for name, seconds, limit in timings]
    print(hardware(), markdown_table(["Job", "Time", "Limit"], rows), sep="\n\n")
    return any(limit and seconds > limit for _, seconds, limit in timings)


if __name__ == "__main__":
    sys.exit(main())
