"""Find the best cut of one column within one node.

A column arrives as ranks. They are binned afresh over the node's own range, so resolution rises
with depth, and a bit mask of the occupied bins lets a small node skip the empty ones. In a large
node the winning cut is then searched again, finer, until it is exact.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned  # An unsigned index needs no check for negative values.

from .._jit import bit_length, kernel

BINS = 64
# A rival must win by more than rounding, or rescaling y would change which of two ties wins.
CLEARLY = 1 + 1e-10
WEIGHT, COUNT, SUMS = 0, 1, 2  # The fields of a bin.


class Node(NamedTuple):
    """Scratch arrays for the node being split. Its rows fill the front of the first three."""

    weights: np.ndarray
    amounts: np.ndarray  # Weight times target; for classes, the label.
    keys: np.ndarray  # (2, rows): the best column so far, and the one on trial.
    bins: np.ndarray  # (BINS, SUMS + sums), all zero between searches.
    totals: np.ndarray  # Of the amounts, or of each class's weight.
    above: np.ndarray  # Each class's weight above the cut on trial.


@kernel(inline=True)
def best_cut(
    node: Node, slot: int, size: int, weight: float, low: int, high: int, min_leaf: int
) -> tuple[float, int, int]:
    """Return the fall in impurity times weight, the lowest key to go right, and the bin width."""
    shift = max(0, bit_length(high - low) - 6)
    if len(node.totals) == 1:
        gain, cut = _scan_amounts(node, slot, size, weight, low, shift, min_leaf)
    else:
        gain, cut = _scan_classes(node, slot, size, weight, low, shift, min_leaf)
    return gain, low + (cut << shift), 1 << shift


@kernel(inline=True)
def _scan_amounts(
    node: Node, slot: int, size: int, weight: float, low: int, shift: int, min_leaf: int
) -> tuple[float, int]:
    """Squared error, which for a 0/1 target is also Gini impurity."""
    bins, occupied = node.bins, 0
    for i in range(size):
        b = (int(node.keys[unsigned(slot), i]) - low) >> shift
        occupied |= 1 << b
        bins[unsigned(b), WEIGHT] += node.weights[i]
        bins[unsigned(b), COUNT] += 1.0
        bins[unsigned(b), SUMS] += node.amounts[i]
    best, cut, total = -1.0, 0, node.totals[0]
    upper_weight = upper_count = upper_sum = 0.0
    while occupied != 1:  # Bin 0 holds the lowest key, and always goes left.
        b = bit_length(occupied) - 1
        occupied ^= 1 << b
        upper_weight += bins[unsigned(b), WEIGHT]
        upper_count += bins[unsigned(b), COUNT]
        upper_sum += bins[unsigned(b), SUMS]
        bins[unsigned(b), WEIGHT] = bins[unsigned(b), COUNT] = bins[unsigned(b), SUMS] = 0.0
        excess = upper_sum * weight - total * upper_weight
        gain = excess * excess / (upper_weight * (weight - upper_weight))
        gain = gain if min(upper_count, size - upper_count) >= min_leaf else -1.0
        cut = b if gain > best else cut
        best = gain * CLEARLY if gain > best else best
    bins[0, WEIGHT] = bins[0, COUNT] = bins[0, SUMS] = 0.0
    return best, cut


@kernel(inline=True)
def _scan_classes(
    node: Node, slot: int, size: int, weight: float, low: int, shift: int, min_leaf: int
) -> tuple[float, int]:
    """Gini impurity: the squared error of each class's indicator, summed."""
    bins, occupied = node.bins, 0
    for i in range(size):
        b = (int(node.keys[unsigned(slot), i]) - low) >> shift
        occupied |= 1 << b
        bins[unsigned(b), WEIGHT] += node.weights[i]
        bins[unsigned(b), COUNT] += 1.0
        bins[unsigned(b), unsigned(SUMS + int(node.amounts[i]))] += node.weights[i]
    best, cut = -1.0, 0
    upper_weight = upper_count = 0.0
    while occupied:
        b = bit_length(occupied) - 1
        occupied ^= 1 << b
        upper_weight += bins[unsigned(b), WEIGHT]
        upper_count += bins[unsigned(b), COUNT]
        bins[unsigned(b), WEIGHT] = bins[unsigned(b), COUNT] = gain = 0.0
        for label in range(len(node.totals)):
            upper = node.above[label] + bins[unsigned(b), SUMS + label]
            node.above[label] = upper if occupied else 0.0
            bins[unsigned(b), SUMS + label] = 0.0
            gain += (upper * weight - node.totals[label] * upper_weight) ** 2
        if min(upper_count, size - upper_count) >= min_leaf:
            gain /= upper_weight * (weight - upper_weight)
            cut = b if gain > best else cut
            best = gain * CLEARLY if gain > best else best
    return best, cut
