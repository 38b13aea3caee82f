"""The covariates' effect, which is taken out first so that the smoothers cannot swallow it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._time.timeline import Timeline, runs
from .choices import Plan
from .design import Design
from .inputs import Panel
from .learner import Learner, fit_learner

_FOLDS = 4
_ROUNDS = 3
_TINY = 1e-300
_BLOCK_ROWS = 100_000
_NAMED_SERIES = 200  # Beyond this, a series has too few of the rows to have an effect of its own.


@dataclass(frozen=True)
class Effect:
    """A straight line in each covariate, plus forests for what lines miss.

    The effect adds to y, in each series' own units, or if ``logged`` multiplies it. Training steps
    are dealt into folds by blocks of time. Each forest leaves one fold out and gives that fold its
    effect, so no step's own noise passes for effect. Later steps get the mean of the forests.
    """

    units: np.ndarray  # (series, 2): the size of its changes, and of its values.
    logged: bool
    means: np.ndarray
    slopes: np.ndarray
    block: int
    trained_to: np.ndarray  # Each series' last training tick.
    forests: tuple[Learner, ...] = ()
    trust: float = 0.0  # How much of the forests' effect held on the folds that they left out.
    variances: np.ndarray | None = None  # Of each line, of the forests' part, and of what is left.

    def covering(self, panel: Panel, season: int) -> "Effect":
        """Measure the units of the series that have not been met yet."""
        if len(self.units) == len(panel.timeline.first):
            return self
        return replace(
            self, units=np.vstack([self.units, _units(panel, season)[len(self.units) :]])
        )

    def of(self, X: np.ndarray, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Compute the effect from the covariate and calendar columns of the design matrix."""
        return self.linear(X) + self.trust * self.rest(X, series, ticks)

    def add(self, y: np.ndarray, effects: np.ndarray, series: np.ndarray) -> np.ndarray:
        effects = effects * (self.units[series, 1] > _TINY)  # A series of zeros stays there.
        if not self.logged:
            return y + self.units[series, 0] * effects
        # Far outside the training range, a line in logs would explode.
        return (y + self._margin(series)) * np.exp(effects.clip(-4, 4)) - self._margin(series)

    def working_scale(self, y: np.ndarray, series: np.ndarray) -> np.ndarray:
        """Put y on the scale where the effect adds."""
        if self.logged:
            return np.log((y + self._margin(series)) / self.units[series, 1])
        return y / self.units[series, 0]

    def _margin(self, series: np.ndarray) -> np.ndarray:
        return 0.1 * self.units[series, 1]  # Gives zero a logarithm.

    def linear(self, X: np.ndarray) -> np.ndarray:
        return (np.nan_to_num(X[:, : len(self.means)] - self.means) * self.slopes).sum(axis=1)

    def rest(self, X: np.ndarray, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        total = np.zeros(len(X))
        if not self.forests:
            return total
        X, folds = self.widen(X, series), self.folds(series, ticks)
        for fold, forest in enumerate(self.forests):
            if len(rows := np.flatnonzero((folds == fold) | (folds < 0))):
                total[rows] += forest.predict(X[rows])
        return np.where(folds < 0, total / len(self.forests), total)

    def widen(self, X: np.ndarray, series: np.ndarray) -> np.ndarray:
        """Let the effect differ between series."""
        if (count := len(self.trained_to)) == 1:
            return X
        steadiness = np.round(self.units[series, 1] / self.units[series, 0], 6)
        return np.column_stack([X, steadiness] + [series] * (count <= _NAMED_SERIES))

    def folds(self, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """Give each step's fold, or -1 for one that was not trained on."""
        ends = np.append(self.trained_to, np.full(len(self.units), -(2**62)))
        return np.where(ticks <= ends[series], ticks // self.block % _FOLDS, -1)

    def removed(self, design: Design, panel: Panel) -> np.ndarray:
        """Give the whole history of y without the effect."""
        y, design = panel.values[0].copy(), replace(design, own=())
        for start in range(0, len(y), _BLOCK_ROWS):
            at = np.arange(start, min(len(y), start + _BLOCK_ROWS))
            series, ticks = panel.timeline.locate(at)
            y[at] = self.add(y[at], -self.of(design.at(panel, at), series, ticks), series)
        return y

    def importances(self, others: np.ndarray, own: int) -> np.ndarray:
        """Credit the columns with the variance that they removed. ``others`` share what is left."""
        assert self.variances is not None
        credit = others * self.variances[-1]
        credit[own : own + len(self.slopes)] += self.variances[:-2]
        for forest in self.forests:
            credit[own:] += forest.importances()[: len(credit) - own] * self.variances[-2] / _FOLDS
        return credit / (credit.sum() or 1.0)


def fit_effect(plan: Plan, panel: Panel, template: Any) -> Effect | None:
    """Alternate between the level of what the effect leaves, and the effect of what that leaves."""
    timeline, design = panel.timeline, replace(plan.design, own=())
    season = plan.whole_season(timeline)
    at = _recent_stretches(timeline, plan.max_rows, season)
    if not len(at := at[~np.isnan(panel.values[0, at])]):
        return None
    X, (series, ticks) = design.at(panel, at), timeline.locate(at)
    block = int(max(1, min(4 * season, timeline.lengths.max() // 24)))
    means, spreads = _moments(X[:, : len(design.others)])
    effect = Effect(_units(panel, season), False, means, 0 * means, block, timeline.last)
    effect, left = _fit_lines(effect, X, spreads, panel.values[0, at], series, ticks, season)
    folds, wide = effect.folds(series, ticks), effect.widen(X, series)
    weights, rest = plan.weights(timeline, at), np.zeros(len(at))
    target = left - _background(left, series, ticks, season)
    for _ in range(_ROUNDS if np.bincount(folds, minlength=_FOLDS).min() >= 5 else 0):
        target = np.round(left - _background(left - rest, series, ticks, season), 6)
        forests = tuple(
            fit_learner(
                template, wide[rows], target[rows], None if weights is None else weights[rows]
            )
            for rows in (folds != fold for fold in range(_FOLDS))
        )
        rest = replace(effect, forests=forests).rest(X, series, ticks)
        trust = float(np.clip(rest @ target / (rest @ rest + 1e-300), 0, 1.25))
        effect, rest = replace(effect, forests=forests, trust=trust), trust * rest
    variances = np.append((effect.slopes * spreads) ** 2, [rest.var(), (target - rest).var()])
    return replace(effect, variances=variances)


def _fit_lines(
    effect: Effect,
    X: np.ndarray,
    spreads: np.ndarray,
    y: np.ndarray,
    series: np.ndarray,
    ticks: np.ndarray,
    season: int,
) -> tuple[Effect, np.ndarray]:
    """Fit the lines, raw and in logs, and keep the likelier. Also returns what they leave."""
    spreads, fits = np.where(spreads > 0, spreads, np.inf), []
    standard = X[:, : len(spreads)] / spreads
    for logged in (False, True) if y.min() >= 0 else (False,):
        effect = replace(effect, logged=logged)
        z = effect.working_scale(y, series)
        effect = replace(effect, slopes=_slopes(standard, z, series, ticks, season) / spreads)
        left = z - effect.linear(X)
        error = np.abs(left - _background(left, series, ticks, season)).mean()
        # The change of variables, without which the two errors cannot be compared.
        stretch = z + np.log(effect.units[series, 1]) if logged else np.log(effect.units[series, 0])
        fits.append((np.log(error + 1e-6) + stretch.mean() + 0.01 * logged, effect, left))
    return min(fits, key=lambda fit: fit[0])[1:]


def _slopes(
    X: np.ndarray, y: np.ndarray, series: np.ndarray, ticks: np.ndarray, season: int
) -> np.ndarray:
    """Regress changes in y on changes in the covariates, so that level and season drop out."""
    from sklearn.linear_model import BayesianRidge

    table, blocks = np.column_stack([X, y]), []
    keys = (ticks - ticks.min()) + series * (np.ptp(ticks) + season + 1)
    # A covariate that repeats with the season vanishes from seasonal changes. One-step changes,
    # at little weight, credit it with the effect.
    for lag, weight in {1: 0.1, season: 1.0}.items():
        earlier = np.searchsorted(keys, keys - lag)
        rows = np.flatnonzero(keys[earlier] == keys - lag)[:: 1 + len(keys) // 30_000]
        changes = np.nan_to_num(table[rows] - table[earlier[rows]])
        blocks.append(weight * (changes - changes.sum(axis=0) / max(1, len(rows))))
    table = np.vstack(blocks)
    if len(table) < 3 or not table[:, -1].any() or not table[:, :-1].any():
        return np.zeros(X.shape[1])
    return BayesianRidge(fit_intercept=False).fit(table[:, :-1], table[:, -1]).coef_


def _background(y: np.ndarray, series: np.ndarray, ticks: np.ndarray, season: int) -> np.ndarray:
    """Fit each series a straight line, a fixed season and a slow level, centred on each step."""

    def mean_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values)[groups] / np.bincount(groups)[groups]

    time = ticks - mean_by(series, ticks)
    left = y - time * mean_by(series, time * y) / np.maximum(mean_by(series, time**2), 1e-9)
    left -= mean_by(pd.factorize(series * season + ticks % season)[0], left)
    rows, sums, reach = np.arange(len(y)), np.append(0, np.cumsum(left)), max(2 * season, 40)
    first = np.maximum(rows - reach, np.searchsorted(series, series))
    last = np.minimum(rows + reach + 1, np.searchsorted(series, series, side="right"))
    return y - left + (sums[last] - sums[first]) / (last - first)


def _recent_stretches(timeline: Timeline, limit: int | None, season: int) -> np.ndarray:
    """Keep within the limit on rows, with unbroken stretches in which a level can be seen."""
    lengths, limit = timeline.lengths, limit or len(timeline.seen)
    if lengths.sum() > limit:
        lengths = np.minimum(lengths, max(limit // len(lengths), min(limit, 10 * season + 300)))
    series = slice(None, None, -(-lengths.sum() // limit))
    return runs((timeline.offsets[1:] - lengths)[series], lengths[series])


def _units(panel: Panel, season: int) -> np.ndarray:
    """Measure each series' mean change over a season, which the season leaves alone, and size."""
    y, timeline = panel.values[0], panel.timeline
    changes = np.abs(y - np.roll(y, season))
    changes[runs(timeline.offsets[:-1], np.minimum(timeline.lengths, season))] = np.nan
    change, size = (
        np.add.reduceat(np.nan_to_num(values), timeline.offsets[:-1])
        / np.maximum(1, np.add.reduceat(~np.isnan(values), timeline.offsets[:-1], dtype=int))
        for values in (changes, np.abs(y))
    )
    size = np.maximum(size, _TINY)
    return np.column_stack([np.where(change > 1e-9 * size, change, size), size])


def _moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each column's mean and standard deviation, NaN aside; zero if it is constant."""
    count = np.maximum(1, (~np.isnan(X)).sum(axis=0))
    means = np.nansum(X, axis=0) / count
    spreads = np.sqrt(np.nansum((X - means) ** 2, axis=0) / count)
    return means, np.where(spreads > 1e-12 * np.abs(means), spreads, 0)
