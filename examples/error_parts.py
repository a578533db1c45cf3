"""Where the error comes from: too small a class, too few rows, or too few steps."""

import matplotlib.pyplot as plt
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import riskbound as rb
from riskbound.simulation import GaussianClasses, consistency, decompose

rings = GaussianClasses([[0, 0], [1, 0]], covariances=[0.5, 3])
slanted = GaussianClasses([[0, 0], [1, 0]], covariances=[[1, 0.95], [0.95, 1]])
best = slanted.bayes_risk()  # with one covariance, the Bayes rule is linear

results = {
    "Trees on 200 rows": decompose(
        DecisionTreeClassifier(), rings, 200, {"max_depth": [1, 2, 3, 4, 6, 8]}, reference_size=200_000
    ),
    "Trees of depth 3": decompose(DecisionTreeClassifier(max_depth=3), rings, [20, 50, 100, 300, 1000]),
    "Stopping early, on 100 rows": decompose(
        LogisticRegression(C=100), slanted, 100, {"max_iter": [1, 2, 3, 5, 10]}, best_in_class=best
    ),
    "Consistency": consistency(rb.ERMClassifier(), slanted, best_in_class=best, repeats=50),
}

figure, axes = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
for (title, result), ax in zip(results.items(), axes.flat, strict=True):
    print(title, result, sep="\n", end="\n\n")
    result.plot(ax).set_title(title, loc="left", fontsize="medium")
figure.savefig("error_parts.png")
