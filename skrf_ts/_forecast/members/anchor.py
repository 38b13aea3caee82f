"""The direct forest's anchor: a ridge blend of the candidates, fitted to absolute error."""

import numpy as np

from ..bands import band_count, band_of, by_step, neighbour_weights

_ROUNDS = 3
_PRIOR_DEVIATION = 0.08  # Of a coefficient. A blend of a few candidates has weights of this size.
_BAND_DECAY = 0.4
ARD = 0.5
_SMOOTHING = 0.4  # Below this share of the typical miss the loss is squared.


def fit_anchor(
    deviations: np.ndarray, target: np.ndarray, steps: np.ndarray, weights: np.ndarray, horizon: int
) -> np.ndarray:
    """Give the coefficients, (steps 0 to horizon, candidates). They shrink to the baseline.

    A weight of one stands for an independent error.
    """
    count = band_count(horizon)
    bands = band_of(steps)
    groups = [np.flatnonzero(bands == band) for band in range(count)]
    blocks = [(deviations[rows], target[rows], weights[rows]) for rows in groups]
    sharing = neighbour_weights(count, _BAND_DECAY)
    size = deviations.shape[1]
    coefficients = np.zeros((count, size))
    grams = np.empty((count, size, size))
    moments = np.empty((count, size))
    precisions = np.full((count, size), _PRIOR_DEVIATION**-2)
    for _ in range(_ROUNDS):
        for band, (X, y, weight) in enumerate(blocks):
            misses = np.abs(y - X @ coefficients[band])
            typical = np.minimum(misses, 4).sum() / max(len(y), 1) + 1e-3
            # Least squares with these weights is the likelihood of Laplace's law.
            roots = np.sqrt(weight / typical / np.maximum(misses, _SMOOTHING * typical))
            weighted = X * roots[:, None]
            grams[band] = weighted.T @ weighted
            moments[band] = (y * roots) @ weighted
        shared = np.tensordot(sharing, grams, 1) + np.eye(size) * precisions[:, None]
        if not ARD:
            coefficients = np.linalg.solve(shared, (sharing @ moments)[..., None])[..., 0]
            continue
        inverses = np.linalg.inv(shared)
        coefficients = np.matvec(inverses, sharing @ moments)
        k = neighbour_weights(count, 0.6)
        k /= k.sum(1, keepdims=True)
        determined = 1 - precisions * inverses.diagonal(axis1=1, axis2=2)
        precisions = (ARD + k @ determined) / (ARD * _PRIOR_DEVIATION**2 + k @ coefficients**2)
    return by_step(coefficients, horizon).round(6)
