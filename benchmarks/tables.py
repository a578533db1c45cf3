"""Reading and encoding a million rows, beside a bare `polars.read_csv`; and the cost of small inputs."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import duration, hardware, markdown_table, median_seconds, race
from riskbound import TableEncoder, read_table

ROWS = 1_000_000
SEMICOLONS = "10 numeric columns, with semicolons and decimal commas"


def make_tables(rows: int) -> dict[str, pl.DataFrame]:
    rng = np.random.default_rng(0)

    def labels(count: int) -> pl.Series:
        return pl.Series([f"label{index}" for index in range(count)]).gather(rng.integers(count, size=rows))

    numbers = pl.DataFrame({f"x{index}": rng.normal(size=rows).round(5) for index in range(10)})
    mixed = numbers[:, :4].with_columns(
        amount=pl.Series(rng.lognormal(5, size=rows).round(2)).set(pl.Series(rng.random(rows) < 0.05), None),
        age=rng.integers(18, 90, rows),
        visits=rng.poisson(3, rows),
        plan=labels(3),
        region=labels(8),
        job=labels(15),
    )
    days = pl.Series(rng.integers(18_000, 20_000, rows)).cast(pl.Date)
    keys = "key-" + pl.Series(rng.permutation(rows)).cast(pl.String)
    amounts = {
        name: pl.Series([f"{value:,.{decimals}f}" for value in rng.lognormal(9, size=rows)])
        for name, decimals in (("x0", 2), ("x1", 2), ("x2", 2), ("x3", 0))
    }
    return {
        "10 numeric columns": numbers,
        "7 numeric and 3 category columns, with gaps": mixed,
        "the same, a date and a text identifier": mixed.with_columns(day=days, customer=keys),
        "the same, and 100,000 categories": mixed.with_columns(product=labels(100_000)),
        SEMICOLONS: numbers,
        "the second table, with thousands separators in 4 columns": mixed.with_columns(**amounts),
    }


def main() -> None:
    warnings.filterwarnings("ignore", "In column")
    rows = []
    tables = make_tables(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame in tables.items():
            separator = ";" if name == SEMICOLONS else ","
            frame.write_csv(path, separator=separator, decimal_comma=name == SEMICOLONS)
            seconds = race(
                {
                    "bare": partial(pl.read_csv, path, separator=separator, decimal_comma=name == SEMICOLONS),
                    "read": lambda: read_table(path),
                    "both": lambda: TableEncoder().fit_transform(read_table(path)),
                }
            )
            times = [*seconds.values(), 2 * seconds["bare"] + 1]
            rows.append([name, f"{path.stat().st_size / 1e6:.0f} MB", *map(duration, times)])
    print(hardware())
    print(markdown_table(["Table", "Size", "polars", "Read", "Read and encode", "Target"], rows))

    small = tables["the same, a date and a text identifier"].head(1000)
    encoder, row = TableEncoder().fit(small), small.head(1)
    print("Fit on 1,000 rows:", duration(median_seconds(lambda: TableEncoder().fit(small))))
    print("Transform one row:", duration(median_seconds(lambda: encoder.transform(row))))


if __name__ == "__main__":
    main()
