"""The one numba decorator."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(*, inline: bool = False, reorder: bool = False) -> Callable[[Any], Any]:
    """Compile a function on first call, without the GIL, and cache it on disk.

    Kernels allocate nothing: Python hands them every array. That lets reference counting be
    compiled out, which halves compile time and makes calls between kernels free.

    Parameters
    ----------
    inline : bool
        The function is only called from other kernels, and is folded into them.
    reorder : bool
        Let sums be reordered, so that they use vector instructions. NaN keeps its meaning.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "nsz"} if reorder else False,
        "no_cfunc_wrapper": True,
        "_nrt": False,
    }

    def compile_lazily(function: Any) -> Any:
        if inline:
            return numba.njit(forceinline=True, no_cpython_wrapper=True, **options)(function)
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # No folder is writable, so each process compiles anew.
            return numba.njit(**options)(function)

    return compile_lazily
