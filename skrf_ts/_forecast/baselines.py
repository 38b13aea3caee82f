"""What the forest's target is measured from: nothing, a trend, the mean, or smoothers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._jit import floats, kernel
from .._time.timeline import Timeline
from .committee import assemble, filter_series


@dataclass(frozen=True)
class Baseline:
    """No baseline: the forest sees raw values."""

    def covering(self, y: np.ndarray, timeline: Timeline) -> "Baseline":
        """Fit to the series that have not been met yet."""
        return self

    def past(self, y: np.ndarray, timeline: Timeline) -> np.ndarray:
        """Give the expected value and the scale at each position, (2, positions)."""
        return np.repeat([[0.0], [1.0]], len(y), axis=1)

    def ahead(
        self, y: np.ndarray, timeline: Timeline, origins: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        """Turn forecasts of the forest's target, (origins, horizon), back into values."""
        return residuals


@dataclass(frozen=True)
class Trend(Baseline):
    """A regressor's fit against the step number, for each series."""

    template: Any
    curves: tuple[Any, ...] = ()
    scales: tuple[float, ...] = ()

    def covering(self, y: np.ndarray, timeline: Timeline) -> "Trend":
        curves, scales = list(self.curves), list(self.scales)
        for series in range(len(timeline.first)):
            if series < len(self.curves) and curves[series] is not None:
                continue
            values = y[timeline.offsets[series] : timeline.offsets[series + 1]]
            known = np.flatnonzero(~np.isnan(values))
            curve, scale = None, 1.0
            if len(known):
                x = self._x(timeline, timeline.first[series] + known)
                curve = clone(self.template).fit(x, values[known])
                error = np.abs(values[known] - curve.predict(x)).mean()
                scale = float(max(error, 1e-9 * np.abs(values[known]).max())) or 1.0
            curves[series : series + 1], scales[series : series + 1] = [curve], [scale]
        return replace(self, curves=tuple(curves), scales=tuple(scales))

    def past(self, y: np.ndarray, timeline: Timeline) -> np.ndarray:
        spans = enumerate(zip(timeline.first, timeline.last + 1, strict=True))
        curves = [self._curve(timeline, series, np.arange(*span)) for series, span in spans]
        return np.array([np.concatenate(curves), np.repeat(self.scales, timeline.lengths)])

    def ahead(
        self, y: np.ndarray, timeline: Timeline, origins: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        series, ticks = timeline.locate(origins)
        values = residuals * np.array(self.scales)[series, None]
        for one in np.unique(series):
            steps = ticks[series == one, None] + np.arange(1, residuals.shape[1] + 1)
            values[series == one] += self._curve(timeline, one, steps.ravel()).reshape(steps.shape)
        return values

    def _curve(self, timeline: Timeline, series: int, ticks: np.ndarray) -> np.ndarray:
        if self.curves[series] is None:
            return np.full(len(ticks), np.nan)
        return np.asarray(self.curves[series].predict(self._x(timeline, ticks)), float)

    def _x(self, timeline: Timeline, ticks: np.ndarray) -> Any:
        """Count steps, unless the user's own times are needed: a breakpoint is a year or a date."""
        if timeline.clock.spacing() is None:
            return np.asarray(timeline.clock.times(ticks), float)[:, None]
        if getattr(self.template, "breakpoints", None) is not None:
            return pd.DataFrame(index=timeline.clock.times(ticks))
        return ticks.astype(float)[:, None]


@dataclass(frozen=True)
class Average(Baseline):
    """Each series' mean and spread so far. The forest sees its whole shape, as thresholds need."""

    def past(self, y: np.ndarray, timeline: Timeline) -> np.ndarray:
        through = _expanding(y, timeline)
        before = np.roll(through, 1, axis=1)
        before[:, timeline.offsets[:-1]] = np.nan
        return np.where(np.isnan(before), through, before)

    def ahead(
        self, y: np.ndarray, timeline: Timeline, origins: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        mean, spread = _expanding(y, timeline)[:, origins, None]
        return mean + spread * residuals


def _expanding(y: np.ndarray, timeline: Timeline) -> np.ndarray:
    """Give the mean, and the mean distance from it, up to and including each position."""
    out = np.empty((2, len(y)))
    running_mean(floats(y), timeline.offsets, out)
    return out


@kernel()
def running_mean(y: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    for series in range(len(offsets) - 1):
        count, mean, spread = 0, np.nan, 0.0
        for at in range(offsets[series], offsets[series + 1]):
            if not np.isnan(y[at]):
                count += 1
                mean = mean + (y[at] - mean) / count if count > 1 else y[at]
                spread += (abs(y[at] - mean) - spread) / count
            out[0, at], out[1, at] = mean, spread


@dataclass(frozen=True)
class Smoothers(Baseline):
    """A committee of exponential smoothers. The forest sees its one-step errors."""

    seasons: tuple[float, ...]

    def past(self, y: np.ndarray, timeline: Timeline) -> np.ndarray:
        committee, nowhere = assemble(self.seasons), np.empty(0, np.int64)
        return filter_series(committee, y, timeline.offsets, nowhere, np.empty((0, 0)))[0]

    def ahead(
        self, y: np.ndarray, timeline: Timeline, origins: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        return filter_series(assemble(self.seasons), y, timeline.offsets, origins, residuals)[1]

    def with_and_without(
        self, y: np.ndarray, timeline: Timeline, origins: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Forecast with the residuals and with none, in one pass through the history."""
        shocks = np.zeros((2 * len(origins), residuals.shape[1]))
        shocks[::2] = residuals
        both = self.ahead(y, timeline, np.repeat(origins, 2), shocks)
        return both[::2], both[1::2]
