"""Take a forecast apart: level, season, holidays, each known covariate, and the rest."""

from dataclasses import replace

import numpy as np

from .answers import by_row
from .chunks import Chunk, Request
from .fitted import Fitted
from .members.anchored import AnchoredForest
from .members.drivers import yearly_waves
from .members.inputs import Inputs
from .members.years import YEAR_COLUMNS
from .model import Model
from .panel import Trace
from .roles import Schema
from .seasons import natural_seasons

_LONGEST_CYCLE = 10_000
_LONGEST_LEARNT = 340  # A week of half hours. A recursion says little of a year of days.


def part_names(fitted: Fitted) -> list[str]:
    own = ["level", "season", "holidays"] if fitted.plan.design.holidays else ["level", "season"]
    names = [covariate.name for covariate in fitted.schema.known()]
    names = [f"{name} (covariate)" if name in (*own, "other") else name for name in names]
    return [*own, *names, "other"]


def explain(fitted: Fitted, request: Request) -> np.ndarray:
    """Return (steps, parts). The parts of each step add up to its point forecast."""
    width = len(part_names(fitted))
    return by_row(fitted, request, width, lambda chunk: _parts(fitted, chunk))


def _parts(fitted: Fitted, chunk: Chunk) -> np.ndarray:
    """Put the causes back to usual one after another. Each is credited with what that changes."""
    schema = fitted.schema
    current, inputs = _forecast(chunk)
    causes = []
    for number, covariate in enumerate(schema.covariates):
        if covariate.past_only:
            continue
        before = current
        if _is_read(chunk.pool.model, schema, number):
            rows = np.flatnonzero(schema.owners() == number)
            chunk = chunk._replace(trace=_with_usual(schema, rows, chunk.trace))
            current, inputs = _forecast(chunk)
        causes.append(before - current)
    if fitted.plan.design.holidays:
        before = current
        chunk = chunk._replace(pool=chunk.pool._replace(model=_without_holidays(chunk.pool.model)))
        current, inputs = _forecast(chunk)
        causes.insert(0, before - current)
    if fitted.plan.automatic:
        usual = _smoothed_level_and_season(chunk, inputs)
    else:
        usual = _learnt_level_and_season(schema, chunk, inputs)
    level, season = np.reshape(usual, (2, *current.shape))
    return np.stack([level, season, *causes, current - level - season], axis=2)


def _forecast(chunk: Chunk) -> tuple[np.ndarray, Inputs]:
    """Give the points, (series, horizon), and what they were made from."""
    model, state = chunk.pool
    inputs = chunk.inputs()
    forecast = model.forecast(inputs, chunk.horizon, state.traits[chunk.numbers], spread=False)
    return forecast.points(model.plan.point), inputs


def _is_read(model: Model, schema: Schema, number: int) -> bool:
    return number in schema.owners()[[term.column for term in model.design.others]]


def _with_usual(schema: Schema, rows: np.ndarray, trace: Trace) -> Trace:
    """Give some rows of the values their usual value at every step after the origins."""
    panel = trace.panel
    later = np.arange(panel.values.shape[1]) > panel.last_observed().repeat(panel.timeline.lengths)
    values = panel.values.copy()
    values[rows[:, None], np.flatnonzero(later)] = np.array(schema.usual)[rows, None]
    return trace._replace(panel=panel._replace(values=values))


def _without_holidays(model: Model) -> Model:
    holidays = model.design.holidays
    assert holidays is not None
    none = replace(holidays, days=holidays.days[:0], codes=holidays.codes[:0])
    design = replace(model.design, holidays=none)
    effect = model.adjustment.effect
    if effect is not None:
        effect = replace(effect, sources=effect.sources._replace(holidays=none))
    direct = None if model.direct is None else replace(model.direct, design=design)
    adjustment = replace(model.adjustment, effect=effect)
    return replace(model, design=design, adjustment=adjustment, direct=direct)


def _smoothed_level_and_season(chunk: Chunk, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Give the smoothers' trend, and their seasons with the yearly pattern, in the units of y."""
    model = chunk.pool.model
    forecast, trend, _, _ = inputs.projection
    # A smoother's season is measured from any point of the cycle, so its mean is part of the level.
    cycle = min(round(max(model.plan.seasons, default=1)), _LONGEST_CYCLE)
    whole_cycle = model.project_ahead(chunk.pool.state, chunk.trace, chunk.numbers, cycle)[1]
    offsets = (whole_cycle.forecast - whole_cycle.trend).reshape(-1, cycle).mean(axis=1)
    trend = trend + offsets[inputs.rows.series]
    borrowed = model.adjustment.borrowed_factors(inputs.trace.panel, inputs.rows, chunk.numbers)
    level = inputs.line.restore(trend / borrowed)
    return level, inputs.line.restore(forecast + yearly_part(model, inputs)) - level


def _learnt_level_and_season(
    schema: Schema, chunk: Chunk, inputs: Inputs
) -> tuple[np.ndarray, np.ndarray]:
    """With a given baseline the forest holds the season, so read it off one cycle's forecast."""
    model = chunk.pool.model
    tails = chunk.trace.panel
    seasons = model.plan.seasons or natural_seasons(tails.timeline.clock)
    cycle = round(max((length for length in seasons if length <= _LONGEST_LEARNT), default=1))
    horizon = cycle + 1  # The last step is at the first one's phase, so it shows the drift.
    ends = np.maximum(tails.origins() + horizon, tails.timeline.last)
    trace = chunk.trace.window(np.arange(len(ends)), tails.timeline.first, ends)
    trace = _with_usual(schema, np.flatnonzero(~schema.past_only()), trace)
    points, ahead = _forecast(chunk._replace(trace=trace, horizon=horizon))
    rest = points - ahead.projection.trend.reshape(points.shape)
    drift = (rest[:, -1:] - rest[:, :1]) / cycle
    offsets = rest[:, :-1].mean(axis=1, keepdims=True)
    profiles = rest[:, :-1] - offsets - drift * (np.arange(cycle) - (cycle - 1) / 2)
    rows = inputs.rows
    level = inputs.projection.trend + offsets[rows.series, 0]
    return level, profiles[rows.series, (rows.steps - 1) % cycle]


def yearly_part(model: Model, inputs: Inputs) -> np.ndarray:
    """Give what the anchor takes from earlier years."""
    direct = model.direct
    if not isinstance(direct, AnchoredForest) or not direct.baseline.lookback.year:
        return np.zeros(len(inputs.rows.steps))
    assert model.weights is not None
    lookback = direct.baseline.lookback
    columns = [lookback.names().index(f"vs_{name}") for name in YEAR_COLUMNS]
    steps = np.minimum(inputs.rows.steps, direct.max_horizon)
    parts = inputs.candidates.deviations[:, columns] * direct.anchor[:, columns][steps]
    if direct.reads_patterns:
        waves = yearly_waves(lookback, inputs)
        parts = np.hstack([parts, waves * direct.anchor[steps, -waves.shape[1] :]])
    weights = model.weights[np.minimum(steps, len(model.weights) - 1), 1]
    return weights * inputs.candidates.scale * parts.sum(axis=1)
