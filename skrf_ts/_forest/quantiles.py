"""Quantiles from the leaves: the quantile regression forest of Meinshausen (2006).

Each tree spreads a weight of one over the training rows in a new row's leaf, in proportion to
their weights in that tree. A quantile is the lowest target at which the weights, summed over the
trees, reach its level. The mean of that distribution is the forest's prediction.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from .._jit import floats, kernel
from .._scalars import smaller
from .ensemble import Members
from .predict import apply_trees, walk_pieces
from .walk import Trees

_PAUSE_AFTER = 100_000_000  # Members read by one kernel call: a few tenths of a second.
_TOLERANCE = 2.0**-22  # Weights that miss a level only by their rounding to float32 do reach it.
_SPAN = np.dtype([("start", "u8"), ("end", "u8")])


class LeafTargets(NamedTuple):
    """The training targets in the mixed leaves. Any other leaf has one target: its value."""

    values: np.ndarray  # The distinct targets, ascending. Empty if no leaf is mixed.
    leaves: np.ndarray  # (mixed leaves,): their places among the nodes.
    offsets: np.ndarray  # (mixed leaves + 1,): where each one's members start.
    ranks: np.ndarray  # (members,): a member's place in `values`.
    weights: np.ndarray  # (members,): its share of its leaf.


class _Distribution(NamedTuple):
    """Scratch: one row's weight on each distinct target.

    The weights are also summed in about sqrt(targets) blocks. A quantile is then found by a short
    scan of the blocks and a short scan within one, with nothing to sort.
    """

    by_rank: np.ndarray
    by_block: np.ndarray
    block_bits: int
    spans: np.ndarray  # (trees,): the members of the row's leaf. Empty for a pure leaf.
    pure_ranks: np.ndarray  # (trees,): the ranks of the pure leaves' values.


def leaf_targets(members: Members, y: np.ndarray) -> LeafTargets:
    """Look up the members' targets."""
    values, ranks = np.unique(y if len(members.rows) else y[:0], return_inverse=True)
    member_ranks = ranks.astype(np.uint32).take(members.rows)
    return LeafTargets(values, members.leaves, members.offsets, member_ranks, members.weights)


def leaf_quantiles(
    trees: Trees, targets: LeafTargets, X: np.ndarray, levels: np.ndarray, n_jobs: int | None = None
) -> np.ndarray:
    """Give the quantiles for each row of a float64 array: (rows, levels)."""
    order = np.argsort(levels)
    thresholds = floats(levels[order] * len(trees.roots) * (1 - _TOLERANCE))
    if len(targets.leaves):
        places = np.zeros(len(trees.nodes), np.uint32)  # Among the mixed leaves, from 1.
        places[targets.leaves] = np.arange(1, len(targets.leaves) + 1)
        fill = partial(_fill_from_members, targets, places, thresholds)
    else:
        fill = partial(_fill_from_values, thresholds)
    quantiles = np.empty((len(X), len(levels)))
    walk_pieces(fill, trees, X, quantiles, n_jobs)
    return quantiles[:, np.argsort(order)]


def _fill_from_values(thresholds: np.ndarray, trees: Trees, X: np.ndarray, out: np.ndarray) -> None:
    """With pure leaves each tree gives one value, so a quantile is an order statistic."""
    values = trees.nodes["value"][apply_trees(trees, X)]
    values.sort(axis=1)
    out[:] = values[:, np.ceil(thresholds).astype(int) - 1]


