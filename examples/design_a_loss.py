"""Design a loss, find its flaw, repair it, and train with it."""

import matplotlib.pyplot as plt
import numpy as np

import riskbound as rb
from riskbound.losses import MarginLoss
from riskbound.simulation import GaussianClasses

# The idea: punish a wrong sign three times as steeply as a small margin.
kinked = MarginLoss.from_function(lambda t: np.maximum(1 - t, 0) + 2 * np.maximum(-t, 0))
print(rb.calibration(kinked), end="\n\n")

# The kink at zero is the flaw, so round the corners off.
rounded = MarginLoss.from_function(lambda t: (np.logaddexp(0, 4 - 4 * t) + 2 * np.logaddexp(0, -4 * t)) / 4)
print(rb.calibration(rounded), end="\n\n")

# Here η stays between 1/4 and 3/4, so the kinked loss is least at the score 0, whatever the input.
truth = rb.simulation.LabelNoise(GaussianClasses([[0, 0], [2, 1]]), flip=0.3)
X, y = truth.sample(5000, random_state=0)
designs = {"kinked": kinked, "rounded": rounded}
print("Bayes risk:", truth.bayes_risk())
for name, loss in designs.items():
    model = rb.ERMClassifier(loss=loss).fit(X, y)
    print(f"{name}: largest score {np.abs(model.decision_function(X)).max():.2g}, risk {truth.risk(model)}")

figure, (shapes, risks, bounds) = plt.subplots(1, 3, figsize=(10.5, 3.3), layout="constrained")
rb.plots.losses(designs, span=2, ax=shapes).set_title("Two designs", loc="left", fontsize="medium")
rb.plots.conditional_risk(kinked, eta=[0.6, 0.7, 0.9], span=1.5, ax=risks)
risks.set_title("Kinked: stuck at 0 until η = 0.75", loc="left", fontsize="medium")
rb.plots.psi(designs, ax=bounds).set_title("Kinked: ψ is 0 up to ½", loc="left", fontsize="medium")
figure.savefig("design_a_loss.png")
