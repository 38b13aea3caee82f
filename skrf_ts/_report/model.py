"""A forest and the steps before it, as the report sees them."""

from contextlib import suppress
from copy import copy, deepcopy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from .._contract import pipeline_steps
from .._forest.ensemble import balancing_weights
from .._forest.estimators import RFClassifier, RFRegressor
from .._forest.predict import predict_trees
from .._forest.tree import draw_bootstrap
from .._tables.frames import column_names, is_frame
from .._tables.indexing import take_columns


class FittedModel:
    """A copy of the fitted model, so that a later refit cannot change a report."""

    def __init__(self, model: Any) -> None:
        *steps, forest = pipeline_steps(model) or [model]
        if not isinstance(forest, RFRegressor | RFClassifier):
            raise TypeError(
                "model must be an RFRegressor or RFClassifier, alone or at the end of a Pipeline, "
                f"got {type(forest).__name__}. For a forecaster use backtest; for a search, pass "
                "its best_estimator_."
            )
        check_is_fitted(forest)
        # A forest replaces its arrays and never writes to them, so the trees can be shared.
        self.steps = deepcopy(steps)
        self.forest = copy(forest)
        self.classes = getattr(forest, "classes_", None)

    def unfitted(self) -> Pipeline:
        return clone(make_pipeline(*self.steps, self.forest))

    def inputs(self) -> list[str]:
        """Name the columns that the model was fitted on; none if they had no names."""
        return list(getattr([*self.steps, self.forest][0], "feature_names_in_", []))

    def match(self, X: Any) -> Any:
        """Take from X the columns that the model was fitted on, in their order."""
        names = self.inputs()
        if not names or not is_frame(X) or list(X.columns) == names:
            return X
        if absent := [name for name in names if name not in X.columns]:
            raise ValueError(
                f"X lacks the columns {absent[:20]}, which the model was fitted on. It has "
                f"{list(X.columns)[:20]}. Columns are matched by name: add or rename them."
            )
        return take_columns(X, names)

    def features(self, X: Any) -> np.ndarray:
        """Give the numbers that the forest sees."""
        for step in self.steps:
            X = step.transform(X)
        matrix = as_matrix(X)
        if matrix.shape[1] != self.forest.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but the forest was fitted on "
                f"{self.forest.n_features_in_}."
            )
        return matrix

    def outputs(self, matrix: np.ndarray) -> np.ndarray:
        """Predict values, (rows, 1), or class shares; NaN for a row that cannot be predicted."""
        infinite = np.isinf(matrix).any(axis=1)
        X: Any = np.where(infinite[:, None], np.nan, matrix) if infinite.any() else matrix
        if hasattr(self.forest, "feature_names_in_"):
            X = pd.DataFrame(X, columns=self.forest.feature_names_in_, copy=False)
        if isinstance(self.forest, RFClassifier):
            return np.where(infinite[:, None], np.nan, self.forest.predict_proba(X))
        return np.where(infinite, np.nan, self.forest.predict(X))[:, None]

    def as_outputs(self, means: np.ndarray) -> np.ndarray:
        """Turn the trees' means into what ``outputs`` gives."""
        return self.forest._as_shares(means) if isinstance(self.forest, RFClassifier) else means

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """Reduce outputs to a value or a class's position for each row, NaN kept."""
        if self.classes is None:
            return outputs[:, 0]
        return np.where(np.isnan(outputs[:, 0]), np.nan, outputs.argmax(axis=1))

    def grew_on(self, matrix: np.ndarray, target: np.ndarray) -> bool:
        """Test that these are the rows used, in their order.

        Each leaf of a tree holds the mean target of the rows that it drew, so their errors cancel.
        """
        forest = self.forest
        weights = np.ones(len(target))
        if forest.bootstrap:
            draw_bootstrap(forest._seeds[0], forest._draws, forest._cumulative, weights)
            if isinstance(forest, RFClassifier) and forest._balances_bootstraps():
                weights *= balancing_weights(target.astype(np.intp), weights)
        elif len(forest._cumulative):
            weights = np.diff(forest._cumulative, prepend=0)
        values = self.as_outputs(predict_trees(next(forest._each_tree())[0], matrix))
        # For classes, the target is a class's position.
        means = values[:, 0] if self.classes is None else (values * range(values.shape[1])).sum(1)
        leaves = pd.factorize(means)[0]
        errors = np.bincount(leaves, weights * (means - target))
        slack = 1e-6 * np.ptp(target) + 1e-9 * np.abs(target).max()
        return bool((np.abs(errors) <= slack * (1 + np.bincount(leaves, weights))).all())

    def cross_fits(self, X: Any, y: Any) -> bool:
        """Tell whether the steps give other numbers in fit than later, as TargetEncoder does."""
        if not self.steps:
            return False
        head = self.unfitted()[:-1]
        in_fit = as_matrix(head.fit_transform(X, y))
        return not np.allclose(in_fit, as_matrix(head.transform(X)), equal_nan=True)

    def names(self) -> list[str]:
        """Name the forest's columns, through steps that return arrays too."""
        if self.steps and not hasattr(self.forest, "feature_names_in_"):
            with suppress(AttributeError):  # A step that cannot name its output.
                return list(map(str, make_pipeline(*self.steps).get_feature_names_out()))
        return column_names(self.forest)

    def class_codes(self, labels: np.ndarray) -> np.ndarray:
        """Give each label's position among the classes, or NaN."""
        codes = pd.Index(self.classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
        return np.where(codes < 0, np.nan, codes)

    def encode(self, y: Any) -> np.ndarray:
        """Give y as numbers: its values, or its labels' positions among the classes."""
        values = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y)
        if self.classes is not None:
            return self.class_codes(values)
        return np.where(pd.isna(values), np.nan, values).astype(float)


def as_matrix(X: Any) -> np.ndarray:
    return check_array(X, dtype=np.float64, order="C", ensure_all_finite=False, input_name="X")
