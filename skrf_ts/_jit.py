"""The one numba decorator."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from ._startup import collector_paused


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
        "forceinline": inline,
        "_nrt": False,
    }

    def compile_lazily(function: Any) -> Any:
        try:
            compiled = numba.njit(cache=not inline, **options)(function)
        except RuntimeError:  # No folder is writable, so each process compiles anew.
            compiled = numba.njit(**options)(function)
        if resolve := getattr(compiled, "get_call_template", None):  # Absent with the JIT off.
            compiled.compile = collector_paused()(compiled.compile)
            # numba would compile a kernel again for each constant that another passes to it.
            compiled.get_call_template = lambda given, named: resolve(
                tuple(map(numba.types.unliteral, given)), named
            )
        return compiled

    return compile_lazily


def floats(values: Any) -> np.ndarray:
    """Give the one layout that kernels take. Any other, read-only too, would compile them again."""
    return np.require(values, np.float64, ["C", "W"])
