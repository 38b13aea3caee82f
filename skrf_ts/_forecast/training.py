"""Fit a model: the effect, the baseline, the forests, and one pass of validation on later data."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._features.past import LAG
from .._time.timeline import runs
from .choices import Plan
from .design import Design
from .effects.adjustment import Adjustment
from .effects.borrowing import fit_borrowed_season
from .effects.effect import Effect, Sources
from .effects.fitting import fit_effect
from .lazy import Lazy
from .members.anchored import AnchoredForest, TrainingFit, scaled_target
from .members.baselines import RESIDUAL, Baseline, Projection, Smoothers, Trend
from .members.boosting import fit_one_stage
from .members.candidates import Lookback
from .members.direct import DirectForest, fit_plain_direct
from .members.drivers import Drivers
from .members.inputs import Inputs
from .members.learner import Learner, fit_learner
from .members.recursive import RecursiveForest, StandardisedRecursion, standardise
from .model import Calibration, Model
from .panel import NO_ROWS, Panel, Rows, Trace
from .sampling import Holdout, evidence_of, plan_holdout, sample_rows, thinned
from .seasons import year_length
from .smoothers.run import CLEANED, FILLED
from .smoothers.variants import make_variants
from .state import State, take_in, trimmed
from .validation import Validation, fit_combination, fit_distribution, sole_weights

_FEW_COVARIATES = 12  # Among more, the forests get only those that showed an effect.
_LEAST_ROWS = 20  # A forest is not fitted to fewer of the smoothers' errors.
_LEAST_AGE = 3  # An earlier origin has shown nothing of its series' errors.
# The direct forest's rows: the fewest, the steps of data from which they grow with the root of
# those, and the most. More rows from the same steps only repeat them.
_DIRECT_ROWS = 20_000
_GROWING_FROM = 100_000
_MOST_DIRECT_ROWS = 60_000
_RECURSIVE_ROWS = 3_000  # When it is only one of the members.
_RECURSIVE_TREES = 0.5  # Its share of n_estimators then.
_FULL_WEIGHT = 0.7  # The direct forest gets all of n_estimators from this weight on.
_PROBE_TREES = 0.1  # The share of a forest's trees that validation grows.
_PROBE_ROWS = 6_000  # And about the most rows that it trains the direct forest on.
# With a given baseline, validation only sets the width of the intervals.
_GIVEN_PROBE_TREES = 0.04
_GIVEN_VALIDATION_ROWS = 600
_GROSS = 10  # In scales.
_FEW_OUTLIERS = 3  # And one in 200 targets.


def fit_model(plan: Plan, panel: Panel, n_jobs: Any) -> tuple[Model, State]:
    model = _without_forests(plan, panel).covering(panel)
    fit = _fit_automatic if plan.automatic else _fit_given
    model, state = fit(model, panel, n_jobs)
    return model, trimmed(state, model.reach())


def _fit_automatic(model: Model, panel: Panel, n_jobs: Any) -> tuple[Model, State]:
    holdout = plan_holdout(panel, model.plan.max_horizon, _usual_rows(panel) // 3)
    state, training, later = _run_baseline(model, panel, holdout.rows, n_jobs)
    validation = _validate(model, training, holdout, later)
    model = replace(model, weights=fit_combination(model, validation, training))
    model, fit = _with_forests(model, training, panel.last_observed(), tree_share=1.0)
    calibration = fit_distribution(model, validation, training, fit)
    return replace(model, calibration=Lazy.of(calibration)), state


def _fit_given(model: Model, panel: Panel, n_jobs: Any) -> tuple[Model, State]:
    """With a given baseline only the intervals need validation, so it waits for them."""
    model = replace(model, weights=sole_weights(model.plan))
    state, training, _ = _run_baseline(model, panel, NO_ROWS, n_jobs)
    fitted, _ = _with_forests(model, training, panel.last_observed(), tree_share=1.0)
    return replace(fitted, calibration=Lazy(lambda: _calibrate(model, panel, n_jobs))), state


def _calibrate(model: Model, panel: Panel, n_jobs: Any) -> Calibration:
    holdout = plan_holdout(panel, model.plan.max_horizon, _GIVEN_VALIDATION_ROWS)
    _, training, later = _run_baseline(model, panel, holdout.rows, n_jobs)
    return fit_distribution(model, _validate(model, training, holdout, later), training, None)


def _usual_rows(panel: Panel) -> int:
    growth = max(1.0, np.sqrt(panel.values.shape[1] / _GROWING_FROM))
    return min(round(_DIRECT_ROWS * growth), _MOST_DIRECT_ROWS)


def _direct_rows(plan: Plan, panel: Panel) -> Rows:
    if not plan.automatic and plan.strategy != "direct":
        return NO_ROWS
    least_age = _LEAST_AGE if plan.automatic else max(_deepest_lag(plan.design) - 1, 0)
    budget = plan.row_limit(_usual_rows(panel))
    return sample_rows(panel, plan.max_horizon, budget, least_age, plan.seed)


def _is_usable(model: Model, inputs: Inputs) -> np.ndarray:
    """A gross value is the target of many rows, so trees would find it. A few teach nothing."""
    if not model.plan.automatic:
        return ~np.isnan(inputs.projection.forecast)
    usable = ~np.isnan(scaled_target(inputs))
    targets = inputs.rows.targets
    tracks = inputs.trace.tracks
    cut = np.abs(tracks[FILLED, targets] - tracks[CLEANED, targets])
    gross = cut > _GROSS * inputs.candidates.scale
    if not gross.any():
        return usable
    few = _FEW_OUTLIERS + len(np.unique(targets)) / 200
    return usable & ~gross if len(np.unique(targets[gross])) <= few else usable


def _without_forests(plan: Plan, panel: Panel) -> Model:
    design = plan.design
    if not plan.automatic:
        baseline = Baseline() if plan.baseline is None else Trend(plan.baseline)
        return Model(plan, design, Adjustment(), baseline)
    timeline = panel.timeline
    effect = None
    if design.others or design.holidays:
        sources = Sources(design.others, design.past_only, design.holidays)
        effect = fit_effect(sources, panel, plan.frequent_cycles(timeline), plan.half_life)
    year = year_length(timeline.clock, 50)
    whole = [length for length in plan.seasons if length != year][-1:]
    cycles = [(length, 1) for length in whole] + [(year, round(sum(whole)))] * bool(year)
    borrowed = [fit_borrowed_season(panel, *cycle) for cycle in cycles]
    adjustment = Adjustment(effect, tuple(season for season in borrowed if season))
    lookback = Lookback.of(plan.seasons, year * (timeline.lengths.max() > year))
    baseline = Smoothers(make_variants(plan.seasons), lookback)
    return Model(plan, _screened(design, effect), adjustment, baseline)


def _screened(design: Design, effect: Effect | None) -> Design:
    if len({term.column for term in design.others}) <= _FEW_COVARIATES:
        return design
    sources = effect.basis.sources.tolist() if effect else []
    columns = {design.others[source].column for source in sources if source < len(design.others)}
    return replace(design, others=tuple(term for term in design.others if term.column in columns))


def _run_baseline(
    model: Model, panel: Panel, later_rows: Rows, n_jobs: Any
) -> tuple[State, Inputs, Inputs]:
    """Take the history in, once, and gather the inputs of the training and later rows."""
    groups = [_direct_rows(model.plan, panel), later_rows]
    numbers = np.arange(len(panel.timeline.first))
    rows = Rows(*map(np.concatenate, zip(*groups, strict=True)))
    order = np.argsort(rows.origins, kind="stable")
    state, projection = take_in(
        model.adjustment, model.baseline, None, panel, numbers, rows.where(order), n_jobs
    )
    places = np.split(np.argsort(order), [len(groups[0].steps)])
    training, later = (
        model.inputs(state.tail, own, Projection(*(field[at] for field in projection)), numbers)
        for own, at in zip(groups, places, strict=True)
    )
    usable = _is_usable(model, training)
    return state, training if usable.all() else training.where(usable), later


def _validate(model: Model, training: Inputs, holdout: Holdout, later: Inputs) -> Validation:
    """Fit smaller forests to the earlier part of each series, and forecast the later."""
    plan = model.plan
    unjudged = np.full((2, len(later.rows.steps)), 0.0 if plan.automatic else np.nan)
    if not unjudged.size:
        return Validation(later, unjudged, holdout.horizon)
    share = _PROBE_TREES if plan.automatic else _GIVEN_PROBE_TREES
    try:
        probe, _ = _with_forests(model, training, holdout.cutoffs, share)
        is_empty = probe.recursive is None and probe.direct is None
        gains = unjudged if is_empty else probe.gains(later, holdout.horizon)
    except ValueError:  # A user's estimator may need more rows.
        if plan.own_forest:
            raise
        gains = unjudged
    return Validation(later, gains, holdout.horizon)


def _with_forests(
    model: Model, training: Inputs, cutoffs: np.ndarray, tree_share: float
) -> tuple[Model, TrainingFit | None]:
    """Fit the members that have a say, or may yet get one, to the steps up to the cutoffs."""
    plan = model.plan
    has_say = np.array([plan.strategy != "direct", plan.strategy != "recursive"])
    if model.weights is not None:
        has_say &= model.weights.any(axis=0)
    recursive = direct = fit = None
    if has_say[0]:
        share = tree_share * (_RECURSIVE_TREES if plan.strategy == "auto" else 1)
        recursive = _fit_recursive(model, training.trace, cutoffs, share)
    if has_say[1]:
        early = training.rows.targets <= cutoffs[training.rows.series]
        if tree_share < 1 and early.sum() > _PROBE_ROWS:
            early &= thinned(training.rows.origins, len(early) * _PROBE_ROWS / early.sum())
        if early.sum() >= (_LEAST_ROWS if plan.automatic else 1):
            inputs = training if early.all() else training.where(early)
            direct, fit = _fit_direct(model, inputs, tree_share)
    return replace(model, recursive=recursive, direct=direct), fit


def _fit_direct(
    model: Model, inputs: Inputs, tree_share: float
) -> tuple[DirectForest, TrainingFit | None]:
    plan = model.plan
    baseline: Any = model.baseline
    rows = inputs.rows
    template = plan.forest(len(rows.steps), tree_share, direct=True)
    if plan.own_forest and plan.strategy == "auto" and model.weights is not None:
        # The noise that a forest adds goes with its weight squared, over its number of trees.
        needed = np.clip((model.weights[:, 1].max() / _FULL_WEIGHT) ** 2, _PROBE_TREES, 1)
        template.set_params(n_estimators=int(np.ceil(needed * template.n_estimators)))
    weights = plan.weights(rows.ticks(inputs.trace.panel.timeline))
    horizon = plan.max_horizon
    if not plan.automatic:
        learner = fit_plain_direct(template, inputs, weights)
        return DirectForest(learner, baseline, model.design, horizon), None
    blank = AnchoredForest(
        learner=Learner(template, None, 0),
        baseline=baseline,
        design=model.design,
        max_horizon=horizon,
        drivers=Drivers.of(model.design, model.adjustment.effect, inputs.trace.panel),
        anchor=np.empty((0, 0)),
        reads_patterns=True,
    )
    return blank.fitted(template, plan.own_forest, inputs, evidence_of(rows), weights, plan.n_jobs)


def _fit_recursive(
    model: Model, trace: Trace, cutoffs: np.ndarray, tree_share: float
) -> RecursiveForest | None:
    plan = model.plan
    timeline = trace.panel.timeline
    at = one_step_positions(plan, trace, cutoffs)
    if len(at) < (_LEAST_ROWS if plan.automatic else 1):
        return None
    rows = Rows.one_step(timeline, at)
    X = model.design.matrix(trace.panel, trace.tracks[RESIDUAL], rows)
    template = plan.forest(len(at), tree_share)
    weights = plan.weights(rows.ticks(timeline))
    terms = model.design.own
    if plan.strategy == "auto":  # The direct forest already reads the smoothers' errors.
        scores = standardise(terms, trace, rows, X)
        if plan.own_forest:
            learner = Learner(fit_one_stage(template, X, scores, weights), None, len(at))
        else:
            learner = fit_learner(template, X, scores, weights)
        return StandardisedRecursion(learner, model.baseline, terms)
    learner = fit_learner(template, X, trace.tracks[RESIDUAL, at], weights)
    return RecursiveForest(learner, model.baseline, terms)


def _deepest_lag(design: Design) -> int:
    return max((term.lag for term in design.own if term.statistic == LAG), default=0)


def one_step_positions(plan: Plan, trace: Trace, cutoffs: np.ndarray) -> np.ndarray:
    """List the positions that have a residual and every lag, within the limit on rows."""
    starts = trace.panel.timeline.offsets[:-1] + _deepest_lag(plan.design)
    at = runs(starts, np.maximum(cutoffs + 1 - starts, 0))
    at = at[~np.isnan(trace.tracks[RESIDUAL, at])]
    usual = _MOST_DIRECT_ROWS if plan.automatic else len(at)
    limit = plan.row_limit(_RECURSIVE_ROWS if plan.strategy == "auto" else usual)
    if len(at) <= limit:
        return at
    return at[np.sort(np.random.default_rng(plan.seed).choice(len(at), limit, replace=False))]
