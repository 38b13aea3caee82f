"""Move one break at a time to its best place, given the others.

Joined pieces interact only through the value at their knot. So everything on one side of a knot
acts as a single weighted observation there, and each move is exact and linear in the rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .costs import scan_prefixes
from .pieces import Sample

# Relative gains in error at which a search stops: to compare placements, and for the answer.
ROUGH, _FINE = 1e-4, 1e-13
_MAX_SWEEPS = 100


class _Side(NamedTuple):
    """The pieces beyond a knot: their error, and the value that they want at it."""

    x: float
    sse: float = 0.0
    value: float = 0.0
    weight: float = 0.0


class Profile(NamedTuple):
    """The least error with a break in each gap ``(low, high]``, and the x that attains it."""

    low: np.ndarray
    high: np.ndarray
    knots: np.ndarray
    sse: np.ndarray
    # For joined pieces: the error of separate ones, then their jump and its variance at each end.
    parts: tuple[np.ndarray, ...] = ()

    def subdivided(self, gaps: slice, n_cells: int) -> "Profile":
        """Cut some gaps of a joined profile into about ``n_cells``, with a knot amid each."""

        def between(low: np.ndarray, high: np.ndarray, shares: np.ndarray) -> np.ndarray:
            return (low[gaps, None] + (high - low)[gaps, None] * shares).ravel()

        edges = np.linspace(0, 1, n_cells // len(self.low[gaps]) + 2)
        middles = (edges[:-1] + edges[1:]) / 2
        low, high, knots = (
            between(self.low, self.high, at) for at in (edges[:-1], edges[1:], middles)
        )
        jump, variance = (between(self.parts[i], self.parts[i + 1], middles) for i in (1, 3))
        sse = self.parts[0][gaps].repeat(len(middles)) + jump**2 / variance
        return Profile(low, high, knots, sse)


@dataclass(frozen=True)
class Refiner:
    """Local search among the breaks of pieces with given degrees."""

    sample: Sample
    degrees: Sequence[int]
    min_size: int
    joined: bool

    def profiles(self, knots: np.ndarray) -> Iterator[Profile]:
        """Yield each break's profile, from the left. The caller may move a break once seen."""
        lefts, rights = self._sides(knots, 1), list(self._sides(knots, -1))[::-1]
        for k in range(len(knots)):
            bounds = self.sample.bounds(knots)
            run = bounds[k], bounds[k + 2]
            yield self._profile(run, next(lefts), rights[k], self.degrees[k : k + 2])

    def settle(self, knots: np.ndarray, tolerance: float = _FINE) -> tuple[np.ndarray, float]:
        """Move breaks until none gains. Return them with their error."""
        knots, sse = knots.copy(), np.inf
        for _ in range(_MAX_SWEEPS):
            before, start = sse, knots.copy()
            for k, profile in enumerate(self.profiles(knots)):
                # Among exact fits, the earliest: rounding should not decide.
                best = np.argmax(profile.sse <= profile.sse.min() + self.sample.rounding)
                knots[k], sse = profile.knots[best], float(profile.sse[best])
            if len(knots) == 1 or (knots == start).all() or before - sse <= tolerance * sse:
                break
        return knots, sse

    def relocate(self, knots: np.ndarray) -> np.ndarray:
        """Escape local optima by moving breaks past their neighbours. Degrees must be equal."""
        knots, sse = self.settle(knots, ROUGH)
        k = failures = 0
        while len(knots) > 1 and failures < len(knots):
            failures += 1
            for start in self._insertions(np.delete(knots, k), avoid=k):
                moved, error = self.settle(start, ROUGH)
                if error < sse * (1 - ROUGH / 100) - self.sample.rounding:
                    knots, sse, failures = moved, error, 0
            k = (k + 1) % len(knots)
        return knots

    def _insertions(self, knots: np.ndarray, avoid: int) -> list[np.ndarray]:
        """Add a break in the two most promising segments, other than ``avoid``."""
        fewer = replace(self, degrees=self.degrees[1:])
        lefts = fewer._sides(knots, 1, to_end=True)
        rights = list(fewer._sides(knots, -1, to_end=True))[::-1]
        bounds, options = self.sample.bounds(knots), []
        for s, (left, right) in enumerate(zip(lefts, rights, strict=True)):
            if s != avoid:
                profile = self._profile((bounds[s], bounds[s + 1]), left, right, self.degrees[:2])
                if len(profile.sse):
                    options.append((profile.sse.min(), s, profile.knots[profile.sse.argmin()]))
        return [np.insert(knots, s, knot) for _, s, knot in sorted(options)[:2]]

    def _sides(self, knots: np.ndarray, step: int, to_end: bool = False) -> Iterator[_Side]:
        """Yield what lies behind each segment, walking right (``step`` 1) or left (-1)."""
        side = _Side(self.sample.x[0 if step > 0 else -1])
        yield side
        for s in range(len(knots) + 1)[::step][: len(knots) - 1 + to_end]:
            bounds, knot = self.sample.bounds(knots), knots[s if step > 0 else s - 1]
            end = self._scan((bounds[s], bounds[s + 1]), step, side, self.degrees[s], knot)[:, -1]
            side = _Side(knot, end[0], end[3], 1 / end[4]) if self.joined else _Side(knot, end[0])
            yield side

    def _scan(
        self, run: tuple[int, int], step: int, behind: _Side, degree: int, end: float
    ) -> np.ndarray:
        rows = slice(*run)
        x, y, z = (column[rows][::step] for column in self.sample[:3])
        origin = behind.x if behind.weight else x[0]
        u = (np.append(x, end) - origin) / (end - origin or 1.0)
        width = degree + z.shape[1] + 2
        terms = np.ones((len(u), width))
        for power in range(degree):
            terms[:, power + 1] = terms[:, power] * u
        terms[:-1, degree + 1 : -1], terms[:-1, -1] = z, y
        factor = np.zeros((width, width + 1))
        factor[0, 0], factor[0, -2], factor[-1, -2] = behind.weight, behind.value, behind.sse
        out = np.empty((5 if self.joined else 1, len(x)))
        scan_prefixes(terms, degree, factor, np.empty(width), out)
        return out

    def _profile(
        self, run: tuple[int, int], left: _Side, right: _Side, degrees: Sequence[int]
    ) -> Profile:
        (start, stop), x, cuts = run, self.sample.x, self.sample.cuts
        cuts = cuts[
            slice(*np.searchsorted(cuts, [start + self.min_size, stop - self.min_size + 1]))
        ]
        before = self._scan(run, 1, left, degrees[0], right.x).take(cuts - start - 1, axis=1)
        after = self._scan(run, -1, right, degrees[1], left.x).take(stop - cuts - 1, axis=1)
        low, high, sse = x[cuts - 1], x[cuts], before[0] + after[0]
        if not self.joined or not len(cuts):
            return Profile(low, high, high, sse)
        # Hudson (1966): two lines join best where they cross in the gap, or else at one end of it.
        jump_low, jump_high = before[1] - after[3], before[3] - after[1]
        variance_low, variance_high = before[2] + after[4], before[4] + after[2]
        price, knots = jump_high**2 / variance_high, high.copy()
        # Each gap's low end is the high end of the one before, except for the first.
        if (first := jump_low[0] ** 2 / variance_low[0]) < price[0]:
            price[0], knots[0] = first, low[0]
        cross = np.flatnonzero(jump_low * jump_high < 0)
        share = jump_low[cross] / (jump_low[cross] - jump_high[cross])
        price[cross], knots[cross] = 0.0, low[cross] + share * (high[cross] - low[cross])
        # A knot at the very low end would take that row into the next segment.
        inside = np.append(0, cross)
        knots[inside] = knots[inside].clip(np.nextafter(low[inside], np.inf), high[inside])
        parts = (sse, jump_low, jump_high, variance_low, variance_high)
        return Profile(low, high, knots, sse + price, parts)
