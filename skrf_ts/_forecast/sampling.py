"""Choose the rows that the direct forest trains on, and those that validation forecasts."""

from typing import NamedTuple

import numpy as np

from .._time.timeline import runs
from .bands import band_of
from .panel import Panel, Rows

_GOLDEN = 0.6180339887498949  # Its multiples never fall in step with a season.
_HELD_SHARE = 0.25
_MOST_HORIZONS_HELD = 24
_LEAST_HELD_CAP = 400  # Steps.
_LEAST_ORIGINS = 3  # Of each series that is validated at all.
_STEPS_PER_ORIGIN = (7, 12)  # The fewest and the most.
# A uniform draw is raised to these powers, which favours recent origins and near steps.
_RECENCY = 2.0
_NEARNESS = 2.0
_OVERLAP = 0.75  # Errors h steps ahead are alike over h to this power steps.


class Holdout(NamedTuple):
    """The later part of each series, and forecasts of it."""

    cutoffs: np.ndarray  # For each series, the last position that may be trained on.
    rows: Rows  # Every step up to the horizon, from each origin.
    horizon: int


def plan_holdout(panel: Panel, horizon: int, budget: int) -> Holdout:
    """Spread about ``budget`` rows over the last part of the series, on origins that they share."""
    timeline = panel.timeline
    ends = panel.last_observed()
    held = (_HELD_SHARE * (ends + 1 - timeline.offsets[:-1])).astype(np.int64)
    held = np.minimum(held, max(_MOST_HORIZONS_HELD * horizon, _LEAST_HELD_CAP))
    horizon = max(1, min(horizon, int(held.max())))
    wanted = max(budget // horizon, 4 * _LEAST_ORIGINS)
    series = np.flatnonzero(held)
    series = series[thinned(np.arange(len(series)), wanted / _LEAST_ORIGINS)]
    origins = runs((ends - held)[series], held[series])
    origins = origins[~np.isnan(panel.values[0, origins])]
    series, ticks = timeline.locate(origins)
    chosen = thinned(ticks, wanted)
    rows = Rows.ahead(timeline, series[chosen], origins[chosen], horizon)
    return Holdout(ends - held, rows, horizon)


def thinned(keys: np.ndarray, wanted: float) -> np.ndarray:
    """Mark about so many items, evenly. Those with equal keys are marked alike."""
    if len(keys) <= wanted:
        return np.ones(len(keys), bool)
    return (keys - keys.min()) * _GOLDEN % 1 < wanted / len(keys)


def sample_rows(panel: Panel, horizon: int, budget: int, least_age: int, seed: int) -> Rows:
    """Draw at most ``budget`` rows that have a target."""
    timeline = panel.timeline
    fewest, most = (min(horizon, count) for count in _STEPS_PER_ORIGIN)
    origins = _sample_origins(panel, max(budget // fewest, min(budget, 1)), least_age)
    count = int(np.clip(budget // max(len(origins), 1), 1, most))
    # One step from each of `count` strata, so that an origin has none twice.
    draws = np.random.default_rng(seed).random((len(origins), count))
    strata = (np.arange(count) + draws) / count
    steps = np.arange(1, count + 1) + ((horizon - count + 1) * strata**_NEARNESS).astype(np.int64)
    origins = origins.repeat(count)
    rows = Rows.of(timeline, timeline.locate(origins)[0], origins, steps.ravel())
    return rows.where(~np.isnan(rows.actual(panel)))


def _sample_origins(panel: Panel, wanted: int, least_age: int) -> np.ndarray:
    ends = panel.last_observed()
    spans = np.maximum(ends - panel.timeline.offsets[:-1] - least_age, 0)
    if spans.sum() <= wanted:
        origins = runs(ends - spans, spans)
    else:
        # Each series matters alike, so a long one gets less than its length's share.
        shares = np.cumsum(np.sqrt(spans))
        series = np.searchsorted(shares, (np.arange(wanted) + 0.5) / max(wanted, 1) * shares[-1])
        ages = (np.arange(wanted) * _GOLDEN % 1) ** _RECENCY * spans[series]
        origins = np.unique(ends[series] - 1 - ages.astype(np.int64))
    return origins[~np.isnan(panel.values[0, origins])]


def evidence_of(rows: Rows) -> np.ndarray:
    """Give each row's worth in independent errors, among the rows of its band of steps.

    Forecasts from nearby origins share most of their error, so the rows whose targets lie in one
    stretch of a series count as one.
    """
    bands = band_of(rows.steps).astype(np.int64)
    stretches = np.ceil(2.0 ** (bands * _OVERLAP)).astype(np.int64)
    cells = rows.targets // stretches * 32 + bands
    _, own, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return 1 / counts[own]
