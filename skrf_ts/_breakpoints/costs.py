"""Least-squares errors of growing segments, updated one row at a time.

Both kernels keep a QR factor by Givens rotations without square roots (Gentleman, 1973), so no
sum of squares is ever subtracted from another. ``factor[c, c]`` is the squared pivot of column c,
and the rest of that row belongs to a unit triangle. The last column is y, and its pivot is the
sum of squared errors. ``factor[c, -1]`` is the column's own sum of squares.
"""

import numpy as np

from .._jit import kernel

# A pivot this small beside its column is rounding error: the column repeats earlier ones.
_COLLINEAR = 1e-22


@kernel("inline")
def _rotation(
    pivot: float, weight: float, value: float, norm: float
) -> tuple[float, float, float, float]:
    """Return the new pivot, the row's remaining weight, and the rotation's two factors."""
    grown = pivot + weight * value * value
    usable = grown > _COLLINEAR * norm
    inverse = 1.0 / grown
    keep = pivot * inverse if usable else 1.0
    take = weight * value * inverse if usable else 0.0
    return grown if usable else pivot, weight * keep, keep, take


@kernel("inline")
def _absorb_everywhere(factor: np.ndarray, work: np.ndarray, n_open: int) -> None:
    """Rotate one row into every open segment. The segment is the last axis, so loops vectorise."""
    last = len(factor) - 1
    weight, keep, take = work[last + 1], work[last + 2], work[last + 3]
    for c in range(last):
        pivot, norm, value = factor[c, c], factor[c, last + 1], work[c]
        for i in range(n_open):
            pivot[i], weight[i], keep[i], take[i] = _rotation(
                pivot[i], weight[i], value[i], norm[i]
            )
        for k in range(c + 1, last + 1):
            upper, rest = factor[c, k], work[k]
            for i in range(n_open):
                above, below = upper[i], rest[i]
                rest[i] = below - value[i] * above
                upper[i] = keep[i] * above + take[i] * below
    error, residual = factor[last, last], work[last]
    for i in range(n_open):
        error[i] += weight[i] * residual[i] * residual[i]
        weight[i] = 1.0


@kernel("inline")
def _spread_row(
    row: np.ndarray, origins: np.ndarray, factor: np.ndarray, work: np.ndarray, n_open: int
) -> None:
    """Write a row's terms for each open segment, measured from that segment's first row."""
    degree, first_x, x = len(factor) - len(row), origins[0], row[0]
    for c in range(1, degree + 1):
        lower, term, norm = work[c - 1], work[c], factor[c, len(factor)]
        for i in range(n_open):
            term[i] = power = lower[i] * (x - first_x[i])
            norm[i] += power * power
    for c in range(1, len(row)):
        term, norm = work[degree + c], factor[degree + c, len(factor)]
        first, value = origins[c], row[c]
        for i in range(n_open):
            term[i] = change = value - first[i]
            norm[i] += change * change


@kernel()
def extend_partitions(
    rows: np.ndarray,
    edges: np.ndarray,
    origins: np.ndarray,
    min_size: int,
    span: tuple[int, int],
    factor: np.ndarray,
    work: np.ndarray,
    best: np.ndarray,
    previous: np.ndarray,
) -> None:
    """Advance the dynamic programme over the edges in ``span``.

    ``rows`` holds x, the covariates and y. ``best[k, e]`` becomes the least error of the rows
    before ``edges[e]`` with k breaks, and ``previous[k, e]`` the edge of the last such break.
    ``work`` starts as ones, and holds a row's terms, its weight and a rotation's two factors.
    """
    error = factor[len(factor) - 1, len(factor) - 1]
    n_long = 0
    for end in range(span[0], span[1]):
        for r in range(edges[end - 1], edges[end]):
            _spread_row(rows[r], origins, factor, work, end)
            _absorb_everywhere(factor, work, end)
        while edges[end] - edges[n_long] >= min_size:
            n_long += 1
        best[0, end] = error[0]
        # Nothing builds on the highest count, so only the whole series needs it.
        n_counts = len(best) if end == len(edges) - 1 else len(best) - 1
        for k in range(1, min(n_counts, edges[end] // min_size)):
            before, least, where = best[k - 1], np.inf, 0
            for i in range(n_long):
                if before[i] + error[i] < least:
                    least, where = before[i] + error[i], i
            best[k, end], previous[k, end] = least, where


@kernel("inline")
def _evaluate(
    factor: np.ndarray, terms: np.ndarray, degree: int, row: np.ndarray
) -> tuple[float, float]:
    """Return the fitted polynomial at a row's x, and its variance for unit noise."""
    last = len(row) - 1
    for c in range(last + 1):
        row[c] = terms[c] if c <= degree else 0.0
    variance = 0.0
    for c in range(last):
        if factor[c, c] > 0:
            variance += row[c] * row[c] / factor[c, c]
            for k in range(c + 1, last + 1):
                row[k] -= row[c] * factor[c, k]
    return -row[last], variance


@kernel()
def scan_prefixes(
    terms: np.ndarray, degree: int, factor: np.ndarray, row: np.ndarray, out: np.ndarray
) -> None:
    """Fit each prefix of ``terms``, whose rows hold the powers of x, the covariates and y.

    ``out[0, r]`` becomes the error of rows 0 to r. If ``out`` has five rows, the others get the
    fit's value and variance at row r, then at row r + 1. The last row of ``terms`` is not fitted.
    """
    last = len(row) - 1
    for r in range(len(terms) - 1):
        for c in range(last + 1):
            row[c] = terms[r, c]
            factor[c, last + 1] += row[c] * row[c]
        weight = 1.0
        for c in range(last):
            value = row[c]
            factor[c, c], weight, keep, take = _rotation(
                factor[c, c], weight, value, factor[c, last + 1]
            )
            for k in range(c + 1, last + 1):
                above, below = factor[c, k], row[k]
                row[k] = below - value * above
                factor[c, k] = keep * above + take * below
        factor[last, last] += weight * row[last] * row[last]
        out[0, r] = factor[last, last]
        for side in range(len(out) // 2):
            out[1 + 2 * side, r], out[2 + 2 * side, r] = _evaluate(
                factor, terms[r + side], degree, row
            )
