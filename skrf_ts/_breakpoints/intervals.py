"""Ranges for the breaks, for new observations and for the x at which a value is reached."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri, stdtr, stdtrit

from .noise import could_be_a_walk, inflation, persistence, residual_path
from .pieces import Curve, Fit, Sample, fit_curve
from .refine import Profile, Refiner

_N_PLACEMENTS = 32
_N_CELLS = 2_000
# A segment's noise is its own, drawn towards the whole series' as if by this many points.
_POOLED_POINTS = 10
# How far past the data a bound is looked for, in lengths of the data.
_REACH = np.append(0, np.geomspace(1e-6, 1e6, 600))


@dataclass
class Uncertainty:
    """How far a fitted curve can be trusted. ``min_size`` is ``None`` if its breaks were given."""

    sample: Sample
    curve: Curve
    min_size: int | None

    def __post_init__(self) -> None:
        sample, curve = self.sample, self.curve
        fit = self.fit = self._refit(curve.knots)
        self.inflation = inflation(persistence(sample, fit))
        runs = [slice(*run) for run in pairwise(sample.bounds(curve.knots))]
        errors = np.array([fit.residuals[run] @ fit.residuals[run] for run in runs])
        dofs = np.array([max(np.sum(1 - fit.leverage[run]), 0) for run in runs]) + _POOLED_POINTS
        pooled = (fit.sse + sample.rounding) / max(fit.dof, 1)
        self.variances = (errors + _POOLED_POINTS * pooled) / dofs
        self.dofs = np.minimum(dofs, max(fit.dof, 1))

    def _refit(self, knots: np.ndarray) -> Fit:
        return fit_curve(self.sample, knots, self.curve.degrees, self.curve.joined)

    @cached_property
    def _chances(self) -> list[tuple[Profile, np.ndarray]]:
        """For each break, the running total of its probability over the gaps, from 0 to 1."""
        if self.min_size is None or not len(self.curve.knots):
            return []
        refiner = Refiner(self.sample, self.curve.degrees, self.min_size, self.curve.joined)
        chances = []
        for k, profile in enumerate(refiner.profiles(self.curve.knots)):
            if self.curve.joined:  # A sharp bend is placed more finely than x is spaced.
                near = np.flatnonzero(self._likelihood(k, profile) > 1e-9)
                profile = profile.subdivided(slice(near[0], near[-1] + 1), _N_CELLS)
            weights = self._likelihood(k, profile) * (profile.high - profile.low)
            total = np.append(0, np.cumsum(weights))
            chances.append((profile, total / total[-1]))
        return chances

    def _likelihood(self, k: int, profile: Profile) -> np.ndarray:
        """Return the likelihood of each place for break k, relative to the best."""
        variance, dof = self.variances[k : k + 2].mean(), self.dofs[k : k + 2].sum()
        excess = (profile.sse - profile.sse.min()) / (variance * self.inflation)
        return (1 + excess / dof) ** (-dof / 2)

    @cached_property
    def _alternatives(self) -> list[Curve]:
        """Refit the curve with its breaks at evenly spaced quantiles of their probabilities."""
        if not self._chances:
            return [self.curve]
        levels = (np.arange(_N_PLACEMENTS) + 0.5) / _N_PLACEMENTS
        # An odd stride shuffles the levels, so that neighbouring breaks do not move in step.
        order = np.arange(_N_PLACEMENTS)
        columns = [
            profile.knots[np.searchsorted(total, levels[order * 13 ** (k % 8) % len(order)]) - 1]
            for k, (profile, total) in enumerate(self._chances)
        ]
        placements, which = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
        curves = [
            self._refit(knots).curve if self._has_room(knots) else self.curve
            for knots in placements
        ]
        return [curves[i] for i in which.ravel()]

    def _has_room(self, knots: np.ndarray) -> bool:
        return int(np.diff(self.sample.bounds(knots)).min()) >= (self.min_size or 1)

    def breaks(self, coverage: float) -> np.ndarray:
        """Return the shortest range that holds each break with this probability."""
        ranges = np.column_stack([self.curve.knots] * 2)
        for k, (profile, total) in enumerate(self._chances):
            edges = np.append(profile.low[0], profile.high)
            ends = np.flatnonzero(total >= coverage)
            lows = np.interp(total[ends] - coverage, total, edges)
            best = np.argmin(edges[ends] - lows)
            # With several peaks that range can omit a place that no likelihood-ratio test rejects.
            likely = profile.knots[
                self._likelihood(k, profile) >= np.exp(-chdtri(1, 1 - coverage) / 2)
            ]
            points = [lows[best], edges[ends[best]], self.curve.knots[k], likely[0], likely[-1]]
            ranges[k] = min(points), max(points)
        return ranges

    @cached_property
    def _walk(self) -> tuple[float, float, float]:
        """Return the variance that a random walk adds, as a quadratic in the distance ahead."""
        if not could_be_a_walk(self.sample, self.fit):
            return 0.0, 0.0, 0.0
        path, x = residual_path(self.sample, self.fit), self.sample.x
        rate = np.square(np.diff(path)).sum() / (x[-1] - x[0])
        # A walk goes on from its last point, not from the curve; its drift is an estimate too.
        return path[-1] ** 2, rate, rate / np.ptp(self.curve.pieces[-1].domain)

    def _walk_variance(self, x: np.ndarray) -> np.ndarray:
        beyond = np.maximum(x - self.sample.x[-1], self.sample.x[0] - x)
        return np.where(beyond > 0, np.polyval(self._walk[::-1], beyond), 0.0)

    def half_widths(self, x: np.ndarray, z: np.ndarray, coverages: list[float]) -> np.ndarray:
        """Return how far new observations may lie from the curve, one column a coverage."""
        if self.fit.dof < 1:
            return np.full((len(x), len(coverages)), np.inf)
        centre, variance = self.curve.at(x, z)[0], self._walk_variance(x)
        for curve in self._alternatives:
            value, leverage = curve.at(x, z)
            noise = self.variances[curve.segment_of(x)] * (1 + self.inflation * leverage)
            variance += (noise + (value - centre) ** 2) / len(self._alternatives)
        quantiles = stdtrit(self.dofs[:, None], (1 + np.array(coverages)) / 2)
        return np.sqrt(variance)[:, None] * quantiles[self.curve.segment_of(x)]

    def crossing(
        self, level: float, z: np.ndarray, estimate: float, coverage: float
    ) -> tuple[float, float]:
        """Return where the curve has probably not, and probably has, reached the level."""
        first, last = self.sample.x[[0, -1]]
        if self.fit.dof < 1:
            return last, np.inf
        grid = np.union1d(last + (last - first) * _REACH, estimate)
        now, after = self.curve.pieces[-1].at(np.array([last, 2 * estimate - last]), z)[0]
        sign = np.sign(level - now) or np.sign(after - now) or 1.0

        def reached(x: np.ndarray) -> np.ndarray:
            fits = np.array([curve.pieces[-1].at(x, z) for curve in self._alternatives])
            variance = self.variances[-1] * self.inflation * fits[:, 1] + self._walk_variance(x)
            return stdtr(self.dofs[-1], sign * (fits[:, 0] - level) / np.sqrt(variance)).mean(
                axis=0
            )

        def first_at(chance: float) -> float:
            passed = np.flatnonzero(chances >= chance)
            if not len(passed) or passed[0] == 0:
                return last if len(passed) else np.inf
            low, high = grid[passed[0] - 1 : passed[0] + 1]
            return brentq(
                lambda x: reached(np.array([x]))[0] - chance, low, high, xtol=1e-9 * (high - low)
            )

        chances = reached(grid)
        lower, upper = first_at((1 - coverage) / 2), first_at((1 + coverage) / 2)
        return min(lower, estimate), max(upper, estimate)
