"""The forest's features, for training rows and for the steps of a forecast."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._features.calendar import calendar_features
from .._features.past import Term, past_features
from .._time.clock import Clock
from .._time.timeline import Timeline
from .inputs import Panel


class Outlook(NamedTuple):
    """Forecasts to make: ``horizon`` steps from each origin, which are ascending positions."""

    origins: np.ndarray
    horizon: int
    known: np.ndarray  # For how many steps past each origin the past-only columns are known.
    cells: np.ndarray  # Where covariates are supplied: origin number * horizon + step - 1.
    supplied: np.ndarray  # (covariates, cells)

    @classmethod
    def in_hindsight(cls, origins: np.ndarray, horizon: int) -> "Outlook":
        """Forecast from the past, with the covariates that were known in advance."""
        nothing = np.empty(0, np.int64)
        return cls(origins, horizon, np.zeros_like(origins), nothing, np.empty((0, 0)))

    def part(self, start: int, stop: int) -> "Outlook":
        inside = (self.cells >= start * self.horizon) & (self.cells < stop * self.horizon)
        cells, rows = self.cells[inside] - start * self.horizon, slice(start, stop)
        supplied = self.supplied[:, inside]
        return Outlook(self.origins[rows], self.horizon, self.known[rows], cells, supplied)

    def steps(self, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
        """Give the series and tick of every step, origin by origin."""
        series, ticks = timeline.locate(self.origins)
        ahead = ticks[:, None] + np.arange(1, self.horizon + 1)
        return np.repeat(series, self.horizon), ahead.ravel()


@dataclass(frozen=True)
class Design:
    """The columns of the design matrix, in order."""

    own: tuple[Term, ...]  # Of the target: the recursion recomputes these at each step.
    others: tuple[Term, ...]  # Of the covariates.
    calendar: tuple[str, ...]
    phases: tuple[int, ...]  # Without dates, the place in each season stands in for a calendar.
    past_only: np.ndarray  # For each row of a panel's values.

    @property
    def width(self) -> int:
        return len(self.own) + len(self.others) + len(self.calendar) + len(self.phases)

    @property
    def reach(self) -> int:
        return max((term.reach for term in self.own + self.others), default=0)

    def names(self, sources: list[str]) -> list[str]:
        past = [term.name(sources[term.column]) for term in self.own + self.others]
        return [*past, *self.calendar, *(f"phase{length}" for length in self.phases)]

    def at(self, panel: Panel, positions: np.ndarray) -> np.ndarray:
        """Compute the features of positions in a panel, whose first row is the forest's target."""
        series, ticks = panel.timeline.locate(positions)
        starts = panel.timeline.offsets[series]
        return self._matrix(panel.values, starts, positions, ticks, panel.timeline.clock)

    def ahead(self, panel: Panel, outlook: Outlook) -> tuple[np.ndarray, np.ndarray]:
        """Give each origin's recent target with room for its forecast, and the steps' features.

        Each origin becomes a short series of its own, so the code of `at` serves here too.
        """
        timeline, horizon = panel.timeline, outlook.horizon
        series, _ = timeline.locate(outlook.origins)
        tail = max(1, min(self.reach, int(timeline.lengths.max())))
        steps = np.arange(1 - tail, horizon + 1)
        sources = outlook.origins[:, None] + steps
        starts, ends = timeline.offsets[series, None], timeline.offsets[series + 1, None]
        window = panel.values.take(sources, axis=1, mode="clip")
        window[:, (sources < starts) | (sources >= ends)] = np.nan
        window[0, :, tail:] = np.nan
        if len(outlook.cells):
            origin, step = np.divmod(outlook.cells, horizon)
            known = np.flatnonzero(~self.past_only)
            window[known[:, None], origin, tail + step] = outlook.supplied[known - 1]
        for row in np.flatnonzero(self.past_only)[1:]:
            _carry_forward(window[row], panel.values[row], sources, starts, outlook)
        first = np.repeat(np.arange(len(series)) * len(steps), horizon)
        positions = first + np.tile(np.arange(tail, len(steps)), len(series))
        ticks = outlook.steps(timeline)[1]
        flat = window.reshape(len(window), -1)
        return window[0], self._matrix(flat, first, positions, ticks, timeline.clock)

    def _matrix(
        self,
        values: np.ndarray,
        starts: np.ndarray,
        positions: np.ndarray,
        ticks: np.ndarray,
        clock: Clock,
    ) -> np.ndarray:
        terms = self.own + self.others
        matrix = past_features(values, terms, starts, positions, spare=self.width - len(terms))
        column = len(terms) + len(self.calendar)
        if self.calendar:
            matrix[:, len(terms) : column] = calendar_features(self.calendar, clock, ticks)
        matrix[:, column:] = ticks[:, None] % np.array(self.phases, np.int64)
        return matrix


def _carry_forward(
    window: np.ndarray,
    values: np.ndarray,
    sources: np.ndarray,
    starts: np.ndarray,
    outlook: Outlook,
) -> None:
    """Replace all that follows a past-only column's last known value with that value."""
    known = np.append(-1, np.flatnonzero(~np.isnan(values)))
    last = known[np.searchsorted(known, outlook.origins + outlook.known, side="right") - 1][:, None]
    np.copyto(window, np.where(last >= starts, values[last], np.nan), where=sources > last)
