"""What a fitted forecaster chose and learnt."""

from typing import Any

import numpy as np
import pandas as pd

from .._contract import is_auto
from .._features.past import LAG
from .._time.timeline import runs
from .baselines import Average
from .fitted import Fitted
from .learner import usable_rows
from .model import Model


def history(fitted: Fitted) -> pd.Series:
    timeline, series = fitted.panel.timeline, fitted.panel.sorted_series()
    at = runs(timeline.offsets[series], timeline.lengths[series])
    index = timeline.index(*timeline.locate(at))
    return pd.Series(fitted.panel.values[0, at], index, name=fitted.schema.target_name)


def design_matrix(fitted: Fitted) -> pd.DataFrame:
    design, timeline, blocks, positions = fitted.plan.design, fitted.panel.timeline, [], []
    for pool, start in zip(fitted.pools, timeline.offsets, strict=False):
        at = pool.model.training_rows(pool.parts.panel)
        X = design.at(pool.parts.panel, at)
        rows = usable_rows(fitted.plan.template, X)
        blocks.append(X[rows])
        positions.append(start + at[rows])
    series, ticks = timeline.locate(np.concatenate(positions))
    order = np.argsort(np.argsort(fitted.panel.sorted_series())[series], kind="stable")
    index, names = timeline.index(series[order], ticks[order]), design.names(fitted.schema.names())
    return pd.DataFrame(np.concatenate(blocks)[order], index, names, copy=False)


def importances(fitted: Fitted) -> np.ndarray:
    total = np.sum([_importances(pool.model) for pool in fitted.pools], axis=0)
    return total / (total.sum() or 1.0)


def _importances(model: Model) -> np.ndarray:
    design = model.plan.design
    shares = np.zeros(design.width) if model.learner is None else model.learner.importances()
    return model.effect.importances(shares, len(design.own)) if model.effect else shares


def _mean(shares: list[float]) -> float:
    return round(float(np.mean(shares)), 3)


def summary(fitted: Fitted) -> pd.Series:
    plan, schema, timeline = fitted.plan, fitted.schema, fitted.panel.timeline
    design, models = plan.design, [pool.model for pool in fitted.pools]
    trained = sum(model.learner.n_rows for model in models if model.learner)
    first = models[0]
    baseline = "exponential smoothers" if is_auto(plan.baseline) else plan.baseline
    about = "each series' mean" if isinstance(first.baseline, Average) else "the baseline"
    effect = first.effect and ("multiplies" if first.effect.logged else "adds")
    floors = {None: "for series that have never been negative", True: True, False: False}
    facts: dict[str, Any] = {
        "series": len(timeline.first),
        "frequency": timeline.clock.describe(),
        "steps": len(timeline.seen),
        "steps without a target": int(np.isnan(fitted.panel.values[0]).sum()),
        "rows trained on": trained,
        "season_length": [int(n) if n % 1 == 0 else round(n, 2) for n in plan.seasons],
        "lags": [term.lag for term in design.own if term.statistic == LAG],
        "windows": [term.name("")[1:] for term in design.own if term.statistic != LAG],
        "calendar": [*design.calendar, *(f"phase{length}" for length in design.phases)],
        "known covariates": [c.name for c in schema.covariates if not c.past_only],
        "past_covariates": [c.name for c in schema.covariates if c.past_only],
        "target columns ignored": list(schema.targets),
        "baseline": baseline,
        "covariates' effect": effect,
        "forest's target": "raw values" if plan.baseline is None else f"distance from {about}",
        "forest's share of step 1": _mean([model.shares(1)[0] for model in models]),
        "forest's share": _mean([model.weight for model in models]),
        "non_negative": floors[plan.non_negative],
        "pooling": "local" if plan.local else "global",
        "max_train_rows": plan.max_rows,
    }
    if plan.own_forest:
        settings = ("n_estimators", "max_depth", "min_samples_leaf", "max_features")
        facts |= {name: getattr(plan.template, name) for name in settings}
    else:
        facts["estimator"] = plan.template
    return pd.Series(facts, dtype=object, name="RecursiveRFForecaster")
