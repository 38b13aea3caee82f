"""Fit the forest, or the estimator in its place, and run it recursively."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import get_tags

from .._features.past import Term, fill, term_table
from .._forest.estimators import RFRegressor
from .._forest.walk import Trees, average, new_lanes
from .._jit import kernel


@dataclass(frozen=True)
class Learner:
    """A fitted regressor, and what stands in for NaN if it cannot take any."""

    estimator: Any
    means: np.ndarray | None
    n_rows: int

    def predict(self, X: np.ndarray) -> np.ndarray:
        X = X if self.means is None else np.where(np.isnan(X), self.means, X)
        return np.asarray(self.estimator.predict(X), float).reshape(len(X))

    def importances(self) -> np.ndarray:
        return self.estimator.feature_importances_

    def recurse(self, history: np.ndarray, X: np.ndarray, terms: tuple[Term, ...]) -> np.ndarray:
        """Forecast step by step, each step's result becoming the next one's past.

        ``history`` is (origins, past + horizon) and X is (origins * horizon, features), with
        ``terms`` first. Returns (origins, horizon).
        """
        count, length = history.shape
        horizon, table = len(X) // count, term_table(terms)
        if self.means is not None:
            history = pd.DataFrame(history).ffill(axis=1).bfill(axis=1).to_numpy()
        history = np.array(history, order="C").reshape(1, -1)
        starts = np.arange(count) * length
        positions, rows = starts + length - horizon, np.empty((count, X.shape[1]))
        X = X.reshape(count, horizon, -1)
        if type(self.estimator) is RFRegressor and self.means is None:
            scratch = np.empty((count, 1)), new_lanes()
            _recurse(self.estimator.trees_, table, history, starts, positions, X, rows, *scratch)
        else:
            for step in range(horizon):
                rows = X[:, step].copy()
                fill(history, table, starts, positions + step, rows)
                history[0, positions + step] = self.predict(rows)
        return history.reshape(count, length)[:, length - horizon :]


@kernel()
def _recurse(
    trees: Trees,
    table: np.ndarray,
    history: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    X: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    lanes: np.ndarray,
) -> None:
    for step in range(X.shape[1]):
        for i in range(len(rows)):
            for j in range(len(table), X.shape[2]):
                rows[i, j] = X[i, step, j]
        fill(history, table, starts, positions, rows)
        average(trees, rows, out, lanes)
        for i in range(len(rows)):
            history[0, positions[i]] = out[i, 0]
            positions[i] += 1


def takes_nan(template: Any) -> bool:
    if isinstance(template, RFRegressor):
        return template.missing == "split"
    return get_tags(template).input_tags.allow_nan


def usable_rows(template: Any, X: np.ndarray) -> np.ndarray | slice:
    """Pick the rows to train on: the complete ones, if NaN is a problem and enough are."""
    if takes_nan(template):
        return slice(None)
    complete = ~np.isnan(X).any(axis=1)
    return complete if 4 * complete.sum() >= len(X) else slice(None)


def _weight_keyword(template: Any) -> str:
    if hasattr(template, "steps"):
        name, last = template.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    taken = signature(template.fit).parameters.values()
    if not any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in taken):
        raise ValueError(
            f"half_life weights the rows, but {type(template).__name__} takes no sample_weight. "
            "Leave half_life out, or choose another estimator."
        )
    return "sample_weight"


def fit_learner(template: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Learner:
    rows, means = usable_rows(template, X), None
    X, y = X[rows], y[rows]
    if not takes_nan(template):
        means = np.nansum(X, axis=0) / np.maximum(1, (~np.isnan(X)).sum(axis=0))
        X = np.where(np.isnan(X), means, X)
    options = {} if weights is None else {_weight_keyword(template): weights[rows]}
    return Learner(clone(template).fit(X, y, **options), means, len(y))
