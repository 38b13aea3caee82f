"""Forests of extremely randomised trees in stages, each fitted to what the earlier ones missed."""

from dataclasses import dataclass

import numpy as np

from ..._contract import whole_number
from ..._forest import parameters
from ..._forest.base import draw_seeds
from ..._forest.columns import Columns, shape_of
from ..._forest.ensemble import join_forests
from ..._forest.estimators import RFRegressor
from ..._forest.extra import CodedTable, TreeSizes
from ..._forest.predict import predict_trees
from ..._forest.walk import Trees
from ..._parallel import with_progress

STAGES = 4
_HUBER = 1.1  # In mean absolute misses.


@dataclass(frozen=True)
class StagedForest:
    trees: Trees  # Their leaves are scaled so that the mean of all trees is the sum of the stages.
    feature_importances_: np.ndarray
    max_depth: int | None
    min_samples_leaf: int
    max_features: int
    n_jobs: int | None

    @property
    def n_estimators(self) -> int:
        return len(self.trees.roots)

    def predict(self, X: Columns) -> np.ndarray:
        return predict_trees(self.trees, X, self.n_jobs)[:, 0]


def huber_clip(misses: np.ndarray) -> np.ndarray:
    """Cut misses back, so that their mean lies near their median."""
    limit = _HUBER * np.minimum(np.abs(misses), 4).mean()
    return misses.clip(-limit, limit).round(5)


def fit_stages(
    settings: RFRegressor, X: Columns, misses: np.ndarray, weights: np.ndarray | None
) -> tuple[StagedForest, np.ndarray]:
    """Grow a forest like the unfitted ``settings`` at each stage. Also gives its forecasts of X."""
    table = CodedTable(X, weights, settings.n_jobs)
    sizes = _sizes(settings, *shape_of(X))
    stages = draw_seeds(settings.random_state, STAGES * settings.n_estimators).reshape(STAGES, -1)
    forests = []
    gains = np.zeros(len(table.cuts))
    fitted = np.zeros(len(misses))
    for seeds in with_progress(stages, "Stages" if settings.verbose else None, STAGES):
        trees, own_gains = table.grow(huber_clip(misses - fitted), seeds, sizes)
        fitted += predict_trees(trees, X, settings.n_jobs)[:, 0]
        trees.nodes["value"][trees.nodes["jump"] == 0] *= STAGES
        forests.append(trees)
        gains += own_gains
    return _forest(settings, sizes, join_forests(forests), gains), fitted


def fit_one_stage(
    settings: RFRegressor, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> StagedForest:
    sizes = _sizes(settings, *shape_of(X))
    seeds = draw_seeds(settings.random_state, settings.n_estimators)
    return _forest(settings, sizes, *CodedTable(X, weights, settings.n_jobs).grow(y, seeds, sizes))


def _sizes(settings: RFRegressor, n_rows: int, n_columns: int) -> TreeSizes:
    parameters.check_n_jobs(settings.n_jobs)
    depth = parameters.UNLIMITED if settings.max_depth is None else settings.max_depth
    return TreeSizes(
        n_draws=int(settings.max_samples or n_rows),
        min_leaf=parameters.rows_per_leaf(settings.min_samples_leaf, n_rows),
        max_features=parameters.columns_per_split(settings.max_features, n_columns),
        max_depth=min(whole_number("max_depth", depth), parameters.UNLIMITED),
    )


def _forest(
    settings: RFRegressor, sizes: TreeSizes, trees: Trees, gains: np.ndarray
) -> StagedForest:
    return StagedForest(
        trees=trees,
        feature_importances_=gains / (gains.sum() or 1.0),
        max_depth=settings.max_depth,
        min_samples_leaf=sizes.min_leaf,
        max_features=sizes.max_features,
        n_jobs=settings.n_jobs,
    )
