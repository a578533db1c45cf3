"""The empirical risk of a linear model, added up over shards of rows."""

from riskbound.objective.hessian import Hessian
from riskbound.objective.point import Point
from riskbound.objective.risk import EmpiricalRisk
from riskbound.objective.shards import LocalShards, Shard, Shards

__all__ = ["EmpiricalRisk", "Hessian", "LocalShards", "Point", "Shard", "Shards"]
