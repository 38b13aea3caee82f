"""Project the combined smoothers from an origin. A far step takes no longer than a near one."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from ..._jit import kernel
from ..._scalars import larger, smaller
from .filter import RECENT_GAIN, from_both_scales, trusted_slope
from .outliers import error_scale
from .profiles import latest_and_drift, season_ahead
from .state import (
    AGE,
    COUNT,
    DEVIATION,
    FINAL_WEIGHT,
    HIGHEST,
    LEVEL,
    LOWEST,
    RECENT_SLOPE,
    SEASON,
    SIZE,
    SLOPE,
    UNIT,
    State,
)
from .variants import ALPHA, BETA, DRIFT, LOGGED, MEMORY, Variants

# Rows of a projection. SPREAD is the expected size of its error, and RESPONSE what is left at
# this step of a typical error at the first.
FORECAST, TREND, SPREAD, RESPONSE, PROJECTED = range(5)
_SLOPE_DOUBT = 0.5  # The squared t statistic at which half of a slope is followed.
_CLEAR_SLOPE = 100  # Each such squared t statistic buys one more length of the history.
_RECENT_SLACK = 0.5  # In standard errors of the recent slope.
_FEW_VALUES = 9  # With fewer, the t statistic has heavy tails, and the doubt soon grows.
_NEGLIGIBLE = 1e-4  # A seasonal form's weight.


class Sums(NamedTuple):
    """Scratch: the variants' states, weighted and added up for each form."""

    levels: np.ndarray  # By trend form, as are the next two.
    slopes: np.ndarray
    deviations: np.ndarray
    seasons: np.ndarray  # (2, steps): of the raw forms, and of those in logs.


def new_sums(variants: Variants, n_steps: int) -> Sums:
    levels, slopes, deviations = np.empty((3, variants.trend_of.max() + 1))
    return Sums(levels, slopes, deviations, np.empty((2, n_steps)))


