"""The rows of the benchmark: a problem, the peers that can solve it (likely fastest first), and a target."""

from dataclasses import dataclass
from functools import partial

from benchmarks.speed import data
from benchmarks.speed.contenders import OURS
from benchmarks.speed.problems import Problem


@dataclass(frozen=True)
class Row:
    """One comparison.

    Attributes
    ----------
    bar : str
        What counts as accurate: "optimum"; "ours" or "peer", whose score the other side must match; or
        "defaults", where both sides run as they come.
    limit : float
        The processor seconds that one run of a peer may take.
    """

    name: str
    title: str
    problem: Problem
    peers: tuple[str, ...] = ()
    target: float = 1.0
    bar: str = "optimum"
    limit: float = 10.0

    @property
    def accuracy(self) -> float:
        """The relative excess of score that is allowed."""
        return 0.01 if self.problem.held_out else 1e-4 if self.problem.kinked else 1e-6

    @property
    def referee(self) -> str:
        """Who finds the optimum, at a tight tolerance. With kinks, peers often cannot in any useful time."""
        return OURS if self.problem.kinked else self.peers[0]


def _recipes(function):
    return partial(partial, function)


D, T = _recipes(data.dense), _recipes(data.text)
# These peers penalise the intercept, so their rows have none.
Hinge = partial(Problem, loss="hinge", intercept=False)
Bare = partial(Problem, intercept=False)
Lasso = partial(Problem, loss="squared", penalty="l1", job="path")
LogisticPath = partial(Problem, penalty="l1", job="path")

LBFGS, NEWTON_CG, CHOLESKY = (f"scikit-learn {name}" for name in ("lbfgs", "newton-cg", "newton-cholesky"))
INTELEX, ENET, DEFAULT = "scikit-learn-intelex", "scikit-learn enet_path", ("scikit-learn",)
LOGISTIC = (CHOLESKY, INTELEX, LBFGS, NEWTON_CG, "glum")
SOFTMAX = (NEWTON_CG, INTELEX, LBFGS)
SPARSE_LOGISTIC = ("LIBLINEAR dual", "snapml", "LIBLINEAR primal", NEWTON_CG)
WITH_INTERCEPT = (NEWTON_CG, "LIBLINEAR primal", LBFGS)
HINGE = ("snapml", "LIBLINEAR dual", "ReHLine")
WIDE_LASSO = ("adelie", "glmnet", "celer", ENET)
TALL_LASSO = (ENET, "glmnet", "adelie")
SPARSE_LASSO = ("glmnet", "adelie", "celer")
L1_LOGISTIC = ("adelie", "glmnet")

tall, kinks, topics = D(200_000, 100), D(100_000, 100), T(100_000, 50_000)
wide, topic_scores = D(500, 20_000, "normal", 20), T(20_000, 50_000, "normal", 200)
medium, medium_scores = D(50_000, 100), D(50_000, 100, "heavy")

