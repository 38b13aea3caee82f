"""A fitted forecaster: its history and models, and the answers that they give on the time grid."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from .._contract import refuse_too_many, whole_number
from .._parallel import run_each
from .._time.timeline import Placed
from .choices import Plan
from .design import Outlook
from .inputs import Panel, Schema
from .intervals import Calibration, Spread, calibrate, spread
from .model import Model, Parts
from .training import fit_model

MAX_HORIZON = 100_000


class Request(NamedTuple):
    """The steps to predict, and the rows of X that came with them."""

    series: np.ndarray
    ticks: np.ndarray
    placed: Placed | None = None
    given: np.ndarray | None = None  # (1 + covariates, rows of X)


@dataclass(frozen=True, eq=False)
class Pool:
    """Series that share a model."""

    panel: Panel
    model: Model
    parts: Parts

    def calibration(self) -> Calibration:
        # Kept outside the object, which asking for intervals must not change.
        if self not in _CALIBRATIONS:
            _CALIBRATIONS[self] = calibrate(self.model, self.panel)
        return _CALIBRATIONS[self]


_CALIBRATIONS: WeakKeyDictionary[Pool, Calibration] = WeakKeyDictionary()


def _fit_pool(plan: Plan, panel: Panel, model: Model | None) -> Pool:
    if model is None:
        return Pool(panel, *fit_model(plan, panel))
    model = model.covering(panel)
    return Pool(panel, model, model.take_apart(panel))


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    plan: Plan
    panel: Panel
    pools: tuple[Pool, ...] = ()  # One in all, or one for each series.

    def with_panel(self, panel: Panel, n_jobs: int | None, verbose: int = 0) -> Self:
        """Take a longer history. Only the pools that have no model yet are fitted."""
        lengths = panel.timeline.lengths
        panels = [panel]
        if self.plan.local:
            panels = [panel.cut(np.array([s]), lengths[s : s + 1]) for s in range(len(lengths))]
        models = [
            pool.model if pool.model.learner or not self.plan.local else None for pool in self.pools
        ]
        models += [None] * (len(panels) - len(models))
        tasks = [(self.plan, one, model) for one, model in zip(panels, models, strict=True)]
        progress = "Series" if verbose and self.plan.local else None
        return replace(
            self, panel=panel, pools=tuple(run_each(_fit_pool, tasks, n_jobs, progress=progress))
        )

    def refuse_unknown(self, placed: Placed) -> None:
        count = len(self.panel.timeline.first)
        if placed.ids is not None and len(placed.ids) > count:
            raise ValueError(
                f"Series {placed.ids[count:].tolist()[0]!r} was not in the training data, so it "
                "has no history to forecast from. Give it some with update(y, X) first."
            )

    def points(self, request: Request) -> np.ndarray:
        """Predict past steps one step ahead, and later ones recursively."""
        positions = self.panel.timeline.positions(request.series, request.ticks)
        past = positions <= self.panel.last_observed()[request.series]
        values = np.empty(len(past))
        if past.any():
            values[past] = self._one_step(request, positions[past])
        if not past.all():
            later = request._replace(series=request.series[~past], ticks=request.ticks[~past])
            values[~past] = self._ahead(later, 1, None)[:, 0]
        return values

    def quantiles(self, request: Request, levels: list[float]) -> np.ndarray:
        """Return (steps, levels)."""
        return self._ahead(request, len(levels), lambda spread: spread.quantiles(levels))

    def paths(self, request: Request, count: int) -> np.ndarray:
        """Return (steps, count)."""
        rng = np.random.default_rng(self.plan.seed)
        return self._ahead(request, count, lambda spread: spread.paths(count, rng))

    def _pools_of(self, series: np.ndarray) -> Iterator[tuple[Pool, int, np.ndarray]]:
        """Yield each pool that is needed, where its positions start, and which items it owns."""
        if not self.plan.local:
            yield self.pools[0], 0, np.arange(len(series))
            return
        order = np.argsort(series, kind="stable")
        for items in np.split(order, np.flatnonzero(np.diff(series[order])) + 1):
            yield self.pools[series[items[0]]], self.panel.timeline.offsets[series[items[0]]], items

    def _one_step(self, request: Request, positions: np.ndarray) -> np.ndarray:
        panel, values = self.panel, np.empty(len(positions))
        if request.placed is not None and request.given is not None and len(request.given) > 1:
            panel = panel.revised(request.placed, request.given)
        for pool, start, items in self._pools_of(panel.timeline.locate(positions)[0]):
            block = panel.values[:, start : start + pool.panel.values.shape[1]]
            own = Panel(pool.panel.timeline, np.ascontiguousarray(block))
            at = positions[items] - start
            values[items] = pool.model.floor(own, at, pool.model.one_step(own, at))
        return values

    def _ahead(
        self, request: Request, width: int, errors: Callable[[Spread], np.ndarray] | None
    ) -> np.ndarray:
        """Forecast the steps, and add ``width`` columns of errors if they are asked for."""
        outlook, series, cells = self._outlook(request)
        refuse_too_many(len(series) * outlook.horizon, width)
        values = np.full((len(series), outlook.horizon, width), np.nan)
        for pool, start, items in self._pools_of(series) if len(series) else ():
            part = outlook.part(items[0], items[-1] + 1)
            part = part._replace(origins=part.origins - start)
            model, panel = pool.model, pool.panel
            forecast = model.floor(panel, part.origins, model.forecast(pool.parts, part))
            result = forecast[..., None]
            if errors is not None:
                around = spread(pool.calibration(), model, panel, pool.parts, part, forecast)
                result = model.floor(panel, part.origins, result + errors(around))
            values[items[0] : items[-1] + 1] = result
        flat = values.reshape(-1, width)
        return flat[cells] if cells.min() >= 0 else np.vstack([flat, np.full(width, np.nan)])[cells]

    def _outlook(self, request: Request) -> tuple[Outlook, np.ndarray, np.ndarray]:
        """Plan a forecast from each series' last value.

        Also returns those series, and each requested step's cell: -1 if its series has no value.
        """
        timeline, origins = self.panel.timeline, self.panel.last_observed()
        asked = np.bincount(request.series, minlength=len(origins)) > 0
        if (empty := asked & (origins < timeline.offsets[:-1])).any():
            one = int(empty.argmax())
            warnings.warn(
                f"y is missing throughout {empty.sum()} series, up to "
                f"{timeline.describe(one, timeline.last[one])} for one, so their forecasts "
                "are NaN.",
                stacklevel=5,
            )
        asked &= ~empty
        series, numbers = np.flatnonzero(asked), np.cumsum(asked) - 1
        steps = timeline.positions(request.series, request.ticks) - origins[request.series]
        horizon = whole_number("The number of steps ahead", steps.max(), 1, MAX_HORIZON)
        cells = np.where(asked[request.series], numbers[request.series] * horizon + steps - 1, -1)
        outlook = Outlook.in_hindsight(origins[series], horizon)
        outlook = outlook._replace(known=timeline.offsets[series + 1] - 1 - origins[series])
        if (placed := request.placed) is not None and request.given is not None:
            steps = timeline.positions(placed.series, placed.ticks) - origins[placed.series]
            used = asked[placed.series] & (steps >= 1) & (steps <= horizon)
            outlook = outlook._replace(
                cells=(numbers[placed.series] * horizon + steps - 1)[used],
                supplied=request.given[1:, placed.rows[used]],
            )
        return outlook, series, cells
