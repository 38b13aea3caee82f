"""Cut each column into a few bins, so that one instruction compares many columns.

A column's *cuts* are LANES ascending numbers, padded with infinity. A value's *code* counts the
cuts below it, so the value exceeds cut k exactly if its code exceeds k.
"""

import numpy as np
from numpy import float32
from numpy import uint64 as unsigned

from .._jit import floats, kernel
from .._lanes import LANES, bits, load
from .._scalars import bit_count
from .columns import Columns, blocks_of, rows_of, shape_of, stacked

_STRIP_ROWS = 32  # They stay in the first cache while each column is read.
_SAMPLED_ROWS = 2_000
# The shares of the rows below the cuts. They crowd at both ends, where rare states lie.
_SHARES = np.sin(np.arange(1, LANES) / LANES * np.pi / 2) ** 2


def choose_cuts(X: Columns) -> np.ndarray:
    """Give (columns, LANES). The first cut parts NaN from the numbers, and the rest lie midway."""
    # A stride could fall in step with a season.
    n_rows, n_columns = shape_of(X)
    rows = np.random.default_rng(0).permutation(n_rows)[:_SAMPLED_ROWS]
    sample = np.sort(stacked(rows_of(X, rows)).T, axis=1)  # NaN sorts last.
    cuts = np.full((n_columns, LANES), np.inf)
    cuts[:, 0] = -np.inf
    _place_cuts(floats(sample), _SHARES, cuts)
    uncut = np.flatnonzero(cuts[:, 1] == np.inf)  # An event may be too rare to be sampled.
    columns = [column for block in blocks_of(X) for column in block.T]
    ends = np.array([(np.fmin.reduce(columns[k]), np.fmax.reduce(columns[k])) for k in uncut])
    rare_cuts = cuts[uncut]
    _place_cuts(ends.reshape(-1, 2).astype(float), _SHARES, rare_cuts)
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


def encode(X: Columns, cuts: np.ndarray, codes: np.ndarray) -> None:
    """Write the codes to the first columns of ``codes``. That of NaN is zero."""
    with np.errstate(over="ignore"):
        _encode(floats(stacked(X)), cuts, cuts.astype(float32), codes)


@kernel()
def _encode(X: np.ndarray, cuts: np.ndarray, rough_cuts: np.ndarray, codes: np.ndarray) -> None:
    """Single precision compares twice as fast. What it takes for a tie is compared again."""
    for start in range(0, len(X), _STRIP_ROWS):
        rows = X[start : start + _STRIP_ROWS]
        out = codes[start:]
        for column in range(len(cuts)):
            rough = load(rough_cuts[column])
            exact = cuts[column]
            for row in range(len(rows)):
                value = rows[unsigned(row), unsigned(column)]
                code = bit_count(bits(rough < float32(value)))
                while code < LANES and exact[unsigned(code)] < value:
                    code += 1
                out[unsigned(row), unsigned(column)] = code
