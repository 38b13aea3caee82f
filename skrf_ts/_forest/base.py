"""What the regressor and the classifier share: parameters, validation and out-of-bag rows."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from .._contract import one_of, whole_number
from .._jit import floats
from . import parameters
from .ensemble import Grown, GrowthOptions, grow_forest
from .parameters import draw_seeds as draw_seeds
from .predict import apply_trees, predict_trees
from .ranks import rank_columns
from .tree import Training, draw_bootstrap
from .walk import Trees

MAX_TREES = 100_000
_NEGLIGIBLE_WEIGHT = 1e-12  # Relative to the largest. Such a weight would vanish from the sums.


class Forest(BaseEstimator):
    _CRITERIA: ClassVar[tuple[str, ...]]  # scikit-learn's names for the impurity.

    def __init__(
        self,
        n_estimators: int,
        *,
        criterion: str,
        max_depth: int | None,
        min_samples_split: float,
        min_samples_leaf: float,
        max_features: str | float | None,
        bootstrap: bool,
        max_samples: float | None,
        oob_score: Any,
        missing: str,
        n_jobs: int | None,
        random_state: Any,
        verbose: int,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.missing = missing
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "trees_")

    def apply(self, X: Any) -> np.ndarray:
        """Return each row's leaf in each tree, (n_samples, n_estimators).

        A leaf's number counts from its tree's root. Rows that ``missing="drop"`` leaves out get -1.
        """
        X = self._read_new_rows(X)
        leaves = apply_trees(self.trees_, X, self.n_jobs)
        leaves -= self.trees_.roots
        return self._blank_dropped(leaves, X, -1)

    def _check_parameters(self) -> None:
        """Check those whose meaning does not depend on the data."""
        one_of("criterion", self.criterion, self._CRITERIA)
        one_of("missing", self.missing, ("split", "drop"))
        parameters.check_n_jobs(self.n_jobs)
        if not callable(self.oob_score):
            parameters.flag("oob_score", self.oob_score, "True, False or a metric function")
        bootstrap = parameters.flag("bootstrap", self.bootstrap)
        if not bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")

    def _read_X(self, X: Any, reset: bool) -> np.ndarray:
        if hasattr(X, "columns") and not len(X.columns):  # validate_data crashes on this.
            raise ValueError("X has no columns, and a forest needs at least one feature.")
        ready = is_ready(X, 2) and not self._has_names()
        if ready and reset:
            self.n_features_in_ = X.shape[1]
        if not ready or X.shape[1] != self.n_features_in_:
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        if self.missing != "drop" and np.isinf(X).any():
            row, column = np.argwhere(np.isinf(X))[0]
            name = self.feature_names_in_[column] if self._has_names() else int(column)
            raise ValueError(
                f"X contains infinity, in column {name!r} at row {row}. Replace it with NaN, or "
                'set missing="drop".'
            )
        return X

    def _read_new_rows(self, X: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._read_X(X, reset=False)

    def _has_names(self) -> bool:
        return hasattr(self, "feature_names_in_")

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Validate, and keep the rows that ``missing`` allows."""
        self._check_parameters()
        if y is None:
            raise ValueError("The forest requires y to be passed, but the target y is None.")
        X = self._read_X(X, reset=True)
        if not is_ready(y, 1) or len(y) != len(X):
            y = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
            check_consistent_length(X, y)
        absent = _is_absent(y)
        if self.missing == "split" and absent.any():
            raise ValueError(
                f"y contains NaN or infinity, at row {absent.argmax()}. Drop such rows, or set "
                'missing="drop".'
            )
        weights = None if sample_weight is None else parameters.read_weights(sample_weight, len(y))
        self.rows_used_ = ~absent
        if self.missing == "drop":
            self.rows_used_ &= np.isfinite(X).all(axis=1)
        self.n_excluded_ = len(y) - int(self.rows_used_.sum())
        if self.n_excluded_ == len(y):
            raise ValueError(f"All {len(y)} rows have a missing or infinite value: none is left.")
        kept = self.rows_used_ if self.n_excluded_ else slice(None)
        return X[kept], y[kept], None if weights is None else weights[kept]

    def _grow(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, options: GrowthOptions
    ) -> Grown:
        """Fit to clean arrays."""
        n_rows = len(X)
        n_trees = whole_number("n_estimators", self.n_estimators, 1, MAX_TREES)
        verbose = parameters.is_verbose(self.verbose)
        if weights is not None and not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        self._seeds = draw_seeds(self.random_state, n_trees)
        self._draws = 0
        if self.bootstrap:
            self._draws = parameters.draws_per_tree(self.max_samples, n_rows, weights)
        weights = np.ones(n_rows) if weights is None else weights / weights.max()
        self._cumulative = np.cumsum(weights) if weights.min() < 1 else np.empty(0)

        training = self._prepare(X, y, weights)
        grown = grow_forest(training, self._seeds, options, self.n_jobs, verbose)
        self.trees_ = grown.trees
        tree_gains = np.maximum(grown.gains.sum(axis=1, keepdims=True), 1e-300)
        importances = (grown.gains / tree_gains).sum(axis=0)
        self.feature_importances_ = importances / (importances.sum() or 1.0)
        for stale in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(stale, None)
        return grown

    def _prepare(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Training:
        n_rows, n_columns = X.shape
        max_features = parameters.columns_per_split(self.max_features, n_columns)
        min_leaf = parameters.rows_per_leaf(self.min_samples_leaf, n_rows)
        min_split = parameters.count_or_share(
            "min_samples_split", self.min_samples_split, n_rows, 2
        )
        max_depth = parameters.UNLIMITED
        if self.max_depth is not None:
            max_depth = min(max_depth, whole_number("max_depth", self.max_depth))
        if self.bootstrap:
            weights = self._cumulative
        else:
            weights = np.where(weights > _NEGLIGIBLE_WEIGHT, weights, 0)
        ranks = rank_columns(X, self.n_jobs)
        return Training(
            X=floats(X),
            ranks=ranks,
            ranks_by_row=ranks.T.copy(),
            y=floats(y),
            weights=weights,
            n_draws=self._draws,
            max_features=max_features,
            max_depth=max_depth,
            min_split=max(min_split, 2 * min_leaf),
            min_leaf=min_leaf,
        )

    def _each_tree(self) -> Iterator[tuple[Trees, np.ndarray]]:
        """Yield each tree as a forest of one, and which of the rows used it did not see."""
        counts = np.empty(len(self.rows_used_) - self.n_excluded_)
        for i, seed in enumerate(self._seeds):
            draw_bootstrap(seed, self._draws, self._cumulative, counts)
            tree = self.trees_._replace(roots=self.trees_.roots[i : i + 1])
            yield tree, np.flatnonzero(counts == 0)

    def _out_of_bag(self, X: np.ndarray) -> np.ndarray:
        """Average, for each row used, the trees that did not see it. NaN if all did."""
        sums = np.zeros((len(X), self.trees_.shares.shape[1]))
        n_trees = np.zeros((len(X), 1))
        for tree, rows in self._each_tree():
            sums[rows] += predict_trees(tree, X[rows])
            n_trees[rows] += 1
        return sums / np.where(n_trees > 0, n_trees, np.nan)

    def _score_out_of_bag(self, actual: np.ndarray, predicted: np.ndarray, default: Any) -> float:
        metric = self.oob_score if callable(self.oob_score) else default
        return metric(actual, predicted) if len(actual) else np.nan

    def _on_all_rows(self, values: np.ndarray) -> np.ndarray:
        full = np.full((len(self.rows_used_), *values.shape[1:]), np.nan)
        full[self.rows_used_] = values
        return full

    def _average(self, X: Any) -> np.ndarray:
        X = self._read_new_rows(X)
        return self._blank_dropped(predict_trees(self.trees_, X, self.n_jobs), X, np.nan)

    def _blank_dropped(self, results: np.ndarray, X: np.ndarray, blank: float) -> np.ndarray:
        if self.missing == "drop":
            results[~np.isfinite(X).all(axis=1)] = blank
        return results

    def _scored_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """Pair y with the predictions, less the rows that ``missing="drop"`` leaves out."""
        predicted = self.predict(X)
        y = column_or_1d(y)
        check_consistent_length(predicted, y, sample_weight)
        if self.missing != "drop":
            return y, predicted, sample_weight
        kept = ~pd.isna(predicted) & ~_is_absent(y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        return y[kept].tolist(), predicted[kept].tolist(), weights


def is_ready(values: Any, ndim: int) -> bool:
    """Such an array skips scikit-learn's checks, which take longer than a one-row forecast."""
    is_floats = type(values) is np.ndarray and values.dtype == np.float64
    return is_floats and values.ndim == ndim and values.size > 0


def _is_absent(y: np.ndarray) -> np.ndarray:
    return ~np.isfinite(y) if y.dtype.kind == "f" else pd.isna(y)
