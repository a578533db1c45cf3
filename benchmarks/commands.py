"""Time whole commands as a user runs them: a new process each time, imports included.

python -m benchmarks.commands DATA_FOLDER
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import duration, hardware, markdown_table, median_seconds
from riskbound.tables import read_table, write_table

# File, target, and whether the file has a header.
SAMPLED = [
    ("german_credit_labelled.csv", "class", True),
    ("satellite.csv.gz", "classes", True),
    ("letter.csv.gz", "lettr", True),
    ("california_housing.csv.gz", "median_house_value", True),
    ("sms_spam.tsv", "column_1", False),
]


def commands(data: Path, scratch: Path) -> dict[str, list]:
    """Each command by its description, in an order in which the files that they need exist."""
    adult, model, predictions = data / "adult.csv.gz", scratch / "adult.model", scratch / "predictions.csv"
    jobs: dict[str, list] = {"`--help`": ["--help"]}
    for name, target, header in SAMPLED:
        stem = name.partition(".")[0]
        sample = scratch / f"{stem}.csv"
        write_table(read_table(data / name, header=header).sample(1000, seed=0), sample)
        jobs[f"`fit`, 1,000 rows of {stem}"] = ["fit", sample, "--target", target]
    credit = jobs["`fit`, 1,000 rows of german_credit_labelled"]
    return jobs | {
        "`fit --report`, 1,000 rows of german_credit_labelled": [
            *credit,
            "--report",
            scratch / "report.html",
        ],
        "`fit`, adult (48,842 rows)": ["fit", adult, "--target", "income", "--out", model],
        "`predict`, adult": ["predict", model, adult, "--out", predictions],
        "`show`": ["show", model],
    }


def main(data: str) -> None:
    with TemporaryDirectory() as scratch:
        rows = []
        for name, words in commands(Path(data), Path(scratch)).items():
            run = partial(
                subprocess.run, [sys.executable, "-m", "riskbound", *words], capture_output=True, check=True
            )
            rows.append((name, duration(median_seconds(run, repeats=3, budget=4))))
    print(hardware(), markdown_table(("Command", "Time"), rows), sep="\n\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
