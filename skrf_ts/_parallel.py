"""Run independent tasks side by side."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from joblib import cpu_count, effective_n_jobs, parallel_config
from sklearn.utils.parallel import Parallel, delayed

_LARGE = 10_000_000  # Bytes. Less is sent with each task, which leaves it free to go anywhere.


def run_each(
    function: Callable[..., Any],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    *,
    progress: str | None = None,
) -> list[Any]:
    """Call the function on each tuple of arguments, and return the results in order.

    Kernels release the GIL, so threads are the default; ``joblib.parallel_config`` can name
    another back end, such as Dask. ``progress`` labels a progress bar.
    """
    if len(tasks) <= 1:
        return [function(*task) for task in with_progress(tasks, progress, len(tasks))]
    parallel = Parallel(n_jobs, prefer="threads", return_as="generator" if progress else "list")
    first = tasks[0][0]
    common = (first,) if all(task[0] is first for task in tasks) else ()
    job = _Job(function, common, alone=len(tasks) >= effective_n_jobs(n_jobs) > 1)
    results = parallel(delayed(_run)(job, task[len(common) :]) for task in tasks)
    return list(with_progress(results, progress, len(tasks)))


def run_here(
    function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """Do the same on this machine's threads, for tasks too brief to send or for joblib to poll."""
    if len(tasks) <= 1 or (workers := min(effective_n_jobs(n_jobs), cpu_count())) <= 1:
        return [function(*task) for task in tasks]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda task: function(*task), tasks))


def with_progress(items: Iterable[Any], label: str | None, total: int) -> Iterable[Any]:
    """Show a bar as the items come, if it has a label."""
    if not label:
        return items
    from tqdm.auto import tqdm

    return tqdm(items, desc=label, total=total)


class _Job:
    """What the tasks have in common. Dask sends a large argument once, but only an object."""

    def __init__(self, function: Callable[..., Any], common: tuple[Any, ...], alone: bool) -> None:
        self.function, self.common, self.alone = function, common, alone

    def __sizeof__(self) -> int:
        fields = [field for one in self.common if isinstance(one, tuple) for field in one]
        size = sum(getattr(field, "nbytes", 0) for field in fields)
        return size if size > _LARGE else 0


def _run(job: _Job, rest: tuple[Any, ...]) -> Any:
    if not job.alone:
        return job.function(*job.common, *rest)
    # Every worker is busy already, so a task's own tasks stay where it runs.
    with parallel_config(backend="threading"):
        return job.function(*job.common, *rest)
