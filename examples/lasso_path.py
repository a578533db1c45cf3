"""Features enter the lasso one by one. The diabetes data come with scikit-learn."""

from sklearn.datasets import load_diabetes

import riskbound as rb

diabetes = load_diabetes()
fits = rb.path(diabetes.data, diabetes.target, loss="squared", penalty="l1")
print("Non-zero coefficients at every tenth alpha:", fits.n_nonzero[::10])

rb.plots.path(fits, diabetes.feature_names).figure.savefig("lasso_path.png")
