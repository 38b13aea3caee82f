"""Take many rows through small trees at once, many times as fast as walking each row down.

A *set* of a page's rows is one vector, with a bit for each row. Each distinct threshold is tried
once, and gives the set above it. A split then costs a few instructions: the right child takes those
of its parent's rows that are in that set, and the left child keeps the rest. It keeps its parent's
*label* too, and the right child takes a new one, so that a byte can name a row's leaf.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import int8, int32
from numpy import uint64 as unsigned

from .._jit import floats, kernel
from .._lanes import LANES, aligned, bits, filled, flags, load, pick, store, store_bits
from .._scalars import lowest_bit, smaller
from .walk import Trees

PAGE_ROWS = LANES * LANES  # A vector of 32-bit words has a bit for each.
_LABEL_BITS = 8
MOST_LEAVES = 2**_LABEL_BITS
_BITS = (1 << np.arange(_LABEL_BITS)).astype(int8)
_STRIP_ROWS = 4 * LANES  # They are turned to columns within the first cache.
# The k-th split of a tree makes label k + 1. Its `cut` counts through all columns' cuts.
_SPLIT = np.dtype([("cut", "u4"), ("test", "u4"), ("label", "u4")])


class Sweep(NamedTuple):
    """Trees laid out for sweeping."""

    cuts: np.ndarray  # (columns, LANES): the distinct thresholds, in any order.
    n_cuts: np.ndarray  # (columns,)
    splits: np.ndarray  # (trees, MOST_LEAVES) of _SPLIT, parents first.
    n_splits: np.ndarray  # (trees,)
    leaves: np.ndarray  # (trees, MOST_LEAVES): each label's place among the nodes.


class _Sets(NamedTuple):
    """The last axis of each array holds a set."""

    above: np.ndarray  # For each page and cut.
    missing: np.ndarray  # For each page and node's `test`: the rows that NaN sends right.
    labelled: np.ndarray  # Scratch, for each label.
    with_bit: np.ndarray  # Scratch, for each bit of a label.


def plan_sweep(trees: Trees, n_columns: int) -> Sweep | None:
    """Gives None if a tree has too many leaves, or a column too many thresholds."""
    count = len(trees.roots)
    if len(trees.nodes) > 2 * MOST_LEAVES * count:
        return None
    sweep = Sweep(
        cuts=np.full((n_columns, LANES), np.nan),
        n_cuts=np.zeros(n_columns, np.int64),
        splits=np.empty((count, MOST_LEAVES), _SPLIT),
        n_splits=np.empty(count, np.int64),
        leaves=np.empty((count, MOST_LEAVES), np.int64),
    )
    queue = np.empty(2 * MOST_LEAVES, np.uint8)
    return sweep if _lay_out(trees.nodes, trees.roots, queue, sweep) else None


@kernel()
def _lay_out(nodes: np.ndarray, roots: np.ndarray, queue: np.ndarray, sweep: Sweep) -> bool:
    for tree in range(len(roots)):
        leaves = sweep.leaves[tree]
        leaves[0] = roots[tree]
        # Level by level, so that a split need not wait for the one before it.
        queue[0] = 0
        count = head = 0
        while head <= 2 * count:
            label = queue[head]
            head += 1
            node = nodes[unsigned(leaves[label])]
            if node["jump"] == 0:
                continue
            column = node["test"] >> 1
            places = bits(load(sweep.cuts[column]) == node["value"])
            if count + 1 == MOST_LEAVES or (not places and sweep.n_cuts[column] == LANES):
                return False
            if not places:
                places = 1 << sweep.n_cuts[column]
                sweep.cuts[column, sweep.n_cuts[column]] = node["value"]
                sweep.n_cuts[column] += 1
            split = sweep.splits[tree, count]
            split["cut"] = unsigned(column * LANES) + lowest_bit(places)
            split["test"] = node["test"]
            split["label"] = label
            count += 1
            leaves[label] += node["jump"]
            leaves[count] = leaves[label] + 1
            queue[2 * count - 1] = label
            queue[2 * count] = count
        sweep.n_splits[tree] = count
    return True


def find_labels(sweep: Sweep, blocks: Sequence[np.ndarray]) -> np.ndarray:
    """Give the labels of the rows' leaves, (trees, rows and a few more).

    The blocks hold the columns, in order.
    """
    n_words = -(-len(blocks[0]) // LANES)
    n_pages = -(-n_words // LANES)
    sets = _Sets(
        above=aligned((n_pages, sweep.cuts.size, LANES), int32),
        missing=aligned((n_pages, 2 * len(sweep.cuts), LANES), int32),
        labelled=aligned((MOST_LEAVES, LANES), int32),
        with_bit=aligned((_LABEL_BITS, LANES), int32),
    )
    sets.missing[:] = 0
    strip = aligned((_STRIP_ROWS,), float)
    first = 0
    for block in blocks:
        _compare(floats(block), first, sweep.cuts, sweep.n_cuts, strip, sets.above, sets.missing)
        first += block.shape[1]
    labels = np.empty((len(sweep.splits), n_words, LANES), int8)
    _label(sweep.splits, sweep.n_splits, sets, labels)
    return labels.view(np.uint8).reshape(len(labels), -1)


@kernel()
def _compare(
    X: np.ndarray,
    first: int,
    cuts: np.ndarray,
    n_cuts: np.ndarray,
    strip: np.ndarray,
    above: np.ndarray,
    missing: np.ndarray,
) -> None:
    """Write the sets of the columns from ``first`` on, which X holds."""
    for start in range(0, len(X), _STRIP_ROWS):
        rows = X[start : start + _STRIP_ROWS]
        page = start // PAGE_ROWS
        for column in range(first, first + X.shape[1]):
            if not n_cuts[column]:
                continue
            for row in range(len(rows)):
                strip[row] = rows[unsigned(row), unsigned(column - first)]
            own_cuts = cuts[column]
            own_sets = above[page, column * LANES :]
            for row in range(0, len(rows), LANES):
                values = load(strip[row : row + LANES])
                word = unsigned((start % PAGE_ROWS + row) // LANES)
                store_bits(missing[page, 2 * column + 1], word, (values == values) ^ True)
                for cut in range(n_cuts[column]):
                    store_bits(own_sets[cut], word, values > own_cuts[cut])


@kernel()
def _label(splits: np.ndarray, n_splits: np.ndarray, sets: _Sets, labels: np.ndarray) -> None:
    for page in range(len(sets.above)):
        for tree in range(len(labels)):
            _split_rows(splits[tree, : n_splits[tree]], page, sets)
            _write_labels(n_splits[tree] + 1, sets, labels[tree, page * LANES :][:LANES])


@kernel("pasted")
def _split_rows(splits: np.ndarray, page: int, sets: _Sets) -> None:
    above = sets.above[page]
    missing = sets.missing[page]
    store(sets.labelled[0], filled(int32(-1)))
    for i in range(len(splits)):
        split = splits[i]
        rows = load(sets.labelled[split["label"]])
        right = rows & (load(above[split["cut"]]) | load(missing[split["test"]]))
        store(sets.labelled[split["label"]], rows ^ right)
        store(sets.labelled[unsigned(i + 1)], right)


@kernel("pasted")
def _write_labels(n_labels: int, sets: _Sets, out: np.ndarray) -> None:
    """Turn the labels' sets to a byte for each row."""
    for bit in range(_LABEL_BITS - 1, -1, -1):
        # The labels with the highest bit give it up, and join those that share their other bits.
        with_bit = filled(int32(0))
        for low in range(n_labels - (1 << bit)):
            rows = load(sets.labelled[unsigned(low + (1 << bit))])
            with_bit = with_bit | rows
            store(sets.labelled[unsigned(low)], load(sets.labelled[unsigned(low)]) | rows)
        store(sets.with_bit[bit], with_bit)
        n_labels = smaller(n_labels, 1 << bit)
    for word in range(len(out)):
        labels = filled(int8(0))
        for bit in range(_LABEL_BITS):
            labels = pick(flags(sets.with_bit[bit, word]), labels | _BITS[bit], labels)
        store(out[word], labels)