def _fill_from_members(
    targets: LeafTargets,
    places: np.ndarray,
    thresholds: np.ndarray,
    trees: Trees,
    X: np.ndarray,
    out: np.ndarray,
) -> None:
    n_trees = len(trees.roots)
    block_bits = len(targets.values).bit_length() // 2
    distribution = _Distribution(
        by_rank=np.zeros(len(targets.values)),
        by_block=np.zeros(((len(targets.values) - 1) >> block_bits) + 1),
        block_bits=block_bits,
        spans=np.empty(n_trees, _SPAN),
        pure_ranks=np.empty(n_trees, np.uint32),
    )
    leaves = apply_trees(trees, X)
    step = max(1, _PAUSE_AFTER // (n_trees * int(np.diff(targets.offsets).max())))
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        _quantiles(trees.nodes, targets, places, leaves[rows], thresholds, distribution, out[rows])


@kernel()
def _quantiles(
    nodes: np.ndarray,
    targets: LeafTargets,
    places: np.ndarray,
    leaves: np.ndarray,
    thresholds: np.ndarray,
    distribution: _Distribution,
    out: np.ndarray,
) -> None:
    for row in range(len(leaves)):
        n_pure = _look_up(nodes, targets, places, leaves[row], distribution)
        _add_weights(targets, distribution, n_pure)
        _invert(distribution, targets.values, thresholds, out[row])
        _clear(targets, distribution, n_pure)


@kernel("pasted")
def _look_up(
    nodes: np.ndarray,
    targets: LeafTargets,
    places: np.ndarray,
    leaves: np.ndarray,
    distribution: _Distribution,
) -> int:
    """Find all of a row's leaves first, so that the waits for memory overlap. Counts the pure."""
    n_pure = 0
    for tree in range(len(leaves)):
        node = unsigned(leaves[tree])
        place = np.int64(places[node])
        span = distribution.spans[tree]
        span["start"] = targets.offsets[unsigned(place - (place > 0))]
        span["end"] = targets.offsets[unsigned(place)]
        if place == 0:
            value = nodes[node]["value"]
            distribution.pure_ranks[n_pure] = _rank_of(targets.values, value)
            n_pure += 1
    return n_pure


@kernel("pasted")
def _rank_of(values: np.ndarray, value: float) -> int:
    """Bisect. The steps do not depend on the value, so none is a branch to guess wrong."""
    rank = 0
    size = len(values)
    while size > 1:
        half = size >> 1
        rank += half * (values[unsigned(rank + half)] <= value)
        size -= half
    return rank


@kernel("pasted")
def _add_weights(targets: LeafTargets, distribution: _Distribution, n_pure: int) -> None:
    block_bits = unsigned(distribution.block_bits)
    for i in range(n_pure):
        rank = distribution.pure_ranks[i]
        distribution.by_rank[rank] += 1.0
        distribution.by_block[rank >> block_bits] += 1.0
    for tree in range(len(distribution.spans)):
        span = distribution.spans[tree]
        for member in range(span["start"], span["end"]):
            rank = targets.ranks[member]
            weight = targets.weights[member]
            distribution.by_rank[rank] += weight
            distribution.by_block[rank >> block_bits] += weight


@kernel("pasted")
def _invert(
    distribution: _Distribution, values: np.ndarray, thresholds: np.ndarray, out: np.ndarray
) -> None:
    """Find the lowest values at which the cumulative weight reaches each ascending threshold."""
    by_block = distribution.by_block
    block = 0
    before_block = 0.0
    for level in range(len(thresholds)):
        threshold = thresholds[level]
        while block < len(by_block) - 1 and before_block + by_block[unsigned(block)] < threshold:
            before_block += by_block[unsigned(block)]
            block += 1
        rank = block << distribution.block_bits
        last_rank = smaller((block + 1) << distribution.block_bits, len(values)) - 1
        cumulative = before_block + distribution.by_rank[unsigned(rank)]
        while rank < last_rank and cumulative < threshold:
            rank += 1
            cumulative += distribution.by_rank[unsigned(rank)]
        out[level] = values[unsigned(rank)]


@kernel("pasted")
def _clear(targets: LeafTargets, distribution: _Distribution, n_pure: int) -> None:
    """Zero only what was written, so that a row's cost does not grow with the training set."""
    for i in range(n_pure):
        distribution.by_rank[distribution.pure_ranks[i]] = 0.0
    for tree in range(len(distribution.spans)):
        span = distribution.spans[tree]
        for member in range(span["start"], span["end"]):
            distribution.by_rank[targets.ranks[member]] = 0.0
    for block in range(len(distribution.by_block)):
        distribution.by_block[block] = 0.0
