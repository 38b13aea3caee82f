"""The recursive forest: it forecasts one step, and then reads that forecast as the past."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._features.past import MEAN, STD, Term, fill, past_features, term_table
from ..._forest.estimators import RFRegressor
from ..._forest.walk import Trees, average, new_lanes
from ..._jit import kernel
from ..panel import Rows, Trace
from ..smoothers.run import CLEANED, FILLED
from .baselines import RESIDUAL, Baseline
from .boosting import StagedForest
from .inputs import Inputs
from .learner import Learner

_MOMENTS = (Term(MEAN, 1, 150), Term(STD, 1, 150))
_LARGEST_SCORE = 5.0
_MANY_ORIGINS = 200


@dataclass(frozen=True)
class RecursiveForest:
    learner: Learner
    baseline: Baseline
    terms: tuple[Term, ...]  # The first columns of the design, which are computed at each step.

    def project(self, inputs: Inputs, horizon: int) -> np.ndarray:
        # Past rows get the means that they were trained with. A forecast carries values over gaps.
        is_past = np.array_equal(inputs.rows.known_to, inputs.rows.origins)
        if horizon == 1 and (self.learner.means is None or is_past):
            residuals = self.learner.predict(inputs.features)[:, None]
        else:
            history = _history(self.terms, inputs.trace, inputs.rows, horizon, RESIDUAL)
            features = inputs.features.reshape(len(history), horizon, -1)
            residuals = self._recurse(history, features)[:, -horizon:]
        return self.baseline.add_residuals(inputs.projection, residuals)

    def importances(self) -> np.ndarray:
        return self.learner.importances()

    def _recurse(self, history: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Fill in the end of each origin's history, (origins, past + horizon)."""
        count, horizon, width = features.shape
        if self.learner.means is not None:
            history = pd.DataFrame(history).ffill(axis=1).bfill(axis=1).to_numpy()
        flat = np.array(history, order="C").reshape(1, -1)
        table = term_table(self.terms)
        starts = np.arange(count) * history.shape[1]
        positions = starts + history.shape[1] - horizon
        if (trees := self._walked_trees(count)) is not None:
            rows = np.empty((count, width))
            out = np.empty((count, 1))
            _recurse(trees, table, flat, starts, positions, features, rows, out, new_lanes())
        else:
            predict = self.learner.predictor((count, width))
            for step in range(horizon):
                rows = features[:, step].copy()
                fill(flat, table, starts, positions + step, rows)
                flat[0, positions + step] = predict(rows)
        return flat.reshape(history.shape)

    def _walked_trees(self, n_origins: int) -> Trees | None:
        """Give the trees if one kernel should take all steps. Many rows are sooner swept."""
        estimator = self.learner.estimator
        if type(estimator) is RFRegressor and self.learner.means is None:
            return estimator.trees_
        is_walked = isinstance(estimator, StagedForest) and n_origins < _MANY_ORIGINS
        return estimator.trees if is_walked else None


@dataclass(frozen=True)
class StandardisedRecursion(RecursiveForest):
    """It reads the values themselves, in standard scores, as a threshold or a limit cycle needs.

    It cannot follow a trend, so it serves only as one member among others.
    """

    def project(self, inputs: Inputs, horizon: int) -> np.ndarray:
        history, means, deviations = _standardised(self.terms, inputs.trace, inputs.rows, horizon)
        features = inputs.features.reshape(len(history), horizon, -1)
        values = (means + deviations * self._recurse(history, features)[:, -horizon:]).ravel()
        # A spell at another level inflates the deviation, and with it any error of the forest's.
        reach = _LARGEST_SCORE * inputs.candidates.scale
        return values.clip(inputs.projection.forecast - reach, inputs.projection.forecast + reach)


def standardise(terms: tuple[Term, ...], trace: Trace, rows: Rows, X: np.ndarray) -> np.ndarray:
    """Write the terms of one-step rows to X in standard scores. Returns the targets' scores."""
    history, means, deviations = _standardised(terms, trace, rows, 1)
    starts = np.arange(len(history)) * history.shape[1]
    fill(history.reshape(1, -1), term_table(terms), starts, starts + history.shape[1] - 1, X)
    return _scores(trace.tracks[FILLED, rows.targets, None], means, deviations)[:, 0]


def _standardised(
    terms: tuple[Term, ...], trace: Trace, rows: Rows, horizon: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each origin's history in standard scores, and their mean and deviation as columns."""
    firsts = rows.where(slice(None, None, horizon))
    starts = trace.panel.timeline.offsets[firsts.series]
    moments = past_features(trace.tracks[CLEANED, None], _MOMENTS, starts, firsts.origins + 1)
    means, deviations = np.nan_to_num(moments, posinf=0.0).T[..., None]
    filled, cleaned = (
        _scores(_history(terms, trace, rows, horizon, track), means, deviations)
        for track in (FILLED, CLEANED)
    )
    # A jump within the series' range may be its nature, though it surprised the smoothers.
    return np.where(np.abs(filled) < _LARGEST_SCORE, filled, cleaned), means, deviations


def _scores(values: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    scores = (values - means) / np.where(deviations > 1e-9 * np.abs(means), deviations, np.inf)
    return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE).round(5)


def _history(
    terms: tuple[Term, ...], trace: Trace, rows: Rows, horizon: int, track: int
) -> np.ndarray:
    """Copy a track before each origin, and leave room for the horizon after them."""
    firsts = rows.where(slice(None, None, horizon))
    timeline = trace.panel.timeline
    reach = max((term.reach for term in terms), default=0)
    longest = (firsts.origins + 1 - timeline.offsets[firsts.series]).max()
    length = max(1, min(reach, int(longest)))
    sources = firsts.origins[:, None] + np.arange(1 - length, 1)
    is_own = sources >= timeline.offsets[firsts.series, None]
    values = trace.tracks[track].take(sources, mode="clip")
    history = np.full((len(sources), length + horizon), np.nan)
    history[:, :length] = np.where(is_own, values, np.nan)
    return history


@kernel()
def _recurse(
    trees: Trees,
    table: np.ndarray,
    history: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    features: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    lanes: np.ndarray,
) -> None:
    for step in range(features.shape[1]):
        for i in range(len(rows)):
            for j in range(len(table), features.shape[2]):
                rows[i, j] = features[i, step, j]
        fill(history, table, starts, positions, rows)
        average(trees, rows, out, lanes)
        for i in range(len(rows)):
            history[0, positions[i]] = out[i, 0]
            positions[i] += 1
