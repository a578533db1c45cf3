"""Concentration inequalities, each as a tail probability, a deviation and a sample size.

Examples
--------
>>> int(Hoeffding().sample_size(epsilon=0.05, delta=0.05))
600
"""

from .base import Inequality
from .classical import Chebyshev, Chernoff, ChernoffMethod, Hoeffding, Markov, McDiarmid, RelativeEntropy
from .tools import check_delta, expectation_from_tail, invert_tail, split_delta, union_bound

__all__ = [
    "Chebyshev",
    "Chernoff",
    "ChernoffMethod",
    "Hoeffding",
    "Inequality",
    "Markov",
    "McDiarmid",
    "RelativeEntropy",
    "check_delta",
    "expectation_from_tail",
    "invert_tail",
    "split_delta",
    "union_bound",
]
