"""The one numba decorator."""

from collections.abc import Callable
from typing import Any, Literal

import numba
import numpy as np

from ._startup import collector_paused


def kernel(role: Literal["entry", "called", "inline", "pasted"] = "entry") -> Callable[[Any], Any]:
    """Compile a function on first call, without the GIL, and cache it on disk.

    Kernels allocate nothing: Python hands them every array. That lets reference counting be
    compiled out, which halves compile time and makes calls between kernels free.

    Python can call only an "entry". The rest serve other kernels: one is "called", or "inline"
    once it is compiled, or "pasted" before that, which compiles sooner if it has a single caller.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": role != "entry",
        "forceinline": role == "inline",
        "inline": "always" if role == "pasted" else "never",
        "_nrt": False,
    }

    def compile_lazily(function: Any) -> Any:
        try:
            compiled = numba.njit(cache=role == "entry", **options)(function)
        except RuntimeError:  # No folder is writable, so each process compiles anew.
            compiled = numba.njit(**options)(function)
        return compiled if compiled is function else _start_sooner(compiled)

    return compile_lazily


def _start_sooner(compiled: Any) -> Any:
    """Spare a first call three costs. Results depend on none of this."""
    compiled.compile = collector_paused()(compiled.compile)
    # numba would compile a kernel again for each constant that another passes to it.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda given, named: resolve(
        tuple(map(numba.types.unliteral, given)), named
    )
    # It would also import its whole compiler to read the cache, which only allocating code needs.
    if load := getattr(getattr(compiled, "_cache", None), "_load_overload", None):
        compiled._cache.load_overload = load
    return compiled


def floats(values: Any) -> np.ndarray:
    """Give the one layout that kernels take. Any other, read-only too, would compile them again."""
    return np.require(values, np.float64, ["C", "W"])
