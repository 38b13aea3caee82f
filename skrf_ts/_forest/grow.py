"""Grow trees depth first, into a flat array of nodes."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from .._jit import kernel
from .split import CLEARLY, Node, best_cut

# A node's children are `jump` and `jump + 1` places after it; a leaf's jump is 0. `value` is a
# threshold, or a leaf's mean, or its row in the table of class shares. `test` is twice the
# column, plus one if NaN goes right.
NODE = np.dtype([("value", "f8"), ("jump", "u4"), ("test", "u4")], align=True)
TREE, TOP, NODES, SHARES, RANDOM = range(5)  # The fields of the cursor.
_EXACT_FROM = 64  # Smaller nodes have about a bin for each row already.


class Sample(NamedTuple):
    """The training data and the settings, which all trees share."""

    X: np.ndarray  # (rows, columns)
    ranks: np.ndarray  # (columns, rows). NaN has rank 0, and the lowest number rank 1.
    y: np.ndarray
    weights: np.ndarray  # With a bootstrap they are cumulative, or empty if all are equal.
    draws: int  # 0 for no bootstrap.
    max_features: int
    max_depth: int
    min_split: int
    min_leaf: int


class Growth(NamedTuple):
    """A batch of trees in progress, so that growing can pause and let Ctrl-C through."""

    seeds: np.ndarray
    cursor: np.ndarray
    stack: np.ndarray  # Nodes yet to split: their place, first row, end and depth.
    counts: np.ndarray  # Each row's weight in this tree.
    rows: np.ndarray  # (2, rows): a node reads one half and writes its children to the other.
    columns: np.ndarray
    nodes: np.ndarray
    roots: np.ndarray
    shares: np.ndarray  # (leaves, classes). It starts with a row for each pure class.
    gains: np.ndarray  # (trees, columns)


@kernel(inline=True)
def _below(state: int, bound: int) -> tuple[int, int]:
    """Advance a 48-bit congruential generator, and draw a whole number below the bound."""
    state = (state * 0x5DEECE66D + 11) & (2**48 - 1)
    return state, ((state >> 16) * bound) >> 32


@kernel()
def draw_bootstrap(seed: int, draws: int, cumulative: np.ndarray, counts: np.ndarray) -> int:
    """Count how often each row is drawn, in proportion to its weight."""
    state = seed
    for row in range(len(counts)):
        counts[row] = 0.0
    for _ in range(draws):
        state, row = _below(state, len(counts))
        if len(cumulative):
            mark, row, end = state / 2**48 * cumulative[-1], 0, len(counts) - 1
            while row < end:
                middle = (row + end) >> 1
                row, end = (middle + 1, end) if cumulative[middle] <= mark else (row, middle)
        counts[unsigned(row)] += 1.0
    return state


@kernel()
def grow(sample: Sample, growth: Growth, node: Node, budget: int) -> bool:
    """Split nodes until the trees are done (True) or about `budget` values were read (False)."""
    cursor, stack = growth.cursor, growth.stack
    while budget > 0:
        if cursor[TOP] == 0:
            if cursor[TREE] == len(growth.seeds):
                return True
            _plant(sample, growth)
        top = cursor[TOP] = cursor[TOP] - 1
        at, start, end, depth = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
        rows, size = growth.rows[depth & 1, start:end], end - start
        budget -= (size + 8) * sample.max_features
        weight, mixed = _gather_targets(sample, growth, node, rows)
        gain = -1.0
        if mixed and size >= sample.min_split and depth < sample.max_depth:
            gain, test, slot, cut = _search(sample, growth, node, rows, weight)
        if gain < 0:
            _make_leaf(sample, growth, node, at, rows[0], weight, mixed)
            continue
        target = growth.rows[~depth & 1, start:end]
        middle = start + _partition(sample, growth, node, rows, target, at, test, slot, cut)
        growth.gains[cursor[TREE] - 1, test >> 2] += gain / weight
        child = cursor[NODES]
        cursor[NODES] += 2
        growth.nodes[at]["jump"] = child - at
        _push(growth, child + 1, middle, end, depth + 1)
        _push(growth, child, start, middle, depth + 1)
    return False


@kernel(inline=True)
def _push(growth: Growth, at: int, start: int, end: int, depth: int) -> None:
    stack, top = growth.stack, unsigned(growth.cursor[TOP])
    stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = at, start, end, depth
    growth.cursor[TOP] += 1


@kernel(inline=True)
def _plant(sample: Sample, growth: Growth) -> None:
    cursor, counts = growth.cursor, growth.counts
    cursor[RANDOM] = draw_bootstrap(
        growth.seeds[cursor[TREE]], sample.draws, sample.weights, counts
    )
    size = 0
    for row in range(len(counts)):
        if sample.draws == 0:
            counts[row] = sample.weights[row]
        growth.rows[0, size] = row
        size += counts[row] > 0
    for column in range(len(growth.columns)):
        growth.columns[column] = column
    growth.roots[cursor[TREE]] = cursor[NODES]
    _push(growth, cursor[NODES], 0, size, 0)
    cursor[NODES] += 1
    cursor[TREE] += 1


@kernel(inline=True)
def _gather_targets(
    sample: Sample, growth: Growth, node: Node, rows: np.ndarray
) -> tuple[float, bool]:
    """Lay out the rows' targets side by side. Returns their weight, and whether they differ."""
    first, weight, total, mixed = sample.y[rows[0]], 0.0, 0.0, False
    for i in range(len(rows)):
        # Measured from one of its own values, a target far from zero keeps its precision.
        count, step = growth.counts[rows[i]], sample.y[rows[i]] - first
        node.weights[i], node.amounts[i] = count, count * step
        weight += count
        total += count * step
        mixed |= step != 0
    node.totals[0] = total
    if len(node.totals) > 1 and mixed:
        for label in range(len(node.totals)):
            node.totals[label] = 0.0
        for i in range(len(rows)):
            node.amounts[i] = sample.y[rows[i]]
            node.totals[unsigned(node.amounts[i])] += node.weights[i]
    return weight, mixed


