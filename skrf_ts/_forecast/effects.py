"""The covariates' effect, which is taken out first so that the smoothers cannot swallow it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._time.timeline import Timeline
from .baselines import Smoothers
from .choices import Plan
from .design import Design
from .inputs import Panel
from .learner import Learner, fit_learner

_FOLDS = 4
_ROUNDS = 2
_BLOCK_ROWS = 250_000


@dataclass(frozen=True)
class Effect:
    """A straight line in each covariate, plus forests for what lines miss, in series' own units.

    Training steps are dealt into folds by blocks of time. Each forest leaves one fold out and
    gives that fold its effect, so no step's own noise passes for effect. Later steps get the mean.
    """

    units: np.ndarray  # (series, 2): the scale, and the mean in that scale.
    means: np.ndarray
    slopes: np.ndarray
    spreads: np.ndarray  # Each column's standard deviation, calendar terms included.
    block: int
    trained_to: np.ndarray  # Each series' last training tick.
    forests: tuple[Learner, ...] = ()
    trust: float = 0.0
    explained: float = 0.0  # The variance of the forests' part,
    unexplained: float = 1.0  # and of what is left.

    def covering(self, panel: Panel, season: int) -> "Effect":
        """Measure the units of the series that have not been met yet."""
        units = _units(panel, season)
        units[: len(self.units)] = self.units
        return replace(self, units=units)

    def of(self, X: np.ndarray, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Compute the effect from the covariate and calendar columns of the design matrix."""
        return self.units[series, 0] * (self.linear(X) + self.trust * self.rest(X, series, ticks))

    def variances(self) -> np.ndarray:
        """Share the effect's variance among the columns."""
        shares = np.zeros(len(self.spreads))
        shares[: len(self.slopes)] = (self.slopes * self.spreads[: len(self.slopes)]) ** 2
        for forest in self.forests:
            shares += forest.importances()[: len(shares)] * self.explained / len(self.forests)
        return shares

    def linear(self, X: np.ndarray) -> np.ndarray:
        return (np.nan_to_num(X[:, : len(self.means)] - self.means) * self.slopes).sum(axis=1)

    def rest(self, X: np.ndarray, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        total = np.zeros(len(X))
        if not self.forests:
            return total
        X, folds = self.widen(X, series, ticks), self.folds(series, ticks)
        for fold, forest in enumerate(self.forests):
            if len(rows := np.flatnonzero((folds == fold) | (folds < 0))):
                total[rows] += forest.predict(X[rows])
        return np.where(folds < 0, total / len(self.forests), total)

    def widen(self, X: np.ndarray, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Let an effect differ between series, and change over time."""
        columns = [X, np.minimum(ticks, self.trained_to.max())]
        return np.column_stack(
            columns + [series, self.units[series, 1]] * (len(self.trained_to) > 1)
        )

    def folds(self, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Give each step's fold, or -1 for one that was not trained on."""
        ends = np.append(self.trained_to, np.full(len(self.units), -(2**62)))
        return np.where(ticks <= ends[series], ticks // self.block % _FOLDS, -1)

    def in_history(self, design: Design, panel: Panel) -> np.ndarray:
        timeline, design = panel.timeline, replace(design, own=())
        blocks = np.array_split(
            np.arange(len(timeline.seen)), 1 + len(timeline.seen) // _BLOCK_ROWS
        )
        return np.concatenate(
            [self.of(design.at(panel, at), *timeline.locate(at)) for at in blocks]
        )


def fit_effect(plan: Plan, panel: Panel, template: Any) -> Effect:
    """Alternate between the level of what the effect leaves, and the effect of what that leaves."""
    timeline, y, design = panel.timeline, panel.values[0], replace(plan.design, own=())
    season = plan.whole_season(timeline)
    # A stretch of the history is enough, and bounds the cost.
    at = plan.sample(np.flatnonzero(~np.isnan(y)))
    X, (series, ticks) = design.at(panel, at), timeline.locate(at)
    units = _units(panel, season)
    means, slopes = _lines(design, panel, at[:: 1 + len(at) // 50_000], units, season)
    block = int(max(1, min(plan.seasons[0] if plan.seasons else 4, timeline.lengths.max() // 24)))
    effect = Effect(units, means, slopes, _moments(X)[1], block, timeline.last)
    folds, wide = effect.folds(series, ticks), effect.widen(X, series, ticks)
    if np.bincount(folds, minlength=_FOLDS).min() < 5:
        return effect
    weights = plan.weights(timeline, at)
    for _ in range(_ROUNDS):
        expected = Smoothers(plan.seasons, steady=True).past(
            y - effect.in_history(design, panel), timeline
        )[0]
        target = np.round((y - expected)[at] / units[series, 0] - effect.linear(X), 6)
        forests = tuple(
            fit_learner(
                template, wide[rows], target[rows], None if weights is None else weights[rows]
            )
            for rows in (folds != fold for fold in range(_FOLDS))
        )
        effect = replace(effect, forests=forests)
        rest = effect.rest(X, series, ticks)
        trust = float(np.clip(rest @ target / (rest @ rest + 1e-300), 0, 1.25))
        variances = float(np.var(trust * rest)), float(np.var(target - trust * rest))
        effect = replace(effect, trust=trust, explained=variances[0], unexplained=variances[1])
    return effect


def _earlier(timeline: Timeline, positions: np.ndarray, lag: int) -> np.ndarray:
    """Keep the positions that have one `lag` steps earlier in their series."""
    return positions[positions - lag >= timeline.offsets[timeline.locate(positions)[0]]]


def _units(panel: Panel, season: int) -> np.ndarray:
    """Measure each series by its mean change over a season, which trend and season leave alone."""
    y, timeline, count = panel.values[0], panel.timeline, len(panel.timeline.first)

    def mean(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
        known = ~np.isnan(values)
        series = timeline.locate(positions[known])[0]
        return np.bincount(series, values[known], count) / np.maximum(
            1, np.bincount(series, None, count)
        )

    everywhere = np.arange(len(y))
    at, size = _earlier(timeline, everywhere, season), mean(np.abs(y), everywhere)
    change = mean(np.abs(y[at] - y[at - season]), at)
    scale = np.where(change > 1e-9 * size, change, np.where(size > 0, size, 1e-300))
    return np.column_stack([scale, np.round(size / scale, 6)])


def _moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.ma.masked_invalid(X)
    return known.mean(axis=0).filled(0), known.std(axis=0).filled(0)


def _lines(
    design: Design, panel: Panel, positions: np.ndarray, units: np.ndarray, season: int
) -> tuple[np.ndarray, np.ndarray]:
    """Regress changes in y on changes in the covariates, so that level and season drop out."""
    from sklearn.linear_model import BayesianRidge

    design, y = replace(design, calendar=(), phases=()), panel.values[0]
    means, spreads = _moments(design.at(panel, positions))
    spreads[spreads == 0] = np.inf
    blocks = []
    # A covariate that repeats with the season vanishes from seasonal changes. One-step changes,
    # at little weight, credit it with the effect.
    for lag, weight in {1: 0.1, season: 1.0}.items():
        at = _earlier(panel.timeline, positions, lag)
        changes = (design.at(panel, at) - design.at(panel, at - lag)) / spreads
        rises = (y[at] - y[at - lag]) / units[panel.timeline.locate(at)[0], 0]
        block = np.column_stack([np.nan_to_num(changes), rises])[~np.isnan(rises)]
        blocks.append(weight * (block - block.sum(axis=0) / max(1, len(block))))
    table = np.vstack(blocks)
    if len(table) < 3 or not table[:, -1].any() or not table[:, :-1].any():
        return means, np.zeros(len(means))
    ridge = BayesianRidge(fit_intercept=False).fit(table[:, :-1], table[:, -1])
    return means, ridge.coef_ / spreads
