"""The forest's scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array

from .._contract import atomic
from .base import Forest, read_weights

_SHARED = Forest().get_params()
_SHARED_DOC = """
    n_estimators : int, default=100
        The number of trees.
    max_depth : int, optional
        By default a tree grows until its leaves are pure.
    min_samples_split, min_samples_leaf : int or float, default=2 and 1
        The fewest distinct rows in a node that is split, and in a leaf. A float is a share of
        the rows.
    max_features : {"sqrt", "log2"}, int, float or None, default="sqrt"
        The columns tried at each split: a rule, a count, a share, or all.
    bootstrap : bool, default=True
        Give each tree rows drawn with replacement, in proportion to their weights.
    max_samples : int or float, optional
        The draws for each tree, as a count or a share of the rows. By default, one for each row.
    oob_score : bool, default=False
        Score each row with the trees that left it out. On dated rows this flatters.
    missing : {"split", "drop"}, default="split"
        "split" learns a side for NaN at each node. "drop" leaves out training rows with a
        missing or infinite value, and gives such rows a null prediction.
    n_jobs : int, optional
        Threads, as in joblib. The forest does not depend on it.
    random_state : int, RandomState or None, default=42
    verbose : int, default=0
        Show a progress bar."""


class RFRegressor(RegressorMixin, Forest):
    __doc__ = f"""Breiman's random forest for regression.

    Parameters
    ----------{_SHARED_DOC}

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Mean decrease in impurity. It sums to 1, unless no tree has a split.
    oob_prediction_ : ndarray of shape (n_samples,)
    oob_score_ : float
        Out-of-bag R². Both need ``oob_score=True``.
    rows_used_ : ndarray of bool, of shape (n_samples,)
    n_excluded_ : int
        The training rows that ``missing="drop"`` left out.

    Examples
    --------
    >>> from skrf_ts import RFRegressor
    >>> X = [[i] for i in range(20)]
    >>> RFRegressor().fit(X, [0] * 10 + [5] * 10).predict([[2], [17]]).round(1)
    array([0., 5.])
    """

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on X, (n_samples, n_features), and y, (n_samples,)."""
        X, y, weights = self._read_training(X, y, sample_weight)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._fit_clean(X, y, weights)
        if self.oob_score:
            from sklearn.metrics import r2_score

            predicted = self._out_of_bag(X)[:, 0]
            voted = ~np.isnan(predicted)
            self.oob_score_ = r2_score(y[voted], predicted[voted]) if voted.any() else np.nan
            self.oob_prediction_ = self._on_all_rows(predicted)
        return self

    def _fit_clean(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Self:
        exponent = np.frexp(np.abs(y).max())[1]
        if abs(exponent) < 200:
            self._grow(X, y, weights)
        else:  # Squares would overflow or vanish. Scaling by a power of two is exact.
            self._grow(X, np.ldexp(y, -exponent), weights)
            nodes = self.trees_.nodes
            leaves = nodes["jump"] == 0
            nodes["value"][leaves] = np.ldexp(nodes["value"][leaves], exponent)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the trees' mean for each row, (n_samples,)."""
        return self._average(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², on the rows that can be predicted."""
        from sklearn.metrics import r2_score

        actual, predicted, weights = self._scored_rows(X, y, sample_weight)
        return r2_score(actual, predicted, sample_weight=weights)


class RFClassifier(ClassifierMixin, Forest):
    __doc__ = f"""Breiman's random forest for classification, by Gini impurity.

    Parameters
    ----------{_SHARED_DOC}
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by its class's.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    feature_importances_ : ndarray of shape (n_features,)
        Mean decrease in impurity. It sums to 1, unless no tree has a split.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
    oob_score_ : float
        Out-of-bag accuracy. Both need ``oob_score=True``.
    rows_used_ : ndarray of bool, of shape (n_samples,)
    n_excluded_ : int
        The training rows that ``missing="drop"`` left out.

    Examples
    --------
    >>> from skrf_ts import RFClassifier
    >>> X = [[i] for i in range(20)]
    >>> RFClassifier().fit(X, ["low"] * 10 + ["high"] * 10).predict([[2], [17]]).tolist()
    ['low', 'high']
    """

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
        class_weight: Any = None,
    ) -> None:
        shared = {name: value for name, value in locals().items() if name in _SHARED}
        super().__init__(**shared)
        self.class_weight = class_weight

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on X, (n_samples, n_features), and labels y, (n_samples,)."""
        X, y, weights = self._read_training(X, y, sample_weight)
        if y.dtype == object and pd.api.types.infer_dtype(y) != "string":
            labels, classes = pd.factorize(y, sort=True)
            self.classes_ = pd.Series(classes, dtype=object).infer_objects().to_numpy()
        else:
            check_classification_targets(y)
            self.classes_, labels = np.unique(y, return_inverse=True)
        if self.class_weight is not None:
            by_class = compute_sample_weight(self.class_weight, self.classes_[labels])
            weights = read_weights(by_class if weights is None else weights * by_class, len(y))
        # With two classes, Gini impurity is the squared error of the second one's indicator.
        self._grow(X, labels, weights, len(self.classes_) if len(self.classes_) > 2 else 1)
        if self.oob_score:
            shares = self._as_shares(self._out_of_bag(X))
            voted = ~np.isnan(shares[:, 0])
            hits = shares[voted].argmax(axis=1) == labels[voted]
            self.oob_score_ = float(hits.mean()) if voted.any() else np.nan
            self.oob_decision_function_ = self._on_all_rows(shares)
        return self

    def _as_shares(self, means: np.ndarray) -> np.ndarray:
        if len(self.classes_) > 2:
            return means
        return np.hstack([1 - means, means])[:, : len(self.classes_)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's mean share in the leaves, (n_samples, n_classes)."""
        return self._as_shares(self._average(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class of each row, or None where ``missing="drop"`` applies."""
        shares = self.predict_proba(X)
        labels = self.classes_[shares.argmax(axis=1)]
        if (dropped := np.isnan(shares[:, 0])).any():
            labels = labels.astype(object)
            labels[dropped] = None
        return labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return accuracy, on the rows that can be predicted."""
        actual, predicted, weights = self._scored_rows(X, y, sample_weight)
        hits = np.asarray(actual, object) == np.asarray(predicted, object)
        return float(np.average(hits, weights=weights))
