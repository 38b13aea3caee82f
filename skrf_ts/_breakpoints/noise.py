"""What the residuals say about the noise."""

from typing import Any

import numpy as np

from .pieces import Fit, Sample


def residual_path(sample: Sample, fit: Fit) -> np.ndarray:
    """Return the mean residual at each distinct x, so that the order of ties has no effect."""
    if len(sample.cuts) == len(sample.x) - 1:
        return fit.residuals
    starts = np.append(0, sample.cuts)
    return np.add.reduceat(fit.residuals, starts) / np.diff(starts, append=len(sample.x))


def _lag_one(sample: Sample, fit: Fit) -> float:
    path = residual_path(sample, fit)
    total = path @ path
    return float(path[1:] @ path[:-1] / total) if total > sample.rounding else -1.0


def persistence(sample: Sample, fit: Fit) -> float:
    """Estimate the noise's lag-one autocorrelation, between 0 and 1."""
    seen, n = _lag_one(sample, fit), len(sample.cuts) + 1
    # Each parameter soaks up some slow variation, which biases the residuals' own figure down.
    bias = (fit.curve.n_parameters * (1 + seen) + 2 * seen) / n
    return float(np.clip(seen + bias, 0, 1 - 1 / (n + 1)))


def wanders(sample: Sample, fit: Fit) -> bool:
    """Tell whether the noise may have an autocorrelation above one half.

    The curve is then a description of the series, and not its law.
    """
    # Searching for a break whitens residuals by about a standard error of their autocorrelation.
    doubt = len(fit.curve.pieces) / np.sqrt(len(sample.cuts) + 1)
    return fit.sse > sample.rounding and persistence(sample, fit) + doubt > 0.5


def inflation(rho: Any) -> Any:
    """Return how many points of AR(1) noise are worth one independent point."""
    return (1 + rho) / (1 - rho)


def could_be_a_walk(sample: Sample, fit: Fit) -> bool:
    """Tell whether the residuals are autocorrelated, and no less so than a random walk's."""
    n = len(sample.cuts) + 1
    # The 5% points of Dickey and Fuller's n (1 - rho) are 14 about a mean and 21 about a line.
    # The rule carries that on to more parameters.
    critical = 7 * (1 + sum(fit.curve.degrees) + len(fit.curve.pieces) + len(fit.curve.knots))
    return persistence(sample, fit) > 2 / np.sqrt(n) and n * (1 - _lag_one(sample, fit)) < critical
