"""The choices that `riskbound fit` offers. Each docstring is also the command's help."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

TaskName = Literal["classification", "regression"]


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The part that each column plays. Those not named are inputs.

    Parameters
    ----------
    target
        The column to predict. Only LIBSVM files need none.
    task
        By default, classification for labels and for whole numbers with up to 20 values, else regression.
    drop
        A column to leave out, such as one that is unknown when predictions are made. Repeat it for others.
    cluster
        The column that names each row's subject. A subject's rows stay in one fold, and count as one.
    weight
        The column of row weights, for training and for the certified mean. Needs --max-weight.
    """

    target: str | None = None
    task: TaskName | None = None
    drop: tuple[str, ...] = ()
    cluster: str | None = None
    weight: str | None = None


@dataclass(frozen=True, kw_only=True)
class Learning:
    """How each fold's model is trained. Numeric columns are always standardised.

    Parameters
    ----------
    loss
        For classes: logistic (default), hinge, squared_hinge, squared, exponential, sigmoid or perceptron.
        For numbers: squared (default), absolute, huber, quantile or power; quantile=0.8 sets a parameter.
    penalty
        The penalty on the coefficients.
    alpha
        The penalty's strength, or auto to choose it on training rows.
    l1_ratio
        The share of L1 in the elastic net.
    radius
        Keep the penalty at or below this value, instead of using --alpha.
    space
        linear, polynomial, rbf, laplacian, polynomial_kernel, rbf_network, network or trees; or auto to
        choose among linear models, kernels and trees on training rows.
    """

    loss: str | None = None
    penalty: Literal["l2", "l1", "elasticnet", "l0"] = "l2"
    alpha: float | Literal["auto"] = "auto"
    l1_ratio: float = 0.5
    radius: float | None = None
    space: str = "auto"


@dataclass(frozen=True, kw_only=True)
class Testing:
    """How the model is tested, and what is claimed.

    Parameters
    ----------
    at_most
        A requirement on the certified risk, such as 0.25. The exit status is 1 unless it is shown.
    folds
        The number of folds. One model is trained for each, and the best is delivered.
    holdout
        Hold out this share of the rows once, instead of using folds. Quicker, with a looser bound.
    metric
        For regression, the error to certify.
    target_range
        For regression, the least and greatest values that the target could ever take.
    cap
        For regression with no such range, the value at which each loss is capped. By default, the loss across
        the range of the training targets.
    duplicates
        Whether identical rows are natural repeats (independent) or copies that should count once (cluster).
    max_cluster_size
        The most rows that any cluster could have. With it, the mean per row is certified.
    max_weight
        The largest weight that any row could have.
    """

    at_most: float | None = None
    folds: int = 5
    holdout: float | None = None
    metric: Literal["absolute", "squared"] | None = None
    target_range: tuple[float, float] | None = None
    cap: float | None = None
    duplicates: Literal["independent", "cluster"] = "independent"
    max_cluster_size: int | None = None
    max_weight: float | None = None


def implied_task(learning: Learning, testing: Testing, costs: Sequence[str]) -> TaskName | None:
    """The task that some option belongs to, which settles it for a numeric target."""
    from ..losses.names import CLASSIFICATION, REGRESSION

    loss = (learning.loss or "").partition("=")[0]
    if costs or loss in CLASSIFICATION.keys() - REGRESSION.keys():
        return "classification"
    declared = any(option is not None for option in (testing.metric, testing.target_range, testing.cap))
    return "regression" if declared or loss in REGRESSION.keys() - CLASSIFICATION.keys() else None
