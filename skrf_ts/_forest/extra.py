"""Forests of extremely randomised trees, for noisy targets. The columns are coded once for all."""

from typing import NamedTuple

import numpy as np

from .._jit import floats
from .._lanes import LANES
from .._parallel import run_here
from .bins import choose_cuts, encode
from .columns import Columns, fill_by_pieces, shape_of
from .ensemble import join_forests
from .extra_grow import TARGET_STEPS, Sample, Scratch, grow_trees
from .tree import NODE, PENDING
from .walk import Trees

_BATCH_DRAWS = 100_000  # For one kernel call: some hundredths of a second.
_PIECE_ROWS = 2048  # Their columns are joined within the cache.
_POOL_PER_ROW = 8  # A row with less than an eighth of the mean weight may never be drawn.


class TreeSizes(NamedTuple):
    n_draws: int
    min_leaf: int
    max_features: int
    max_depth: int


class CodedTable:
    """Training rows, on which any number of forests can be grown."""

    def __init__(self, X: Columns, weights: np.ndarray | None, n_jobs: int | None) -> None:
        """``weights`` are the rows' chances to be drawn."""
        self.n_jobs = n_jobs
        self.cuts = choose_cuts(X)
        n_rows, n_columns = shape_of(X)
        codes = np.zeros((n_rows, -(-n_columns // LANES) * LANES), np.int8)
        fill_by_pieces(
            lambda rows, out: encode(rows, self.cuts, out), X, codes, _PIECE_ROWS, n_jobs
        )
        self.codes = codes.reshape(n_rows, -1, LANES)
        self.has_missing = codes[:, :n_columns].min(axis=0) == 0
        self.pool = _pool(n_rows, weights)

    def grow(self, y: np.ndarray, seeds: np.ndarray, sizes: TreeSizes) -> tuple[Trees, np.ndarray]:
        """Grow a tree for each seed. Also gives each column's decrease in squared error."""
        deviations = y - y.mean()
        step = np.abs(deviations).max() / TARGET_STEPS or 1.0
        sample = Sample(
            codes=self.codes,
            cuts=self.cuts,
            has_missing=self.has_missing,
            y=floats(y),
            amounts=np.rint(deviations / step).astype(np.int8),
            pool=self.pool,
            max_features=sizes.max_features,
            max_depth=sizes.max_depth,
            min_leaf=sizes.min_leaf,
        )
        size = max(1, _BATCH_DRAWS // sizes.n_draws)
        tasks = [(sample, seeds[i : i + size], sizes.n_draws) for i in range(0, len(seeds), size)]
        forests, gains = zip(*run_here(_grow_batch, tasks, self.n_jobs), strict=True)
        return join_forests(forests), np.concatenate(gains).sum(axis=0) * step**2


def _pool(n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    if weights is None:
        return np.arange(n_rows, dtype=np.uint32)
    bounds = np.rint(np.cumsum(weights / weights.sum()) * _POOL_PER_ROW * n_rows).astype(np.int64)
    return np.arange(n_rows, dtype=np.uint32).repeat(np.diff(bounds, prepend=0))


def _grow_batch(sample: Sample, seeds: np.ndarray, n_draws: int) -> tuple[Trees, np.ndarray]:
    most_leaves = max(1, n_draws // sample.min_leaf)
    trial_gains = np.empty(sample.codes.shape[1:], np.float32)
    scratch = Scratch(
        rows=np.empty((2, n_draws), np.uint32),
        pending=np.empty(most_leaves + 1, PENDING),
        columns=np.zeros(2 * len(sample.cuts), np.int64),
        trial_codes=np.empty(sample.codes.shape[1:], np.int8),
        gains=trial_gains,
        gain_bits=trial_gains.view(np.int32).ravel(),
    )
    nodes = np.empty(2 * most_leaves * len(seeds), NODE)
    roots = np.empty(len(seeds), np.int64)
    gains = np.zeros((len(seeds), len(sample.cuts)))
    n_nodes = grow_trees(sample, scratch, seeds, nodes, roots, gains)
    return Trees(nodes[:n_nodes], roots, np.empty((0, 1))), gains