@kernel("inline")
def project(
    variants: Variants,
    state: State,
    sums: Sums,
    one: int,
    factors: np.ndarray,
    steps: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the projection of each step of series `one`, (PROJECTED, steps)."""
    series = state.series[one]
    slope_evidence = _sum_trends(variants, state.variants[one], series, sums)
    log_weight = _sum_seasons(variants, state, one, steps, sums)
    kept, fading, sloping = _psi_weights(variants, state.variants[one], series)
    # A slope is followed for half as long as it was seen, and longer the clearer it is.
    spans = smaller(0.5 + slope_evidence / _CLEAR_SLOPE, (series[COUNT] - 1) / 4)
    farthest = int(spans * (series[COUNT] - 1))
    scale = error_scale(series) * series[UNIT]
    for i in range(len(steps)):
        step = steps[i]
        raw, logs = _trends_ahead(
            variants, sums, factors[0, smaller(step, farthest)], factors[1, step]
        )
        forecast = from_both_scales(raw + sums.seasons[0, i], logs + sums.seasons[1, i], log_weight)
        level = from_both_scales(raw, logs, log_weight)
        # The last guard: no season swings further than the series ever has, growth allowed for.
        swing = (series[HIGHEST] - series[LOWEST]) * larger(1.0, level / series[SIZE])
        out[FORECAST, i] = smaller(larger(forecast, level - swing), level + swing) * series[UNIT]
        out[TREND, i] = level * series[UNIT]
        out[SPREAD, i] = scale * _error_growth(kept, fading, sloping, step)
        out[RESPONSE, i] = scale * (kept + fading / (step - 1) if step > 1 else 1.0)


@kernel("pasted")
def _sum_trends(variants: Variants, own: np.ndarray, series: np.ndarray, sums: Sums) -> float:
    """Write the sums by trend form. Returns the slopes' mean squared t statistic."""
    table = variants.table
    for trend in range(len(sums.levels)):
        sums.levels[trend] = 0.0
        sums.slopes[trend] = 0.0
        sums.deviations[trend] = 0.0
    sloped_weight = 1e-300
    total_evidence = 1e-300
    noise = error_scale(series) / np.sqrt(series[COUNT])
    log_noise = noise / series[SIZE]
    slack = _RECENT_SLACK * error_scale(series) * np.sqrt(RECENT_GAIN / 2)
    least_gain = 3 / series[COUNT]
    doubt = _SLOPE_DOUBT + (_FEW_VALUES / series[COUNT]) ** 4
    for v in range(own.shape[1]):
        weight = own[FINAL_WEIGHT, v]
        slope = trusted_slope(own[SLOPE, v], own[RECENT_SLOPE, v], table[LOGGED, v])
        if not table[LOGGED, v]:
            slope = _borne_out(slope, own[RECENT_SLOPE, v], slack * table[ALPHA, v])
        # A slope counts as far as it stands out from its standard error.
        error = (log_noise if table[LOGGED, v] else noise) * larger(table[ALPHA, v], least_gain)
        evidence = smaller(slope * slope / (error * error + 1e-300), 1e6)
        slope *= evidence / (evidence + doubt)
        sloped_weight += weight * table[DRIFT, v]
        total_evidence += weight * table[DRIFT, v] * evidence
        trend = variants.trend_of[v]
        sums.levels[trend] += weight * own[LEVEL, v]
        sums.slopes[trend] += weight * slope
        sums.deviations[trend] += weight * own[DEVIATION, v]
    return total_evidence / sloped_weight


@kernel("inline")
def _borne_out(slope: float, recent: float, slack: float) -> float:
    """Cut a slope back to what the latest steps allow: a rise of long ago is no trend."""
    sign = np.sign(slope)
    return sign * smaller(abs(slope), larger(sign * recent + slack, 0.0))


@kernel("pasted")
def _sum_seasons(
    variants: Variants, state: State, one: int, steps: np.ndarray, sums: Sums
) -> float:
    """Write the sums of the seasons at each step. Returns the weight of the forms in logs."""
    age = int(state.series[one, AGE]) - 1
    weights = state.variants[one, FINAL_WEIGHT]
    n_forms = len(variants.gains)
    for i in range(len(steps)):
        sums.seasons[0, i] = 0.0
        sums.seasons[1, i] = 0.0
    log_weight = 0.0
    for form in range(n_forms):
        weight = 0.0
        for v in range(variants.bounds[form], variants.bounds[form + 1]):
            weight += weights[unsigned(v)]
        logged = int(form >= n_forms // 2)
        log_weight += logged * weight
        out = sums.seasons[logged]
        for season in range(len(variants.periods)):
            now = state.seasons[one, form, season, SEASON]
            is_used = variants.gains[form, season] >= 0 and age >= variants.periods[season]
            if is_used and weight > _NEGLIGIBLE:
                profile = state.profiles[one, form]
                half = variants.half_widths[form, season]
                now -= _add_profile(variants, profile, season, age, half, weight, steps, out)
            for i in range(len(steps)):
                out[i] += weight * now
    return log_weight


@kernel("pasted")
def _add_profile(
    variants: Variants,
    profile: np.ndarray,
    season: int,
    age: int,
    half: int,
    weight: float,
    steps: np.ndarray,
    out: np.ndarray,
) -> float:
    """Add the profile at each step, averaged over ``half`` on each side. Returns that of step 0."""
    drift = latest_and_drift(variants, profile, season, age)[1]
    share = weight / (2 * half + 1)
    total = 0.0
    for near in range(-half, half + 1):
        total += season_ahead(variants, profile, season, age, drift, near)
        for i in range(len(steps)):
            out[i] += share * season_ahead(variants, profile, season, age, drift, steps[i] + near)
    return total / (2 * half + 1)


@kernel("pasted")
def _trends_ahead(
    variants: Variants, sums: Sums, slope_factors: np.ndarray, memory_factors: np.ndarray
) -> tuple[float, float]:
    """Give the weighted sums of the raw trends, and of those in logs."""
    raw = 0.0
    logs = 0.0
    for trend in range(len(sums.levels)):
        ahead = sums.levels[trend] + slope_factors[trend] * sums.slopes[trend]
        ahead += memory_factors[trend] * sums.deviations[trend]
        if trend < variants.bounds[1]:
            raw += ahead
        else:
            logs += ahead
    return raw, logs


@kernel("pasted")
def _psi_weights(
    variants: Variants, own: np.ndarray, series: np.ndarray
) -> tuple[float, float, float]:
    """Give the shares of an error that last, that fade, and that go into the slope."""
    table = variants.table
    least_gain = 1 / series[COUNT]
    kept = 0.0
    fading = 0.0
    sloping = 0.0
    for v in range(own.shape[1]):
        weight = own[FINAL_WEIGHT, v]
        alpha = larger(table[ALPHA, v], least_gain)
        kept += weight * alpha
        fading += weight * (1 - alpha) * table[MEMORY, v]
        sloping += weight * alpha * table[DRIFT, v] * larger(table[BETA, v], least_gain)
    return kept, fading, sloping


@kernel("pasted")
def _error_growth(kept: float, fading: float, sloping: float, step: int) -> float:
    """Give the root of the summed squared psi weights."""
    later = step - 1
    lasting = kept + sloping * smaller(later, 12) / 2
    brief = fading * (fading + 2 * kept) * later / (1 + later * (1 - fading) / 2)
    return np.sqrt(1 + later * lasting * lasting + brief)
