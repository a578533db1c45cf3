"""Losses. Training, calibration analysis and bounds all read the same object."""

from riskbound.losses.base import Loss
from riskbound.losses.margin import (
    Exponential,
    Hinge,
    Logistic,
    Perceptron,
    Sigmoid,
    SquaredHinge,
    SquaredMargin,
)
from riskbound.losses.multiclass import (
    MulticlassHinge,
    MulticlassLoss,
    OneVsRest,
    Pairwise,
    Softmax,
    SumToZero,
)
from riskbound.losses.residual import Absolute, Huber, Power, Quantile, Squared
from riskbound.losses.scalar import MarginLoss, ResidualLoss

__all__ = [
    "Absolute",
    "Exponential",
    "Hinge",
    "Huber",
    "Logistic",
    "Loss",
    "MarginLoss",
    "MulticlassHinge",
    "MulticlassLoss",
    "OneVsRest",
    "Pairwise",
    "Perceptron",
    "Power",
    "Quantile",
    "ResidualLoss",
    "Sigmoid",
    "Softmax",
    "Squared",
    "SquaredHinge",
    "SquaredMargin",
    "SumToZero",
]
