"""Optimisation: from an empirical risk and a penalty to a solution with a proven gap."""

from riskbound.solvers.forms import solve
from riskbound.solvers.paths import largest_alpha, solve_path
from riskbound.solvers.records import Solution

__all__ = ["Solution", "largest_alpha", "solve", "solve_path"]
