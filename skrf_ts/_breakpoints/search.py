"""Find the breaks of least squared error."""

from typing import NamedTuple

import numpy as np

from .costs import extend_partitions
from .pieces import Sample
from .refine import Refiner

# Every cut is tried up to this many rows. Longer series get a grid that costs about as much.
EXACT_ROWS = 5_000
_COARSEST_GRID = 200
# Multiplications in one call of the kernel. Ctrl-C is heard between calls.
_WORK_PER_CALL = 200_000_000


class Partition(NamedTuple):
    """Breaks, and the error of separate pieces between them."""

    knots: np.ndarray
    sse: float


def tightest_cuts(sample: Sample, min_size: int, most: int) -> list[int]:
    """Place up to ``most`` breaks, each as early as it can be. No placement fits more."""
    cuts = [0]
    while len(cuts) <= most:
        at = np.searchsorted(sample.cuts, cuts[-1] + min_size)
        if at == len(sample.cuts) or sample.cuts[at] > len(sample.x) - min_size:
            break
        cuts.append(int(sample.cuts[at]))
    return cuts[1:]


def best_partitions(
    sample: Sample, degree: int, min_size: int, most: int, joined: bool
) -> list[Partition]:
    """Return the best partition for each number of breaks from 0 to ``most`` that has room."""
    n = len(sample.x)
    tightest = tightest_cuts(sample, min_size, most)
    cuts = sample.cuts[(sample.cuts >= min_size) & (sample.cuts <= n - min_size)]
    # Joined pieces only start their search here, so a grid serves them.
    n_cuts = _COARSEST_GRID if joined else max(EXACT_ROWS**2 // n, _COARSEST_GRID)
    if len(cuts) > n_cuts:
        cuts = np.union1d(cuts[np.linspace(0, len(cuts) - 1, n_cuts).astype(int)], tightest)
    edges = np.concatenate([[0], cuts, [n]]).astype(np.int64)
    best, previous = _programme(sample, edges, degree, min_size, len(tightest))
    partitions = []
    for count in range(len(best)):
        path = [len(edges) - 1]
        for k in range(count, 0, -1):
            path.append(previous[k, path[-1]])
        partitions.append(Partition(sample.x[edges[path[:0:-1]]], float(best[count, -1])))
    return partitions


def _programme(
    sample: Sample, edges: np.ndarray, degree: int, min_size: int, most: int
) -> tuple[np.ndarray, np.ndarray]:
    x = (sample.x - sample.x[0]) / (sample.x[-1] - sample.x[0] or 1.0)
    rows = np.ascontiguousarray(np.column_stack([x, sample.z, sample.y]))
    origins = np.ascontiguousarray(rows[edges[:-1]].T)
    width = degree + rows.shape[1]
    factor, work = np.zeros((width, width + 1, len(edges))), np.ones((width + 3, len(edges)))
    best = np.full((most + 1, len(edges)), np.inf)
    previous = np.zeros(best.shape, dtype=np.int64)
    stride = max(1, _WORK_PER_CALL // (len(rows) * (width**2 + most)))
    for first in range(1, len(edges), stride):
        span = (first, min(first + stride, len(edges)))
        extend_partitions(rows, edges, origins, min_size, span, factor, work, best, previous)
    return best, previous


def finish(
    sample: Sample, knots: np.ndarray, degree: int, min_size: int, joined: bool
) -> np.ndarray:
    """Take knots from ``best_partitions`` off its grid, if it used one."""
    if not len(knots) or (not joined and len(sample.x) <= EXACT_ROWS):
        return knots
    refiner = Refiner(sample, [degree] * (len(knots) + 1), min_size, joined)
    return refiner.settle(refiner.relocate(knots) if joined else knots)[0]
