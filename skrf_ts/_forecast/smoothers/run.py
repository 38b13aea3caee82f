"""Run the smoothers along series, and project them from origins on the way."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._jit import kernel
from ..._parallel import run_here
from .filter import SCRATCH_ROWS, take_value
from .outliers import error_scale, is_false_start, is_outage
from .projection import PROJECTED, Sums, new_sums, project
from .state import (
    COUNT,
    FINAL_WEIGHT,
    OUTAGE,
    SETTLED,
    UNIT,
    ZERO_SHARE,
    State,
)
from .variants import Variants, step_factors
from .weights import weigh

# Rows of the tracks, which have a column for each position. Each is as of that step.
# CLEANED has neither gaps nor outliers, and FILLED only no gaps. STEPS_OUT counts an outage.
ERROR, CLEANED, FILLED, SCALE, STEPS_SETTLED, ZEROS, STEPS_OUT, TRACKS = range(8)
_WORK_AT_ONCE = 3_000_000  # Variants times steps. Threads end together, and Ctrl-C is heard.


class Spans(NamedTuple):
    """Stretches of positions to take in, in order. The state of each series stands just before."""

    series: np.ndarray
    starts: np.ndarray
    stops: np.ndarray


class Asked(NamedTuple):
    """The projections to make, sorted by span and origin."""

    spans: np.ndarray
    origins: np.ndarray
    steps: np.ndarray


class _Scratch(NamedTuple):
    by_variant: np.ndarray
    sums: Sums


def run_smoothers(
    variants: Variants,
    state: State,
    y: np.ndarray,
    is_zero: np.ndarray,
    spans: Spans,
    asked: Asked,
    n_jobs: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Advance the state in place. Returns (TRACKS, positions) and (PROJECTED, asked).

    ``is_zero`` marks the values that were zero before any effect was taken out of y. An origin
    lies in its span, or just before it. An empty span only reads the state.
    """
    tracks = np.full((TRACKS, len(y)), np.nan)
    projections = np.zeros((PROJECTED, len(asked.steps)))  # For a series of nothing but zeros.
    factors = step_factors(variants, int(asked.steps.max(initial=0)))
    longest = _WORK_AT_ONCE // len(variants.trend_of)

    row_bounds = np.searchsorted(asked.spans, np.arange(len(spans.series) + 1))

    def run_batch(low: int, high: int) -> None:
        sums = new_sums(variants, row_bounds[high] - row_bounds[low])
        scratch = _Scratch(np.empty((SCRATCH_ROWS, len(variants.trend_of))), sums)
        series, starts, stops = (field[low:high] for field in spans)
        rows = np.array([row_bounds[low:high], row_bounds[low + 1 : high + 1]])
        while True:
            piece = Spans(series, starts, np.minimum(stops, starts + longest))
            _run(
                variants,
                state,
                scratch,
                y,
                is_zero,
                piece,
                rows,
                asked,
                factors,
                tracks,
                projections,
            )
            if np.array_equal(starts := piece.stops, stops):
                return

    batch_of = np.cumsum(spans.stops - spans.starts + np.diff(row_bounds)) // longest
    edges = [0, *(np.flatnonzero(np.diff(batch_of)) + 1), len(batch_of)]
    run_here(run_batch, list(pairwise(edges)), n_jobs)
    return tracks, projections


@kernel()
def _run(
    variants: Variants,
    state: State,
    scratch: _Scratch,
    y: np.ndarray,
    is_zero: np.ndarray,
    spans: Spans,
    rows: np.ndarray,
    asked: Asked,
    factors: np.ndarray,
    tracks: np.ndarray,
    projections: np.ndarray,
) -> None:
    """`rows` holds each span's next row of `asked`, which is moved on, and the end of its rows."""
    for span in range(len(spans.series)):
        one = spans.series[span]
        own = state.variants[one]
        series = state.series[one]
        start = spans.starts[span]
        stop = spans.stops[span]
        row = rows[0, span]
        for origin in range(start - 1, stop):
            if origin >= start:
                ahead = y[origin:stop]
                _take(variants, state, scratch, one, ahead, is_zero[origin], tracks[:, origin])
            end = row
            while end < rows[1, span] and asked.origins[end] == origin:
                end += 1
            if origin >= start and (end > row or origin == stop - 1):
                weigh(variants, own, series, own[FINAL_WEIGHT])
            if end > row and series[COUNT]:
                steps = asked.steps[row:end]
                out = projections[:, row:end]
                project(variants, state, scratch.sums, one, factors, steps, out)
            row = end
        rows[0, span] = row


@kernel("pasted")
def _take(
    variants: Variants,
    state: State,
    scratch: _Scratch,
    one: int,
    y: np.ndarray,
    is_zero: bool,
    track: np.ndarray,
) -> None:
    """Take in the first of `y`, and write its tracks."""
    series = state.series[one]
    value = np.nan if is_false_start(series, y[0], y[1:]) else y[0]
    if series[COUNT] == 0:
        # Leading zeros say that the series has not begun, and would pass for a steep rise.
        if is_zero or not abs(value) > 0:
            return
        series[UNIT] = abs(value)
    if not np.isnan(value) and is_outage(variants, series, is_zero):
        value = np.nan
    scale = error_scale(series)
    forecast, taken = take_value(
        variants,
        state.variants[one],
        state.seasons[one],
        state.profiles[one],
        series,
        scratch.by_variant,
        value / series[UNIT],
        is_zero,
    )
    unit = series[UNIT]  # It may have changed with this value.
    track[ERROR] = (taken - forecast) / scale if scale > 0 and not np.isnan(value) else np.nan
    track[CLEANED] = taken * unit
    track[FILLED] = taken * unit if np.isnan(value) else value
    track[SCALE] = error_scale(series) * unit
    track[STEPS_SETTLED] = series[SETTLED]
    track[ZEROS] = series[ZERO_SHARE]
    track[STEPS_OUT] = series[OUTAGE]
