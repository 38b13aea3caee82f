"""A forecast with its distribution."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned
from scipy import special

from ..._jit import floats, kernel
from ..._scalars import larger, smaller
from .leaves import LEVELS

_SCORES = special.ndtri(LEVELS)
_SEGMENTS = len(LEVELS) - 1
_TAIL_CURVATURE = 0.35  # Past the last level, quantiles bend outwards as those of Student's t do.


class Forecast(NamedTuple):
    """Steps 1 to a horizon of some series."""

    mean: np.ndarray  # (series, horizon)
    knots: np.ndarray  # (series, horizon, LEVELS): quantiles, before any floor or rounding.
    floors: np.ndarray  # For each series.
    is_count: np.ndarray  # For each series.

    def points(self, point: str) -> np.ndarray:
        if point == "median":
            return self.quantiles([0.5])[..., 0]
        return np.maximum(self.mean, self.floors[:, None])

    def quantiles(self, levels: list[float]) -> np.ndarray:
        """Return (series, horizon, levels)."""
        scores = special.ndtri(levels)
        return self.at_scores(np.broadcast_to(scores, (*self.mean.shape, len(scores))))

    def at_scores(self, scores: np.ndarray) -> np.ndarray:
        """Turn standard normal scores, (series, horizon, any), into values."""
        values = np.array(scores, float, order="C")
        _to_values(floats(self.knots), self.floors, self.is_count, np.empty((2, _SEGMENTS)), values)
        return values


@kernel()
def _to_values(
    knots: np.ndarray, floors: np.ndarray, is_count: np.ndarray, lines: np.ndarray, out: np.ndarray
) -> None:
    """Replace each score by its value on the lines between the knots, floored and rounded."""
    slopes = lines[0]
    intercepts = lines[1]
    for series in range(len(out)):
        floor = floors[series]
        is_rounded = is_count[series]
        for step in range(out.shape[1]):
            own = knots[series, step]
            for k in range(_SEGMENTS):
                slopes[k] = (own[k + 1] - own[k]) / (_SCORES[k + 1] - _SCORES[k])
                intercepts[k] = own[k] - slopes[k] * _SCORES[k]
            values = out[series, step]
            for i in range(len(values)):
                beyond = larger(abs(values[i]) - _SCORES[_SEGMENTS], 0.0)
                score = values[i] + np.copysign(_TAIL_CURVATURE * beyond * beyond, values[i])
                segment = 0
                for k in range(1, _SEGMENTS):
                    segment += score > _SCORES[k]
                value = slopes[unsigned(segment)] * score + intercepts[unsigned(segment)]
                # Rounding could take it past a knot, and so past the next line's values.
                value = larger(value, own[unsigned(segment)]) if segment else value
                value = (
                    smaller(value, own[unsigned(segment + 1)]) if segment < _SEGMENTS - 1 else value
                )
                value = larger(value, floor)
                values[i] = np.rint(value) if is_rounded else value


def normal_scores(errors: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Place errors in their distributions, roughly. Both are measured from the median."""
    sides = np.where(errors < 0, -quantiles[:, 1], quantiles[:, -2])
    return (_SCORES[-2] * errors / np.maximum(sides, 1e-300)).clip(-3.5, 3.5)
