"""Shapes in the recent past: how earlier cycles went on, the slopes, and the range of values.

They are too many and too alike to judge one by one. The anchor's ridge takes a little of each.
"""

from typing import NamedTuple

import numpy as np

from ..._jit import kernel
from ..._scalars import larger, smaller
from .windows import mean_between, median_of

_SLOPE_CYCLES = (2, 7, 28)
_RANGE_CYCLES = (1, 4, 28)
# An origin's patterns are its slopes, and then the low, middle and high of each range.
_SLOPES = len(_SLOPE_CYCLES)
OF_ORIGIN = _SLOPES + 3 * len(_RANGE_CYCLES)
# Those of each season follow. A *move* goes from the origin's phase to the target's, from the last
# value or from the last cycle's mean. A *shape* is a value less the mean of its own cycle.
MOVE_LAST, MOVE_MEDIAN, LEVEL_MOVE_LAST, LEVEL_MOVE_MEDIAN, SHAPE_MEAN, SHAPE_MEDIAN = range(6)
_OF_SEASON = SHAPE_MEDIAN + 1
_MEDIAN_OF = 7
_SHAPE_CYCLES = 28
_RANGE_SAMPLES = 25  # Spread over whole cycles, so many meet all phases.
_LONGEST_SLOPE = 1.5  # A slope is followed for this many times the stretch that showed it.


class Past(NamedTuple):
    """The cleaned series that a pattern may read."""

    values: np.ndarray
    sums: np.ndarray  # Running sums of the values less the first.
    first: int
    now: int
    cycle: int  # The shortest season.


class Ahead(NamedTuple):
    """The step forecast, and the smoothers' projection of it."""

    step: int
    forecast: float
    trend: float


def pattern_count(n_periods: int) -> int:
    return OF_ORIGIN + 1 + _OF_SEASON * n_periods


@kernel("called")
def find_origins_patterns(past: Past, scratch: np.ndarray, out: np.ndarray) -> None:
    """Write what all steps share: the changes between stretches, and the ranges' values."""
    cycle = past.cycle
    end = past.now + 1
    for window in range(_SLOPES):
        size = _SLOPE_CYCLES[window] * cycle
        middle = end - size
        out[window] = 0.0
        if middle > past.first:
            earlier = mean_between(past.sums, larger(past.first, middle - size), middle)
            out[window] = mean_between(past.sums, middle, end) - earlier
    for window in range(len(_RANGE_CYCLES)):
        size = smaller(_RANGE_CYCLES[window] * cycle, end - past.first)
        count = smaller(size, _RANGE_SAMPLES)
        for i in range(count):
            scratch[i] = past.values[past.now - i * size // count]
        column = _SLOPES + 3 * window
        out[column + 1] = median_of(scratch, count)
        trimmed = count // 10 if window == len(_RANGE_CYCLES) - 1 else 0
        out[column] = scratch[trimmed]
        out[column + 2] = scratch[count - 1 - trimmed]


@kernel("pasted")
def add_patterns(
    past: Past,
    ahead: Ahead,
    periods: np.ndarray,
    of_origin: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write one row's patterns. ``of_origin`` is from `find_origins_patterns`."""
    _add_origin(past, ahead, of_origin, out)
    for season in range(len(periods)):
        first = OF_ORIGIN + 1 + _OF_SEASON * season
        _add_season(past, ahead, periods[season], scratch, out[first:])


@kernel("pasted")
def _add_origin(past: Past, ahead: Ahead, of_origin: np.ndarray, out: np.ndarray) -> None:
    """Write the origin's patterns for one step, and then how far the trend has moved by it."""
    step, forecast, trend = ahead
    cycle = past.cycle
    for window in range(_SLOPES):
        share = smaller(step / (_SLOPE_CYCLES[window] * cycle), _LONGEST_SLOPE)
        out[window] = share * of_origin[window]
    for column in range(_SLOPES, OF_ORIGIN):
        # One cycle's range is mostly the season, so it is measured from the level.
        out[column] = of_origin[column] - (trend if column < _SLOPES + 3 else forecast)
    level = mean_between(past.sums, larger(past.first, past.now + 1 - cycle), past.now + 1)
    out[OF_ORIGIN] = trend - (past.values[0] + level)


@kernel("pasted")
def _add_season(
    past: Past, ahead: Ahead, period: int, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write one season's moves and shapes, less what the smoothers say of them."""
    step, forecast, trend = ahead
    end = past.now + 1
    nearest = period * ((step + period - 1) // period)  # The lag of the last cycle that is known.
    for column in range(MOVE_LAST, SHAPE_MEAN, 2):
        size = 1 if column == MOVE_LAST else past.cycle
        count = smaller(_MEDIAN_OF, (end - size - nearest - past.first) // period + 1)
        if count <= 0:
            continue
        present = mean_between(past.sums, end - size, end)
        for back in range(count):
            then = end - nearest - back * period
            start = mean_between(past.sums, then - size, then)
            scratch[back] = past.values[then - 1 + step] - start + present - forecast
        out[column] = scratch[0]
        out[column + 1] = median_of(scratch, count)

    size = larger(period, 2)
    total = 0.0
    count = 0
    at = past.now + step - nearest
    while count < _SHAPE_CYCLES:
        high = smaller(at + period // 2 + 1, end)
        if high - size < past.first:
            break
        level = past.values[0] + mean_between(past.sums, high - size, high)
        scratch[count] = past.values[at] - level - (forecast - trend)
        total += scratch[count]
        count += 1
        at -= period
    if count:
        out[SHAPE_MEAN] = total / count
        out[SHAPE_MEDIAN] = median_of(scratch, smaller(count, _MEDIAN_OF))
