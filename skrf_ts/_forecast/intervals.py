"""How far off a forecast may be, measured on past data that the model had not seen.

An error is modelled as a width times a draw from one standard shape. The width starts from each
series' recent errors, and grows as the smoothers would carry a shock forward. The walk-forward
errors then correct its size and its growth, and give the shape.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from .baselines import Smoothers, Trend
from .design import Outlook
from .inputs import Panel
from .model import Model, Parts
from .training import fit_model, plan_trial

_NORMAL_SCORES = np.linspace(-4, 4, 161)  # Where the shape's quantiles are tabulated.
# What is assumed until the walk-forward errors say otherwise, and how many errors that is worth.
_SIZE, _SIZE_WORTH = 0.95, 3
_GROWTH, _GROWTH_WORTH = 0.3, 30  # As a share of the growth that the smoothers account for.
_FREEDOM, _SHAPE_WORTH = 6, 300  # Of Student's t.
_PANEL_WORTH = 20  # That a series is like the others.


@dataclass(frozen=True)
class Calibration:
    factors: np.ndarray  # For each series.
    growth: float  # The power of the step by which errors outgrow the smoothers' account.
    horizon: int  # The last step that was measured.
    shape: np.ndarray  # Quantiles at _NORMAL_SCORES. The median is zero.


@dataclass(frozen=True)
class Spread:
    """The error of forecasts from some origins."""

    widths: np.ndarray  # (origins, horizon)
    responses: np.ndarray  # (origins, horizon): what is left of a shock at each later step.
    shape: np.ndarray

    def quantiles(self, levels: list[float]) -> np.ndarray:
        """Return (origins, horizon, levels)."""
        return self.widths[..., None] * np.interp(special.ndtri(levels), _NORMAL_SCORES, self.shape)

    def paths(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return (origins, horizon, count). Shocks persist, so a path's errors are related."""
        origins, horizon = self.widths.shape
        errors, size = np.empty((origins, horizon, count)), max(1, 2_000_000 // (horizon * count))
        for start in range(0, origins, size):
            responses = self.responses[start : start + size, :, None]
            shocks = rng.standard_normal((len(responses), horizon, count))
            spectrum = np.fft.rfft(shocks, 2 * horizon, 1) * np.fft.rfft(responses, 2 * horizon, 1)
            scores = np.fft.irfft(spectrum, 2 * horizon, 1)[:, :horizon]
            scores /= np.sqrt(np.cumsum(responses**2, axis=1))
            errors[start : start + size] = np.interp(scores, _NORMAL_SCORES, self.shape)
        errors *= self.widths[..., None]
        return errors


class _Account:
    """The smoothers' account of the errors from some origins, before any correction."""

    def __init__(
        self, model: Model, panel: Panel, parts: Parts, outlook: Outlook, forecast: np.ndarray
    ) -> None:
        timeline, y, origins = panel.timeline, panel.values[0], outlook.origins
        shocks, smoothers = np.zeros(forecast.shape), Smoothers(model.plan.seasons)
        shocks[:, 0] = 1
        moved = np.subtract(*smoothers.with_and_without(parts.adjusted, timeline, origins, shocks))
        self.series = timeline.locate(origins)[0]
        starts = timeline.offsets[self.series]
        # A whole season, so that the level does not depend on where in it the origin falls.
        span = round(min(model.plan.seasons[0], 400)) if model.plan.seasons else 4
        recent = np.maximum(origins[:, None] - np.arange(span), starts[:, None])
        level = np.nanmean(np.abs(y[recent]), axis=1)
        self.scales, self.ages = np.abs(moved[:, 0]), origins - starts
        self.responses = moved / np.where(self.scales > 0, self.scales, 1)[:, None]
        self.responses[:, 0] = 1
        positive = np.fmin.reduceat(y, timeline.offsets[:-1])[self.series] >= 0
        self.levels = np.where(positive, level, 0)
        # The margin keeps a forecast of zero from being certain.
        margin = np.maximum(0.05 * level + self.scales, 1e-300)[:, None]
        rise = (np.abs(forecast) + margin) / (level[:, None] + margin)
        self.rises = np.where(positive[:, None], rise, 1)
        self.carried = np.sqrt(np.cumsum(self.responses**2, axis=1))

    def widths(self) -> np.ndarray:
        # Midway between errors that ignore the level and errors in proportion to it.
        return self.scales[:, None] * self.carried * np.sqrt(self.rises)


def calibrate(model: Model, panel: Panel) -> Calibration:
    """Measure how the real errors depart from the smoothers' account."""
    count, lengths = len(panel.timeline.first), panel.timeline.lengths
    if (walked := _walk_forward(model, panel)) is None:
        return Calibration(np.full(count, _SIZE), 0.0, 1, _shape(np.empty(0), 0))
    errors, account, held = walked
    known, steps = ~np.isnan(errors), np.log(np.arange(1, errors.shape[1] + 1))
    evidence, counts = min(known.sum(), held.sum()) / 2, known.sum(axis=0)
    scores = errors / np.maximum(account.widths(), 1e-300)
    # A jump after a flat stretch is any number of typical errors, and must not set every width.
    cap = max(20, np.quantile(np.abs(scores[known]), 0.9))
    sizes = np.where(known, np.minimum(np.abs(scores), cap), 0)
    growth = _blend(
        _slope(steps, np.log(sizes.sum(axis=0) / np.maximum(counts, 1) + 1e-9), counts),
        evidence,
        _GROWTH * _slope(steps, np.log(np.median(account.carried, axis=0)), counts),
        _GROWTH_WORTH,
    )
    sizes, scores = sizes / np.exp(growth * steps), scores / np.exp(growth * steps)
    mean = sizes.sum() / known.sum() + 1e-300
    overall = _blend(mean, evidence, _SIZE, _SIZE_WORTH)
    # However many series it had, the trial was one spell of time, calm or rough by chance.
    overall *= np.clip(np.cbrt(_SIZE / overall), 0.87, 1.15)
    recency = (account.ages / lengths[account.series]) ** 4
    own, weight, rows = (
        np.bincount(account.series, values, count)
        for values in (recency * sizes.sum(axis=1), recency * known.sum(axis=1), known.sum(axis=1))
    )
    own = own / np.maximum(weight, 1e-300) / mean
    relative = _blend(own, np.minimum(rows, held) * (count > 1), 1, _PANEL_WORTH)
    # A series' factor has seen these very errors, so it is credited with half of what it explains.
    scores /= mean * np.sqrt(relative[account.series, None])
    return Calibration(overall * relative, growth, len(steps), _shape(scores[known], evidence))


def _walk_forward(model: Model, panel: Panel) -> tuple[np.ndarray, _Account, np.ndarray] | None:
    """Refit on the first half of each series, and forecast the second from many origins.

    Returns the errors, their account and each series' steps held out, or None without any error.
    """
    count, seasons = len(panel.timeline.first), model.plan.seasons
    horizon = int(np.clip(2 * seasons[0] if seasons else 0, 12, 96))
    trial = plan_trial(panel, 0.5, horizon, min(max(400, 16 * count), 40_000))
    if not len(trial.actual):
        return None
    try:
        probe, _ = fit_model(model.plan, panel.cut(np.arange(count), trial.kept), like=model)
        probe = probe.covering(panel)
        parts = probe.take_apart(panel)
        forecast = probe.floor(panel, trial.outlook.origins, probe.forecast(parts, trial.outlook))
    except ValueError:  # A user's estimator or baseline may need more than half of the rows.
        if model.plan.own_forest and not isinstance(model.baseline, Trend):
            raise
        return None
    account = _Account(probe, panel, parts, trial.outlook, forecast)
    errors = trial.actual - forecast
    errors[(account.scales <= 0) | (account.ages < 3)] = np.nan
    if np.isnan(errors).all():
        return None
    return errors, account, panel.timeline.lengths - trial.kept


def _blend(measured: Any, evidence: Any, assumed: Any, worth: float) -> Any:
    return (evidence * measured + worth * assumed) / (evidence + worth)


def _slope(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    x = x - np.average(x, weights=weights)
    return float((weights * x * y).sum() / ((weights * x * x).sum() + 1e-9))


def _shape(scores: np.ndarray, evidence: float) -> np.ndarray:
    """Tabulate the scores' quantiles, leaning on Student's t where they are too few to tell."""
    levels = special.ndtr(_NORMAL_SCORES)
    student = special.stdtrit(_FREEDOM, levels)
    student /= np.average(np.abs(student), weights=np.exp(-(_NORMAL_SCORES**2) / 2))
    if not len(scores):
        return student
    shape = _blend(
        np.quantile(scores, levels), min(evidence, 3 * _SHAPE_WORTH), student, _SHAPE_WORTH
    )
    # Errors that lean one way widen that side; the forecast itself stays inside.
    middle = len(shape) // 2
    shape[:middle], shape[middle:] = np.minimum(shape[:middle], 0), np.maximum(shape[middle:], 0)
    shape[middle] = 0
    return shape


def spread(
    calibration: Calibration,
    model: Model,
    panel: Panel,
    parts: Parts,
    outlook: Outlook,
    forecast: np.ndarray,
) -> Spread:
    account = _Account(model, panel, parts, outlook, forecast)
    # A series of a few points borrows its errors' share of the level from the others.
    mature = (account.ages >= 4) & (account.levels > 0)
    usual = np.median(account.scales[mature] / account.levels[mature]) if mature.any() else 0.0
    borrowed = usual * account.levels / (1 + account.ages)
    account.scales = np.where(account.ages < 4, account.scales + borrowed, account.scales)
    steps = np.minimum(np.arange(1, outlook.horizon + 1), 2 * calibration.horizon)
    widths = account.widths() * steps**calibration.growth
    return Spread(
        widths * calibration.factors[account.series, None], account.responses, calibration.shape
    )
