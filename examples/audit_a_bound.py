"""Does a 95% bound hold 95% of the time? The textbook normal approximation does not."""

import matplotlib.pyplot as plt
import numpy as np

import riskbound as rb


def wald(losses):
    return losses.mean() + 1.645 * losses.std() / np.sqrt(len(losses))


bounds = {"Wald": wald, "rb.bound": lambda losses: rb.bound(losses, loss_range=(0, 1))}

figure, axes = plt.subplots(1, 2, figsize=(10.5, 3.8), sharex=True, layout="constrained")
for (name, bound), ax in zip(bounds.items(), axes, strict=True):
    result = rb.simulation.audit(bound, n=[30, 300], trials=500)
    print(name, result, sep="\n", end="\n\n")
    result.plot(ax).set_title(name, loc="left", fontsize="medium")
figure.savefig("audit_a_bound.png")
