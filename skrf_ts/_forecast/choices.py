"""Turn the forecaster's parameters into a plan, deciding each "auto" from the training data."""

from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone

from .._contract import is_auto, one_of, whole_number
from .._features.calendar import calendar_terms
from .._features.past import LAG, Term, lag_terms, window_terms
from .._forest.base import MAX_TREES, draw_seeds
from .._forest.estimators import RFRegressor
from .._forest.sweep import MOST_LEAVES
from .._time.clock import DAY, HOUR, WEEK, YEAR
from .._time.timeline import Timeline
from .design import Design, is_continuous
from .holidays import read_holidays
from .members.learner import refuse_unweighted
from .panel import Panel
from .roles import Schema
from .seasons import choose_seasons, followed_seasons

MAX_DIRECT_HORIZON = 10_000
_LEAST_DRAWS = 2_000
_FEW_COLUMNS = 12  # Among more, an indicator's delayed effect is not sought.
# The horizon that people plan for, by the longest step that it goes with.
_USUAL_HORIZONS = ((HOUR / 4 - 1, DAY), (DAY / 2, WEEK), (3 * DAY, 5 * WEEK), (2 * WEEK, YEAR / 2))


@dataclass(frozen=True)
class Plan:
    """Everything that a fit needs to know but the data."""

    design: Design
    seasons: tuple[float, ...]
    baseline: Any  # "auto", None or a regressor.
    strategy: str  # "recursive", "direct", or "auto" for both with the baseline.
    max_horizon: int
    point: str
    local: bool
    non_negative: bool | None  # None: for the series that have never been negative.
    template: Any  # The forest, in which "auto" is yet to be decided, or the estimator given.
    own_forest: bool
    half_life: float | None
    max_rows: int | str | None
    seed: int

    @property
    def automatic(self) -> bool:
        return is_auto(self.baseline)

    @property
    def n_jobs(self) -> int | None:
        """A user's estimator is not called from several threads. It may have its own."""
        return self.template.n_jobs if self.own_forest else 1

    def forest(self, n_rows: int, tree_share: float = 1.0, direct: bool = False) -> Any:
        """Size a forest to its rows. Raw values get Breiman's settings; errors are mostly noise."""
        if not self.own_forest:
            return self.template
        leaf = 1 if self.baseline is None else max(3, round(n_rows**0.5 / 12))
        features: Any = "sqrt" if self.baseline is None else 0.7
        samples = None
        if self.automatic:
            # Rows overlap, so a tree loses little by drawing few of them.
            samples = min(n_rows, max(_LEAST_DRAWS, n_rows // 6))
            leaf = max(5, round(samples**0.5 / 3))
            features = 0.5
            if direct or self.strategy == "auto":  # Their cuts are random, so all columns compete.
                features = 1.0
                # The recursive forest is there for sharp thresholds, which take many cuts to find.
                leaf = max(leaf if direct else 4, samples // MOST_LEAVES + 1)
        forest = copy(self.template)  # clone and set_params would take a tenth of a small fit.
        forest.n_estimators = int(np.ceil(tree_share * forest.n_estimators))
        forest.max_samples = samples
        forest.verbose *= tree_share == 1
        if is_auto(forest.min_samples_leaf):
            forest.min_samples_leaf = leaf
        if is_auto(forest.max_features):
            forest.max_features = features
        return forest

    def row_limit(self, usual: int) -> int:
        """Give the most rows to train a forest on. ``usual`` is what "auto" means for it."""
        return usual if is_auto(self.max_rows) else int(self.max_rows or 2**40)

    def weights(self, ticks: np.ndarray) -> np.ndarray | None:
        return None if self.half_life is None else 0.5 ** ((ticks.max() - ticks) / self.half_life)

    def frequent_cycles(self, timeline: Timeline) -> list[int]:
        """List the seasons that the data have been through four times, in whole steps."""
        steps = np.median(timeline.lengths)
        return [round(length) for length in self.seasons if 4 * length <= steps][:2]


def make_plan(model: Any, schema: Schema, panel: Panel) -> Plan:
    """Read the estimator's parameters."""
    _check(model)
    automatic = is_auto(model.baseline)
    plain = model.baseline is None
    needs_seasons = not plain or model.windows is not None or model.calendar is not None
    needs_seasons = needs_seasons or is_auto(model.lags) or not is_auto(model.season_length)
    seen = choose_seasons(model.season_length, panel) if needs_seasons else ()
    dated = panel.timeline.clock.spacing() is not None
    seasons = followed_seasons(model.season_length, panel) if automatic and dated else seen
    floor = (False if plain else None) if is_auto(model.non_negative) else model.non_negative
    rows = model.max_train_rows
    return Plan(
        design=_design(model, schema, panel, seasons if automatic else seen),
        seasons=seasons,
        baseline=model.baseline if automatic or plain else clone(model.baseline),
        strategy="recursive" if is_auto(model.strategy) and not automatic else model.strategy,
        max_horizon=_max_horizon(model.max_horizon, panel.timeline, seasons),
        point=model.point if automatic else "mean",
        local=model.pooling == "local",
        non_negative=floor,
        template=_forest(model) if model.estimator is None else clone(model.estimator),
        own_forest=model.estimator is None,
        half_life=model.half_life,
        max_rows=rows if rows is None or is_auto(rows) else whole_number("max_train_rows", rows),
        seed=int(draw_seeds(model.random_state, 1)[0]),
    )


def _check(model: Any) -> None:
    one_of("pooling", model.pooling, ("auto", "global", "local"))
    one_of("non_negative", model.non_negative, ("auto", True, False))
    one_of("strategy", model.strategy, ("auto", "recursive", "direct"))
    one_of("point", model.point, ("mean", "median"))
    for name in ("estimator",) if is_auto(model.baseline) else ("estimator", "baseline"):
        value = getattr(model, name)
        if value is not None and not (hasattr(value, "fit") and hasattr(value, "predict")):
            error = ValueError if isinstance(value, str) else TypeError
            raise error(f"{name} must be its default, None or a regressor, got {value!r}.")
    half_life = model.half_life
    if half_life is not None and not (isinstance(half_life, Real) and float(half_life) > 0):
        raise ValueError(f"half_life must be a positive number of steps, got {half_life!r}.")
    if half_life is not None and model.estimator is not None:
        refuse_unweighted(model.estimator)


def _forest(model: Any) -> RFRegressor:
    return RFRegressor(
        whole_number("n_estimators", model.n_estimators, 1, MAX_TREES),
        max_depth=model.max_depth,
        min_samples_leaf=model.min_samples_leaf,
        max_features=model.max_features,
        keep_targets=False,
        n_jobs=model.n_jobs,
        random_state=model.random_state,
        verbose=0 if model.pooling == "local" else model.verbose,  # Then the bar counts series.
    )


def _max_horizon(given: Any, timeline: Timeline, seasons: tuple[float, ...]) -> int:
    if not is_auto(given):
        return whole_number("max_horizon", given, 1, MAX_DIRECT_HORIZON)
    steps = max(2 * seasons[0] if seasons else 0, 8)
    if spacing := timeline.clock.spacing():
        span = next((span for step, span in _USUAL_HORIZONS if spacing <= step), 0)
        steps = min(span / spacing, 1500) or steps
    # A step needs origins that lie that far from the end.
    return int(np.clip(round(steps), 1, max(1, 0.75 * np.quantile(timeline.lengths, 0.75))))


def _design(model: Any, schema: Schema, panel: Panel, seasons: tuple[float, ...]) -> Design:
    timeline = panel.timeline
    automatic = is_auto(model.baseline)
    steps = int(timeline.lengths.max())
    cycles = [round(length) for length in seasons]
    # Each step of reach costs a typical series a training row.
    reach = max(1, int(np.median(timeline.lengths)) // 3)
    usual_lags = lag_terms(_lags(cycles, reach) if is_auto(model.lags) else model.lags)
    if not is_auto(model.lags) and usual_lags and usual_lags[-1].lag >= steps:
        raise ValueError(
            f"Lag {usual_lags[-1].lag} needs a series of at least {usual_lags[-1].lag + 1} steps, "
            f"but the longest has {steps} sample(s). Use fewer lags, or more data."
        )
    lags = usual_lags
    if automatic and is_auto(model.lags):  # The smoothers' errors repeat little.
        lags = [term for term in lags if term.lag in (1, 2, *cycles[:1])]
    windows = _windows(cycles, reach) if is_auto(model.windows) else model.windows
    calendar = calendar_terms(model.calendar, timeline.clock, steps)
    phased = is_auto(model.calendar) and timeline.clock.spacing() is None
    design = Design(
        own=tuple(lags + window_terms(windows, least=1)),
        others=_covariate_terms(schema, panel, usual_lags, seasons, is_auto(model.windows)),
        calendar=calendar,
        phases=tuple(cycles) * phased,
        past_only=schema.past_only(),
        statics=_static_columns(schema, one_hot=not automatic),
        holidays=read_holidays(model.holidays, timeline),
        names_holidays=not automatic,  # Otherwise each named day's effect is taken out first.
    )
    if not design.width:
        raise ValueError(
            "There are no features: ask for lags, windows or calendar terms, or give X."
        )
    return design


def _covariate_terms(
    schema: Schema, panel: Panel, lags: list[Term], seasons: tuple[float, ...], delayed: bool
) -> tuple[Term, ...]:
    is_day = bool(seasons) and 12 < seasons[0] < 300 and seasons[0] % 1 == 0
    delay = window_terms([("ewm", int(seasons[0]) // 4 if is_day else 2)])
    terms = []
    for row, past_only in enumerate(schema.past_only()[1:], start=1):
        own = (lags or [Term(LAG, 1)]) if past_only else [Term(LAG, 0)]
        if delayed and not past_only and is_continuous(panel.values[row]):
            own = own + delay  # Weather and prices act with a delay.
        elif delayed and not past_only and len(panel.values) <= 1 + _FEW_COLUMNS:
            own = own + (delay if is_day else [Term(LAG, 1)])
        terms += [term._replace(column=row) for term in own]
    return tuple(terms)


def _static_columns(schema: Schema, one_hot: bool) -> tuple[tuple[int, int], ...]:
    columns = []
    for feature, static in enumerate(schema.statics):
        if static.levels is None or not one_hot:
            columns.append((feature, -1))
        else:
            levels = range(len(static.levels.labels))
            columns += [(feature, level) for level in levels if level != static.levels.reference]
    return tuple(columns)


def _lags(cycles: list[int], reach: int) -> list[int]:
    """The nearest steps, and the same point of earlier cycles with its neighbours."""
    lags = {*range(1, 7)}
    for cycle in cycles:
        lags |= {cycle - 1, cycle, cycle + 1, 2 * cycle}
    return [lag for lag in lags if lag <= reach]


def _windows(cycles: list[int], reach: int) -> list[Any]:
    cycle = cycles[0] if cycles else 6
    windows = [("mean", 3, 1), ("mean", cycle, 1)] + [("mean", 3, cycle)] * bool(cycles)
    return [window for window in windows if window[1] * window[2] <= reach]
