"""The model on arrays: take out effect and baseline, learn what is left, and put them back."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._features.past import LAG
from .baselines import Average, Baseline, Smoothers
from .choices import Plan
from .design import Outlook
from .effects import Effect
from .inputs import Panel
from .learner import Learner, fit_learner

_CHUNK_CELLS = 4_000_000  # Bounds a forecast's memory, and the wait for Ctrl-C.


class Parts(NamedTuple):
    """A history, taken apart."""

    adjusted: np.ndarray  # The target, less the covariates' effect.
    panel: Panel  # With the forest's target in the place of y.


@dataclass(frozen=True)
class Model:
    plan: Plan
    baseline: Baseline
    effect: Effect | None = None
    learner: Learner | None = None  # None if there was nothing to train on.
    weight: float = 1.0  # The forest's share of the forecast. The smoothers have the rest.
    early: tuple[float, ...] = ()  # Its shares of the first steps, where they differ.

    def shares(self, horizon: int) -> np.ndarray:
        return np.append(self.early, np.full(horizon, self.weight))[:horizon]

    def covering(self, panel: Panel) -> "Model":
        """Make ready for any series that an update has added."""
        season = self.plan.whole_season(panel.timeline)
        effect = self.effect and self.effect.covering(panel, season)
        baseline = self.baseline.covering(panel.values[0], panel.timeline)
        return replace(self, baseline=baseline, effect=effect)

    def adjust(self, panel: Panel) -> np.ndarray:
        return self.effect.removed(self.plan.design, panel) if self.effect else panel.values[0]

    def restore(self, values: np.ndarray, effects: np.ndarray, series: np.ndarray) -> np.ndarray:
        return self.effect.add(values, effects, series) if self.effect else values

    def take_apart(self, panel: Panel, adjusted: np.ndarray | None = None) -> Parts:
        adjusted = self.adjust(panel) if adjusted is None else adjusted
        if type(self.baseline) is Baseline:
            return Parts(adjusted, panel)
        expected, scale = self.baseline.past(adjusted, panel.timeline)
        values = panel.values.copy()
        values[0] = (adjusted - expected) / np.where(scale > 0, scale, np.nan)
        if isinstance(self.baseline, Smoothers | Average):
            values[0].clip(-10, 10, out=values[0])  # One outlier must not own a leaf.
        # Rounding keeps the forest the same when y is given in other units.
        values[0] = values[0].round(6)
        return Parts(adjusted, Panel(panel.timeline, values))

    def training_rows(self, panel: Panel) -> np.ndarray:
        """List the positions that have a target, and are late enough to have every lag."""
        timeline = panel.timeline
        depth = max((term.lag for term in self.plan.design.own if term.statistic == LAG), default=0)
        age = np.arange(len(timeline.seen)) - np.repeat(timeline.offsets[:-1], timeline.lengths)
        return self.plan.sample(np.flatnonzero((age >= depth) & ~np.isnan(panel.values[0])))

    def trained(self, panel: Panel, template: Any) -> "Model":
        """Fit the forest to a panel of its own target."""
        if not len(at := self.training_rows(panel)):
            return replace(self, learner=None)
        X, weights = self.plan.design.at(panel, at), self.plan.weights(panel.timeline, at)
        return replace(self, learner=fit_learner(template, X, panel.values[0, at], weights))

    def one_step(self, panel: Panel, positions: np.ndarray) -> np.ndarray:
        """Forecast each position from the one before it."""
        parts, timeline = self.take_apart(panel), panel.timeline
        X = self.plan.design.at(parts.panel, positions)
        residuals = self.learner.predict(X) if self.learner else 0.0
        expected, scale = self.baseline.past(parts.adjusted, timeline)[:, positions]
        values = expected + scale * residuals
        if (share := self.shares(1)[0]) < 1:
            if not isinstance(self.baseline, Smoothers):
                expected = Smoothers(self.plan.seasons).past(parts.adjusted, timeline)[0, positions]
            values = expected + share * (values - expected)
        series, ticks = timeline.locate(positions)
        return self.restore(values, self._effect_on(X, series, ticks), series)

    def forecast(self, parts: Parts, outlook: Outlook) -> np.ndarray:
        """Return (origins, horizon)."""
        residuals, effects = self.recurse(parts, outlook)
        where = parts.adjusted, parts.panel.timeline, outlook.origins
        if isinstance(self.baseline, Smoothers):
            values, alone = self.baseline.with_and_without(*where, residuals)
        else:
            values = alone = self.baseline.ahead(*where, residuals)
            if isinstance(self.baseline, Average):
                alone = Smoothers(self.plan.seasons).ahead(*where, np.zeros_like(values))
        values = alone + self.shares(outlook.horizon) * (values - alone)
        return self.restore(values, effects, where[1].locate(outlook.origins)[0][:, None])

    def recurse(self, parts: Parts, outlook: Outlook) -> tuple[np.ndarray, np.ndarray]:
        """Forecast the forest's target and the covariates' effect, each (origins, horizon)."""
        design, timeline = self.plan.design, parts.panel.timeline
        shape = len(outlook.origins), outlook.horizon
        residuals, effects = np.zeros(shape), np.zeros(shape)
        cells = outlook.horizon * (design.width + 50) + design.reach * len(design.past_only)
        size = max(1, _CHUNK_CELLS // cells)
        for start in range(0, shape[0], size):
            rows, part = slice(start, start + size), outlook.part(start, start + size)
            history, X = design.ahead(parts.panel, part)
            if self.learner:
                residuals[rows] = self.learner.recurse(history, X, design.own)
            elif type(self.baseline) is Baseline:
                residuals[rows] = parts.adjusted[part.origins, None]
            if self.effect:
                effects[rows] = self._effect_on(X, *part.steps(timeline)).reshape(-1, shape[1])
        return residuals, effects

    def floor(self, panel: Panel, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Lift values to zero where the plan says so. Their first axis goes with the positions."""
        if self.plan.non_negative is False:
            return values
        lowest = np.fmin.reduceat(panel.values[0], panel.timeline.offsets[:-1])
        floors = np.where((lowest >= 0) | bool(self.plan.non_negative), 0, -np.inf)
        floors = floors[panel.timeline.locate(positions)[0]]
        return np.maximum(values, floors.reshape(-1, *[1] * (values.ndim - 1)))

    def _effect_on(self, X: np.ndarray, series: np.ndarray, ticks: np.ndarray) -> Any:
        own = len(self.plan.design.own)
        return self.effect.of(X[:, own:], series, ticks) if self.effect else 0
