"""Errors on later data, and all that is read from them: weights, calibration and links."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .bands import band_count, band_of
from .choices import Plan
from .combination import expected_weight, fit_weights
from .design import Design
from .distribution.forecast import normal_scores
from .distribution.leaves import LEVELS, MIDDLE, fit_leaves
from .distribution.links import fit_links
from .distribution.spread import Spread, calibrated, sparseness
from .members.anchored import TrainingFit, scaled_target
from .members.inputs import Inputs
from .model import Calibration, Model
from .sampling import evidence_of

_DATES = ("day", "dayofyear")
_LEAST_LEAF_ROWS = 100
_LEAVES_HALF_TRUSTED = 150  # Independent errors.
_LARGEST_RELATIVE = 2.0  # No positive series has a mean absolute error of over twice its mean.
_GIVEN_GROWTH = 0.25  # A power of the step, midway between noise and a random walk.


class Validation(NamedTuple):
    """Forecasts by series, origin and step, from forests that had not seen those steps."""

    inputs: Inputs
    gains: np.ndarray  # (2, rows): what each forest adds to the baseline.
    horizon: int


def sole_weights(plan: Plan) -> np.ndarray:
    """Give the forest that the strategy names the whole say."""
    return np.array([[plan.strategy == "recursive", plan.strategy == "direct"]], float)


def fit_combination(model: Model, validation: Validation, training: Inputs) -> np.ndarray:
    """Give the forests' weights by step. ``training`` holds the direct forest's rows."""
    plan = model.plan
    if plan.strategy != "auto":
        return sole_weights(plan)
    misses = scaled_target(validation.inputs)
    known = ~np.isnan(misses)
    rows = validation.inputs.rows.where(known)
    gains = validation.gains[:, known] / validation.inputs.candidates.scale[known]
    bands = band_of(training.rows.steps)
    trained_on = np.bincount(bands, evidence_of(training.rows), band_count(plan.max_horizon))
    expected = expected_weight(trained_on, training.trace.panel.timeline.lengths)
    evidence = evidence_of(rows)
    return fit_weights(misses[known], gains, rows.steps, evidence, expected, plan.max_horizon)


def fit_distribution(
    model: Model, validation: Validation, training: Inputs, fit: TrainingFit | None
) -> Calibration:
    """The model must have its weights."""
    spread = _uncalibrated(model, training, fit)
    inputs = validation.inputs
    panel = inputs.trace.panel
    rows = inputs.rows
    centre = inputs.projection.forecast + model.weighted(rows.steps, validation.gains)
    counts = rows.ages(panel.timeline)
    quantiles = spread.offsets(inputs, np.nan_to_num(centre), counts).quantiles
    errors = (inputs.actual() - centre) * inputs.line.factors - quantiles[:, MIDDLE]
    quantiles = quantiles - quantiles[:, MIDDLE, None]
    errors[quantiles[:, -2] <= 1e-7 * np.abs(centre)] = np.nan
    usable = ~np.isnan(errors)
    if model.plan.automatic:  # Ties at zero would pass for intervals that are too wide.
        usable &= sparseness(inputs) < 0.5
    evidence = evidence_of(rows.where(usable))
    spread = calibrated(spread, errors[usable], quantiles[usable], rows.steps[usable], evidence)
    origins = rows.where(slice(None, None, validation.horizon))
    scores = normal_scores(errors, quantiles).reshape(-1, validation.horizon)
    ticks = origins.ticks(panel.timeline)
    links = fit_links(scores, origins.series, ticks, len(panel.timeline.first))
    return Calibration(spread, links)


def _uncalibrated(model: Model, training: Inputs, fit: TrainingFit | None) -> Spread:
    plan = model.plan
    columns = _spread_columns(model.design)
    factors = np.ones((plan.max_horizon + 1, len(LEVELS)))
    if not plan.automatic:
        factors *= np.maximum(np.arange(plan.max_horizon + 1), 1)[:, None] ** _GIVEN_GROWTH
        return Spread(None, columns, 0.0, factors, _GIVEN_GROWTH, 0.0)
    forecast = training.projection.forecast
    first = (training.rows.steps == 1) & (forecast > 0)
    relative = np.median(training.projection.spread[first] / forecast[first]) if first.any() else 0
    relative = min(float(relative), _LARGEST_RELATIVE)
    spread = Spread(None, columns, 0.0, factors, 0.0, round(relative, 6))
    if len(forecast) < _LEAST_LEAF_ROWS:
        return spread
    centre, optimism = _training_centre(model, training, fit)
    worth = evidence_of(training.rows).sum()
    return replace(
        spread,
        trees=fit_leaves(training, centre, columns, plan.seed % 2**31, plan.n_jobs),
        leaf_share=round(float(worth / (worth + _LEAVES_HALF_TRUSTED)), 6),
        factors=factors * optimism,
    )


def _spread_columns(design: Design) -> np.ndarray:
    """A date would let the trees recall one rough spell, so the days of the month and year go."""
    first = len(design.own) + len(design.others)
    dates = [first + design.calendar.index(name) for name in _DATES if name in design.calendar]
    return np.setdiff1d(np.arange(len(design.own), design.width), dates)


def _training_centre(
    model: Model, training: Inputs, fit: TrainingFit | None
) -> tuple[np.ndarray, float]:
    """Forecast the training rows. Also gives the factor by which their errors are too small.

    The forest has seen these rows, which the anchor has too few terms to fit. Half of what the
    forest seems to gain on it is taken as real, until the later data say more.
    """
    forecast = training.projection.forecast
    if fit is None:
        return forecast, 1.0
    steps = training.rows.steps
    target = scaled_target(training).clip(-10, 10)
    anchored, scaled = (
        model.weighted(steps, np.array([np.zeros(len(steps)), gain])) for gain in fit
    )
    ratio = (np.abs(target - anchored).mean() + 1e-3) / (np.abs(target - scaled).mean() + 1e-3)
    return forecast + training.candidates.scale * scaled, round(float(np.sqrt(ratio)), 6)
