"""The evidence for the default route of costs, and for the default multiclass form of each loss.

python -m benchmarks.models.defaults routes|forms [--seeds 3]

Linear models with alpha="auto", trained on at most 1,000 rows and tested on the others.
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits

import riskbound as rb
from benchmarks.models.tables import read
from benchmarks.timing import markdown_table
from riskbound.losses import MulticlassHinge, OneVsRest, Pairwise, Softmax, SumToZero

TRAINING_ROWS = 1000
FIVE_TO_ONE = np.array([[0, 5], [1, 0]])


def distances(count):
    return np.abs(np.subtract.outer(np.arange(count), np.arange(count)))


def random_costs(count):
    return np.random.default_rng(0).uniform(1, 10, (count, count)) * (1 - np.eye(count))


def held_out_cost(X, y, seeds, costs=None, **settings):
    y, means = np.unique(y, return_inverse=True)[1], []
    for seed in range(seeds):
        order = np.random.default_rng(seed).permutation(len(y))
        order = np.concatenate([np.unique(y, return_index=True)[1], order])  # train on every class
        order = order[np.sort(np.unique(order, return_index=True)[1])]
        train, test = np.split(order, [min(TRAINING_ROWS, len(y) * 2 // 3)])
        model = rb.ERMClassifier(alpha="auto", standardize=True, tol=1e-2, costs=costs, **settings)
        predicted = model.fit(X.iloc[train], y[train]).predict(X.iloc[test])
        means.append(np.mean(predicted != y[test] if costs is None else costs[y[test], predicted]))
    return f"{np.mean(means):.3f}"


def routes():
    tasks = {
        "German credit, 5:1": (*read("german"), FIVE_TO_ONE),
        "Spambase, 5:1": (*read("spambase"), FIVE_TO_ONE),
        "Adult, 1:5": (*read("adult"), FIVE_TO_ONE.T),
        "Red wine, distance": (*read("red-wine"), distances(6)),
        "Satellite, random": (*read("satellite"), random_costs(6)),
    }
    models = {
        "Probabilities, logistic": {"cost_route": "probabilities"},
        "Sum-to-zero, logistic": {"cost_route": "surrogate"},
        "Sum-to-zero, squared hinge": {"loss": "squared_hinge", "cost_route": "surrogate"},
        "Probabilities, squared hinge": {"loss": "squared_hinge", "cost_route": "probabilities"},
        "Pairwise, exponential": {"loss": Pairwise()},
    }
    return tasks, models


def forms():
    tasks = {
        "Satellite": (*read("satellite"), None),
        "Red wine": (*read("red-wine"), None),
        "Digits": (*load_digits(return_X_y=True, as_frame=True), None),
    }
    bases = ("logistic", "hinge", "squared_hinge", "squared", "exponential")
    losses = [Softmax(), MulticlassHinge(), *(f(b) for b in bases for f in (OneVsRest, Pairwise, SumToZero))]
    return tasks, {f"`{loss!r}`": {"loss": loss} for loss in losses}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", choices=["routes", "forms"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    tasks, models = {"routes": routes, "forms": forms}[options.question]()
    print(markdown_table(["Model", *tasks], []))
    for name, settings in models.items():
        costs = [held_out_cost(X, y, options.seeds, matrix, **settings) for X, y, matrix in tasks.values()]
        print("|", " | ".join([name, *costs]), "|", flush=True)


if __name__ == "__main__":
    main()
