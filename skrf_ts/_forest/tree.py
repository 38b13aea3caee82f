"""A tree in the making: its data, its random draws, and how its nodes are written."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned  # An unsigned index needs no check for negative values.

from .._jit import kernel

# A node's children are `jump` and `jump + 1` places after it; a leaf's jump is 0. `value` is a
# threshold, or a leaf's mean, or its row in the table of class shares. `test` is twice the
# column, plus one if NaN goes right.
NODE = np.dtype([("value", "f8"), ("jump", "u4"), ("test", "u4")], align=True)
TREE, TOP, NODES, SHARES, RANDOM = range(5)  # The fields of the cursor.
# A *trial* is four times a column, plus one of these if the node holds NaN there.
NAN_LEFT, NAN_RIGHT = 2, 3


class Sample(NamedTuple):
    """The training data and the settings, which all trees share."""

    X: np.ndarray  # (rows, columns)
    ranks: np.ndarray  # (columns, rows). NaN has rank 0, and the lowest number rank 1.
    by_row: np.ndarray  # The ranks again as (rows, columns), for nodes whose rows lie far apart.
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


@kernel("inline")
def _below(state: int, bound: int) -> tuple[int, int]:
    """Advance a 48-bit congruential generator, and draw a whole number below the bound."""
    state = (int(state) * 0x5DEECE66D + 11) & (2**48 - 1)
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


@kernel("inline")
def draw_column(columns: np.ndarray, drawn: int, state: int) -> tuple[int, int]:
    """Draw one of the columns that this node has not tried."""
    state, skip = _below(state, len(columns) - drawn)
    column = int(columns[unsigned(drawn + skip)])
    columns[unsigned(drawn + skip)] = columns[unsigned(drawn)]
    columns[unsigned(drawn)] = column
    return state, column


@kernel("inline")
def write_leaf(nodes: np.ndarray, at: int, value: float) -> None:
    leaf = nodes[unsigned(at)]
    leaf["value"], leaf["jump"], leaf["test"] = value, 0, 0


@kernel("inline")
def summarise(
    y: np.ndarray, counts: np.ndarray, rows: np.ndarray, shares: np.ndarray, cursor: np.ndarray
) -> float:
    """Give the value of a leaf whose targets differ."""
    # Measured from one of its own values, a target far from zero keeps its precision.
    origin, weight, total = y[rows[0]], 0.0, 0.0
    for i in range(len(rows)):
        weight += counts[rows[i]]
        total += counts[rows[i]] * (y[rows[i]] - origin)
    if shares.shape[1] == 1:
        return origin + total / weight
    at = cursor[SHARES]
    cursor[SHARES] += 1
    for i in range(len(rows)):
        shares[at, unsigned(y[rows[i]])] += counts[rows[i]] / weight
    return float(at)


@kernel("inline")
def write_test(
    X: np.ndarray,
    nodes: np.ndarray,
    at: int,
    child: int,
    trial: int,
    below: int,
    above: int,
    majority: int,
) -> None:
    """Cut between two rows. A node that met no NaN sends it to the larger side, 1 for right."""
    column = unsigned(trial >> 2)
    lower, upper = X[unsigned(below), column], X[unsigned(above), column]
    threshold = lower / 2 + upper / 2
    if not threshold < upper:
        threshold = -np.inf if np.isnan(lower) else np.inf if np.isnan(upper) else lower
    node = nodes[unsigned(at)]
    node["value"], node["jump"] = threshold, child - at
    node["test"] = 2 * (trial >> 2) + (trial & 1 if trial & NAN_LEFT else majority)
