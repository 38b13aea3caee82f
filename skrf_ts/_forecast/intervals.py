"""How far off a forecast may be, measured by forecasting the past with a model that had not seen it.

An error is modelled as a width times a draw from one standard shape. The width starts from each
series' recent errors, and grows as the smoothers would carry a shock forward. The walk-forward
errors then correct its size, its growth and its tie to the level, and give the shape.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from .baselines import Smoothers
from .design import Outlook
from .inputs import Panel
from .model import Model, Parts
from .training import fit_model, plan_trial

_NORMAL_SCORES = np.linspace(-4, 4, 161)  # Where the shape's quantiles are tabulated.
TUNE = dict(share=0.5, a0=1.1, b0=0.2, k=20, df=6, nshape=300, nb=30, infl=1.0)


@dataclass(frozen=True)
class Calibration:
    factors: np.ndarray  # For each series.
    growth: float  # The power of the step by which errors outgrow the smoothers' account.
    horizon: int  # The last step that was measured.
    power: float  # Of the level, which errors follow.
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
        shocks = np.zeros((2 * len(origins), outlook.horizon))
        shocks[::2, 0] = 1
        twice = Smoothers(model.plan.seasons).ahead(
            parts.adjusted, timeline, np.repeat(origins, 2), shocks
        )
        moved = twice[::2] - twice[1::2]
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

    def widths(self, power: float) -> np.ndarray:
        return self.scales[:, None] * self.carried * self.rises**power


def calibrate(model: Model, panel: Panel) -> Calibration:
    """Refit on the first half of each series, and forecast the second from many origins."""
    count, seasons = len(panel.timeline.first), model.plan.seasons
    horizon = int(np.clip(2 * seasons[0] if seasons else 0, 12, 96))
    trial = plan_trial(panel, TUNE["share"], horizon, min(max(400, 16 * count), 40_000))
    steps = np.log(np.arange(1, trial.outlook.horizon + 1))
    sizes, account = np.empty((0, len(steps))), None
    if len(trial.actual):
        probe, _ = fit_model(model.plan, panel.cut(np.arange(count), trial.kept), like=model)
        probe = probe.covering(panel)
        parts = probe.take_apart(panel)
        forecast = probe.floor(panel, trial.outlook.origins, probe.forecast(parts, trial.outlook))
        account = _Account(probe, panel, parts, trial.outlook, forecast)
        errors = trial.actual - forecast
        errors[(account.scales <= 0) | (account.ages < 3)] = np.nan
    if account is None or np.isnan(errors).all():
        shape = _shape(np.empty(0), 0)
        return Calibration(np.full(count, TUNE["a0"]), 0.0, 1, 0.5, shape)
    known = ~np.isnan(errors)
    held = panel.timeline.lengths - trial.kept
    evidence = min(known.sum(), held.sum()) / 2
    power = min(
        (0.0, 0.5, 1.0), key=lambda p: _misfit(errors, account.widths(p), known, p, evidence)
    )
    scores = errors / np.maximum(account.widths(power), 1e-300)
    # A jump after a flat stretch is any number of typical errors, and must not set every width.
    cap = max(20, np.quantile(np.abs(scores[known]), 0.9))
    sizes = np.where(known, np.minimum(np.abs(scores), cap), 0)
    by_step, counts = sizes.sum(axis=0) / np.maximum(known.sum(axis=0), 1), known.sum(axis=0)
    expected = TUNE["b0"] * _slope(steps, np.log(np.median(account.carried, axis=0)), counts)
    trust = evidence / (evidence + TUNE["nb"])
    growth = expected + trust * (_slope(steps, np.log(by_step + 1e-9), counts) - expected)
    sizes, scores = sizes / np.exp(growth * steps), scores / np.exp(growth * steps)
    overall = (evidence * sizes.sum() / known.sum() + 3 * TUNE["a0"]) / (evidence + 3)
    own = np.bincount(account.series, sizes.sum(axis=1), count)
    rows = np.bincount(account.series, known.sum(axis=1), count)
    say = np.minimum(rows, held) * (count > 1)
    factors = (say * own / np.maximum(rows, 1) + TUNE["k"] * overall) / (say + TUNE["k"])
    # Each series' factor has seen its own errors, so they would flatter it.
    shape = _shape(scores[known] / (sizes.sum() / known.sum() + 1e-300), evidence)
    return Calibration(factors * TUNE["infl"], growth, len(steps), power, shape)


def _misfit(
    errors: np.ndarray, widths: np.ndarray, known: np.ndarray, power: float, evidence: float
) -> float:
    """Minus the Laplace log likelihood of each error, with a mild liking for the middle power."""
    widths = np.maximum(widths[known], 1e-300)
    sizes = np.minimum(np.abs(errors[known]) / widths, 50)
    return np.log(sizes.mean() + 1e-300) + np.log(widths).mean() + (power != 0.5) / evidence


def _slope(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    x = x - np.average(x, weights=weights)
    return float((weights * x * y).sum() / ((weights * x * x).sum() + 1e-9))


def _shape(scores: np.ndarray, evidence: float) -> np.ndarray:
    """Tabulate the scores' quantiles, leaning on Student's t where they are too few to tell."""
    levels = special.ndtr(_NORMAL_SCORES)
    student = special.stdtrit(TUNE["df"], levels)
    student /= np.average(np.abs(student), weights=np.exp(-(_NORMAL_SCORES**2) / 2))
    if not len(scores):
        return student
    measured = np.quantile(scores, levels)
    trust = evidence / (evidence + TUNE["nshape"])
    shape = trust * measured + (1 - trust) * student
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
    widths = account.widths(calibration.power) * steps**calibration.growth
    return Spread(
        widths * calibration.factors[account.series, None], account.responses, calibration.shape
    )
