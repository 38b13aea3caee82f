"""Run independent tasks side by side."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from joblib import cpu_count, effective_n_jobs, parallel_config
from sklearn.utils.parallel import Parallel, delayed
lazy from tqdm.auto import tqdm

_LARGE = 10_000_000  # Bytes. Less is sent with each task, which leaves it free to go anywhere.
_AHEAD = 3  # Tasks for each thread, so that none waits for a slow one before them.
_cores = cache(cpu_count)  # It reads files, which takes longer than some tasks.
_IS_WORKER = ContextVar("is_worker", default=False)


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
    first_argument = tasks[0][0]
    common = (first_argument,) if all(task[0] is first_argument for task in tasks) else ()
    job = _Job(function, common, fills_workers=len(tasks) >= effective_n_jobs(n_jobs) > 1)
    calls = (delayed(_run)(job, task[len(common) :]) for task in tasks)
    if not progress:
        return Parallel(n_jobs, prefer="threads")(calls)
    with _bar(None, progress, len(tasks)) as bar:
        return _ParallelWithBar(n_jobs, bar)(calls)


def run_here(
    function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """Do the same on this machine's threads, for tasks too brief to send or for joblib to poll."""
    return list(map_here(lambda task: function(*task), tasks, n_jobs if len(tasks) > 1 else 1))


def map_here[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield the results in order, taking few items ahead. A thread starts none of its own."""
    n_threads = 1 if n_jobs == 1 or _IS_WORKER.get() else effective_n_jobs(n_jobs)
    if n_threads > 1:
        n_threads = min(n_threads, _cores())
    if n_threads == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(n_threads, initializer=_IS_WORKER.set, initargs=(True,)) as pool:
        yield from pool.map(function, items, buffersize=_AHEAD * n_threads)


def with_progress(items: Iterable[Any], label: str | None, total: int) -> Iterable[Any]:
    """Show a bar as the items come, if it has a label."""
    return _bar(items, label, total) if label else items


def _bar(items: Iterable[Any] | None, label: str, total: int) -> Any:
    return tqdm(items, desc=label, total=total)


class _ParallelWithBar(Parallel):
    """Moves a bar as tasks end. Counting results as they come fails on some back ends."""

    def __init__(self, n_jobs: int | None, bar: Any) -> None:
        super().__init__(n_jobs, prefer="threads")
        self.bar = bar

    def print_progress(self) -> None:
        self.bar.update(self.n_completed_tasks - self.bar.n)


@dataclass(eq=False, repr=False)
class _Job:
    """What the tasks have in common. Dask sends a large argument once, but only an object."""

    function: Callable[..., Any]
    common: tuple[Any, ...]  # The leading arguments.
    fills_workers: bool

    def __sizeof__(self) -> int:
        fields = [field for value in self.common if isinstance(value, tuple) for field in value]
        size = sum(getattr(field, "nbytes", 0) for field in fields)
        return size if size > _LARGE else 0


def _run(job: _Job, rest: tuple[Any, ...]) -> Any:
    if not job.fills_workers:
        return job.function(*job.common, *rest)
    # Every worker is busy already, so a task's own tasks stay where it runs.
    with parallel_config(backend="threading"):
        return job.function(*job.common, *rest)
