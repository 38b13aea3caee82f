"""The direct forest's anchor: a ridge blend of the candidates, fitted to absolute error."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from ..._forest.columns import Columns, rows_of, shape_of, stacked
from ..._jit import floats, kernel
from ..._parallel import map_here, run_here
from ..bands import band_count, band_of, by_step, neighbour_weights

_ROUNDS = 4
_ROUGH_ROWS = 6_000  # The rounds before the last only find the weights, so they read about so many.
# A coefficient's prior is Student's t: most candidates get a little, and one that is clearly right
# may get all. These are its scale and its degrees of freedom.
_PRIOR_DEVIATION = 0.08
_PRIOR_FREEDOM = 0.5
_BAND_DECAY = 0.4  # The say of the next band's rows in a band's coefficients,
_RELEVANCE_DECAY = 0.6  # and that of its coefficients in the band's prior.
_SMOOTHING = 0.4  # Below this share of the typical miss the loss is squared.


class _Band(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def thinned(self, stride: int) -> _Band:
        return _Band(self.X[::stride], self.y[::stride], stride * self.weights[::stride])

    def normal_equations(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weight the rows so that least squares is the likelihood of Laplace's law."""
        misses = np.abs(self.y - self.X @ coefficients)
        typical = np.minimum(misses, 4).sum() / max(len(misses), 1) + 1e-3
        roots = np.sqrt(self.weights / typical / np.maximum(misses, _SMOOTHING * typical))
        weighted = self.X * roots[:, None]
        return weighted.T @ weighted, (self.y * roots) @ weighted


def fit_anchor(
    deviations: Columns,
    target: np.ndarray,
    steps: np.ndarray,
    weights: np.ndarray,
    horizon: int,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Give the coefficients, (steps 0 to horizon, candidates). They shrink to the baseline.

    A weight of one stands for an independent error.
    """
    count = band_count(horizon)
    numbers = band_of(steps)

    def gather(number: int) -> _Band:
        rows = np.flatnonzero(numbers == number)
        return _Band(stacked(rows_of(deviations, rows)), target[rows], weights[rows])

    bands = list(map_here(gather, range(count), n_jobs))
    rough = [band.thinned(max(1, len(band.y) * count // _ROUGH_ROWS)) for band in bands]
    sharing = neighbour_weights(count, _BAND_DECAY)
    coefficients = np.zeros((count, shape_of(deviations)[1]))
    precisions = np.full(coefficients.shape, _PRIOR_DEVIATION**-2)
    for read in [rough] * (_ROUNDS - 1) + [bands]:
        tasks = list(zip(read, coefficients, strict=True))
        equations = run_here(_Band.normal_equations, tasks, n_jobs)
        grams, moments = zip(*equations, strict=True)
        penalties = np.eye(coefficients.shape[1]) * precisions[:, None]
        inverses = np.linalg.inv(np.tensordot(sharing, grams, 1) + penalties)
        coefficients = np.matvec(inverses, sharing @ moments)
        determined = 1 - precisions * inverses.diagonal(axis1=1, axis2=2)
        precisions = _relevance(coefficients, determined)
    return by_step(coefficients, horizon).round(6)


def _relevance(coefficients: np.ndarray, determined: np.ndarray) -> np.ndarray:
    """Give each prior's precision, by MacKay's update. ``determined`` is the data's share in it."""
    sharing = neighbour_weights(len(coefficients), _RELEVANCE_DECAY)
    sharing /= sharing.sum(axis=1, keepdims=True)
    squares = _PRIOR_FREEDOM * _PRIOR_DEVIATION**2 + sharing @ coefficients**2
    return (_PRIOR_FREEDOM + sharing @ determined) / squares


def blend(anchor: np.ndarray, blocks: list[np.ndarray], steps: np.ndarray) -> np.ndarray:
    """Give each row's distance from the baseline. The blocks hold the candidates, in order."""
    blended = np.zeros(len(steps))
    start = 0
    for block in blocks:
        coefficients = anchor[:, start : start + block.shape[1]]
        _add_products(floats(block), floats(coefficients), np.ascontiguousarray(steps), blended)
        start += block.shape[1]
    return blended.round(5)


@kernel()
def _add_products(
    block: np.ndarray, coefficients: np.ndarray, steps: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(block)):
        own = coefficients[unsigned(steps[row])]
        total = 0.0
        for column in range(block.shape[1]):
            total += block[row, column] * own[column]
        out[row] += total
