"""The model on arrays: take out effect and baseline, learn what is left, and put them back."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._contract import is_auto
from .._features.past import LAG
from .._time.timeline import runs
from .baselines import Baseline, Smoothers, Trend
from .choices import Plan
from .design import Outlook
from .effects import Effect, fit_effect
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
    weight: float = 1.0  # The forest's share. The full committee of smoothers has the rest.

    def covering(self, panel: Panel) -> "Model":
        """Make ready for any series that an update has added."""
        season = self.plan.whole_season(panel.timeline)
        effect = self.effect and self.effect.covering(panel, season)
        baseline = self.baseline.covering(panel.values[0], panel.timeline)
        return replace(self, baseline=baseline, effect=effect)

    def take_apart(self, panel: Panel) -> Parts:
        y = panel.values[0]
        if type(self.baseline) is Baseline:
            return Parts(y, panel)
        adjusted = y - self.effect.in_history(self.plan.design, panel) if self.effect else y
        expected, scale = self.baseline.past(adjusted, panel.timeline)
        values = panel.values.copy()
        with np.errstate(divide="ignore", invalid="ignore"):
            values[0] = (adjusted - expected) / np.where(scale > 0, scale, np.nan)
        if isinstance(self.baseline, Smoothers):
            values[0].clip(-10, 10, out=values[0])  # One outlier must not own a leaf.
        # Rounding keeps the forest the same when y is given in other units.
        values[0] = values[0].round(6)
        return Parts(adjusted, Panel(panel.timeline, values))

    def training_rows(self, parts: Parts) -> np.ndarray:
        """List the positions that have a target, and are late enough to have every lag."""
        timeline = parts.panel.timeline
        depth = max((term.lag for term in self.plan.design.own if term.statistic == LAG), default=0)
        age = np.arange(len(timeline.seen)) - np.repeat(timeline.offsets[:-1], timeline.lengths)
        return self.plan.sample(np.flatnonzero((age >= depth) & ~np.isnan(parts.panel.values[0])))

    def trained(self, parts: Parts, template: Any) -> "Model":
        if not len(at := self.training_rows(parts)):
            return replace(self, learner=None)
        panel = parts.panel
        weights = self.plan.weights(panel.timeline, at)
        X = self.plan.design.at(panel, at)
        return replace(self, learner=fit_learner(template, X, panel.values[0, at], weights))

    def one_step(self, panel: Panel, positions: np.ndarray) -> np.ndarray:
        """Forecast each position from the one before it."""
        parts, timeline = self.take_apart(panel), panel.timeline
        X = self.plan.design.at(parts.panel, positions)
        residuals = self.learner.predict(X) if self.learner else 0.0
        expected, scale = self.baseline.past(parts.adjusted, timeline)[:, positions]
        values = expected + scale * residuals
        if self.weight < 1:
            anchor = Smoothers(self.plan.seasons).past(parts.adjusted, timeline)[0, positions]
            values = anchor + self.weight * (values - anchor)
        return values + self._effect_on(X, *timeline.locate(positions))

    def forecast(self, parts: Parts, outlook: Outlook) -> np.ndarray:
        """Return (origins, horizon)."""
        own, anchor = self.both_forecasts(parts, outlook)
        return own if anchor is None else anchor + self.weight * (own - anchor)

    def both_forecasts(self, parts: Parts, outlook: Outlook) -> tuple[np.ndarray, Any]:
        """Give the forest's forecast and, if it has a share, the full committee's."""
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
        where = parts.adjusted, timeline, outlook.origins
        own = self.baseline.ahead(*where, residuals) + effects
        if self.weight == 1:
            return own, None
        return own, Smoothers(self.plan.seasons).ahead(*where, np.zeros(shape)) + effects

    def floor(self, panel: Panel, positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Lift values to zero where the plan says so. Their first axis goes with the positions."""
        if self.plan.non_negative is False:
            return values
        lowest = np.fmin.reduceat(panel.values[0], panel.timeline.offsets[:-1])
        floors = np.where((lowest >= 0) | bool(self.plan.non_negative), 0, -np.inf)
        floors = floors[panel.timeline.locate(positions)[0]]
        return np.maximum(values, floors.reshape(-1, *[1] * (values.ndim - 1)))

    def _effect_on(self, X: np.ndarray, series: np.ndarray, ticks: np.ndarray) -> Any:
        return (
            self.effect.of(X[:, len(self.plan.design.own) :], series, ticks) if self.effect else 0
        )


