"""What the forests' target is measured from: nothing, a regressor's trend, or the smoothers."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import fft
from sklearn.base import clone

from ..._time.timeline import Timeline, runs
from ..panel import Panel, Rows, Trace, stretches
from ..smoothers.run import CLEANED, ERROR, FILLED, STEPS_SETTLED, Asked, Spans, run_smoothers
from ..smoothers.state import COUNT, State, new_state
from ..smoothers.variants import Variants
from .candidates import Candidates, Lookback

RESIDUAL = ERROR  # The track that every baseline has: what the recursive forest learns.
_CHANGES_AVERAGED = 50
_NEGLIGIBLE = 1e-50
PROVISIONAL_VALUES = 16  # The smoothers judge a series' first values by some that follow them.
_LARGEST_ERROR = 10  # In typical errors. One outlier must not own a leaf.


class Projection(NamedTuple):
    """A baseline's forecast of some rows."""

    forecast: np.ndarray
    trend: np.ndarray  # The same without its season.
    spread: np.ndarray  # The size of error to expect.
    response: np.ndarray  # What a residual of one at the first step adds to this step.


@dataclass(frozen=True)
class Baseline:
    """No baseline: the forests see raw values."""

    def covering(self, panel: Panel) -> Baseline:
        """Fit to the series that have not been met yet, whose whole history the panel holds."""
        return self

    def reach(self) -> int:
        """Give the steps before an origin that a forecast reads."""
        return _CHANGES_AVERAGED + 1

    def is_provisional(self, state: State | None, series: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Tell, for each new value, whether it may change how its series' start was read."""
        return np.zeros(len(series), bool)

    def restarted(self, state: State | None, count: int, series: np.ndarray) -> State | None:
        """Copy the state, with room for ``count`` series, and with the listed ones blank."""
        return None

    def advance(
        self,
        state: State | None,
        panel: Panel,
        y: np.ndarray,
        spans: Spans,
        rows: Rows,
        n_jobs: Any,
    ) -> tuple[np.ndarray, Projection]:
        """Take the spans of y into the state. Returns their tracks, and the rows' projection."""
        numbers = np.arange(len(panel.timeline.first))
        tracks = self._residuals(panel.timeline, y, spans)[None]
        return tracks, self.project(state, Trace(panel, tracks), rows, numbers)

    def project(
        self, state: State | None, trace: Trace, rows: Rows, numbers: np.ndarray
    ) -> Projection:
        """Forecast from the state. ``numbers`` gives each of the trace's series its place there."""
        timeline = trace.panel.timeline
        curve, units = self._curve_and_units(timeline, numbers[rows.series], rows.ticks(timeline))
        return Projection(curve, curve, units * _mean_change(trace, rows), units)

    def candidates(
        self, trace: Trace, rows: Rows, projection: Projection, n_jobs: int | None
    ) -> Candidates:
        nothing = np.empty((len(rows.steps), 0))
        shift = np.zeros(len(nothing))
        return Candidates(nothing, nothing, nothing, projection.response, projection.spread, shift)

    def add_residuals(self, projection: Projection, residuals: np.ndarray) -> np.ndarray:
        """Turn forecasts of the residual, (origins, horizon), into a value for each row."""
        return projection.forecast + projection.response * residuals.ravel()

    def assume(
        self, tracks: np.ndarray, rows: Rows, values: np.ndarray, scaled: np.ndarray
    ) -> None:
        """Write forecasts to the tracks as if they had come true. ``scaled`` is as residuals."""
        tracks[RESIDUAL, rows.targets] = scaled

    def _residuals(self, timeline: Timeline, y: np.ndarray, spans: Spans) -> np.ndarray:
        return y

    def _curve_and_units(
        self, timeline: Timeline, series: np.ndarray, ticks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(len(ticks)), np.ones(len(ticks))


def _mean_change(trace: Trace, rows: Rows) -> np.ndarray:
    """Average the residual's latest absolute changes before each origin."""
    is_new = np.diff(rows.origins, prepend=-2) != 0
    starts = trace.panel.timeline.offsets[rows.series[is_new], None]
    back = rows.origins[is_new, None] - np.arange(_CHANGES_AVERAGED + 1)
    values = np.where(back >= starts, trace.tracks[RESIDUAL].take(back, mode="clip"), np.nan)
    changes = np.abs(np.diff(values, axis=1))
    known = ~np.isnan(changes)
    means = np.where(known, changes, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return means[np.cumsum(is_new) - 1]


@dataclass(frozen=True)
class Trend(Baseline):
    """A regressor's fit against the step number, for each series."""

    template: Any
    curves: tuple[Any, ...] = ()
    scales: tuple[float, ...] = ()

    def covering(self, panel: Panel) -> Trend:
        timeline = panel.timeline
        added = len(timeline.first) - len(self.curves)
        curves: list[Any] = [*self.curves, *[None] * added]
        scales = [*self.scales, *[1.0] * added]
        for series in [number for number, curve in enumerate(curves) if curve is None]:
            values = panel.values[0, timeline.offsets[series] : timeline.offsets[series + 1]]
            if not len(known := np.flatnonzero(~np.isnan(values))):
                continue
            x = self._x(timeline, timeline.first[series] + known)
            curves[series] = clone(self.template).fit(x, values[known])
            error = np.abs(values[known] - curves[series].predict(x)).mean()
            scales[series] = float(max(error, 1e-9 * np.abs(values[known]).max())) or 1.0
        return replace(self, curves=tuple(curves), scales=tuple(scales))

    def _residuals(self, timeline: Timeline, y: np.ndarray, spans: Spans) -> np.ndarray:
        at = runs(spans.starts, spans.stops - spans.starts)
        curve, units = self._curve_and_units(timeline, *timeline.locate(at))
        residuals = np.full(len(y), np.nan)
        # Rounding keeps the forest the same when y is given in other units.
        residuals[at] = ((y[at] - curve) / units).round(6)
        return residuals

    def _curve_and_units(
        self, timeline: Timeline, series: np.ndarray, ticks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        values = np.full(len(ticks), np.nan)
        for own in stretches(series):
            if (curve := self.curves[series[own.start]]) is not None:
                values[own] = curve.predict(self._x(timeline, ticks[own]))
        return values, np.array(self.scales)[series]

    def _x(self, timeline: Timeline, ticks: np.ndarray) -> Any:
        """Count steps, unless the user's own times are needed: a breakpoint is a year or a date."""
        if timeline.clock.spacing() is None:
            return np.asarray(timeline.clock.times(ticks), float)[:, None]
        if getattr(self.template, "breakpoints", None) is not None:
            return pd.DataFrame(index=timeline.clock.times(ticks))
        return ticks.astype(float)[:, None]


@dataclass(frozen=True)
class Smoothers(Baseline):
    """Exponential smoothers. The residuals are their one-step errors, in typical errors."""

    variants: Variants
    lookback: Lookback

    def reach(self) -> int:
        return self.lookback.reach()

    def is_provisional(self, state: State | None, series: np.ndarray, y: np.ndarray) -> np.ndarray:
        assert state is not None
        counts = state.series[series, COUNT]  # Leading zeros do not count.
        return (counts < PROVISIONAL_VALUES) & ((counts > 0) | (np.abs(y) > 0))

    def restarted(self, state: State | None, count: int, series: np.ndarray) -> State:
        fresh = new_state(self.variants, count)
        if state is None:
            return fresh
        for new, old in zip(fresh, state, strict=True):
            new[: len(old)] = old
            new[series] = 0.0
        return fresh

    def advance(
        self,
        state: State | None,
        panel: Panel,
        y: np.ndarray,
        spans: Spans,
        rows: Rows,
        n_jobs: Any,
    ) -> tuple[np.ndarray, Projection]:
        assert state is not None
        asked = Asked(np.searchsorted(spans.series, rows.series), rows.origins, rows.steps)
        # A series is measured in its first value, in which later ones must not overflow.
        sizes = np.abs(panel.values[0])
        is_zero = sizes <= _NEGLIGIBLE * min(np.fmax.reduce(sizes, initial=0.0), 1.0)
        tracks, projected = run_smoothers(self.variants, state, y, is_zero, spans, asked, n_jobs)
        errors = tracks[ERROR]
        errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR, out=errors).round(5, out=errors)
        return tracks, Projection(*projected)

    def project(
        self, state: State | None, trace: Trace, rows: Rows, numbers: np.ndarray
    ) -> Projection:
        assert state is not None
        after = np.zeros(len(numbers), np.int64)
        after[rows.series] = rows.origins + 1
        asked = Asked(rows.series, rows.origins, rows.steps)
        nothing = np.empty(0)
        spans = Spans(numbers, after, after)
        _, projected = run_smoothers(self.variants, state, nothing, nothing > 0, spans, asked, None)
        return Projection(*projected)

    def candidates(
        self, trace: Trace, rows: Rows, projection: Projection, n_jobs: int | None
    ) -> Candidates:
        forecast, trend, spread, _ = projection
        return self.lookback.candidates(trace, rows, forecast, trend, spread, n_jobs)

    def add_residuals(self, projection: Projection, residuals: np.ndarray) -> np.ndarray:
        """Each error is carried on to the later steps, as the smoothers would carry it."""
        horizon = residuals.shape[1]
        size = fft.next_fast_len(2 * horizon, real=True)
        responses = projection.response.reshape(-1, horizon)
        carried = fft.irfft(fft.rfft(residuals, size) * fft.rfft(responses, size), size)
        return projection.forecast + carried[:, :horizon].ravel()

    def assume(
        self, tracks: np.ndarray, rows: Rows, values: np.ndarray, scaled: np.ndarray
    ) -> None:
        has_begun = ~np.isnan(tracks[CLEANED, rows.origins])  # A series of only zeros has not.
        rows = rows.where(has_begun)
        values = values[has_begun]
        tracks[:, rows.targets] = tracks[:, rows.origins]
        tracks[STEPS_SETTLED, rows.targets] += rows.steps
        tracks[ERROR, rows.targets] = np.nan
        tracks[CLEANED, rows.targets] = values
        tracks[FILLED, rows.targets] = values
