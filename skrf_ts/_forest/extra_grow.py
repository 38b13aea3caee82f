"""Grow extremely randomised trees (Geurts, Ernst and Wehenkel, 2006) on coded columns.

A node tries one random cut of each column, so one pass over its rows judges LANES columns at once.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, int8, int16
from numpy import uint64 as unsigned

from .._jit import kernel
from .._lanes import LANES, convert, filled, load, pick, store
from .._scalars import larger
from .tree import write_leaf
from .trials import draw_below

# Narrow numbers add fastest. So cuts are judged on the target in whole steps, of which a byte can
# sum a group of rows. A byte can also count a run of groups.
TARGET_STEPS = 31
_GROUP = 4
_RUN = 31 * _GROUP
_PLACE_BITS = 32
_TRIES = 3  # A node becomes a leaf when so many draws of cuts allow no split.


class Sample(NamedTuple):
    """The data and the settings, which all trees share."""

    codes: np.ndarray  # (rows, vectors, LANES): the columns, then zeros. NaN has code 0.
    cuts: np.ndarray
    has_missing: np.ndarray  # (columns,)
    y: np.ndarray
    amounts: np.ndarray  # The same about its mean, in whole steps.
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
    gain_bits: np.ndarray  # The same memory, as a flat array of whole numbers.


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
        total += int(sample.amounts[rows[i]])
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
        # Positive floats sort as their bits do, so with a place below them a maximum is an argmax.
        best = 0
        for place in range(first, first + n_columns):
            if place - first >= sample.max_features and best >> _PLACE_BITS:
                break
            gain = scratch.gain_bits[unsigned(scratch.columns[unsigned(place)])]
            best = larger(best, np.int64(gain) << _PLACE_BITS | place)
        if best >> _PLACE_BITS:
            return state, scratch.columns[best & (2**_PLACE_BITS - 1)]
    return state, -1


@kernel("pasted")
def _judge_cuts(
    sample: Sample, scratch: Scratch, rows: np.ndarray, vector: int, total: int
) -> None:
    """Write each trial's decrease in squared error times the rows, or 0 if it is not allowed."""
    highest_left = load(scratch.trial_codes[vector])
    right_sums = n_right = filled(float32(0))
    for start in range(0, len(rows), _RUN):
        run = rows[start : start + _RUN]
        spare = len(run) % _GROUP
        sums, counts = _add_rows(sample, run, 0, spare, vector, highest_left, filled(int8(0)))
        run_sums = convert(sums, int16)
        for first in range(spare, len(run), _GROUP):
            sums, counts = _add_rows(sample, run, first, _GROUP, vector, highest_left, counts)
            run_sums = run_sums + convert(sums, int16)
        right_sums = right_sums + convert(run_sums, float32)
        n_right = n_right + convert(counts, float32)
    n_left = filled(float32(len(rows))) - n_right
    contrast = right_sums * float32(len(rows)) - n_right * float32(total)
    gains = contrast * contrast / (n_left * n_right + float32(1e-9))
    allowed = (n_left > sample.min_leaf - 1) & (n_right > sample.min_leaf - 1)
    store(scratch.gains[vector], pick(allowed, gains, 0))


@kernel("inline")
def _add_rows(
    sample: Sample,
    rows: np.ndarray,
    first: int,
    count: int,
    vector: int,
    highest_left: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the amounts of those of a few rows that go right, and go on counting them."""
    sums = filled(int8(0))
    for i in range(count):
        row = rows[unsigned(first + i)]
        goes_right = load(sample.codes[row, unsigned(vector)]) > highest_left
        sums = sums + pick(goes_right, filled(sample.amounts[row]), 0)
        counts = counts + pick(goes_right, filled(int8(1)), 0)
    return sums, counts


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
