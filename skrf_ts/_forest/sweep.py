"""Take many rows through small trees at once, several times as fast as walking each row down.

Every split is tried on a whole block of rows. Each row carries the *label* of its node in a byte.
A left child keeps its parent's label and a right child takes a new one, so a split only relabels
the rows that are at its node and above its threshold.
"""

from typing import NamedTuple

import numpy as np
from numpy import int8
from numpy import uint64 as unsigned

from .._jit import kernel
from .._lanes import LANES, bits, filled, load, pick, store
from .._scalars import bit_count, smaller
from .bins import BLOCK_ROWS, BLOCK_VECTORS
from .walk import Trees

MOST_LEAVES = 256
_SPLIT = np.dtype([("test", "u4"), ("code", "i1"), ("label", "i1"), ("right", "i1")], align=True)


class Sweep(NamedTuple):
    """Trees laid out for rows that are coded by these cuts."""

    cuts: np.ndarray
    splits: np.ndarray  # (trees, MOST_LEAVES) of _SPLIT, parents first.
    n_splits: np.ndarray  # (trees,)
    leaves: np.ndarray  # (trees, MOST_LEAVES): each label's place among the nodes.


def plan_sweep(trees: Trees, cuts: np.ndarray) -> Sweep | None:
    """Add the trees' thresholds to the cuts. Gives None if they or the leaves are too many."""
    count = len(trees.roots)
    if len(trees.nodes) > 2 * MOST_LEAVES * count:
        return None
    sweep = Sweep(
        cuts=cuts.copy(),
        splits=np.empty((count, MOST_LEAVES), _SPLIT),
        n_splits=np.empty(count, np.int64),
        leaves=np.empty((count, MOST_LEAVES), np.int64),
    )
    return sweep if _lay_out(trees.nodes, trees.roots, sweep) else None


def no_cuts(n_columns: int) -> np.ndarray:
    return np.full((n_columns, LANES), np.inf)


@kernel()
def _lay_out(nodes: np.ndarray, roots: np.ndarray, sweep: Sweep) -> bool:
    # A new cut moves the codes of those above it, so the codes are final in the second round.
    for _ in range(2):
        for tree in range(len(roots)):
            leaves = sweep.leaves[tree]
            leaves[0] = roots[tree]
            count = label = 0
            while label <= count:
                node = nodes[leaves[label]]
                if node["jump"] == 0:
                    label += 1
                    continue
                code = _include(sweep.cuts[node["test"] >> 1], node["value"])
                if code == LANES or count + 1 == MOST_LEAVES:
                    return False
                split = sweep.splits[tree, count]
                count += 1
                split["test"] = node["test"]
                split["code"] = code
                split["label"] = _as_byte(label)
                split["right"] = _as_byte(count)
                leaves[label] += node["jump"]
                leaves[count] = leaves[label] + 1
            sweep.n_splits[tree] = count
    return True


@kernel("inline")
def _as_byte(label: int) -> int:
    """Give the signed byte that has the label's bits, as vectors hold signed numbers."""
    return (label ^ 128) - 128


@kernel("pasted")
def _include(cuts: np.ndarray, threshold: float) -> int:
    """Find the threshold's place, after inserting it if need be. LANES if there is no room."""
    place = bit_count(bits(load(cuts) < threshold))
    if place < LANES and cuts[place] == threshold and threshold < np.inf:
        return place
    if cuts[LANES - 1] < np.inf or not threshold < np.inf:
        return LANES
    for later in range(LANES - 1, place, -1):
        cuts[later] = cuts[later - 1]
    cuts[place] = threshold
    return place


def find_labels(sweep: Sweep, codes: np.ndarray) -> np.ndarray:
    """Give the labels of the rows' leaves, (blocks, trees, BLOCK_ROWS)."""
    labels = np.empty((len(codes), len(sweep.splits), BLOCK_VECTORS, LANES), int8)
    vectors = codes.reshape(*codes.shape[:2], BLOCK_VECTORS, LANES)
    _relabel(sweep.splits, sweep.n_splits, vectors, labels)
    return labels.view(np.uint8).reshape(*labels.shape[:2], BLOCK_ROWS)


@kernel()
def _relabel(splits: np.ndarray, n_splits: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(codes)):
        for tree in range(len(splits)):
            first = second = third = fourth = filled(int8(0))
            for i in range(n_splits[tree]):
                split = splits[tree, i]
                column = codes[block, split["test"]]
                label = split["label"]
                code = split["code"]
                right = filled(split["right"])
                first = pick((first == label) & (load(column[0]) > code), right, first)
                second = pick((second == label) & (load(column[1]) > code), right, second)
                third = pick((third == label) & (load(column[2]) > code), right, third)
                fourth = pick((fourth == label) & (load(column[3]) > code), right, fourth)
            store(out[block, tree, 0], first)
            store(out[block, tree, 1], second)
            store(out[block, tree, 2], third)
            store(out[block, tree, 3], fourth)


def average_codes(trees: Trees, sweep: Sweep, codes: np.ndarray, out: np.ndarray) -> None:
    """Write the trees' mean for each coded row to out, (rows, outputs)."""
    out[:] = 0.0
    _add_leaves(trees, sweep, find_labels(sweep, codes), np.empty(MOST_LEAVES), out)
    out /= len(trees.roots)


@kernel()
def _add_leaves(
    trees: Trees, sweep: Sweep, labels: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    for tree in range(len(trees.roots)):
        for label in range(sweep.n_splits[tree] + 1):
            values[label] = trees.nodes[sweep.leaves[tree, label]]["value"]
        for block in range(len(labels)):
            own = labels[block, tree]
            start = block * BLOCK_ROWS
            count = smaller(BLOCK_ROWS, len(out) - start)
            if len(trees.shares) == 0:
                for i in range(count):
                    out[unsigned(start + i), 0] += values[own[i]]
                continue
            for i in range(count):
                leaf = unsigned(values[own[i]])
                for output in range(out.shape[1]):
                    out[unsigned(start + i), output] += trees.shares[leaf, output]


def leaves_of_codes(sweep: Sweep, codes: np.ndarray, out: np.ndarray) -> None:
    """Write each coded row's leaf in each tree to out, (rows, trees)."""
    count = len(sweep.leaves)
    labels = find_labels(sweep, codes).transpose(0, 2, 1).reshape(-1, count)[: len(out)]
    sweep.leaves.take(labels + np.arange(count) * MOST_LEAVES, out=out)
