"""Series that share a model: fit them, take their new rows, and run through their past again."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._contract import refuse_too_many
from .._time.timeline import Placed
from .choices import Plan
from .members.baselines import PROVISIONAL_VALUES, Projection
from .members.inputs import Inputs
from .model import Model
from .panel import NO_ROWS, Panel, Rows, Trace
from .state import COUNT, State, take_in, trimmed
from .training import fit_model, one_step_positions


class Pool(NamedTuple):
    """Series that share a model."""

    model: Model
    state: State

    def advanced(self, panel: Panel, restarted: np.ndarray, n_jobs: Any) -> Pool:
        """Take in a panel of the tails, their new rows, and the restarted series' whole history."""
        model = self.model.covering(panel) if len(restarted) else self.model
        state, _ = take_in(
            model.adjustment, model.baseline, self.state, panel, restarted, NO_ROWS, n_jobs
        )
        return Pool(model, trimmed(state, model.reach()))

    def young_series(self, placed: Placed, given: np.ndarray) -> np.ndarray:
        """List the series, new ones aside, that have so few values that these rows recast them."""
        is_met = placed.series < len(self.state.traits)
        met = placed.series[is_met]
        values = given[0, placed.rows[is_met]]
        return np.unique(met[self.model.baseline.is_provisional(self.state.smoothers, met, values)])

    def to_restart(self, placed: Placed, given: np.ndarray) -> np.ndarray:
        """List the series that must be read again from their start, to take these rows."""
        counts = self.state.traits[:, COUNT]
        unread = np.setdiff1d(placed.series, np.flatnonzero(counts))
        revised = _revised_series(self.state.tail.panel, placed, given)
        return np.unique(np.concatenate([unread, revised, self.young_series(placed, given)]))

    def sized_by_start(self, histories: Panel, series: np.ndarray) -> np.ndarray:
        """List those of the series, whose histories these are, that `resized` has sized."""
        if (effect := self.model.adjustment.effect) is None:
            return series[:0]
        return series[effect.units[series] == effect.unit_ratio * _first_sizes(histories)]

    def resized(self, panel: Panel, series: np.ndarray) -> Pool:
        """Size the effect on some series by their first values. A first day alone says little."""
        effect = self.model.adjustment.effect
        if effect is None or not len(series):
            return self
        units = effect.units.copy()
        units[series] = effect.unit_ratio * _first_sizes(panel.only(series))
        adjustment = replace(self.model.adjustment, effect=replace(effect, units=units))
        return self._replace(model=replace(self.model, adjustment=adjustment))

    def trace(self, panel: Panel) -> Trace:
        """Run the baseline through the whole history."""
        return self._replayed(panel, NO_ROWS)[0]

    def past_inputs(self, panel: Panel, rows: Rows, shown: Panel | None = None) -> Inputs:
        """Run the baseline through the whole history, and gather the rows' inputs on the way.

        The rows take their covariates from ``shown``, while their past stays as it was fitted.
        """
        trace, projection = self._replayed(panel, rows)
        numbers = np.arange(len(panel.timeline.first))
        return self.model.inputs(trace._replace(panel=shown or panel), rows, projection, numbers)

    def _replayed(self, panel: Panel, rows: Rows) -> tuple[Trace, Projection]:
        model = self.model
        numbers = np.arange(len(panel.timeline.first))
        state, projection = take_in(model.adjustment, model.baseline, None, panel, numbers, rows)
        return state.tail, projection


def fit_pool(plan: Plan, panel: Panel, n_jobs: Any) -> Pool:
    if not plan.automatic and plan.strategy == "recursive":
        # Nothing bounds these rows.
        rows = one_step_positions(plan, Trace(panel, panel.values), panel.last_observed())
        refuse_too_many(len(rows), plan.design.width)
    return Pool(*fit_model(plan, panel, n_jobs))


def _first_sizes(panel: Panel) -> np.ndarray:
    """Give the mean size of each series' first values, leading zeros aside, or 0."""
    numbers = np.arange(len(panel.timeline.first))
    sizes = pd.Series(np.abs(panel.values[0]), numbers.repeat(panel.timeline.lengths)).dropna()
    has_begun = (sizes > 0).groupby(level=0).cummax().to_numpy()
    firsts = sizes[has_begun].groupby(level=0).head(PROVISIONAL_VALUES)
    return firsts.groupby(level=0).mean().reindex(numbers, fill_value=0.0).to_numpy()


def _revised_series(tail: Panel, placed: Placed, given: np.ndarray) -> np.ndarray:
    """List the series in which the rows change a step that the state has taken in."""
    timeline = tail.timeline
    known = np.flatnonzero(placed.series < len(timeline.first))
    series = placed.series[known]
    positions = timeline.positions(series, placed.ticks[known])
    past = positions <= tail.last_observed()[series]
    series = series[past]
    positions = positions[past]
    values = given[:, placed.rows[known[past]]]
    changed = (values != tail.values.take(positions, axis=1, mode="clip")) & ~np.isnan(values)
    precedes_tail = positions < timeline.offsets[series]
    return series[changed.any(axis=0) | precedes_tail]
