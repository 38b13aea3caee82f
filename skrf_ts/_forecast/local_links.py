"""Link the errors of series that each have a model of their own, so that totals are wide enough."""

from dataclasses import replace

import numpy as np

from .distribution.forecast import normal_scores
from .distribution.leaves import MIDDLE
from .distribution.links import fit_links
from .lazy import Lazy
from .model import Calibration
from .panel import Panel, Rows, stretches
from .pools import Pool
from .sampling import plan_holdout

_ROWS = 12_000


def linked(pools: list[Pool], whole: Panel) -> list[Pool]:
    """Fit loadings to the pools' errors from the origins that they share.

    The forests have seen those steps. That shrinks the errors, but only their correlation is used.
    """
    if len(pools) < 2:
        return pools
    holdout = plan_holdout(whole, pools[0].model.plan.max_horizon, _ROWS)
    rows = holdout.rows
    if not len(rows.steps):
        return pools
    scores = np.empty(len(rows.steps))
    for own in stretches(rows.series):
        series = rows.series[own.start]
        panel = whole.only(np.array([series]))
        origins = rows.origins[own][:: holdout.horizon] - whole.timeline.offsets[series]
        scores[own] = _error_scores(pools[series], panel, origins, holdout.horizon)
    firsts = rows.where(slice(None, None, holdout.horizon))
    by_origin = scores.reshape(-1, holdout.horizon)
    links = fit_links(by_origin, firsts.series, firsts.ticks(whole.timeline), len(pools))
    last = len(links.loadings) - 1
    return [
        _with_loadings(pool, links.loadings[[min(series, last), last]])
        for series, pool in enumerate(pools)
    ]


def linked_like(pool: Pool, other: Pool) -> Pool:
    """Give a new series the loadings that the other's panel keeps for a series that has none."""
    return _with_loadings(pool, other.model.links.loadings[[-1, -1]])


def _error_scores(pool: Pool, panel: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
    series = np.zeros_like(origins)
    rows = Rows.ahead(panel.timeline, series, origins, horizon)
    inputs = pool.past_inputs(panel, rows)
    forecast = pool.model.forecast(inputs, horizon, pool.state.traits[series], spread=True)
    knots = forecast.knots.reshape(len(rows.steps), -1)
    median = knots[:, MIDDLE]
    return normal_scores(rows.actual(panel) - median, knots - median[:, None])


def _with_loadings(pool: Pool, loadings: np.ndarray) -> Pool:
    links = replace(pool.model.links, loadings=loadings)
    calibration = Lazy.of(Calibration(pool.model.spread, links))
    return pool._replace(model=replace(pool.model, calibration=calibration))
