"""Take rows to their leaves, by a sweep or by walks, a piece at a time and on threads."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._jit import floats
from .._parallel import run_here
from .columns import Columns, fill_by_pieces, shape_of, stacked
from .sweep import PAGE_ROWS, Sweep, plan_sweep, sweep_leaves, sweep_means
from .walk import Trees, average, find_leaves, new_lanes

_PIECE_WALKS = 3_000_000  # Worth handing over, yet few enough that workers end together.
_CACHED_BYTES = 2_000_000
_LEAST_SWEPT_ROWS = 128  # Fewer are walked down sooner than the trees are laid out.
_SWEPT_ROWS = 4 * PAGE_ROWS  # Their sets and labels stay in the cache.


def predict_trees(trees: Trees, X: Columns, n_jobs: int | None = None) -> np.ndarray:
    """Average the trees over the rows. Returns (rows, outputs)."""
    return predictor(trees, shape_of(X), n_jobs)(X)


def predictor(
    trees: Trees, shape: tuple[int, ...], n_jobs: int | None
) -> Callable[[Columns], np.ndarray]:
    """Make `predict_trees` ready for several tables of this shape."""
    sweep = _worthwhile_sweep(trees, shape)

    def predict(X: Columns) -> np.ndarray:
        means = np.empty((shape[0], trees.shares.shape[1]))
        if sweep:
            fill_by_pieces(partial(sweep_means, trees, sweep), X, means, _SWEPT_ROWS, n_jobs)
        else:
            walk_pieces(_walk_means, trees, stacked(X), means, n_jobs)
        return means

    return predict


def apply_trees(trees: Trees, X: Columns, n_jobs: int | None = None) -> np.ndarray:
    """Give each row's leaf in each tree, as its place in ``trees.nodes``: (rows, trees), int64."""
    shape = shape_of(X)
    leaves = np.empty((shape[0], len(trees.roots)), np.int64)
    if sweep := _worthwhile_sweep(trees, shape):
        fill_by_pieces(partial(sweep_leaves, sweep), X, leaves, _SWEPT_ROWS, n_jobs)
    else:
        walk_pieces(_walk_leaves, trees, stacked(X), leaves, n_jobs)
    return leaves


def _worthwhile_sweep(trees: Trees, shape: tuple[int, ...]) -> Sweep | None:
    return plan_sweep(trees, shape[1]) if shape[0] >= _LEAST_SWEPT_ROWS else None


def walk_pieces(
    fill: Callable[..., None], trees: Trees, X: np.ndarray, out: np.ndarray, n_jobs: int | None
) -> None:
    """Call ``fill(trees, X, out)`` on pieces of the rows."""
    most = max(256, _PIECE_WALKS // len(trees.roots))
    if trees.nodes.nbytes <= _CACHED_BYTES:  # Then it is the rows that would be read many times.
        most = max(256, min(most, _CACHED_BYTES // 8 // max(1, X.shape[1] * X.itemsize)))
    if len(X) <= most:
        fill(trees, X, out)
        return
    n_pieces = 2 * math.ceil(len(X) / (2 * most))  # Even, so that two threads end together.
    size = math.ceil(len(X) / n_pieces)
    tasks = [(trees, X[i : i + size], out[i : i + size]) for i in range(0, len(X), size)]
    run_here(fill, tasks, n_jobs)


def _walk_means(trees: Trees, X: np.ndarray, out: np.ndarray) -> None:
    average(trees, floats(X), out, new_lanes())


def _walk_leaves(trees: Trees, X: np.ndarray, out: np.ndarray) -> None:
    find_leaves(trees, floats(X), out, new_lanes())
