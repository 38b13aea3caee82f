"""The forest's scikit-learn estimators."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array
lazy from sklearn.metrics import accuracy_score, r2_score

from .._contract import atomic, one_of, probabilities, refuse_too_many
from .base import Forest, is_ready
from .ensemble import GrowthOptions, balancing_weights
from .parameters import flag
from .quantiles import leaf_quantiles, leaf_targets

_MAX_EXPONENT = 200  # Of y, in base 2. Far beyond it, squares overflow or vanish.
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
        The draws for each tree, as a count or as a share of the rows' total weight. By default,
        one for each row.
    oob_score : bool or callable, default=False
        Score each row with the trees that left it out. On dated rows this flatters. A function
        is called as ``metric(y_true, y_pred)``, with classes as their places in ``classes_``.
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
    criterion : {{"squared_error", "friedman_mse"}}, default="squared_error"
        The two choose the same splits.
    keep_targets : bool, default=True
        Keep the training rows of each leaf whose targets differ, for ``predict_quantiles``. With
        large leaves that takes about 5 bytes for each row and tree; with pure leaves, nothing.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Mean decrease in impurity. It sums to 1, unless no tree has a split.
    oob_prediction_ : ndarray of shape (n_samples,)
    oob_score_ : float
        Out-of-bag R², or the given metric. Both need ``oob_score``.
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

    _CRITERIA = ("squared_error", "friedman_mse")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_features: str | float | None = "sqrt",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: Any = False,
        missing: str = "split",
        n_jobs: int | None = None,
        random_state: Any = 42,
        verbose: int = 0,
        keep_targets: bool = True,
    ) -> None:
        super().__init__(
            n_estimators=n_estimators,
            criterion=criterion,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            max_features=max_features,
            bootstrap=bootstrap,
            max_samples=max_samples,
            oob_score=oob_score,
            missing=missing,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.keep_targets = keep_targets

    @atomic
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the forest on X, (n_samples, n_features), and y, (n_samples,)."""
        options = GrowthOptions(keep_members=flag("keep_targets", self.keep_targets))
        X, y, weights = self._read_training(X, y, sample_weight)
        if not is_ready(y, 1):
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        exponent = np.frexp(np.abs(y).max())[1]
        if abs(exponent) < _MAX_EXPONENT:
            grown = self._grow(X, y, weights, options)
        else:  # Scaling by a power of two is exact.
            grown = self._grow(X, np.ldexp(y, -exponent), weights, options)
            nodes = self.trees_.nodes
            is_leaf = nodes["jump"] == 0
            nodes["value"][is_leaf] = np.ldexp(nodes["value"][is_leaf], exponent)
        self._leaf_targets = leaf_targets(grown.members, y) if self.keep_targets else None
        if self.oob_score:
            predicted = self._out_of_bag(X)[:, 0]
            scored = ~np.isnan(predicted)
            self.oob_score_ = self._score_out_of_bag(y[scored], predicted[scored], r2_score)
            self.oob_prediction_ = self._on_all_rows(predicted)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the trees' mean for each row, (n_samples,)."""
        return self._average(X)[:, 0]

    def predict_quantiles(self, X: Any, alpha: Any) -> np.ndarray:
        """Return quantiles of y for each row, as Meinshausen's quantile regression forest does.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        alpha : float or list of float
            The levels, each strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (n_samples, n_levels)
            A column for each level, in the order given. Each value is a training target.

        Examples
        --------
        >>> from skrf_ts import RFRegressor
        >>> X, y = [[0]] * 100 + [[1]] * 100, [1, 2, 3, 4] * 25 + [10, 20, 30, 40] * 25
        >>> RFRegressor().fit(X, y).predict_quantiles([[0], [1]], [0.1, 0.9]).tolist()
        [[1.0, 4.0], [10.0, 40.0]]
        """
        X = self._read_new_rows(X)
        alpha = list(alpha) if np.iterable(alpha) and not isinstance(alpha, str) else [alpha]
        probabilities("alpha", alpha)
        refuse_too_many(len(X), len(alpha))
        targets = getattr(self, "_leaf_targets", None)
        if targets is None:
            raise ValueError(
                "predict_quantiles needs the training targets, which this forest does not hold: it "
                "was saved by skrf_ts 0.1, or fitted with keep_targets=False. Fit it again, with "
                "keep_targets=True."
            )
        quantiles = leaf_quantiles(self.trees_, targets, X, np.array(alpha, float), self.n_jobs)
        return self._blank_dropped(quantiles, X, np.nan)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², on the rows that can be predicted."""
        actual, predicted, weights = self._scored_rows(X, y, sample_weight)
        return r2_score(actual, predicted, sample_weight=weights)


class RFClassifier(ClassifierMixin, Forest):
    __doc__ = f"""Breiman's random forest for classification, by Gini impurity.

    Parameters
    ----------{_SHARED_DOC}
    criterion : {{"gini"}}, default="gini"
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Multiplies each row's weight by its class's. "balanced" gives each class the same total
        weight, and "balanced_subsample" does so within each tree's bootstrap.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    feature_importances_ : ndarray of shape (n_features,)
        Mean decrease in impurity. It sums to 1, unless no tree has a split.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
    oob_score_ : float
        Out-of-bag accuracy, or the given metric. Both need ``oob_score``.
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

    _CRITERIA = ("gini",)

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_features: str | float | None = "sqrt",
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: Any = False,
        missing: str = "split",
        n_jobs: int | None = None,
        random_state: Any = 42,
        verbose: int = 0,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            n_estimators=n_estimators,
            criterion=criterion,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            max_features=max_features,
            bootstrap=bootstrap,
            max_samples=max_samples,
            oob_score=oob_score,
            missing=missing,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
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
        # With two classes, Gini impurity is the squared error of the second one's indicator.
        n_outputs = len(self.classes_) if len(self.classes_) > 2 else 1
        options = GrowthOptions(n_outputs, balance_bootstraps=self._balances_bootstraps())
        if self.class_weight is not None and not options.balance_bootstraps:
            weights = self._with_class_weight(labels, weights)
        self._grow(X, labels, weights, options)
        if self.oob_score:
            shares = self._as_shares(self._out_of_bag(X))
            scored = ~np.isnan(shares[:, 0])
            predicted = shares[scored].argmax(axis=1)
            self.oob_score_ = self._score_out_of_bag(labels[scored], predicted, accuracy_score)
            self.oob_decision_function_ = self._on_all_rows(shares)
        return self

    def _balances_bootstraps(self) -> bool:
        is_named = isinstance(self.class_weight, str)
        return is_named and self.class_weight == "balanced_subsample" and bool(self.bootstrap)

    def _with_class_weight(self, labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if isinstance(self.class_weight, str):
            one_of("class_weight", self.class_weight, ("balanced", "balanced_subsample"))
            factors = balancing_weights(labels, weights)
        else:
            factors = compute_sample_weight(self.class_weight, self.classes_[labels])
            if not (np.isfinite(factors) & (factors >= 0)).all():
                raise ValueError(
                    f"class_weight must be finite and not negative, got {self.class_weight}."
                )
        return factors if weights is None else weights * factors

    def _as_shares(self, means: np.ndarray) -> np.ndarray:
        if len(self.classes_) > 2:
            return means
        return np.hstack([1 - means, means])[:, : len(self.classes_)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's mean share in the leaves, (n_samples, n_classes)."""
        return self._as_shares(self._average(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of ``predict_proba``, which is -inf for a share of 0."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares)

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
