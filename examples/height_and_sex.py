"""Sex and weight from height: the Bayes rule, and a memoriser that learns nothing. The data are simulated."""

import matplotlib.pyplot as plt
import numpy as np

import riskbound as rb
from riskbound.plots import style
from riskbound.simulation import GaussianClasses, Memoriser, Regression, consistency

people = GaussianClasses(means=[165, 178], covariances=[6.5**2, 7**2], labels=["female", "male"])
X, y = people.sample(200, random_state=0)

print("Bayes risk:", people.bayes_risk())
learners = {
    "memoriser": Memoriser(),
    "best threshold": rb.complexity.ExactClassifier("thresholds"),
    "logistic": rb.ERMClassifier(),
}
for name, learner in learners.items():
    learner.fit(X, y)
    print(f"{name}: training error {people.empirical_risk(learner, X, y):.3f}, true {people.risk(learner)}")

weights = Regression([0.9], noise=9, intercept=-82, inputs=lambda n, rng: people.sample(n, rng)[0])
heights, kilograms = weights.sample(200, random_state=0)
line = rb.ERMRegressor().fit(heights, kilograms)
print(f"Weight, squared loss: Bayes risk {weights.bayes_risk()}, fitted line {weights.risk(line)}")

figure, ((densities, chances), (memory, regression)) = plt.subplots(
    2, 2, figsize=(9, 6), layout="constrained"
)
grid = np.linspace(145, 200, 300)
for index, label in enumerate(people.classes):
    densities.plot(grid, people.density(grid)[:, index], label=label, **style.line(index))
densities.fill_between(grid, people.density(grid).min(axis=1), color="#DDDDDD", label="area: Bayes risk")
style.headroom(densities, 0.35)
style.finish(densities, "height (cm)", "joint density", "The two classes")

chances.plot(grid, people.eta(grid), label="η = P(male | height)", **style.line(0))
chances.plot(grid, people.noise(grid), label="noise = min(η, 1 − η)", **style.line(1))
style.finish(chances, "height (cm)", "probability", "Bayes' rule")

consistency(Memoriser(), people, best_in_class=people.bayes_risk(), repeats=5).plot(memory)
memory.set_title("The memoriser never improves", loc="left", fontsize="medium")

regression.plot(heights, kilograms, ".", color="#AAAAAA")
regression.plot(grid, weights.bayes_rule(grid), label="E[weight | height]", **style.line(0))
regression.plot(grid, line.predict(grid[:, None]), label="fitted line", **style.line(1))
style.finish(regression, "height (cm)", "weight (kg)", "The Bayes regressor")
figure.savefig("height_and_sex.png")
