"""Run independent tasks through joblib."""

from collections.abc import Callable, Sequence
from typing import Any

from sklearn.utils.parallel import Parallel, delayed


def run_each(
    function: Callable[..., Any],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    *,
    progress: str | None = None,
    shared: bool = False,
) -> list[Any]:
    """Call the function on each tuple of arguments, and return the results in order.

    Kernels release the GIL, so threads are the default; ``joblib.parallel_config`` can name
    another back end, such as Dask. ``shared`` keeps work whose inputs are too large to send on
    this machine. ``progress`` labels a progress bar.
    """
    if len(tasks) == 1 and not progress:
        return [function(*tasks[0])]
    parallel = Parallel(
        n_jobs,
        prefer="threads",
        require="sharedmem" if shared else None,
        return_as="generator" if progress else "list",
    )
    results = parallel(delayed(function)(*task) for task in tasks)
    if progress:
        from tqdm.auto import tqdm

        results = tqdm(results, desc=progress, total=len(tasks))
    return list(results)
