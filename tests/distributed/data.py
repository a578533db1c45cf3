"""Small problems, cut into awkward partitions."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

SIZES = (700, 0, 1, 1499, 0, 800)


def problem(classes=2, columns=6, rows=3000):
    """Rows sorted by their target, so that most partitions have one class. No classes means regression."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.logistic(size=rows)
    X, y = X[np.argsort(y)], np.sort(y)
    return X, np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y) if classes else y + 1000


def cut(values, sizes=SIZES):
    if isinstance(values, pd.DataFrame | pd.Series):
        ends = np.cumsum(sizes)
        return dd.from_map(
            lambda run: values.iloc[run], list(map(slice, ends - sizes, ends)), meta=values[:0]
        )
    return da.from_array(values, chunks=(sizes, *values.shape[1:]), asarray=False)


def table(rows=3000):
    """A data frame with every kind of column, sorted by its target."""
    rng = np.random.default_rng(1)
    age, plan = (
        rng.normal(40, 10, rows),
        rng.choice(["basic", "plus", "Plus", "pro"], rows, p=[0.3, 0.3, 0.1, 0.3]),
    )
    mood = rng.choice(["good", "poor"], rows)
    frame = pd.DataFrame(
        {
            "id": np.arange(rows),
            "age": np.where(rng.random(rows) < 0.05, np.nan, age),
            "plan": plan,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 60, rows), "D"),
            "remark": [f"a {word} case number {rng.integers(150)}" for word in mood],
        }
    )
    odds = (age - 40) / 5 + 2 * (plan == "pro") + (mood == "poor") + rng.logistic(size=rows)
    frame["status"] = np.where(odds > 1, "left", "stayed")
    return frame.sort_values("status", kind="stable", ignore_index=True)
