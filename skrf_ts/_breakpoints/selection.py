"""Choose the number of breaks and each segment's degree.

Each degree gets as many breaks as are both large and significant. The degrees' winners then
compete, and last each segment takes the degree that it needs.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import ceil, log
from typing import NamedTuple

import numpy as np

from .noise import inflation, persistence, wanders
from .pieces import Fit, Sample, fit_curve, fit_piece
from .refine import ROUGH, Refiner
from .search import Partition, best_partitions, finish, tightest_cuts

MAX_AUTO_BREAKS = 20
# A break is large if it would pay for itself, by BIC, in a sketch of this many points.
_SKETCH = 25
# Wandering residuals under a tenth of the series' spread do not show on a chart.
_INVISIBLE = 0.1**2
# Noise is taken to be at most this persistent. What persists more is described with breaks.
_MAX_PERSISTENCE = 0.7
# The Wald statistic that a break must earn: for its free position, and for each coefficient.
_POSITION_PRICE, _COEFFICIENT_PRICE = 10.0, 4.0
_MAX_CURVED, _MAX_SINGLE, _MAX_EXACT = 2, 3, 10
_NO_KNOTS = np.empty(0)


class Candidate(NamedTuple):
    """One row of ``selection_``."""

    degree: int
    n_breakpoints: int
    sse: float
    score: float
    significance: float


@dataclass
class Selector:
    """One fit's choices. A degree or a count of ``None`` is to be chosen."""

    sample: Sample
    degree: int | None
    count: int | None
    min_size: int
    joined: bool
    candidates: list[Candidate] = field(default_factory=list)
    chosen: tuple[int, int] = (0, 0)
    partitions: dict[int, list[Partition]] = field(default_factory=dict)

    def search(self) -> Fit:
        """Find the breaks, and fit the curve."""
        if self.degree is not None:
            degree, fit = self.degree, self._best_of_degree(self.degree)
        else:
            degree, fit = self._best_degree()
        self.chosen = degree, len(fit.curve.knots)
        if self.count is None:
            knots = finish(self.sample, fit.curve.knots, degree, self.size(degree), self.joined)
            fit = fit if knots is fit.curve.knots else self._fit(knots, degree)
        if self.degree is not None:
            return fit
        knots, degrees = fit.curve.knots, self._segment_degrees(fit)
        if degrees == fit.curve.degrees:
            return fit
        if len(knots) and (self.joined or not wanders(self.sample, fit)):
            knots = Refiner(self.sample, degrees, self.size(degree), self.joined).settle(knots)[0]
        return fit_curve(self.sample, knots, degrees, self.joined)

    def given(self, knots: np.ndarray) -> Fit:
        """Fit the curve with these breaks."""
        degree = _MAX_CURVED if self.degree is None else self.degree
        fit = self._fit(knots, degree)
        if self.degree is None:
            fit = fit_curve(self.sample, knots, self._segment_degrees(fit), self.joined)
        self.chosen = max(fit.curve.degrees), len(knots)
        self._record(self.chosen[0], len(knots), fit.sse)
        return fit

    def size(self, degree: int) -> int:
        """Return the fewest rows in a segment. A break that is chosen needs some to spare."""
        spare = 0 if self.count is not None else 2 + self.sample.z.shape[1]
        return max(self.min_size, degree + 1 + spare)

    def _fit(self, knots: np.ndarray, degree: int) -> Fit:
        return fit_curve(self.sample, knots, [degree] * (len(knots) + 1), self.joined)

    def _n_parameters(self, degree: int, count: int) -> int:
        return (count + 1) * (degree + 1 + self.sample.z.shape[1]) + count * (not self.joined)

    def _affords(self, degree: int, count: int) -> bool:
        return 2 * self._n_parameters(degree, count) <= len(self.sample.x)

    def _score(self, degree: int, count: int, sse: float) -> float:
        """Return the BIC of a sketch of the series."""
        n, size = len(self.sample.x), self._n_parameters(degree, count)
        points = min(n, _SKETCH)
        return points * log((sse + self.sample.rounding) / n) + size * log(points)

    def _record(self, degree: int, count: int, sse: float, significance: float = np.nan) -> None:
        score = self._score(degree, count, sse)
        self.candidates.append(Candidate(degree, count, sse, score, significance))

    def _best_of_degree(self, degree: int) -> Fit:
        if self.count is None:
            return self._choose_count(degree)
        knots = _NO_KNOTS
        if self.count:
            size = self.size(degree)
            knots = best_partitions(self.sample, degree, size, self.count, self.joined)[-1].knots
            knots = finish(self.sample, knots, degree, size, self.joined)
        fit = self._fit(knots, degree)
        self._record(degree, self.count, fit.sse)
        return fit

    def _choose_count(self, degree: int) -> Fit:
        """Go through the counts in order, keeping each that clearly beats the last one kept."""
        sample, size, kept = self.sample, self.size(degree), self._fit(_NO_KNOTS, degree)
        self._record(degree, 0, kept.sse)
        if kept.sse <= sample.rounding or (self.joined and degree == 0):
            return kept
        if not tightest_cuts(sample, size, 1):
            return kept
        self.partitions[degree] = best_partitions(
            sample, degree, size, MAX_AUTO_BREAKS, self.joined
        )
        for knots, sse in self.partitions[degree][1:]:
            count, n_kept, significance = len(knots), len(kept.curve.knots), np.nan
            if not self._affords(degree, count):
                break
            # Joining and the allowance for wandering only lower a gain, so most counts end here.
            if self._score(degree, count, sse) < self._score(degree, n_kept, kept.sse):
                fit = self._fit_partition(degree, count)
                sse, significance, blur = fit.sse, self._significance(kept, fit), self._blur(fit)
                bar = self._score(degree, n_kept, kept.sse + blur)
                if significance > 1 and self._score(degree, count, sse + blur) < bar:
                    kept = fit
            self._record(degree, count, sse, significance)
        return kept

    def _fit_partition(self, degree: int, count: int) -> Fit:
        knots = self.partitions[degree][count].knots
        if self.joined:
            refiner = Refiner(self.sample, [degree] * (count + 1), self.size(degree), True)
            knots = refiner.settle(knots, ROUGH)[0]
        return self._fit(knots, degree)

    @cached_property
    def _variation(self) -> float:
        return self._fit(_NO_KNOTS, 0).sse

    def _blur(self, fit: Fit) -> float:
        """Return the error too small to count. A fit that leaves white noise is taken as exact."""
        return _INVISIBLE * self._variation if wanders(self.sample, fit) else 0.0

    def _significance(self, simple: Fit, rich: Fit) -> float:
        """Return the Wald statistic of the added breaks, over what they must earn."""
        # The noise is measured where the fits differ, by leave-one-out residuals. An outlier or
        # a noisy stretch then counts against the break that was placed to absorb it.
        change = np.square(simple.residuals - rich.residuals)
        left_out = np.square(rich.residuals / np.maximum(1 - rich.leverage, 1e-6))
        local = change @ left_out / (change.sum() + self.sample.rounding)
        variance = max(local, (rich.sse + self.sample.rounding) / rich.dof)
        # One standard error is added: false breaks are found where persistence is underestimated.
        rho = min(persistence(self.sample, rich) + len(change) ** -0.5, _MAX_PERSISTENCE)
        wald = (simple.sse - rich.sse) / (variance * inflation(rho))
        breaks = len(rich.curve.knots) - len(simple.curve.knots)
        coefficients = max(rich.curve.n_coefficients - simple.curve.n_coefficients, 0)
        return float(wald / (_POSITION_PRICE * breaks + _COEFFICIENT_PRICE * coefficients))

    def _best_degree(self) -> tuple[int, Fit]:
        sample, n, count = self.sample, len(self.sample.x), self.count or 0
        lowest = int(self.joined and count > 0)
        if not count and (exact := self._exact_polynomial()):
            return exact
        fits = {lowest: self._best_of_degree(lowest)}
        for degree in range(lowest + 1, _MAX_CURVED + 1):
            room = len(tightest_cuts(sample, self.size(degree), count)) == count
            if room and self._n_parameters(degree, count) < n - 1:
                fits[degree] = self._best_of_degree(degree)
        if not count and 3 * self._n_parameters(_MAX_SINGLE, 0) <= n:
            fits[_MAX_SINGLE] = self._fit(_NO_KNOTS, _MAX_SINGLE)
            self._record(_MAX_SINGLE, 0, fits[_MAX_SINGLE].sse)
        degree, fit = self._compare(list(fits.items()))
        # Breaks that straight pieces have shown to be there may be better placed by curved ones.
        if degree >= _MAX_CURVED:
            return degree, fit
        counts = range(len(self.partitions.get(_MAX_CURVED, [])))[1 : len(fit.curve.knots) + 1]
        curved = [
            (_MAX_CURVED, self._fit_partition(_MAX_CURVED, k))
            for k in counts
            if self._affords(_MAX_CURVED, k)
        ]
        return self._compare([(degree, fit), *curved])

    def _compare(self, entries: list[tuple[int, Fit]]) -> tuple[int, Fit]:
        """Pick among fits of different degrees, by BIC on the number of independent points."""
        n, rho = len(self.sample.x), min(persistence(self.sample, fit) for _, fit in entries)
        points, scores = max(n / inflation(rho), min(n, _SKETCH)), []
        blur = min(self._blur(fit) for _, fit in entries) + self.sample.rounding
        for degree, fit in entries:
            n_breaks = len(fit.curve.knots)
            # A break is the best of many positions, so it costs more than a coefficient.
            # A cubic can mimic a bend and then extrapolates wildly, so it costs as much as one.
            size = fit.curve.n_parameters + n_breaks / 2 + 1.5 * (degree > _MAX_CURVED)
            # Where pieces only approximate the series, curved ones would bend through its corners.
            barred = degree + (n_breaks > 0) > _MAX_CURVED and wanders(self.sample, fit)
            scores.append(np.inf if barred else points * log(fit.sse + blur) + size * log(points))
        return entries[np.argmin(scores)]

    def _exact_polynomial(self) -> tuple[int, Fit] | None:
        """Return the lowest polynomial that passes through every point, if there is one."""
        sample = self.sample
        n_points = len(sample.cuts) + 1 - sample.z.shape[1]
        # Any symmetric series lies on a polynomial with a point to spare, so high ones need more.
        most = min(_MAX_EXACT, n_points - 2, max(_MAX_CURVED, n_points // 2 - 1))
        if most < 0 or self._fit(_NO_KNOTS, most).sse > sample.rounding:
            return None
        fits = ((degree, self._fit(_NO_KNOTS, degree)) for degree in range(most + 1))
        degree, fit = next(pair for pair in fits if pair[1].sse <= sample.rounding)
        self._record(degree, 0, fit.sse)
        return degree, fit

    def _segment_degrees(self, fit: Fit) -> list[int]:
        """Give each segment its degree by BIC. The last must also prove it on later points."""
        sample, curve = self.sample, fit.curve
        lowest, dependence = int(self.joined and len(curve.knots) > 0), persistence(sample, fit)
        runs, degrees = list(pairwise(sample.bounds(curve.knots))), []
        for (start, stop), current in zip(runs, curve.degrees, strict=True):
            spare = stop - start - sample.z.shape[1] - 2
            highest = max(lowest, min(max(current, min(_MAX_CURVED, spare - 2)), spare))
            options = np.arange(lowest, highest + 1)
            errors = np.array(
                [np.square(_errors(sample, start, stop, d, start, stop)).sum() for d in options]
            )
            noise = max(errors[-1] / max(spare + 1 - highest, 1), fit.sse / max(fit.dof, 1))
            # Terms that the search relied on are judged as its breaks were; new ones in full.
            rho = np.where(options <= current, min(dependence, _MAX_PERSISTENCE), dependence)
            prices = noise * inflation(rho) * log(len(sample.x)) + sample.rounding
            degrees.append(int(options[np.argmin(errors + prices.cumsum())]))
        if fit.sse > sample.rounding:
            degrees[-1] = _degree_that_forecasts(sample, *runs[-1], lowest, degrees[-1])
        return degrees


def _errors(
    sample: Sample, start: int, stop: int, degree: int, first: int, last: int
) -> np.ndarray:
    """Fit the rows from start to stop, and return the errors on those from first to last."""
    piece, rows = fit_piece(sample, start, stop, int(degree))[0], slice(first, last)
    return sample.y[rows] - piece.terms(sample.x[rows], sample.z[rows]) @ piece.coef


def _degree_that_forecasts(sample: Sample, start: int, stop: int, lowest: int, degree: int) -> int:
    """Lower the degree while that forecasts the segment's last third clearly better."""
    rows = [start + ceil((stop - start) * share) for share in (6 / 9, 7 / 9, 8 / 9)]
    origins = sample.bounds(sample.x[[row for row in rows if row < stop]])[1:-1]
    origins = sorted({row for row in origins if row - start > degree + sample.z.shape[1]})
    if degree == lowest or len(origins) < 2:
        return degree

    def losses(d: int) -> np.ndarray:
        return np.concatenate([_errors(sample, start, o, d, o, stop) for o in origins]) ** 2

    current = losses(degree)
    for lower in range(degree - 1, lowest - 1, -1):
        gain = current - (simpler := losses(lower))
        if gain.mean() > gain.std() / np.sqrt(stop - origins[0]):
            degree, current = lower, simpler
    return degree
