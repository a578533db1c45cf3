"""What the default `fit` certifies, beside scikit-learn's models on an 80/20 split.

python -m benchmarks.models.accuracy [TABLE ...] [--seeds 0 1 2] [--only MODEL ...]
"""

import argparse
import warnings

import numpy as np
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import riskbound as rb
from benchmarks.models.command import fit
from benchmarks.models.tables import REGRESSION, TABLES, preparation, read, split

GERMAN_COSTS = "german-costs"


def peers(name, seed):
    if name in REGRESSION:
        return {
            "RidgeCV": RidgeCV(),
            "HistGradientBoosting": HistGradientBoostingRegressor(random_state=seed),
            "SVR": TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
        }
    return {
        "LogisticRegressionCV": LogisticRegressionCV(),
        "HistGradientBoosting": HistGradientBoostingClassifier(random_state=seed),
        "SVC": SVC(),
        "SVC, C = 10": SVC(C=10),
    }


def peer_bounds(name, seed, wanted):
    """Clopper–Pearson on the error or, for regression, our own bound on the capped absolute error."""
    X, y = read(name)
    train, test = split(len(y), seed)
    for peer, model in peers(name, seed).items():
        if not wanted(peer):
            continue
        with warnings.catch_warnings(action="ignore"):
            predicted = make_pipeline(preparation(), model).fit(X.iloc[train], y[train]).predict(X.iloc[test])
        if name in REGRESSION:
            cap = np.ptp(y[train])
            yield peer, rb.bound(np.minimum(np.abs(predicted - y[test]), cap), loss_range=(0, cap)).upper
        else:
            errors = np.count_nonzero(predicted != y[test])
            yield peer, stats.beta.ppf(0.95, errors + 1, len(test) - errors)


def bounds(name, seed, only):
    def wanted(model):
        return not only or model in only

    if name == GERMAN_COSTS:
        yield "riskbound", fit("german", seed, "--cost", "bad:good=5")[0]["upper"]
        return
    if wanted("riskbound"):
        certificate, seconds = fit(name, seed)
        yield from {"riskbound": certificate["upper"], "riskbound, seconds": seconds}.items()
    yield from peer_bounds(name, seed, wanted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=[*TABLES, GERMAN_COSTS])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", help="riskbound, or the names of peers")
    options = parser.parse_args()
    for name in options.tables:
        runs = [dict(bounds(name, seed, options.only)) for seed in options.seeds]
        for model in runs[0]:
            values = [run[model] for run in runs]
            each = " ".join(f"{value:.4g}" for value in values)
            print(f"{name:<13}{model:<22}mean {np.mean(values):<10.4g} ({each})", flush=True)


if __name__ == "__main__":
    main()