# fmt: off
MAIN = [
    Row("logistic", "L2 logistic, D(200k, 100), C = 1", Problem(tall), LOGISTIC, 3),
    *(Row(f"logistic-sparse-{C}", f"L2 logistic, T(100k, 50k), C = {C}",
          Bare(topics, C=C), SPARSE_LOGISTIC, 2)
      for C in (1, 100)),
    Row("softmax", "Softmax, Fashion-MNIST 5k × 784, C = 1",
        Problem(partial(data.fashion_mnist, 5000), "softmax"), SOFTMAX, 2, limit=20),
    Row("lasso-wide", "Lasso path, D(500, 20k), ε = 0.01", Lasso(wide), WIDE_LASSO, 3),
    Row("lasso-tall", "Lasso path, D(50k, 500), ε = 0.001",
        Lasso(D(50_000, 500, "normal", 50), fraction=0.001), TALL_LASSO, 2),
    *(Row(f"lasso-sparse-{end}", f"Lasso path, T(20k, 50k), ε = {end}", Lasso(topic_scores, fraction=end),
          SPARSE_LASSO, 2, limit=30) for end in (0.01, 0.001)),
    Row("logistic-path", "L1 logistic path, D(500, 20k), ε = 0.01",
        LogisticPath(D(500, 20_000, "sign", 20)), L1_LOGISTIC, 2),
    Row("hinge-0.001", "Hinge, D(100k, 100), C = 0.001", Hinge(kinks, C=0.001), HINGE, 2),
    Row("hinge-wide", "Hinge, D(10k, 1k), C = 0.01", Hinge(D(10_000, 1000), C=0.01), HINGE, 2),
    Row("hinge-1", "Hinge, D(100k, 100), C = 1", Hinge(kinks), HINGE, 10),
    *(Row(f"hinge-sparse-{C}", f"Hinge, T(100k, 50k), C = {C}", Hinge(topics, C=C), HINGE, 2)
      for C in (0.1, 1, 10)),
    Row("median", "Median + L2, D(100k, 100), C = 1", Bare(D(100_000, 100, "heavy"), "absolute"),
        ("ReHLine",), 10),
    Row("quantile", "Quantile 0.8 + L1, D(5k, 100)", Problem(D(5000, 100, "heavy", 20), "quantile", "l1"),
        ("scikit-learn HiGHS", *DEFAULT), 10, limit=20),
    *(Row(f"rbf-{name}", f"RBF {name}, D(20k, 10), equal test error",
          Problem(partial(data.curved, 30_000, 10, target), loss, job="rbf"),
          ("scikit-learn Nystroem",), 2, "ours")
      for name, loss, target in (("classifier", "logistic", "sign"), ("ridge", "squared", "normal"))),
    *(Row(f"subset-{k}", f"Best subset, D(1k, 10k), {k} non-zeros",
          Problem(D(1000, 10_000, "normal", k), "squared", "l0", radius=k), ("abess",), 2, "peer")
      for k in (30, 60)),
    *(Row(f"small-{name}", f"Small {name}, 200 × 10",
          Problem(D(200, 10, target), loss, penalty), DEFAULT, 1, "defaults")
      for name, target, loss, penalty in (
          ("logistic", "sign", "logistic", "l2"), ("softmax", 3, "softmax", "l2"),
          ("hinge", "sign", "hinge", "l2"), ("ridge", "normal", "squared", "l2"),
          ("lasso", "normal", "squared", "l1"), ("quantile", "heavy", "quantile", "l1"))),
]

UNTUNED = [
    Row("adult", "L2 logistic, adult one-hot", Problem(partial(data.adult)), LOGISTIC),
    Row("adult-sparse", "L2 logistic, adult one-hot, sparse", Problem(partial(data.adult, "sparse")),
        (CHOLESKY, *WITH_INTERCEPT, "glum")),
    Row("adult-hinge", "Hinge, adult one-hot, sparse", Hinge(partial(data.adult, "sparse")), HINGE),
    Row("letter", "Softmax, letter", Problem(partial(data.letter), "softmax"), (*SOFTMAX, CHOLESKY)),
    Row("golub", "L2 logistic, golub_leukemia",
        Problem(partial(data.golub_leukemia)), (*WITH_INTERCEPT, INTELEX)),
    Row("golub-path", "L1 logistic path, golub_leukemia",
        LogisticPath(partial(data.golub_leukemia)), L1_LOGISTIC),
    Row("sms", "L2 logistic, sms_spam, C = 10", Problem(partial(data.sms_spam), C=10), WITH_INTERCEPT),
    Row("sms-hinge", "Hinge, sms_spam", Hinge(partial(data.sms_spam)), HINGE),
    Row("sms-path", "L1 logistic path, sms_spam", LogisticPath(partial(data.sms_spam)), L1_LOGISTIC[::-1]),
    Row("flights", "L2 logistic, nycflights13", Problem(partial(data.nycflights13)), LOGISTIC),
    Row("flights-lasso", "Lasso path, nycflights13, ε = 0.001",
        Lasso(partial(data.nycflights13, "delay"), fraction=0.001), TALL_LASSO),
    Row("fashion", "L2 logistic, Fashion-MNIST 60k × 784, shirts",
        Problem(partial(data.fashion_mnist, 60_000, 6)), (CHOLESKY, NEWTON_CG, "glum"), limit=30),
    Row("sorted", "L2 logistic, D(60k, 40), rows sorted by label",
        Problem(D(60_000, 40, twist="sorted")), LOGISTIC),
    Row("unscaled", "L2 logistic, D(30k, 60), unscaled columns",
        Problem(D(30_000, 60, twist="unscaled")), LOGISTIC),
    Row("duplicated", "Lasso path, D(300, 4k) with 2k duplicate columns",
        Lasso(D(300, 4000, "normal", 30, twist="duplicated")), WIDE_LASSO),
    Row("one-hot", "L2 logistic, 100k rows, 20 one-hot variables of 500 levels",
        Problem(partial(data.one_hot, 100_000, 20, 500)), WITH_INTERCEPT),
    Row("long-texts", "Hinge, T(15k, 300k), 400 tokens a row", Hinge(T(15_000, 300_000, tokens=400)), HINGE),
]

