"""How loops become machine code. Importing this module imports numba, so do it only when a kernel is needed.

numba's disk cache watches only the file that defines a function: keep a kernel and its helpers in one file.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

# Sums may be reordered, which lets them vectorise, but infinities and NaN keep their meaning.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on the first call with each set of argument types. The kernel is serial and releases the GIL.

    Ctrl-C takes effect only between calls, so a call should last a fraction of a second.
    """
    return _cached_where_possible(partial(numba.njit, nogil=True, no_cfunc_wrapper=True), function)


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. With no wrapper for Python, it compiles sooner than a kernel."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)


def section(function: Callable[..., Any]) -> Any:
    """A large `helper` with one caller. It is pasted into that, or else it would be optimised twice."""
    return numba.njit(inline="always", **_OPTIONS)(function)


@cache
def compiled_formula(method: Callable[..., Any]) -> Any:
    """A loss's method that never reads ``self``, compiled for one number. Kernels `call` its ``address``.

    An address is a plain integer, so one cached kernel serves every formula.
    """
    return _cached_where_possible(partial(numba.cfunc, "float64(float64, float64)"), method)


@intrinsic
def call(_: Any, address: Any, argument: Any) -> Any:
    """In a kernel, the value of the `compiled_formula` at ``address``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = ir.DoubleType()
        formula = builder.inttoptr(arguments[0], ir.FunctionType(number, [number, number]).as_pointer())
        return builder.call(formula, [number(0.0), arguments[1]])

    return types.float64(address, types.float64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading ``array[index]`` into the processor's cache. Any index is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, into_every_level, as_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        instruction = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(instruction, [address, for_reading, into_every_level, as_data])
        return context.get_dummy_value()

    return types.none(array, index), generate


def _cached_where_possible(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    try:
        return decorator(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written
        return decorator(cache=False, **_OPTIONS)(function)
