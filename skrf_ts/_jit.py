"""The one numba decorator."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload


def kernel(*, inline: bool = False) -> Callable[[Any], Any]:
    """Compile a function on first call, without the GIL, and cache it on disk.

    Kernels allocate nothing: Python hands them every array. That lets reference counting be
    compiled out, which halves compile time and makes calls between kernels free. An ``inline``
    one is only called from other kernels, and is folded into them.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": inline,
        "_nrt": False,
    }

    def compile_lazily(function: Any) -> Any:
        if inline:
            return numba.njit(forceinline=True, **options)(function)
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # No folder is writable, so each process compiles anew.
            return numba.njit(**options)(function)

    return compile_lazily


def floats(values: Any) -> np.ndarray:
    """Give the one layout that kernels take. Any other, read-only too, would compile them again."""
    return np.require(values, np.float64, ["C", "W"])


def bit_length(number: int) -> int:
    """Count the binary digits of a number: one instruction inside a kernel."""
    return int(number).bit_length()


@intrinsic
def _leading_zeros(_: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.ctlz(arguments[0], context.get_constant(numba.boolean, False))

    return numba.int64(numba.int64), generate


@overload(bit_length, jit_options={"forceinline": True})
def _compiled_bit_length(number):  # type: ignore[no-untyped-def]
    return lambda number: 64 - _leading_zeros(number)
