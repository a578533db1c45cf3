"""The steps of the proof that empirical risk minimisation works, each measured on thresholds."""

import matplotlib.pyplot as plt

from riskbound import simulation

heights = simulation.GaussianClasses([165, 178], 7**2).discretised(300)
results = {
    "The bounds, and the truth": simulation.uniform_deviation("thresholds", heights),
    "Symmetrisation": simulation.symmetrisation("thresholds", heights),
    "The ghost sample, at n = 500": simulation.ghost_sample("thresholds", heights, 500),
    "Strict consistency": simulation.strict_consistency("thresholds", heights),
}
print(results["The bounds, and the truth"])

figure, axes = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
for (title, result), ax in zip(results.items(), axes.flat, strict=True):
    result.plot(ax).set_title(title, loc="left", fontsize="medium")
figure.savefig("uniform_convergence.png")