@kernel(inline=True)
def _make_leaf(
    sample: Sample, growth: Growth, node: Node, at: int, row: int, weight: float, mixed: bool
) -> None:
    value = sample.y[row]
    if len(node.totals) == 1:
        value += node.totals[0] / weight
    elif mixed:
        value = float(growth.cursor[SHARES])
        for label in range(len(node.totals)):
            growth.shares[growth.cursor[SHARES], label] = node.totals[label] / weight
        growth.cursor[SHARES] += 1
    leaf = growth.nodes[at]
    leaf["value"], leaf["jump"], leaf["test"] = value, 0, 0


@kernel(inline=True)
def _gather_keys(ranks: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> tuple[int, int]:
    low, high = 2**31, 0
    for i in range(len(rows)):
        keys[i] = key = int(ranks[rows[i]])
        low, high = min(low, key), max(high, key)
    return low, high


@kernel(inline=True)
def _move_missing(keys: np.ndarray, size: int, high: int, right: bool) -> tuple[int, int]:
    """Put NaN's key just beyond one end of the others."""
    low = high
    for i in range(size):
        low = min(low, int(keys[i])) if keys[i] else low
    for i in range(size):
        if keys[i] == 0:
            keys[i] = high + 1 if right else low - 1
    return (low, high + 1) if right else (low - 1, high)


@kernel(inline=True)
def _search(
    sample: Sample, growth: Growth, node: Node, rows: np.ndarray, weight: float
) -> tuple[float, int, int, int]:
    """Try random columns. Returns the best gain, test, slot of its keys, and cut.

    The test is four times the column, plus two if the node has NaN, plus one if NaN goes right.
    """
    columns, size, state = growth.columns, len(rows), int(growth.cursor[RANDOM])
    best, test, slot, cut, width, drawn, varied, again = -1.0, 0, 0, 0, 1, 0, False, False
    column = 0
    # Two rows are parted equally well by any column that varies.
    wanted = sample.max_features if size > 2 else 1
    while again or (drawn < len(columns) and (drawn < wanted or not varied)):
        if not again:
            state, pick = _below(state, len(columns) - drawn)
            column = int(columns[unsigned(drawn + pick)])
            columns[unsigned(drawn + pick)] = columns[unsigned(drawn)]
            columns[unsigned(drawn)] = column
            drawn += 1
        keys = node.keys[unsigned(1 - slot)]
        low, high = _gather_keys(sample.ranks[unsigned(column)], rows, keys)
        if low == high:
            continue
        varied, trial = True, 4 * column
        if low == 0:  # Try NaN on the left, then again on the right.
            low, high = _move_missing(keys, size, high, again)
            trial, again = trial + 2 + again, not again
        gain, at, step = best_cut(node, 1 - slot, size, weight, low, high, sample.min_leaf)
        better = gain > best * CLEARLY and gain >= 0
        best, test = (gain, trial) if better else (best, test)
        slot, cut, width = (1 - slot, at, step) if better else (slot, cut, width)
    growth.cursor[RANDOM] = state
    while size >= _EXACT_FROM and width > 1:
        low, high = 2**31, 0
        for i in range(size):
            key = min(max(int(node.keys[slot, i]), cut - 2 * width - 1), cut + 2 * width)
            node.keys[1 - slot, i] = key
            low, high = min(low, key), max(high, key)
        gain, at, width = best_cut(node, 1 - slot, size, weight, low, high, sample.min_leaf)
        best, cut = (gain, at) if gain > best * CLEARLY else (best, cut)
    return best, test, slot, cut


@kernel(inline=True)
def _partition(
    sample: Sample,
    growth: Growth,
    node: Node,
    rows: np.ndarray,
    target: np.ndarray,
    at: int,
    test: int,
    slot: int,
    cut: int,
) -> int:
    """Deal the rows to the two ends of `target`, write the node's test, and count the left."""
    left, right, below, above = 0, len(rows) - 1, 0, 2**62
    for i in range(len(rows)):
        key = int(node.keys[unsigned(slot), i])
        goes_left = int(key < cut)
        # Both ends are written, and one is kept: a branch here would miss half the time.
        target[unsigned(left)] = target[unsigned(right)] = rows[i]
        left += goes_left
        right -= 1 - goes_left
        tagged = key << 31 | int(rows[i])
        below = max(below, tagged & -goes_left)
        above = min(above, tagged | goes_left << 62)
    lower = sample.X[unsigned(below & (2**31 - 1)), unsigned(test >> 2)]
    upper = sample.X[unsigned(above & (2**31 - 1)), unsigned(test >> 2)]
    threshold = lower / 2 + upper / 2
    if not threshold < upper:
        threshold = -np.inf if np.isnan(lower) else np.inf if np.isnan(upper) else lower
    # A node that met no NaN sends it to the larger side.
    nan_right = test & 1 if test & 2 else int(2 * left < len(rows))
    growth.nodes[at]["value"], growth.nodes[at]["test"] = threshold, 2 * (test >> 2) + nan_right
    return left
