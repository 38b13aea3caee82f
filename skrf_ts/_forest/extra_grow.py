"""Grow extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on coded columns.

A node tries one random cut of each column, so one pass over its rows judges LANES columns at once.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int32
from numpy import uint64 as unsigned

from .._jit import kernel
from .._lanes import LANES, convert, filled, load, pick, store
from .._scalars import smaller
from .tree import write_leaf
from .trials import draw_below

# A *tally* holds a target, in whole steps, above a count of one. One addition sums both, and the
# tallies of a run of rows fit in 32 bits.
COUNT_BITS = 11
TARGET_STEPS = 511
_COUNT_MASK = 2**COUNT_BITS - 1
_RUN = 1024
_TRIES = 3  # A node becomes a leaf when so many draws of cuts allow no split.


class Sample(NamedTuple):
    """The data and the settings, which all trees share."""

    codes: np.ndarray  # (rows, vectors, LANES): the columns, then zeros. NaN has code 0.
    cuts: np.ndarray
    has_missing: np.ndarray  # (columns,)
    y: np.ndarray
    tallies: np.ndarray
    pool: np.ndarray  # The rows to draw from, each as often as its weight says.
    max_features: int
    max_depth: int
    min_leaf: int


class Scratch(NamedTuple):
    rows: np.ndarray  # (2, draws): a node reads one half, and writes its children to the other.
    pending: np.ndarray  # A stack of PENDING.
    columns: np.ndarray  # A permutation, twice over, so that any stretch is a subset.
    trial_codes: np.ndarray  # (vectors, LANES), like the next: the highest code that goes left.
    gains: np.ndarray


@kernel()
def grow_trees(
    sample: Sample,
    scratch: Scratch,
    seeds: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
    gains: np.ndarray,
) -> int:
    """Grow a tree for each seed, and add to its gains for each column. Returns the nodes used."""
    n_nodes = 0
    for tree in range(len(seeds)):
        state = _draw_rows_and_columns(sample, scratch, seeds[tree])
        roots[tree] = n_nodes
        _set_pending(scratch.pending, 0, n_nodes, 0, scratch.rows.shape[1], 0)
        n_nodes += 1
        n_pending = 1
        while n_pending:
            n_pending -= 1
            task = scratch.pending[n_pending]
            at = task["node"]
            start = task["start"]
            end = task["end"]
            depth = task["depth"]
            rows = scratch.rows[depth & 1, start:end]
            column = -1
            if len(rows) >= 2 * sample.min_leaf and depth < sample.max_depth:
                state, column = _choose_split(sample, scratch, rows, state)
            if column < 0:
                write_leaf(nodes, at, _mean(sample.y, rows))
                continue

            vector, lane = divmod(column, LANES)
            code = scratch.trial_codes[vector, lane]
            children = scratch.rows[(depth + 1) & 1, start:end]
            n_left = _partition(rows, sample.codes[:, vector, lane], code, children)
            gains[tree, column] += scratch.gains[vector, lane] / len(rows)
            # NaN that training never met goes to the larger side.
            nan_goes_right = 2 * n_left < len(rows) and not sample.has_missing[column]
            nodes[at]["value"] = sample.cuts[column, code]
            nodes[at]["jump"] = n_nodes - at
            nodes[at]["test"] = 2 * column + nan_goes_right
            middle = start + n_left
            _set_pending(scratch.pending, n_pending, n_nodes + 1, middle, end, depth + 1)
            _set_pending(scratch.pending, n_pending + 1, n_nodes, start, middle, depth + 1)
            n_pending += 2
            n_nodes += 2
    return n_nodes


@kernel("inline")
def _set_pending(
    pending: np.ndarray, place: int, at: int, start: int, end: int, depth: int
) -> None:
    task = pending[place]
    task["node"] = at
    task["start"] = start
    task["end"] = end
    task["depth"] = depth


@kernel("pasted")
def _draw_rows_and_columns(sample: Sample, scratch: Scratch, seed: int) -> int:
    """Returns the random state."""
    state = seed
    for i in range(scratch.rows.shape[1]):
        state, drawn = draw_below(state, len(sample.pool))
        scratch.rows[0, i] = sample.pool[unsigned(drawn)]
    n_columns = len(sample.cuts)
    for column in range(n_columns):  # Fisher and Yates's shuffle, inside out.
        state, other = draw_below(state, column + 1)
        scratch.columns[column] = scratch.columns[other]
        scratch.columns[other] = column
    for column in range(n_columns):
        scratch.columns[n_columns + column] = scratch.columns[column]
    return state


@kernel("called")
def _choose_split(
    sample: Sample, scratch: Scratch, rows: np.ndarray, state: int
) -> tuple[int, int]:
    """Return the random state, and the best column or -1. Its cut and gain are in the scratch."""
    total = 0
    for i in range(len(rows)):
        total += sample.tallies[rows[i]] >> COUNT_BITS
    n_columns = len(sample.cuts)
    for _ in range(_TRIES):
        # Cuts lie midway between two of the node's rows, so they follow its own range.
        state, one = draw_below(state, len(rows))
        state, other = draw_below(state, len(rows))
        state, rounding = draw_below(state, 2)
        for vector in range(sample.codes.shape[1]):
            both = load(sample.codes[rows[one], vector]) + load(sample.codes[rows[other], vector])
            store(scratch.trial_codes[vector], (both - rounding) >> 1)
            _judge_cuts(sample, scratch, rows, vector, total)
        state, first = draw_below(state, n_columns)
        best_column = -1
        best_gain = float32(0)
        for i in range(n_columns):
            if i >= sample.max_features and best_column >= 0:
                break
            column = scratch.columns[unsigned(first + i)]
            gain = scratch.gains[unsigned(column) // LANES, unsigned(column) % LANES]
            best_column = column if gain > best_gain else best_column
            best_gain = gain if gain > best_gain else best_gain
        if best_column >= 0:
            return state, best_column
    return state, -1


@kernel("pasted")
def _judge_cuts(
    sample: Sample, scratch: Scratch, rows: np.ndarray, vector: int, total: int
) -> None:
    """Write each trial's decrease in squared error times the rows, or 0 if it is not allowed."""
    highest_left = load(scratch.trial_codes[vector])
    right_sums = n_right = filled(float32(0))
    for start in range(0, len(rows), _RUN):
        tallies = filled(int32(0))
        for i in range(start, smaller(len(rows), start + _RUN)):
            row = rows[unsigned(i)]
            goes_right = load(sample.codes[row, unsigned(vector)]) > highest_left
            tallies = tallies + pick(goes_right, filled(sample.tallies[row]), 0)
        right_sums = right_sums + convert(tallies >> COUNT_BITS, float32)
        n_right = n_right + convert(tallies & _COUNT_MASK, float32)
    n_left = filled(float32(len(rows))) - n_right
    contrast = right_sums * float32(len(rows)) - n_right * float32(total)
    gains = contrast * contrast / (n_left * n_right + float32(1e-9))
    allowed = (n_left > sample.min_leaf - 1) & (n_right > sample.min_leaf - 1)
    store(scratch.gains[vector], pick(allowed, gains, 0))


@kernel("pasted")
def _partition(rows: np.ndarray, codes: np.ndarray, highest_left: int, out: np.ndarray) -> int:
    """Write the rows that go left to the front of out, and the rest to its back. Counts those."""
    n_left = 0
    for i in range(len(rows)):
        out[unsigned(n_left)] = rows[i]
        out[unsigned(len(rows) - 1 - (i - n_left))] = rows[i]
        n_left += codes[rows[i]] <= highest_left
    return n_left


@kernel("pasted")
def _mean(y: np.ndarray, rows: np.ndarray) -> float:
    total = 0.0
    for i in range(len(rows)):
        total += y[rows[i]]
    return total / len(rows)
