"""Fit a forest, or the estimator in its place."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import get_tags

from ..._contract import pipeline_steps
from ..._forest.columns import Columns, stacked
from ..._forest.estimators import RFRegressor
from ..._forest.predict import predictor
from .boosting import StagedForest


@dataclass(frozen=True)
class Learner:
    """A fitted regressor, and what stands in for NaN if it cannot take any."""

    estimator: Any
    means: np.ndarray | None
    n_rows: int

    def predict(self, X: Columns) -> np.ndarray:
        if isinstance(self.estimator, StagedForest):
            return self.estimator.predict(X)
        X = stacked(X)
        X = X if self.means is None else np.where(np.isnan(X), self.means, X)
        return np.asarray(self.estimator.predict(X), float).reshape(len(X))

    def predictor(self, shape: tuple[int, ...]) -> Callable[[np.ndarray], np.ndarray]:
        """Make `predict` ready for several tables of this shape."""
        if not isinstance(forest := self.estimator, StagedForest):
            return self.predict
        predict = predictor(forest.trees, shape, forest.n_jobs)
        return lambda X: predict(X)[:, 0]

    def importances(self) -> np.ndarray:
        return self.estimator.feature_importances_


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


def refuse_unweighted(estimator: Any) -> None:
    final = pipeline_steps(estimator)[-1]
    taken = signature(final.fit).parameters.values()
    if not any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in taken):
        raise ValueError(
            f"half_life weights the rows, but {type(final).__name__} takes no sample_weight. "
            "Leave half_life out, or choose another estimator."
        )


def _fit_weighted(estimator: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Any:
    final = pipeline_steps(estimator)[-1]
    if final is estimator:
        return estimator.fit(X, y, sample_weight=weights)
    # The weights are the forecaster's own, so they go to the last step whatever the routing.
    path = next(name for name, step in estimator.get_params().items() if step is final)
    with config_context(enable_metadata_routing=False):
        return estimator.fit(X, y, **{f"{path}__sample_weight": weights})


def fit_learner(template: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Learner:
    rows = usable_rows(template, X)
    X = X[rows]
    y = y[rows]
    means = None
    if not takes_nan(template):
        means = np.nansum(X, axis=0) / np.maximum(1, (~np.isnan(X)).sum(axis=0))
        X = np.where(np.isnan(X), means, X)
    # A template is never fitted, and clone would take a tenth of a small fit.
    estimator = copy(template) if type(template) is RFRegressor else clone(template)
    if weights is None:
        return Learner(estimator.fit(X, y), means, len(y))
    return Learner(_fit_weighted(estimator, X, y, weights[rows]), means, len(y))
