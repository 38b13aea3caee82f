"""What is known of a step in advance, as columns for the anchor: covariates and trading days.

The effect has been fitted with hindsight, to all steps alike. With these columns the anchor can
correct it for each step ahead, since the other candidates carry the covariates of their own dates.
"""

from typing import NamedTuple

import numpy as np

from ..._features.past import MEAN, Term, past_features
from ..._time.clock import DAY
from ..design import Design, is_continuous
from ..effects.effect import Effect
from ..panel import Panel
from ..smoothers.run import FILLED
from .candidates import Lookback
from .inputs import Inputs

_LARGEST_EFFECT = 8.0  # In scales.
_LARGEST_CHANGE = 4.0  # In a covariate's standard deviations.
_MOST_COVARIATES = 8
_USUAL_CYCLES = 7
_DAYS_WORTH = 0.05  # A working day is about this share of a month.
_LARGEST_LEVEL = 50.0  # In scales.
_HARMONICS = 3
_WAVE_HEIGHT = 2.0  # In scales, so that a wave varies about as much as a candidate.


class Drivers(NamedTuple):
    covariates: np.ndarray  # Rows of a panel's values: known, continuous, and with an effect.
    deviations: np.ndarray  # Their standard deviations.
    trading_days: bool

    @classmethod
    def of(cls, design: Design, effect: Effect | None, panel: Panel) -> Drivers:
        terms = effect.sources.terms if effect else ()
        sources = effect.basis.sources.tolist() if effect else []
        columns = {terms[source].column for source in sources if source < len(terms)}
        known = sorted(column for column in columns if not design.past_only[column])
        # The effect says all that there is to say of an indicator.
        continuous = [column for column in known if is_continuous(panel.values[column])]
        covariates = np.array(continuous[:_MOST_COVARIATES], np.int64)
        deviations = np.array([np.nanstd(panel.values[row]) for row in covariates])
        is_monthly = 30.2 * DAY < (panel.timeline.clock.spacing() or 0) < 30.7 * DAY
        return cls(covariates, deviations, is_monthly and "month" in design.calendar)

    def columns(self, lookback: Lookback, inputs: Inputs) -> np.ndarray:
        blocks = [_effect_changes(lookback, inputs)]
        if len(self.covariates):
            blocks.append(self._covariate_changes(lookback, inputs))
        if self.trading_days:
            blocks.append(_trading_days(inputs))
        return np.hstack(blocks).round(5)

    def _covariate_changes(self, lookback: Lookback, inputs: Inputs) -> np.ndarray:
        """Compare each covariate with its last value at the target's phase, and its recent mean."""
        panel = inputs.trace.panel
        rows = inputs.rows
        starts = panel.timeline.offsets[rows.series]
        period = lookback.periods[0]
        same_phase = np.maximum(rows.origins - (-rows.steps % period), starts)
        own = self.covariates[:, None]
        now = panel.values[own, rows.targets].T
        size = _USUAL_CYCLES * lookback.cycle
        terms = [Term(MEAN, 1, size, column=column) for column in self.covariates.tolist()]
        usual = _at_origins(panel.values, terms, inputs)
        changes = np.hstack([now - panel.values[own, same_phase].T, now - usual])
        changes /= np.tile(self.deviations, 2)
        return np.nan_to_num(changes).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)


def _at_origins(values: np.ndarray, terms: list[Term], inputs: Inputs) -> np.ndarray:
    """Compute the terms once for each origin, and give them to its rows."""
    rows = inputs.rows
    is_first = np.diff(rows.origins, prepend=-2) != 0
    is_first |= np.diff(rows.series, prepend=-1) != 0
    starts = inputs.trace.panel.timeline.offsets[rows.series[is_first]]
    return past_features(values, terms, starts, rows.origins[is_first] + 1)[is_first.cumsum() - 1]


def effect_size(inputs: Inputs) -> np.ndarray:
    """Give the covariates' effect on each row, in scales."""
    forecast = inputs.projection.forecast
    return _in_scales(inputs, inputs.line.restore(forecast) - forecast)


def _in_scales(inputs: Inputs, effects: np.ndarray) -> np.ndarray:
    scale = inputs.candidates.scale * inputs.line.factors
    scaled = effects / np.where(scale > 0, scale, np.inf)
    return scaled.clip(-_LARGEST_EFFECT, _LARGEST_EFFECT).round(5)


def _effect_changes(lookback: Lookback, inputs: Inputs) -> np.ndarray:
    """Give each row's effect, and how it differs from the origin's and from the last cycle's."""
    trace = inputs.trace
    columns = np.zeros((len(inputs.rows.steps), 3))
    columns[:, 0] = effect_size(inputs)
    y = trace.panel.values[:1]
    adjusted = trace.tracks[FILLED]
    if (y > adjusted).any() or (y < adjusted).any():
        past = np.nan_to_num(y - adjusted, copy=False)
        terms = [Term(MEAN, 1, size) for size in (1, lookback.cycle)]
        means = np.nan_to_num(_at_origins(past, terms, inputs))
        columns[:, 1:] = -np.column_stack([_in_scales(inputs, mean) for mean in means.T])
    columns[:, 1:] += columns[:, :1]
    return columns


def yearly_waves(lookback: Lookback, inputs: Inputs) -> np.ndarray:
    """Give the change of the year's first harmonics, from the last cycle to the step forecast.

    With these the series of a panel share a smooth year, which one of them may show too faintly.
    """
    if not lookback.year:
        return np.empty((len(inputs.rows.steps), 0))
    ticks = inputs.rows.ticks(inputs.trace.panel.timeline)
    times = np.array([ticks, ticks - inputs.rows.steps - lookback.cycle / 2])
    turns = np.exp(2j * np.pi * (times % lookback.year / lookback.year))
    targets, origins = turns[..., None].repeat(_HARMONICS, axis=2).cumprod(axis=2)
    return (_WAVE_HEIGHT * (targets - origins)).view(float).round(5)


def _trading_days(inputs: Inputs) -> np.ndarray:
    """Give the excess of working days in the month forecast, a year before it, and at the origin.

    This is the trading-day regressor of X-13, times the level.
    """
    timeline = inputs.trace.panel.timeline
    ticks = inputs.rows.ticks(timeline)
    first = timeline.clock.times(timeline.first[:1])[0]
    targets = 12 * (first.year - 1970) + first.month - 1 + ticks - timeline.first[0]
    months = np.column_stack([targets, targets - 12, targets - inputs.rows.steps])
    starts = months.astype("M8[M]").astype("M8[D]")
    ends = (months + 1).astype("M8[M]").astype("M8[D]")
    excess = np.busday_count(starts, ends) - 5 / 7 * (ends - starts).astype(float)
    return _DAYS_WORTH * excess * inputs.room().clip(0, _LARGEST_LEVEL)[:, None]
