"""Series as flat arrays on a time grid, and the forecasts to make from them."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._jit import kernel
from .._time.timeline import Placed, Timeline


def stretches(series: np.ndarray, size: int = 1) -> list[slice]:
    """Give the slice of each series' rows, which must be adjacent. ``size`` joins short ones."""
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    starts = starts[np.diff(starts // size, prepend=-1) > 0].tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(series)])]


class Panel(NamedTuple):
    """All that is known of some series."""

    timeline: Timeline
    values: np.ndarray  # (1 + covariates, positions). The target comes first.
    statics: np.ndarray | None = None  # (series, static features)

    def extended(self, placed: Placed, given: np.ndarray) -> Panel:
        """Take more rows. A value replaces the one held, but NaN erases nothing."""
        timeline, positions = self.timeline.widen(placed)
        is_empty = not self.values.size
        values = np.full((len(given), len(timeline.seen)), np.nan)
        if not is_empty:
            everyone = np.arange(len(self.timeline.first))
            copy_steps(self.values, self.timeline, everyone, values, timeline, everyone)
        for row, source in zip(values, given, strict=True):
            new = source if len(source) == len(positions) else source[placed.rows]
            row[positions] = new if is_empty else np.where(np.isnan(new), row[positions], new)
        return Panel(timeline, values, self.statics)

    def last_observed(self) -> np.ndarray:
        """Give the position of each series' last value, or the one before its start."""
        offsets = self.timeline.offsets
        if not np.isnan(self.values[0, offsets[1:] - 1]).any():
            return offsets[1:] - 1
        known = np.append(-1, np.flatnonzero(~np.isnan(self.values[0])))
        return np.maximum(known[np.searchsorted(known, offsets[1:]) - 1], offsets[:-1] - 1)

    def origins(self) -> np.ndarray:
        """Give the tick of each series' last value, or the one before its start."""
        return self.last_observed() - self.timeline.offsets[:-1] + self.timeline.first

    def window(self, series: np.ndarray, first: np.ndarray, last: np.ndarray) -> Panel:
        """Copy some series from one tick to another, with NaN where this panel does not reach."""
        old = self.timeline
        offsets = np.append(0, np.cumsum(last - first + 1))
        ids = None if old.ids is None else old.ids[series]
        timeline = replace(old, ids=ids, first=first, offsets=offsets)
        seen = _moved(old.seen[None], old, series, timeline, False)[0]
        values = _moved(self.values, old, series, timeline, np.nan)
        statics = None if self.statics is None else self.statics[series]
        return Panel(replace(timeline, seen=seen), values, statics)

    def only(self, series: np.ndarray) -> Panel:
        return self.window(series, self.timeline.first[series], self.timeline.last[series])

    def as_rows(self, series: np.ndarray, among: Timeline) -> tuple[Placed, np.ndarray]:
        """Give the rows back. ``series`` holds each series' number on the other timeline."""
        positions = np.flatnonzero(self.timeline.seen)
        own, ticks = self.timeline.locate(positions)
        placed = Placed(len(ticks), np.arange(len(ticks)), series[own], ticks, among.ids)
        return placed, self.values[:, positions]


class Trace(NamedTuple):
    """A panel, with what the baseline made of each step."""

    panel: Panel
    tracks: np.ndarray  # (tracks, positions)

    def window(self, series: np.ndarray, first: np.ndarray, last: np.ndarray) -> Trace:
        panel = self.panel.window(series, first, last)
        tracks = _moved(self.tracks, self.panel.timeline, series, panel.timeline, np.nan)
        return Trace(panel, tracks)


def _moved(
    array: np.ndarray, old: Timeline, series: np.ndarray, new: Timeline, blank: float
) -> np.ndarray:
    """Lay (rows, positions) out on another timeline, which holds the listed series."""
    moved = np.full((len(array), new.offsets[-1]), blank, array.dtype)
    copy_steps(array, old, series, moved, new, np.arange(len(series)))
    return moved


def copy_steps(
    source: np.ndarray,
    old: Timeline,
    old_series: np.ndarray,
    target: np.ndarray,
    new: Timeline,
    new_series: np.ndarray,
) -> None:
    """Copy the steps of some series that two timelines share. The arrays are (rows, positions)."""
    first = np.maximum(old.first[old_series], new.first[new_series])
    sources = old.positions(old_series, first)
    targets = new.positions(new_series, first)
    lengths = np.minimum(
        old.offsets[old_series + 1] - sources, new.offsets[new_series + 1] - targets
    )
    # As bytes, so that one compiled kernel serves every type.
    source_bytes = np.require(source, requirements=["C", "W"]).view(np.uint8)
    runs = source.itemsize * np.array([sources, targets, lengths])
    _copy_runs(source_bytes, target.view(np.uint8), *runs)


@kernel()
def _copy_runs(
    source: np.ndarray,
    target: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    lengths: np.ndarray,
) -> None:
    for row in range(len(source)):
        for run in range(len(lengths)):
            old = source[row, sources[run] :]
            new = target[row, targets[run] :]
            for i in range(lengths[run]):
                new[i] = old[i]


class Rows(NamedTuple):
    """Forecasts to make, each some steps from an origin. They are sorted by origin."""

    series: np.ndarray
    origins: np.ndarray  # Positions. One before its series' start has no past.
    steps: np.ndarray
    targets: np.ndarray  # The positions forecast. Past a series' end, that end stands in.
    known_to: np.ndarray  # The last position at which a past-only column may be read.

    @classmethod
    def of(
        cls, timeline: Timeline, series: np.ndarray, origins: np.ndarray, steps: np.ndarray
    ) -> Rows:
        """Forecast with what was known at each origin."""
        targets = np.minimum(origins + steps, timeline.offsets[series + 1] - 1)
        return cls(series, origins, steps, targets, origins)

    @classmethod
    def ahead(
        cls, timeline: Timeline, series: np.ndarray, origins: np.ndarray, horizon: int
    ) -> Rows:
        """Forecast every step up to the horizon, from each origin."""
        steps = np.tile(np.arange(1, horizon + 1), len(origins))
        return cls.of(timeline, series.repeat(horizon), origins.repeat(horizon), steps)

    @classmethod
    def one_step(cls, timeline: Timeline, positions: np.ndarray) -> Rows:
        """Forecast each position from the one before it."""
        series = timeline.locate(positions)[0]
        return cls(series, positions - 1, np.ones_like(positions), positions, positions - 1)

    def where(self, chosen: np.ndarray | slice) -> Rows:
        return Rows(*(field[chosen] for field in self))

    def ticks(self, timeline: Timeline) -> np.ndarray:
        """Give the tick of each step forecast."""
        return (timeline.first - timeline.offsets[:-1])[self.series] + self.origins + self.steps

    def ages(self, timeline: Timeline) -> np.ndarray:
        """Count each series' steps up to the origin."""
        return self.origins + 1 - timeline.offsets[self.series]

    def actual(self, panel: Panel) -> np.ndarray:
        inside = self.targets == self.origins + self.steps
        return np.where(inside, panel.values[0, self.targets], np.nan)


NO_ROWS = Rows(*[np.empty(0, np.int64)] * len(Rows._fields))
