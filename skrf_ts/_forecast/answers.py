"""Points, quantiles and sample paths for the steps of a request."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._contract import refuse_too_many, warn_caller, whole_number
from .chunks import Chunk, Request
from .distribution.forecast import Forecast
from .fitted import MAX_HORIZON, Fitted
from .in_sample import one_step_ahead


def points(fitted: Fitted, request: Request) -> np.ndarray:
    """Predict past steps one step ahead, and later ones from each series' last value."""
    past = request.ticks <= fitted.origins()[request.series]
    values = np.empty(len(past))
    if past.any():
        values[past] = one_step_ahead(fitted, request.where(past))
    if not past.all():

        def of_chunk(chunk: Chunk) -> np.ndarray:
            return forecast_of(chunk, spread=False).points(fitted.plan.point)[..., None]

        values[~past] = by_row(fitted, request.where(~past), 1, of_chunk)[:, 0]
    return values


def quantiles(fitted: Fitted, request: Request, levels: list[float]) -> np.ndarray:
    """Return (steps, levels)."""
    return by_row(fitted, request, len(levels), lambda chunk: forecast_of(chunk).quantiles(levels))


def paths(fitted: Fitted, request: Request, count: int) -> np.ndarray:
    """Return (steps, count)."""
    farthest = (request.ticks - fitted.origins()[request.series]).max(initial=1)
    sampler = PathSampler(fitted.plan.seed, count, int(farthest))
    return by_row(fitted, request, count, forecast_of, sampler.draw)


def forecast_of(chunk: Chunk, spread: bool = True) -> Forecast:
    traits = chunk.pool.state.traits[chunk.numbers]
    return chunk.pool.model.forecast(chunk.inputs(), chunk.horizon, traits, spread)


class PathSampler:
    """Draws paths chunk by chunk. The factors that link the series are drawn once for all."""

    def __init__(self, seed: int, count: int, horizon: int) -> None:
        """``horizon`` is the farthest of any chunk."""
        self.rng = np.random.default_rng(seed)
        self.count = count
        self.horizon = horizon
        self.factors: np.ndarray | None = None

    def draw(self, chunk: Chunk, forecast: Forecast) -> np.ndarray:
        """Return (series, horizon, count)."""
        links = chunk.pool.model.links
        if self.factors is None:
            n_factors = links.loadings.shape[1]
            refuse_too_many(n_factors * self.horizon, self.count)
            self.factors = links.scores(n_factors, self.horizon, self.count, self.rng)
        factors = self.factors[:, : chunk.horizon]
        own = links.scores(len(chunk.numbers), chunk.horizon, self.count, self.rng)
        return forecast.at_scores(links.joined(chunk.numbers, own, factors))


def forecastable(fitted: Fitted, series: np.ndarray) -> np.ndarray:
    """List those of the series that have a value, in order, and warn of the others."""
    timeline = fitted.timeline
    asked = np.bincount(series, minlength=len(timeline.first)) > 0
    if (empty := asked & ~fitted.has_values()).any():
        one = int(empty.argmax())
        warn_caller(
            f"y is missing throughout {empty.sum()} series, up to "
            f"{timeline.describe(one, timeline.last[one])} for one, so their forecasts are NaN."
        )
    return np.flatnonzero(asked & ~empty)


def horizon_groups(horizons: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Yield places among the horizons, with the farthest of them.

    A series whose values ended long ago has a far horizon, and must not slow the rest.
    """
    if not len(horizons):
        return
    whole_number("The number of steps ahead", horizons.max(), 1, MAX_HORIZON)
    is_far = horizons > 2 * np.median(horizons)
    for places in (np.flatnonzero(~is_far), np.flatnonzero(is_far)):
        if len(places):
            yield places, int(horizons[places].max())


def by_row(
    fitted: Fitted,
    request: Request,
    width: int,
    of_chunk: Callable[[Chunk], Any],
    finish: Callable[[Chunk, Any], np.ndarray] = lambda chunk, result: result,
) -> np.ndarray:
    """Collect results, (series, horizon, width) for each chunk, into (requested steps, width).

    ``of_chunk`` may run on threads. ``finish`` takes its results in order, as random draws need.
    """
    refuse_too_many(len(request.series), width)
    n_series = len(fitted.timeline.first)
    steps = request.ticks - fitted.origins()[request.series]
    horizons = np.zeros(n_series, np.int64)
    np.maximum.at(horizons, request.series, steps)
    asked = forecastable(fitted, request.series)
    values = np.full((len(steps), width), np.nan)
    for chosen, horizon in horizon_groups(horizons[asked]):
        refuse_too_many(horizon, width)
        series = asked[chosen]
        place_of = np.full(n_series, -1)
        place_of[series] = np.arange(len(series))
        places = place_of[request.series]
        order = np.argsort(places, kind="stable")
        bounds = np.searchsorted(places[order], np.arange(len(series) + 1))
        for chunk, result in fitted.map_chunks(of_chunk, request, series, horizon, width):
            rows = order[bounds[chunk.places.start] : bounds[min(chunk.places.stop, len(series))]]
            cells = (places[rows] - chunk.places.start) * horizon + steps[rows] - 1
            values[rows] = finish(chunk, result).reshape(-1, width).take(cells, axis=0)
    return values
