"""What the regressor and the classifier share: parameters, validation and out-of-bag rows."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from .._contract import one_of, whole_number
from .._jit import floats
from .ensemble import each_tree, grow_forest, predict_trees, rank_columns
from .tree import Sample
from .walk import Trees

MAX_TREES = 100_000


def draw_seeds(random_state: Any, count: int) -> np.ndarray:
    """Turn scikit-learn's ``random_state`` into independent 48-bit seeds."""
    if not isinstance(random_state, Integral):
        random_state = check_random_state(random_state).randint(2**31 - 1)
    return np.random.default_rng(whole_number("random_state", random_state, 0)).integers(
        2**48, size=count
    )


def _count(name: str, value: Any, total: int, least: int, rounding: Any = math.ceil) -> int:
    """Read a parameter that is a count or a share."""
    if isinstance(value, Real) and not isinstance(value, Integral):
        if not 0 < float(value) <= 1:
            raise ValueError(f"{name} must be a whole number or a share up to 1, got {value}.")
        return max(least, rounding(value * total))
    return min(whole_number(name, value, least), 2**40)


class Forest(BaseEstimator):
    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_features: str | float | None = "sqrt",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        missing: str = "split",
        n_jobs: int | None = None,
        random_state: Any = 42,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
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

    def _read_X(self, X: Any, reset: bool) -> np.ndarray:
        # scikit-learn's checks take longer than a one-row forecast, so a ready array skips them.
        ready = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0
        if reset or not ready or X.shape[1] != self.n_features_in_ or self._has_names():
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
        if self.missing != "drop" and np.isinf(X).any():
            row, column = np.argwhere(np.isinf(X))[0]
            name = self.feature_names_in_[column] if self._has_names() else int(column)
            raise ValueError(
                f"X contains infinity, in column {name!r} at row {row}. Replace it with NaN, or "
                'set missing="drop".'
            )
        return X

    def _has_names(self) -> bool:
        return hasattr(self, "feature_names_in_")

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """Validate, and keep the rows that ``missing`` allows."""
        one_of("missing", self.missing, ("split", "drop"))
        if y is None:
            raise ValueError("The forest requires y to be passed, but the target y is None.")
        X = self._read_X(X, reset=True)
        y = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
        check_consistent_length(X, y)
        absent = ~np.isfinite(y) if y.dtype.kind == "f" else pd.isna(y)
        if self.missing == "split" and absent.any():
            raise ValueError(
                f"y contains NaN or infinity, at row {absent.argmax()}. Drop such rows, or set "
                'missing="drop".'
            )
        weights = None if sample_weight is None else read_weights(sample_weight, len(y))
        self.rows_used_ = ~absent
        if self.missing == "drop":
            self.rows_used_ &= np.isfinite(X).all(axis=1)
        self.n_excluded_ = len(y) - int(self.rows_used_.sum())
        if self.n_excluded_ == len(y):
            raise ValueError(f"All {len(y)} rows have a missing or infinite value: none is left.")
        kept = self.rows_used_ if self.n_excluded_ else slice(None)
        return X[kept], y[kept], None if weights is None else weights[kept]

    def _grow(self, X: np.ndarray, y: np.ndarray, weights: Any, n_sums: int = 1) -> None:
        """Fit to clean arrays."""
        n_rows, n_columns = X.shape
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")
        if weights is not None and not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        share = 1.0 if self.max_samples is None else self.max_samples
        draws = min(_count("max_samples", share, n_rows, 1, round), 100 * n_rows)
        self._draws = draws if self.bootstrap else 0
        self._seeds = draw_seeds(
            self.random_state, whole_number("n_estimators", self.n_estimators, 1, MAX_TREES)
        )
        weights = np.ones(n_rows) if weights is None else weights / weights.max()
        self._cumulative = np.cumsum(weights) if weights.min() < 1 else np.empty(0)
        min_leaf = _count("min_samples_leaf", self.min_samples_leaf, n_rows, 1)
        min_split = _count("min_samples_split", self.min_samples_split, n_rows, 2)
        depth = 2**40 if self.max_depth is None else whole_number("max_depth", self.max_depth)
        ranks = rank_columns(X, self.n_jobs)
        sample = Sample(
            X=floats(X),
            ranks=ranks,
            by_row=ranks.T.copy(),
            y=floats(y),
            # Beside a far larger weight, a tiny one would vanish from the sums.
            weights=self._cumulative if self.bootstrap else np.where(weights > 1e-12, weights, 0),
            draws=self._draws,
            max_features=self._columns_tried(n_columns),
            max_depth=min(depth, 2**40),
            min_split=max(min_split, 2 * min_leaf),
            min_leaf=min_leaf,
        )
        self.trees_, gains = grow_forest(sample, self._seeds, n_sums, self.n_jobs, self.verbose)
        shares = (gains / np.maximum(gains.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
        self.feature_importances_ = shares / (shares.sum() or 1.0)
        self.n_features_in_ = n_columns
        for stale in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(stale, None)

    def _columns_tried(self, n_columns: int) -> int:
        rules = {"sqrt": math.sqrt(n_columns), "log2": math.log2(n_columns), None: n_columns}
        if self.max_features is None or isinstance(self.max_features, str):
            one_of("max_features", self.max_features, tuple(rules))
            return max(1, int(rules[self.max_features]))
        return min(n_columns, _count("max_features", self.max_features, n_columns, 1, int))

    def _each_tree(self) -> Iterator[tuple[Trees, np.ndarray]]:
        """Yield each tree, and which of the rows used it did not see."""
        n_rows = len(self.rows_used_) - self.n_excluded_
        return each_tree(self.trees_, self._seeds, self._draws, self._cumulative, n_rows)

    def _out_of_bag(self, X: np.ndarray) -> np.ndarray:
        """Average, for each row used, the trees that did not see it. NaN if all did."""
        sums, votes = np.zeros((len(X), self.trees_.shares.shape[1])), np.zeros((len(X), 1))
        for tree, rows in self._each_tree():
            sums[rows] += predict_trees(tree, X[rows])
            votes[rows] += 1
        return sums / np.where(votes > 0, votes, np.nan)

    def _on_all_rows(self, values: np.ndarray) -> np.ndarray:
        full = np.full((len(self.rows_used_), *values.shape[1:]), np.nan)
        full[self.rows_used_] = values
        return full

    def _average(self, X: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = self._read_X(X, reset=False)
        means = predict_trees(self.trees_, X, self.n_jobs)
        if self.missing == "drop":
            means[~np.isfinite(X).all(axis=1)] = np.nan
        return means

    def _scored_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """Pair y with the predictions, less the rows that ``missing="drop"`` leaves out."""
        predicted, y = self.predict(X), column_or_1d(y)
        check_consistent_length(predicted, y, sample_weight)
        if self.missing != "drop":
            return y, predicted, sample_weight
        kept = ~pd.isna(predicted) & (np.isfinite(y) if y.dtype.kind == "f" else ~pd.isna(y))
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        return y[kept].tolist(), predicted[kept].tolist(), weights


def read_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, expected {(n_rows,)}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}.")
    return weights
