"""`certify` and `bound` as users call them: on rows in memory, or on Dask collections."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from riskbound import certificates
from riskbound.arrays import is_collection
from riskbound.certificates import Certificate

Arguments = ParamSpec("Arguments")


def _taking_collections(
    in_memory: Callable[Arguments, Certificate], on_dask: Callable[..., Certificate]
) -> Callable[Arguments, Certificate]:
    @wraps(in_memory, assigned=("__name__", "__qualname__", "__doc__"))
    def either(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Certificate:
        if not any(map(is_collection, (*args, *kwargs.values()))):
            return in_memory(*args, **kwargs)
        given = inspect.signature(in_memory).bind(*args, **kwargs)
        given.apply_defaults()
        return on_dask(**given.arguments)

    return either


def _certify(y_true: Any, y_pred: Any, by: Any, cluster: Any, sample_weight: Any, **options: Any) -> Any:
    from riskbound.distributed.certification import certify_batches
    from riskbound.distributed.collections import read_batches

    others = {"by": by, "cluster": cluster, "weights": sample_weight}
    return certify_batches(read_batches(("y_pred", "y_true"), y_pred, y_true, **others), **options)


def _bound(losses: Any, by: Any, cluster: Any, sample_weight: Any, **options: Any) -> Any:
    from riskbound.distributed.certification import bound_batches
    from riskbound.distributed.collections import read_batches

    others = {"by": by, "cluster": cluster, "weights": sample_weight}
    return bound_batches(read_batches(("losses", "losses"), losses, losses, **others), **options)


certify = _taking_collections(certificates.certify, _certify)
bound = _taking_collections(certificates.bound, _bound)
