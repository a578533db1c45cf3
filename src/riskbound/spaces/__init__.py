"""Hypothesis spaces: the sets of functions that an estimator searches."""

from riskbound.spaces.adaptive import AdaptiveKernel
from riskbound.spaces.base import FeatureSpace, Space
from riskbound.spaces.features import FeatureMap, Linear, Polynomial
from riskbound.spaces.kernel import Kernel
from riskbound.spaces.network import Network
from riskbound.spaces.radial import RBFNetwork
from riskbound.spaces.trees import Trees

__all__ = [
    "AdaptiveKernel",
    "FeatureMap",
    "FeatureSpace",
    "Kernel",
    "Linear",
    "Network",
    "Polynomial",
    "RBFNetwork",
    "Space",
    "Trees",
]
