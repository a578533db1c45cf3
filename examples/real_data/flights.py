"""Uniform bounds on a large real table: will a flight that has just left arrive over 15 minutes late?

Run ``python examples/real_data/flights.py PATH`` on the ``flights`` table of nycflights13 (H. Wickham, from
the US Bureau of Transportation Statistics), saved as Parquet or CSV.
"""

import argparse

import numpy as np
import polars as pl

import riskbound as rb


def load(path):
    """Features and labels of the flights that arrived. No unit or limit is read from the rows."""
    flights = rb.read_table(path, ["arr_delay", "dep_delay", "distance", "hour", "month", "origin"])
    arrived = flights.drop_nulls("arr_delay")
    print(f"{len(arrived):,} flights; {len(flights) - len(arrived):,} with no arrival delay are left out.")
    features = arrived.select(
        pl.col("dep_delay").clip(-30, 60) / 30,
        pl.col("distance") / 2000,
        (pl.col("hour") - 13) / 8,
        summer=pl.col("month").is_in([6, 7, 8]),
        december=pl.col("month") == 12,
        newark=pl.col("origin") == "EWR",
        kennedy=pl.col("origin") == "JFK",
    )
    return features.cast(pl.Float64).to_numpy(), (arrived["arr_delay"] > 15).to_numpy()


def on_all_rows(X, y):
    """Train on every row, and bound the error with no row held out."""
    bounds = rb.complexity.uniform_bounds(rb.ERMClassifier().fit(X, y), X, y)
    print(f"\n{bounds}", *bounds.certificate.notes(), sep="\n")
    return bounds.certificate


def beside_test_error(X, y):
    """Give each method the same four fifths of the rows, and keep the rest to see its test error."""
    test = np.random.default_rng(0).random(len(y)) < 0.2
    rows = X[~test], y[~test]
    model = rb.ERMClassifier().fit(*rows)
    results = [(name, model, c) for name, c in rb.complexity.uniform_bounds(model, *rows).bounds.items()]
    stump = rb.complexity.ExactClassifier("stumps").fit(*rows)
    results.append(("best stump", stump, rb.complexity.uniform_bounds(stump, *rows).certificate))
    for name, estimator in {
        "SRM by degree": rb.SRMClassifier("degree"),
        "SRM by radius": rb.SRMClassifier("radius"),
        "SRM by sparsity": rb.SRMClassifier("sparsity"),
        "best fold": rb.CertifiedModel(rb.ERMClassifier()),
    }.items():
        results.append((name, estimator, estimator.fit(*rows).certificate_))
    print(f"\n{len(rows[1]):,} rows to train and certify, {test.sum():,} to test:")
    errors = {}
    for name, fitted, certificate in results:
        errors[name] = 1 - fitted.score(X[test], y[test]), certificate.upper
        print(f"{name:<16} test error {errors[name][0]:.2%}, certified {certificate.interval()}")
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the nycflights13 flights table")
    table = load(parser.parse_args().path)
    on_all_rows(*table)
    beside_test_error(*table)