BREADTH = [
    Row("exponential", "Exponential loss, D(50k, 100)", Problem(medium, "exponential"), ("SciPy",)),
    Row("own-loss", "A user's own loss, D(50k, 100)", Problem(medium, "own"), ("SciPy",)),
    Row("squared-hinge", "Squared hinge, D(50k, 100)",
        Problem(medium, "squared_hinge"), ("LIBLINEAR primal", "SciPy")),
    Row("squared-hinge-sparse", "Squared hinge, T(100k, 50k)",
        Bare(topics, "squared_hinge"), SPARSE_LOGISTIC[:3]),
    Row("huber", "Huber, D(50k, 100)", Problem(medium_scores, "huber"), ("SciPy",)),
    Row("ridge", "Ridge, D(50k, 100)", Problem(medium_scores, "squared"), DEFAULT),
    Row("ridge-wide", "Ridge, D(100, 5k)", Problem(D(100, 5000, "normal", 20), "squared"), DEFAULT),
    Row("hard-margin", "Hinge, D(1k, 3k), C = 10", Hinge(D(1000, 3000), C=10), HINGE),
    Row("lasso-narrow", "One lasso fit, D(5k, 20), ε = 0.05",
        Lasso(D(5000, 20, "normal", 10), job="fit", fraction=0.05), ("scikit-learn Lasso",)),
    Row("ridge-sparse", "Ridge, T(20k, 50k)", Problem(topic_scores, "squared"), ("scikit-learn sparse_cg",)),
    Row("costs", "Sum-to-zero exponential loss with costs, 5 classes, D(20k, 50)",
        Problem(D(20_000, 50, 5), "sum_to_zero", weighting="costs"), ("SciPy",)),
    Row("lasso", "One lasso fit, D(500, 20k), ε = 0.05", Lasso(wide, job="fit", fraction=0.05),
        ("celer", "scikit-learn Lasso", "adelie", "glmnet")),
    Row("elastic-net", "Elastic net path, D(500, 20k)", Lasso(wide, penalty="elasticnet"), WIDE_LASSO),
    Row("l1-ball", "Least squares in an L1 ball, D(500, 20k)",
        Bare(wide, "squared", "l1", radius=3), ("spgl1",)),
    Row("l2-ball", "Logistic in an L2 ball, D(50k, 100)", Problem(medium, radius=4), ("SciPy",)),
    Row("auto-logistic", 'Logistic, `alpha="auto"`, D(20k, 100)', Problem(D(30_000, 100), job="auto"),
        DEFAULT, bar="peer"),
    Row("auto-lasso", 'Lasso, `alpha="auto"`, D(400, 1k)', Lasso(D(600, 1000, "normal", 20), job="auto"),
        DEFAULT, bar="peer", limit=30),
    Row("weights", "L2 logistic, D(50k, 100), sample weights", Problem(medium, weighting="rows"), LOGISTIC),
    Row("float32", "L2 logistic, D(50k, 100), float32", Problem(medium, form="float32"), LOGISTIC[:4]),
    Row("frame", "L2 logistic, D(50k, 100), data frame", Problem(medium, form="frame"), LOGISTIC[:4]),
    Row("predict-one", "Predict one row of 100", Problem(medium, job="predict_one"), DEFAULT, bar="defaults"),
    Row("predict-million", "Predict a million rows of 20", Problem(D(1_000_000, 20), job="predict"),
        DEFAULT, bar="defaults"),
]

# riskbound alone, on n and on ten times n rows.
SCALING = [
    Row(f"scaling-{name}-{factor}", title, problem(factor * n))
    for name, title, n, problem in (
        ("logistic", "L2 logistic, D(n, 100)", 50_000, lambda n: Problem(D(n, 100))),
        ("hinge", "Hinge, D(n, 100)", 50_000, lambda n: Problem(D(n, 100), "hinge")),
        ("lasso", "Lasso path, D(n, 100)", 50_000, lambda n: Lasso(D(n, 100, "normal", 20))),
        ("softmax", "Softmax, 5 classes, D(n, 50)", 20_000, lambda n: Problem(D(n, 50, 5), "softmax")),
        ("sparse", "L2 logistic, T(n, 50k)", 30_000, lambda n: Problem(T(n, 50_000))),
    )
    for factor in (1, 10)
]
# fmt: on

GROUPS = {"main": MAIN, "untuned": UNTUNED, "breadth": BREADTH, "scaling": SCALING}
ROWS = {row.name: row for group in GROUPS.values() for row in group}
