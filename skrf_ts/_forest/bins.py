"""Cut each column into a few bins, so that one instruction compares many rows or many columns.

A column's *cuts* are LANES ascending numbers, padded with infinity. A value's *code* counts the
cuts below it, so the value exceeds cut k exactly if its code exceeds k.
"""

import numpy as np
from numpy import float32
from numpy import uint64 as unsigned

from .._jit import floats, kernel
from .._lanes import LANES, bits, load
from .._scalars import bit_count

BLOCK_VECTORS = 4  # As many as stay in registers, beside what they are compared with.
BLOCK_ROWS = BLOCK_VECTORS * LANES
_ABOVE_ALL = LANES + 1
_SAMPLED_ROWS = 2_000
# The shares of the rows below the cuts. They crowd at both ends, where rare states lie.
_SHARES = np.sin(np.arange(1, LANES) / LANES * np.pi / 2) ** 2


def choose_cuts(X: np.ndarray) -> np.ndarray:
    """Give (columns, LANES). The first cut parts NaN from the numbers, and the rest lie midway."""
    # A stride could fall in step with a season.
    rows = np.random.default_rng(0).permutation(len(X))[:_SAMPLED_ROWS]
    sample = np.sort(X[rows].T, axis=1)  # NaN sorts last.
    cuts = np.full((X.shape[1], LANES), np.inf)
    cuts[:, 0] = -np.inf
    _place_cuts(floats(sample), _SHARES, cuts)
    uncut = np.flatnonzero(cuts[:, 1] == np.inf)  # An event may be too rare to be sampled.
    ends = np.column_stack([np.fmin.reduce(X[:, uncut]), np.fmax.reduce(X[:, uncut])])
    rare_cuts = cuts[uncut]
    _place_cuts(floats(ends), _SHARES, rare_cuts)
    cuts[uncut] = rare_cuts
    return cuts


@kernel()
def _place_cuts(sample: np.ndarray, shares: np.ndarray, cuts: np.ndarray) -> None:
    for column in range(len(sample)):
        values = sample[column]
        n_known = n_gaps = 0
        for i in range(len(values)):
            n_known += values[i] == values[i]
            n_gaps += i > 0 and values[i] > values[i - 1]
        n_cuts = n_passed = 0
        for i in range(1, n_known):
            is_due = n_passed < len(shares) and i >= shares[n_passed] * n_known
            if values[i] > values[i - 1] and (is_due or n_gaps <= len(shares)):
                n_cuts += 1
                cuts[column, n_cuts] = _midway(values[i - 1], values[i])
                while n_passed < len(shares) and i >= shares[n_passed] * n_known:
                    n_passed += 1


@kernel("pasted")
def _midway(below: float, above: float) -> float:
    middle = below / 2 + above / 2
    return middle if middle < above else below


def encode(X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Give the codes, (blocks, 2 * columns, BLOCK_ROWS), with zeros after the last row.

    Each column stands twice, as a node's ``test`` counts them: with NaN lowest, then highest.
    """
    codes = np.zeros((-(-len(X) // BLOCK_ROWS), 2 * len(cuts), BLOCK_ROWS), np.int8)
    with np.errstate(over="ignore"):
        _encode(floats(X), cuts, cuts.astype(float32), codes)
    return codes


@kernel()
def _encode(X: np.ndarray, cuts: np.ndarray, rough_cuts: np.ndarray, codes: np.ndarray) -> None:
    """Single precision compares twice as fast. What it takes for a tie is compared again."""
    for block in range(len(codes)):
        rows = X[block * BLOCK_ROWS : (block + 1) * BLOCK_ROWS]
        for column in range(len(cuts)):
            if cuts[column, 0] == np.inf:
                continue
            rough = load(rough_cuts[column])
            exact = cuts[column]
            nan_lowest = codes[block, 2 * column]
            nan_highest = codes[block, 2 * column + 1]
            for row in range(len(rows)):
                value = rows[unsigned(row), unsigned(column)]
                code = bit_count(bits(rough < float32(value)))
                while code < LANES and exact[unsigned(code)] < value:
                    code += 1
                nan_lowest[unsigned(row)] = code
                nan_highest[unsigned(row)] = code if value == value else _ABOVE_ALL