def sweep_means(trees: Trees, sweep: Sweep, blocks: Sequence[np.ndarray], out: np.ndarray) -> None:
    """Write the trees' mean for each row to out, (rows, outputs)."""
    sums = np.zeros(out.shape[::-1])
    _add_leaves(trees, sweep, find_labels(sweep, blocks), np.empty(MOST_LEAVES), sums)
    np.divide(sums.T, len(trees.roots), out=out)


@kernel()
def _add_leaves(
    trees: Trees, sweep: Sweep, labels: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    for output in range(len(sums)):
        own_sums = sums[output]
        for tree in range(len(labels)):
            for label in range(sweep.n_splits[tree] + 1):
                leaf = trees.nodes[unsigned(sweep.leaves[tree, label])]["value"]
                values[label] = trees.shares[unsigned(leaf), output] if len(trees.shares) else leaf
            own_labels = labels[tree]
            for row in range(len(own_sums)):
                own_sums[row] += values[own_labels[row]]


def sweep_leaves(sweep: Sweep, blocks: Sequence[np.ndarray], out: np.ndarray) -> None:
    """Write each row's leaf in each tree to out, (rows, trees)."""
    labels = find_labels(sweep, blocks)[:, : len(out)].T
    sweep.leaves.take(labels + np.arange(len(sweep.leaves)) * MOST_LEAVES, out=out)
