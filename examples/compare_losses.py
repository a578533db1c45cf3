"""The usual surrogates: their shapes, what they aim at, and what they guarantee."""

import matplotlib.pyplot as plt

import riskbound as rb

for name in ("hinge", "squared_hinge", "logistic", "exponential", "sigmoid"):
    report = rb.calibration(name)
    print(f"{name}: an excess risk of 0.01 leaves an excess error of at most {report.psi_inverse(0.01):.3f}")

ordinal = [[0, 1, 2], [1, 0, 1], [2, 1, 0]]
forms = {
    "sum-to-zero exponential": rb.calibration(rb.losses.SumToZero("exponential"), costs=ordinal),
    "pairwise exponential": rb.calibration("pairwise", costs=ordinal),
}
print(*forms.values(), sep="\n\n")

figure, axes = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
panels = {
    "Margin losses": rb.plots.losses(ax=axes[0, 0]),
    "Logistic loss, with its best scores": rb.plots.conditional_risk("logistic", ax=axes[0, 1]),
    "Two classes": rb.plots.psi(ax=axes[1, 0]),
    "Three classes, costs |k − y|; dots are searched points": rb.plots.psi(forms, ax=axes[1, 1]),
}
for title, ax in panels.items():
    ax.set_title(title, loc="left", fontsize="medium")
figure.savefig("compare_losses.png")