def fit_model(plan: Plan, panel: Panel, like: Model | None = None) -> tuple[Model, Parts]:
    """Fit one model to all series. ``like`` lends its verdict on the forest, to save judging."""
    automatic = is_auto(plan.baseline)
    baseline = Baseline() if plan.baseline is None else Trend(plan.baseline)
    model = Model(plan, Smoothers(plan.seasons, steady=True) if automatic else baseline)
    if automatic and plan.design.others:
        model = replace(model, effect=fit_effect(plan, panel, plan.lighter(0.25)))
    model = model.covering(panel)
    parts = model.take_apart(panel)
    if automatic:
        weight = like.weight if like else _judge(model, panel, parts)
        model = replace(model, weight=weight)
    return model.trained(parts, plan.lighter(0.3) if like else plan.template), parts


class Trial(NamedTuple):
    """Forecasts from the past, to compare with what came."""

    kept: np.ndarray  # How many steps of each series the model may train on.
    outlook: Outlook
    actual: np.ndarray  # (origins, horizon)


def plan_trial(panel: Panel, share: float, horizon: int, budget: int) -> Trial:
    """Hold out the last share of each series, and spread about ``budget`` origins over it."""
    timeline, y = panel.timeline, panel.values[0]
    held = (share * timeline.lengths).astype(np.int64)
    kept = timeline.lengths - held
    origins = runs(timeline.offsets[:-1] + kept - 1, held)
    origins = origins[~np.isnan(y[origins])]
    if len(origins) > budget:  # The golden ratio keeps origins from falling in step with a season.
        origins = origins[np.arange(len(origins)) * 0.6180339887498949 % 1 < budget / len(origins)]
    horizon = max(1, min(horizon, int(held.max())))
    targets = origins[:, None] + np.arange(1, horizon + 1)
    inside = targets < timeline.offsets[timeline.locate(origins)[0] + 1, None]
    actual = np.where(inside, y.take(targets, mode="clip"), np.nan)
    return Trial(kept, Outlook.in_hindsight(origins, horizon), actual)


def _judge(model: Model, panel: Panel, parts: Parts) -> float:
    """Find the forest's share from how it does on data later than it trained on."""
    plan, count = model.plan, len(panel.timeline.first)
    horizon = int(np.clip(2 * plan.seasons[0] if plan.seasons else 0, 6, 48))
    trial = plan_trial(panel, 0.25, horizon, min(3000, 60 * count))
    early = parts.panel.cut(np.arange(count), trial.kept)
    probe = replace(model, weight=0.0).trained(Parts(early.values[0], early), plan.lighter(0.25))
    if probe.learner is None or not len(trial.actual):
        return 0.0
    own, anchor = probe.both_forecasts(parts, trial.outlook)
    series = panel.timeline.locate(trial.outlook.origins)[0]
    known = ~np.isnan(trial.actual)
    shares = np.linspace(0, 1, 21)
    errors, gains = np.where(known, trial.actual - anchor, 0), np.where(known, own - anchor, 0)
    # Each series counts alike, whatever its units.
    scales = np.bincount(series, np.abs(errors).sum(axis=1) + np.abs(errors - gains).sum(axis=1))
    scales = np.maximum(scales, 1e-300)[series, None] / np.bincount(series)[series, None]
    losses = np.array([np.abs((errors - share * gains) / scales).sum() for share in shares])
    evidence = min(known.sum(), (panel.timeline.lengths - trial.kept).sum()) / horizon**0.5
    belief = -evidence * np.log(losses + 1e-300) - PRIOR * shares
    belief = np.exp(belief - belief.max())
    return round(float(belief @ shares / belief.sum()), 3)


PRIOR = 4
