"""Turn the forecaster's parameters into a plan, deciding each "auto" from the training data."""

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
from .._time.timeline import Timeline
from .design import Design
from .inputs import Panel, Schema
from .seasons import choose_seasons

_ENOUGH_ROWS = 150_000


@dataclass(frozen=True)
class Plan:
    """Everything that a fit needs to know but the data."""

    design: Design
    seasons: tuple[float, ...]
    baseline: Any  # "auto", None or a regressor.
    local: bool
    non_negative: bool | None  # None: for the series that have never been negative.
    template: Any  # The forest, or the estimator in its place.
    own_forest: bool
    half_life: float | None
    max_rows: int | None
    seed: int

    def lighter(self, share: float) -> Any:
        """Give the forest with a share of its trees, for a fit that only judges or assists."""
        if not self.own_forest:
            return self.template
        trees = int(np.ceil(share * self.template.n_estimators))
        return clone(self.template).set_params(n_estimators=trees, verbose=0)

    def sample(self, positions: np.ndarray) -> np.ndarray:
        if self.max_rows is None or len(positions) <= self.max_rows:
            return positions
        chosen = np.random.default_rng(self.seed).choice(len(positions), self.max_rows, False)
        return positions[np.sort(chosen)]

    def weights(self, timeline: Timeline, positions: np.ndarray) -> np.ndarray | None:
        if self.half_life is None:
            return None
        ticks = timeline.locate(positions)[1]
        return 0.5 ** ((ticks.max() - ticks) / self.half_life)

    def whole_season(self, timeline: Timeline) -> int:
        """Give the longest whole season that the data have been through four times, or 1."""
        steps = np.median(timeline.lengths)
        return max((int(n) for n in self.seasons if n % 1 == 0 and 4 * n <= steps), default=1)


def make_plan(model: Any, schema: Schema, panel: Panel) -> Plan:
    """Read the estimator's parameters."""
    one_of("pooling", model.pooling, ("auto", "global", "local"))
    one_of("non_negative", model.non_negative, ("auto", True, False))
    automatic, plain = is_auto(model.baseline), model.baseline is None
    for name in ("estimator",) if automatic else ("estimator", "baseline"):
        value = getattr(model, name)
        if value is not None and not (hasattr(value, "fit") and hasattr(value, "predict")):
            error = ValueError if isinstance(value, str) else TypeError
            raise error(f"{name} must be its default, None or a regressor, got {value!r}.")
    half_life = model.half_life
    if half_life is not None and not (isinstance(half_life, Real) and float(half_life) > 0):
        raise ValueError(f"half_life must be a positive number of steps, got {half_life!r}.")
    max_rows = model.max_train_rows
    if is_auto(max_rows):
        max_rows = _ENOUGH_ROWS if automatic else None
    max_rows = None if max_rows is None else whole_number("max_train_rows", max_rows)
    unused = plain and model.windows is None and model.calendar is None and not is_auto(model.lags)
    unused = unused and is_auto(model.season_length)
    seasons = () if unused else choose_seasons(model.season_length, panel)
    rows = min(panel.values.shape[1], max_rows or np.inf)
    local = model.pooling == "local"
    rows = rows / len(panel.timeline.first) if local else rows
    floor = (False if plain else None) if is_auto(model.non_negative) else model.non_negative
    return Plan(
        design=_design(model, schema, panel, seasons),
        seasons=seasons,
        baseline=model.baseline if automatic or plain else clone(model.baseline),
        local=local,
        non_negative=floor,
        template=_forest(model, rows) if model.estimator is None else clone(model.estimator),
        own_forest=model.estimator is None,
        half_life=model.half_life,
        max_rows=max_rows,
        seed=int(draw_seeds(model.random_state, 1)[0]),
    )


def _forest(model: Any, rows: float) -> RFRegressor:
    """Raw values get Breiman's settings. Residuals are mostly noise, and want larger leaves."""
    plain = model.baseline is None
    leaf = 1 if plain else max(3, round(rows**0.5 / 12))
    return RFRegressor(
        whole_number("n_estimators", model.n_estimators, 1, MAX_TREES),
        max_depth=model.max_depth,
        min_samples_leaf=leaf if is_auto(model.min_samples_leaf) else model.min_samples_leaf,
        max_features=("sqrt" if plain else 0.7)
        if is_auto(model.max_features)
        else model.max_features,
        n_jobs=model.n_jobs,
        random_state=model.random_state,
        verbose=0 if model.pooling == "local" else model.verbose,  # Then the bar counts series.
    )


def _design(model: Any, schema: Schema, panel: Panel, seasons: tuple[float, ...]) -> Design:
    timeline, past_only = panel.timeline, schema.past_only()
    steps, cycles = int(timeline.lengths.max()), [round(length) for length in seasons]
    # Each step of reach costs a typical series a training row.
    reach = max(1, int(np.median(timeline.lengths)) // 3)
    lags = lag_terms(_lags(cycles, reach) if is_auto(model.lags) else model.lags)
    if not is_auto(model.lags) and lags and lags[-1].lag >= steps:
        raise ValueError(
            f"Lag {lags[-1].lag} needs a series of at least {lags[-1].lag + 1} steps, but the "
            f"longest has {steps} sample(s). Use fewer lags, or more data."
        )
    windows = _windows(cycles, reach) if is_auto(model.windows) else model.windows
    own = lags + window_terms(windows, least=1)
    others = []
    for row in range(1, len(past_only)):
        terms = (lags or [Term(LAG, 1)]) if past_only[row] else [Term(LAG, 0)]
        if is_auto(model.windows) and not past_only[row] and _is_continuous(panel.values[row]):
            # Weather and prices act with a delay.
            span = (
                cycles[0] // 4 if cycles and 12 < cycles[0] < 300 and cycles[0] == seasons[0] else 2
            )
            terms = terms + window_terms([("ewm", span)])
        others += [term._replace(column=row) for term in terms]
    calendar = calendar_terms(model.calendar, timeline.clock, steps)
    phased = is_auto(model.calendar) and timeline.clock.spacing() is None
    design = Design(tuple(own), tuple(others), calendar, tuple(cycles) * phased, past_only)
    if not design.width:
        raise ValueError(
            "There are no features: ask for lags, windows or calendar terms, or give X."
        )
    return design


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


def _is_continuous(values: np.ndarray) -> bool:
    return len(np.unique(values[:: 1 + len(values) // 1000])) > 12
