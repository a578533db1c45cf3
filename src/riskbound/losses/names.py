"""The names of the built-in losses, in arguments and in model files."""

from collections.abc import Callable, Mapping
from typing import Any

from riskbound.losses import margin, multiclass, residual
from riskbound.losses.base import Loss
from riskbound.losses.multiclass import MulticlassLoss
from riskbound.losses.scalar import MarginLoss, ResidualLoss

CLASSIFICATION: dict[str, Callable[..., MarginLoss | MulticlassLoss]] = {
    "logistic": margin.Logistic,
    "hinge": margin.Hinge,
    "squared_hinge": margin.SquaredHinge,
    "squared": margin.SquaredMargin,
    "exponential": margin.Exponential,
    "sigmoid": margin.Sigmoid,
    "perceptron": margin.Perceptron,
    "softmax": multiclass.Softmax,
    "multiclass_hinge": multiclass.MulticlassHinge,
    "one_vs_rest": multiclass.OneVsRest,
    "sum_to_zero": multiclass.SumToZero,
    "pairwise": multiclass.Pairwise,
}
REGRESSION: dict[str, Callable[..., ResidualLoss]] = {
    "squared": residual.Squared,
    "absolute": residual.Absolute,
    "huber": residual.Huber,
    "quantile": residual.Quantile,
    "power": residual.Power,
}
_BY_TASK: dict[str, Mapping[str, Callable[..., Loss]]] = {
    "classification": CLASSIFICATION,
    "regression": REGRESSION,
}


def classification_loss(loss: object) -> MarginLoss | MulticlassLoss:
    """The classification loss that a name or object stands for."""
    if isinstance(loss, MarginLoss | MulticlassLoss):
        return loss
    return CLASSIFICATION[_known_name(loss, "classification", "MarginLoss")]()


def regression_loss(loss: object) -> ResidualLoss:
    """The regression loss that a name or object stands for."""
    if isinstance(loss, ResidualLoss):
        return loss
    return REGRESSION[_known_name(loss, "regression", "ResidualLoss")]()


def loss_state(loss: Loss) -> dict[str, Any]:
    """A built-in loss as JSON values."""
    for task, names in _BY_TASK.items():
        for name, kind in names.items():
            if type(loss) is kind:
                params = loss.get_params(deep=False)
                saved = {key: loss_state(v) if isinstance(v, Loss) else v for key, v in params.items()}
                return {"task": task, "name": name, "params": saved}
    raise ValueError(f"{loss!r} is not built in, and a model file never holds code. Use a built-in loss.")


def loss_from_state(state: dict[str, Any]) -> Loss:
    """The inverse of `loss_state`."""
    params = {key: loss_from_state(v) if isinstance(v, dict) else v for key, v in state["params"].items()}
    return _BY_TASK[state["task"]][state["name"]](**params)


def _known_name(loss: object, task: str, family: str) -> str:
    if isinstance(loss, str) and loss in _BY_TASK[task]:
        return loss
    raise ValueError(
        f"{loss!r} is not a {task} loss. Choose one of {', '.join(_BY_TASK[task])}, "
        f"or wrap a function in riskbound.losses.{family}.from_function."
    )
