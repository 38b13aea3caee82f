"""How far off each forecast may be: the leaves' quantiles, calibrated on later data."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._forest.predict import predict_trees
from ..._forest.walk import Trees
from ..bands import band_count, band_of, by_step, neighbour_weights
from ..members.candidates import ZERO_SHARE
from ..members.inputs import Inputs
from .leaves import LEVELS, MIDDLE, error_unit, spread_features

# Student's t is assumed until errors say otherwise. Its rows are for 3 to 6 degrees of freedom, in
# units of the mean absolute value that it has at 6.
_FREEDOMS = np.arange(3, 7)
_STUDENT = special.stdtrit(_FREEDOMS[:, None], LEVELS) / 0.9186
_YOUNG = 4  # A series of no more values has too few errors to measure.
_SPARSE = (0.15, 0.4)  # The shares of zeros between which they turn from accidents into the rule.
_SKEW_SHARE = 0.7  # Of a leaf's mean less its median, which a few large errors can dominate.
_LARGEST_SKEW = 0.6  # In mean absolute errors. A lognormal of deviation one has about that.
_BAND_DECAY = 0.5
# With this many errors expected past a bound, their calibration counts half. The leaves have seen
# more, and of the final forest, so it takes many to overrule them. Without leaves, the
# baseline's own account of its errors is a mere starting point.
_ERRORS_BEYOND = 15
_ERRORS_BEYOND_WITHOUT_LEAVES = 1


class Offsets(NamedTuple):
    """What to add to the combined forecast of each row, in the units of y."""

    quantiles: np.ndarray  # (rows, LEVELS), or no columns if they were not asked for.
    mean: np.ndarray


@dataclass(frozen=True)
class Spread:
    trees: Trees | None  # Their leaves hold LEVELS of the scaled error, and its mean.
    columns: np.ndarray  # Those of the design that the trees read.
    leaf_share: float  # The trees' say. Student's t has the rest.
    factors: np.ndarray  # (steps 0 to the last measured, LEVELS), from later data.
    growth: float  # The power of the step by which errors go on growing, beyond the baseline's.
    relative_error: float  # A typical first error over the level, for a young series.

    def offsets(
        self, inputs: Inputs, centre: np.ndarray, counts: np.ndarray, quantiles: bool = True
    ) -> Offsets:
        """``centre`` is the combined forecast, and ``counts`` the values seen of each series."""
        share: np.ndarray = np.zeros(len(centre))
        leaves = np.zeros((len(centre), len(LEVELS) + 1))
        shift: np.ndarray = share
        mean: np.ndarray = share
        if self.trees is not None:
            share = self.leaf_share * (counts > _YOUNG)
            needed = slice(None) if quantiles else [MIDDLE, -1]
            trees = self.trees._replace(shares=np.ascontiguousarray(self.trees.shares[:, needed]))
            leaves[:, needed] = predict_trees(trees, spread_features(inputs, self.columns))
            leaves *= (share * error_unit(inputs, counts))[:, None]
            shift, mean = _median_and_mean(inputs, centre, leaves)
        factors = inputs.line.factors
        if not quantiles:
            return Offsets(np.empty((len(centre), 0)), mean * factors)
        steps = np.minimum(inputs.rows.steps, len(self.factors) - 1)
        widths = (1 - share[:, None]) * self._student(inputs, centre, counts)
        widths += leaves[:, :-1] - leaves[:, MIDDLE, None]
        widths *= self.factors[steps] * ((inputs.rows.steps / steps) ** self.growth)[:, None]
        return Offsets((widths + shift[:, None]) * factors[:, None], mean * factors)

    def _student(self, inputs: Inputs, centre: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Give the quantiles that the baseline alone expects, widened for what few values hide."""
        steps = inputs.rows.steps
        counts = np.maximum(counts, 1)
        # A young series borrows its error's share of the level from the others.
        borrowed = (counts <= _YOUNG) * self.relative_error * np.abs(centre) / counts
        widths = inputs.candidates.width + borrowed * np.sqrt(steps)
        # Few errors measure their own size badly, which is what Student's t allows for.
        freedoms = np.clip(counts // 3, _FREEDOMS[0], _FREEDOMS[-1])
        return _STUDENT[freedoms - _FREEDOMS[0]] * widths[:, None]


def sparseness(inputs: Inputs) -> np.ndarray:
    """Tell, from 0 to 1, how far each row's series is one of intermittent demand."""
    return np.interp(inputs.candidates.descriptors[:, ZERO_SHARE], _SPARSE, (0.0, 1.0))


def _median_and_mean(
    inputs: Inputs, centre: np.ndarray, leaves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give their distances from the centre, which is the median already unless zeros abound."""
    sparse = sparseness(inputs)
    median = leaves[:, MIDDLE]
    largest = _LARGEST_SKEW * inputs.candidates.width
    skew = np.clip(leaves[:, -1] - median, -largest, largest)
    # Among many zeros the smoothers forecast a mean too, and two estimates beat one.
    sparse_mean = (leaves[:, -1] + inputs.projection.forecast - centre) / 2
    return sparse * median, sparse * sparse_mean + (1 - sparse) * _SKEW_SHARE * skew


def calibrated(
    spread: Spread,
    errors: np.ndarray,
    quantiles: np.ndarray,
    steps: np.ndarray,
    evidence: np.ndarray,
) -> Spread:
    """Stretch each central interval until it covers the later errors as often as it should.

    ``errors`` and ``quantiles``, (rows, LEVELS), are measured from the median.
    """
    if not len(errors):
        return spread
    horizon = len(spread.factors) - 1
    count = band_count(horizon)
    sharing = neighbour_weights(count, _BAND_DECAY)[:, band_of(steps)] * evidence
    worth = sharing.sum(axis=1)
    logs = np.zeros((count, len(LEVELS)))
    for lower in range(MIDDLE):
        sides = np.where(errors < 0, quantiles[:, lower], quantiles[:, -1 - lower])
        ratios = np.abs(errors) / np.maximum(np.abs(sides), 1e-3 * np.abs(errors) + 1e-300)
        order = np.argsort(ratios)
        coverage = 1 - 2 * LEVELS[lower]
        # As in conformal prediction, the rank counts one error more than were seen.
        needed = np.minimum(coverage * (worth + 1), worth * (1 + coverage) / 2)
        ranks = (np.cumsum(sharing[:, order], axis=1) < needed[:, None]).sum(axis=1)
        found = np.log(ratios[order][np.minimum(ranks, len(order) - 1)].clip(0.1, 10))
        beyond = worth * LEVELS[lower]
        doubt = _ERRORS_BEYOND if spread.trees is not None else _ERRORS_BEYOND_WITHOUT_LEAVES
        logs[:, lower] = logs[:, -1 - lower] = found * beyond / (beyond + doubt)
    return replace(spread, factors=(spread.factors * np.exp(by_step(logs, horizon))).round(6))
