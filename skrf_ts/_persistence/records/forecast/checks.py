"""What must hold of a saved forecaster before it is used: a check for each kind, inner ones first.

Sizes are taken from the code that makes each array, where it can tell them.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ...._features.past import LAG, MAX_REACH, Term
from ...._forecast.choices import MAX_DIRECT_HORIZON, Plan
from ...._forecast.design import Design
from ...._forecast.distribution.leaves import LEVELS, spread_features
from ...._forecast.distribution.links import Links
from ...._forecast.distribution.spread import Spread
from ...._forecast.effects.adjustment import Line
from ...._forecast.effects.borrowing import BorrowedSeason
from ...._forecast.effects.effect import BY_DAY, WEEK_DAYS, Effect
from ...._forecast.estimator import RecursiveRFForecaster
from ...._forecast.fitted import Fitted, Pool
from ...._forecast.history import History
from ...._forecast.holidays import Holidays
from ...._forecast.members.anchored import AnchoredForest
from ...._forecast.members.baselines import Projection, Smoothers, Trend
from ...._forecast.members.boosting import StagedForest
from ...._forecast.members.candidates import DEEPEST, Lookback
from ...._forecast.members.direct import DirectForest
from ...._forecast.members.inputs import Inputs, gather_inputs
from ...._forecast.members.learner import Learner
from ...._forecast.members.recursive import StandardisedRecursion
from ...._forecast.model import Calibration, Model
from ...._forecast.panel import NO_ROWS, Panel, Trace
from ...._forecast.seasons import MAX_SEASONS
from ...._forecast.smoothers import state as smoothed
from ...._forecast.smoothers.run import CLEANED, STEPS_SETTLED, TRACKS
from ...._forecast.smoothers.variants import Variants, make_variants
from ...._forecast.state import COUNT, State
from ...._forest.columns import shape_of
from ...._forest.estimators import RFRegressor
from ...._time.timeline import MAX_GRID
from ...checks import check_annotations, is_array, is_between, require, within
from ..forest import check_trees

_VARIANT_FIELDS = len(make_variants(()).table)


def forecaster(model: RecursiveRFForecaster) -> None:
    require(not hasattr(model, "_fitted") or type(model._fitted) is Fitted, "the fitted state")


def fitted(fitted: Fitted) -> None:
    schema = fitted.schema
    whole = fitted.timeline
    pools = fitted.pools
    require(len(pools) == (len(whole.first) if fitted.plan.local else 1), "the list of models")
    tails = [pool.state.tail.panel for pool in pools]
    first = np.concatenate([tail.timeline.first for tail in tails])
    last = np.concatenate([tail.timeline.last for tail in tails])
    require(np.array_equal(last, whole.last) and (first >= whole.first).all(), "the tails' ends")
    rows = {len(panel.values) for panel in (fitted.history.merged, *tails)}
    rows |= {
        len(fitted.plan.design.past_only),
        *map(len, (schema.usual, schema.lows, schema.highs)),
    }
    require(rows == {len(schema.past_only())}, "the number of covariates")
    widths = {0 if tail.statics is None else tail.statics.shape[1] for tail in tails}
    require(widths == {len(schema.statics)}, "the number of static columns")
    columns = fitted.history.statics.columns
    require(all(static.label in columns for static in schema.statics), "the static columns")


def history(history: History) -> None:
    require(type(history.statics) is pd.DataFrame, "the static columns")
    require(len(history.statics) == len(history.outline.first), "the static columns")


def panel(panel: Panel) -> None:
    timeline = panel.timeline
    require(is_array(panel.values, float, None, len(timeline.seen)), "the history")
    if panel.statics is not None:
        require(is_array(panel.statics, float, len(timeline.first), None), "the static features")


def plan(plan: Plan) -> None:
    _seasons(plan.seasons)
    require(within(plan.max_horizon, 1, MAX_DIRECT_HORIZON), "max_horizon")
    require(within(plan.seed, 0, 2**64), "the seed")


def _seasons(lengths: Iterable[float]) -> None:
    seasons = list(lengths)
    require(len(seasons) <= MAX_SEASONS and seasons == sorted(seasons), "the list of seasons")
    require(all(2 <= length <= MAX_REACH for length in seasons), "a season's length")


def design(design: Design) -> None:
    require(all(term.column == 0 for term in design.own), "a lag's column")
    _covariate_terms(design.others, design.past_only)


def _covariate_terms(terms: tuple[Term, ...], past_only: np.ndarray) -> None:
    require(is_array(past_only, bool, None) and len(past_only), "the covariates")
    require(all(term.column < len(past_only) for term in terms), "a lag's column")
    require(all(term.statistic == LAG for term in terms if past_only[term.column]), "a lag")


def holidays(holidays: Holidays) -> None:
    days = holidays.days
    require(is_array(days, np.int64, None) and (np.diff(days) >= 0).all(), "the holidays' dates")
    require(is_array(holidays.codes, np.int64, len(days)), "the holidays' names")
    require(is_between(holidays.codes, -1, len(holidays.names) - 1), "the holidays' names")


def trace(trace: Trace) -> None:
    require(is_array(trace.tracks, float, None, trace.panel.values.shape[1]), "the tracks")


def state(state: State) -> None:
    count = len(state.tail.panel.timeline.first)
    require(is_array(state.traits, float, count, COUNT + 1), "the series' traits")
    require(is_between(state.traits[:, COUNT], 0, MAX_GRID), "the series' traits")


def pool(pool: Pool) -> None:
    """Hold a state to the model that reads it."""
    model, state = pool
    tail = state.tail.panel
    count = len(tail.timeline.first)
    require(len(tail.values) == len(model.design.past_only), "the number of covariates")
    if isinstance(model.baseline, Smoothers):
        _smoothers_state(model.baseline.variants, state, count)
    else:
        require(state.smoothers is None and len(state.tail.tracks) == 1, "the tracks")
    if isinstance(model.baseline, Trend):
        require(len(model.baseline.curves) == len(model.baseline.scales) == count, "the curves")
    if (effect := model.adjustment.effect) is not None:
        require(len(effect.units) == count, "the effect's series")
    features = 0 if tail.statics is None else tail.statics.shape[1]
    require(all(within(at, 0, features - 1) for at, _ in model.design.statics), "a static column")
    for season in model.adjustment.borrowed:
        require(len(season.borrows) == count, "a borrowed season's series")
        require(is_between(season.indicators[:, 0], 0, features - 1), "a static column")
    _tree_widths(model, _no_inputs(model, state.tail))


def _tree_widths(model: Model, inputs: Inputs) -> None:
    """Count the columns that trees will be given, by making them for no rows."""
    if model.spread.trees is not None:
        _, n_columns = shape_of(spread_features(inputs, model.spread.columns))
        check_trees(model.spread.trees, n_columns)
    if (direct := model.direct) is not None:
        require(direct.design is model.design, "the direct forest's design")
        if isinstance(direct, AnchoredForest):
            width = sum(block.shape[1] for block in direct.blended(inputs))
            require(is_array(direct.anchor, float, direct.max_horizon + 1, width), "the anchor")
        _staged_trees(direct.learner, direct.matrix(inputs).shape[1])
    if model.recursive is not None:
        _staged_trees(model.recursive.learner, model.design.width)
        is_standardised = isinstance(model.recursive, StandardisedRecursion)
        require(model.plan.automatic or not is_standardised, "the recursive forest")


def _staged_trees(learner: Learner, n_columns: int) -> None:
    if isinstance(forest := learner.estimator, StagedForest):
        require(is_array(forest.trees.shares, float, 0, 1), "a forest's leaves")
        check_trees(forest.trees, n_columns)


def _smoothers_state(variants: Variants, state: State, count: int) -> None:
    require(state.smoothers is not None, "the smoothers' state")
    assert state.smoothers is not None
    for stored, blank in zip(state.smoothers, smoothed.new_state(variants, 0), strict=True):
        require(is_array(stored, blank.dtype, count, *blank.shape[1:]), "the smoothers' state")
    # The kernels turn these counts into indexes.
    counts = state.smoothers.series[:, [smoothed.AGE, smoothed.COUNT, smoothed.SETTLED]]
    require(is_between(counts, 0, MAX_GRID), "the smoothers' counts")
    tracks = state.tail.tracks
    require(len(tracks) == TRACKS, "the tracks")
    written = ~np.isnan(tracks[[CLEANED, STEPS_SETTLED]]).all(axis=0)
    require(is_between(tracks[STEPS_SETTLED, written], 1, MAX_GRID), "the steps since a shift")


def _no_inputs(model: Model, tail: Trace) -> Inputs:
    projection = Projection(*np.empty((len(Projection._fields), 0)))
    line = Line(*np.empty((len(Line._fields), 0)))
    return gather_inputs(model.design, model.baseline, tail, NO_ROWS, line, projection)


def model(model: Model) -> None:
    design = model.design
    require(isinstance(model.baseline, Smoothers) == model.plan.automatic, "the baseline")
    weights = model.weights
    require(weights is not None and is_array(weights, float, None, 2) and len(weights), "weights")
    require(model.calibration is not None, "the distribution")
    check_annotations(Calibration(model.spread, model.links))
    require(is_between(model.spread.columns, 0, design.width - 1), "the spread's columns")
    # Their terms were each checked against these, so they must count the same rows.
    rows = {len(design.past_only), len(model.plan.design.past_only)}
    if model.adjustment.effect is not None:
        rows.add(len(model.adjustment.effect.sources.past_only))
    if model.direct is not None:
        rows.add(len(model.direct.design.past_only))
    require(len(rows) == 1, "the number of covariates")
    for member in (model.recursive, model.direct):
        require(not member or type(member.baseline) is type(model.baseline), "a forest's baseline")
    if model.recursive is not None:
        require(model.recursive.terms == design.own, "the recursive forest's lags")
        # The recursion walks this forest without going through its predict.
        if isinstance(forest := model.recursive.learner.estimator, RFRegressor):
            width = getattr(forest, "n_features_in_", None)
            require(width == design.width, "the forest's number of columns")


def effect(effect: Effect) -> None:
    terms, past_only, holidays = effect.sources
    _covariate_terms(terms, past_only)
    basis = effect.basis
    size = len(basis.sources)
    require(all(field.shape == (size,) for field in basis), "the effect's terms")
    require(basis.sources.dtype == basis.modifiers.dtype == np.int64, "the effect's terms")
    sources = len(terms) + (len(holidays.column_names(named=True)) if holidays else 0)
    require(is_between(basis.sources, 0, sources - 1), "the effect's sources")
    require(is_between(basis.modifiers, 0, BY_DAY + WEEK_DAYS - 1), "the effect's modifiers")
    require(is_array(effect.units, float, None), "the effect's units")
    count = len(effect.units)
    require(is_array(effect.coefficients, float, count, size), "the effect's coefficients")
    require(is_array(effect.common, float, size), "the effect's coefficients")
    profiles, day = effect.cycle
    require(is_array(profiles, float, count, None), "the effect's cycle")
    require(
        within(day, 1, profiles.shape[1]) and profiles.shape[1] % day == 0, "the effect's cycle"
    )


def borrowed_season(season: BorrowedSeason) -> None:
    require(1 <= season.period <= MAX_GRID, "a borrowed season's length")
    require(is_array(season.indicators, float, None, 3), "a borrowed season's indicators")
    shape = 1 + len(season.indicators), int(np.ceil(season.period))
    require(is_array(season.coefficients, float, *shape), "a borrowed season's profile")
    require(is_array(season.borrows, bool, None), "a borrowed season's series")


def variants(variants: Variants) -> None:
    require(is_array(variants.table, float, _VARIANT_FIELDS, None), "the table of variants")
    count = variants.table.shape[1]
    require(is_array(variants.periods, float, None), "the smoothers' seasons")
    _seasons(variants.periods)
    require(is_array(variants.gains, float, None, len(variants.periods)), "the seasons' gains")
    require(len(variants.gains), "the seasons' gains")
    bounds = variants.bounds
    require(is_array(bounds, np.int64, len(variants.gains) + 1), "the seasonal forms")
    require(is_between(bounds, 0, count) and (np.diff(bounds) > 0).all(), "the seasonal forms")
    require(bounds[0] == 0 and bounds[-1] == count, "the seasonal forms")
    require(is_array(variants.trend_of, np.int64, count), "the trend forms")
    trends = np.unique(variants.trend_of)
    require(np.array_equal(trends, np.arange(len(trends))), "the trend forms")
    require(is_array(variants.half_widths, np.int64, *variants.gains.shape), "the seasons' widths")
    require(is_between(variants.half_widths, 0, variants.periods), "the seasons' widths")
    rings = variants.rings
    require(is_array(rings, np.int64, len(variants.periods) + 1) and rings[0] == 0, "the rings")
    sizes = np.diff(rings)
    require(is_between(sizes, variants.periods, 4 * MAX_REACH), "the rings")
    require(not (sizes & (sizes - 1)).any(), "the rings")
    require(within(variants.stride, 1, MAX_REACH), "the smoothers' stride")


def lookback(lookback: Lookback) -> None:
    require(is_array(lookback.periods, np.int64, None), "the lookback's seasons")
    require(len(lookback.periods) in (1, 2), "the lookback's seasons")
    require(is_between(lookback.periods, 1, MAX_REACH), "the lookback's seasons")
    require(is_array(lookback.depths, np.int64, len(lookback.periods)), "the lookback's depths")
    require(is_between(lookback.depths, 1, DEEPEST), "the lookback's depths")
    require(within(lookback.cycle, 2, MAX_REACH), "the lookback's cycle")
    year = lookback.year
    require(isinstance(year, float) and (year == 0 or 50 <= year <= MAX_GRID), "the year's length")


def direct_forest(forest: DirectForest) -> None:
    require(within(forest.max_horizon, 1, MAX_DIRECT_HORIZON), "max_horizon")


def anchored_forest(forest: AnchoredForest) -> None:
    direct_forest(forest)
    covariates = forest.drivers.covariates
    require(is_array(covariates, np.int64, None), "the anchor's covariates")
    require(is_between(covariates, 1, len(forest.design.past_only) - 1), "the anchor's covariates")
    require(is_array(forest.drivers.deviations, float, len(covariates)), "the anchor's covariates")


def learner(learner: Learner) -> None:
    require(hasattr(learner.estimator, "predict"), "the estimator")


def spread(spread: Spread) -> None:
    require(is_array(spread.factors, float, None, len(LEVELS)), "the calibration")
    require(len(spread.factors) > 1, "the calibration")
    require(0 <= spread.leaf_share <= 1, "the leaves' share")
    require(is_array(spread.columns, np.int64, None), "the spread's columns")
    if spread.trees is not None:
        table = spread.trees.shares
        require(is_array(table, float, None, len(LEVELS) + 1) and len(table), "the table of leaves")


def links(links: Links) -> None:
    require(0 <= links.walk_share <= 1 and 0 <= links.memory <= 1, "the links between steps")
    require(is_array(links.loadings, float, None, None), "the links between series")
    require(len(links.loadings), "the links between series")
