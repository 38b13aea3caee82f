"""Fit a model, judging its forest on data later than it trained on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._contract import is_auto
from .._time.timeline import runs
from .baselines import Average, Baseline, Smoothers, Trend
from .choices import Plan
from .design import Outlook
from .effects import fit_effect
from .inputs import Panel
from .model import Model, Parts

_SHARES = np.linspace(0, 1, 21)
_DOUBT = 3.0  # The log odds, before any evidence, against the forest, and the mean as its base.
_HALF_TRUSTED = 10  # With this many independent errors, the forest gets half the share it earned.


def fit_model(plan: Plan, panel: Panel, like: Model | None = None) -> tuple[Model, Parts]:
    """Fit one model to all series. Given ``like``, fit a lighter one with the same verdict."""
    automatic = is_auto(plan.baseline)
    model = Model(plan, Baseline() if automatic or plan.baseline is None else Trend(plan.baseline))
    if automatic and plan.design.others:
        model = replace(model, effect=fit_effect(plan, panel, plan.lighter(0.25)))
    if automatic and like:
        model = replace(model, baseline=like.baseline, weight=like.weight, early=like.early)
    model = model.covering(panel)
    model, parts = (
        _judge(model, panel) if automatic and not like else (model, model.take_apart(panel))
    )
    return model.trained(parts.panel, plan.lighter(0.3) if like else plan.template), parts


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


def _judge(model: Model, panel: Panel) -> tuple[Model, Parts]:
    """Choose what the forest's target is measured from, and the forest's share of the forecast."""
    plan, timeline, adjusted = model.plan, panel.timeline, model.adjust(panel)
    everyone, smoothers = np.arange(len(timeline.first)), Smoothers(plan.seasons)
    horizon = int(np.clip(2 * plan.seasons[0] if plan.seasons else 0, 6, 48))
    trial = plan_trial(panel, 0.25, horizon, min(2000, 100 * len(everyone)))
    origins, known = trial.outlook.origins, ~np.isnan(trial.actual)
    model = replace(model, baseline=smoothers, weight=0.0)
    best, chosen = -np.inf, (model, model.take_apart(panel, adjusted))
    if not known[:, 0].any():
        return chosen
    series = timeline.locate(origins)[0]
    held = (timeline.lengths - trial.kept).sum()
    # The errors of one forecast's steps are related, so they count for less than their number.
    evidence = min(known.sum(), held) / horizon**0.5
    first = known & (np.arange(known.shape[1]) == 0)
    spans = (first, min(first.sum(), held) / 2), (known, evidence)
    # The mean cannot follow a trend, so it must win by a clear percent.
    for baseline, handicap in ((smoothers, 0.0), (Average(), _DOUBT + 0.01 * evidence)):
        model = replace(model, baseline=baseline)
        parts = chosen[1] if baseline is smoothers else model.take_apart(panel, adjusted)
        try:
            probe = model.trained(parts.panel.cut(everyone, trial.kept), plan.lighter(0.2))
            residuals, effects = probe.recurse(parts, trial.outlook)
        except ValueError:  # A user's estimator may need more rows. Then it has earned nothing.
            if plan.own_forest:
                raise
            break
        if baseline is smoothers:
            own, alone = smoothers.with_and_without(adjusted, timeline, origins, residuals)
        else:
            own = baseline.ahead(adjusted, timeline, origins, residuals)
        own, without = (model.restore(values, effects, series[:, None]) for values in (own, alone))
        (near, near_odds), (far, far_odds) = (
            _earned(_losses(trial.actual - without, own - without, series, cells), worth)
            for cells, worth in spans
        )
        if (odds := near_odds + far_odds - handicap) > best:
            # What a forest knows of the next step fades as its own forecasts feed it.
            early = np.linspace(near, far, horizon // 2, endpoint=False).round(3)
            best, chosen = odds, (replace(model, weight=far, early=tuple(early.tolist())), parts)
    return chosen


def _earned(losses: np.ndarray, evidence: float) -> tuple[float, float]:
    """Give the share that the forest has earned, and the log odds that it helps."""
    belief = -evidence * np.log(losses) - _DOUBT * _SHARES
    odds = np.logaddexp.reduce(belief)
    share = np.exp(belief - odds) @ _SHARES * evidence / (evidence + _HALF_TRUSTED)
    return round(float(share), 3), odds


def _losses(
    errors: np.ndarray, gains: np.ndarray, series: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Give the error at each of the forest's shares, relative to that with none."""
    errors, gains, series = errors[known], gains[known], np.repeat(series, known.sum(axis=1))
    # Each series counts alike, whatever its units. One that the smoothers fit exactly is capped.
    sizes = np.bincount(series, np.abs(errors) + 0.01 * np.abs(gains))
    scales = np.maximum(sizes[series] / np.bincount(series)[series], 1e-300)
    errors, gains = errors / scales, gains / scales
    losses = np.array([np.abs(errors - share * gains).mean() for share in _SHARES]) + 1e-9
    return losses / losses[0]
