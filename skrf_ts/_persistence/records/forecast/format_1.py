"""Bring a forecaster of format 1, which held no state and no calibration, up to date."""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd

from ...._contract import is_auto
from ...._forecast.choices import Plan, make_plan
from ...._forecast.estimator import RecursiveRFForecaster
from ...._forecast.fitted import Fitted, Pool
from ...._forecast.history import History
from ...._forecast.local_links import linked
from ...._forecast.members.recursive import RecursiveForest
from ...._forecast.panel import NO_ROWS, Panel
from ...._forecast.roles import Schema, described
from ...._forecast.state import take_in, trimmed
from ...._forecast.training import fit_model
from ...checks import require
from . import checks

_CALIBRATION_ROWS = 20_000  # Bounds the time that loading takes.


def migrated(model: RecursiveRFForecaster) -> RecursiveRFForecaster:
    """Replace the fitted state, which so far is format 1's fields."""
    if (old := vars(model).get("_fitted")) is None:
        return model
    panel = old.panel
    require(type(panel) is Panel, "the history")
    require(len(panel.values) == len(old.schema.past_only()), "the number of covariates")
    schema = described(old.schema, panel.values[:, panel.timeline.seen])
    # 0.1.0 knew no static columns: a constant one stays an ordinary covariate.
    history = History.of(panel, pd.DataFrame(index=pd.RangeIndex(len(panel.timeline.first))))
    if is_auto(old.plan.baseline):
        warnings.warn(
            "This forecaster was saved by skrf_ts 0.1, whose automatic baseline has been replaced. "
            "It is refitted from its parameters and its whole history, so its forecasts will "
            "differ. Save it again, so that the refit is done only once.",
            stacklevel=5,
        )
        model._fitted = Fitted.of(schema, make_plan(model, schema, panel), history, model.n_jobs)
        model.n_excluded_ = int(np.isnan(panel.values[0]).sum())
    else:
        blank = Fitted(schema, _plan(old.plan, schema, panel), history, ())
        pairs = zip(old.pools, blank.panels(), strict=True)
        pools = tuple(_pool(blank.plan, pool.model, own, model.n_jobs) for pool, own in pairs)
        model._fitted = replace(blank, pools=tuple(linked(list(pools), blank.whole())))
    checks.fitted(model._fitted)
    return model


def _plan(old: SimpleNamespace, schema: Schema, panel: Panel) -> Plan:
    """Keep every choice that was made. Those that are new are as for any given baseline."""
    usual = RecursiveRFForecaster(baseline=None, season_length=list(old.seasons) or None)
    plan = replace(make_plan(usual, schema, panel), **vars(old))
    checks.plan(plan)
    require(len(plan.design.past_only) == len(panel.values), "the number of covariates")
    if plan.own_forest:
        plan.template.set_params(keep_targets=False, verbose=0)
    return plan


def _pool(plan: Plan, old: SimpleNamespace, panel: Panel, n_jobs: int | None) -> Pool:
    """Take the stored forest and curves, and the distribution from a fit to a sample of rows."""
    sampled = replace(plan, max_rows=min(plan.row_limit(_CALIBRATION_ROWS), _CALIBRATION_ROWS))
    recursive = old.learner and RecursiveForest(old.learner, old.baseline, plan.design.own)
    model = fit_model(sampled, panel, n_jobs)[0]
    model = replace(model, plan=plan, baseline=old.baseline, recursive=recursive)
    checks.model(model)
    everyone = np.arange(len(panel.timeline.first))
    state, _ = take_in(model.adjustment, model.baseline, None, panel, everyone, NO_ROWS)
    return Pool(model, trimmed(state, model.reach()))
