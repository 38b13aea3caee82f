"""Slow, obvious twins of the forest's kernels."""

import numpy as np


class Cart:
    """A tree that tries every cut of every column, with NaN on each side.

    Y has a column for each output. For classes it holds their indicators, whose squared error is
    Gini impurity.
    """

    def __init__(self, X, Y, weights=None, max_depth=99, min_samples_leaf=1, min_samples_split=2):
        self.X, self.Y = X, np.asarray(Y, float).reshape(len(X), -1)
        self.weights = np.ones(len(X)) if weights is None else weights
        self.min_leaf, self.min_split = min_samples_leaf, min_samples_split
        self.gains = np.zeros(X.shape[1])
        self.root = self._grow(np.arange(len(X)), max_depth)

    def _mean(self, rows):
        return np.average(self.Y[rows], axis=0, weights=self.weights[rows])

    def _error(self, rows):
        return (self.weights[rows] @ (self.Y[rows] - self._mean(rows)) ** 2).sum()

    def _cuts(self, rows):
        for column, x in enumerate(self.X[rows].T):
            values = np.unique(x[~np.isnan(x)])
            for threshold in [*(values[1:] + values[:-1]) / 2, np.inf]:
                for nan_left in (False, True):
                    left = np.where(np.isnan(x), nan_left, x <= threshold)
                    if min(left.sum(), (~left).sum()) >= self.min_leaf:
                        side = nan_left if np.isnan(x).any() else left.mean() >= 0.5
                        yield (column, threshold, side), rows[left], rows[~left]

    def _grow(self, rows, depth):
        may_split = depth and len(rows) >= self.min_split and self._error(rows) > 1e-12
        cuts = list(self._cuts(rows)) if may_split else []
        if not cuts:
            return self._mean(rows)
        test, left, right = min(cuts, key=lambda cut: self._error(cut[1]) + self._error(cut[2]))
        self.gains[test[0]] += self._error(rows) - self._error(left) - self._error(right)
        return test, self._grow(left, depth - 1), self._grow(right, depth - 1)

    def predict(self, X):
        return np.array([self._leaf(row) for row in X]).squeeze()

    def _leaf(self, row):
        node = self.root
        while isinstance(node, tuple):
            (column, threshold, nan_left), left, right = node
            goes_left = nan_left if np.isnan(row[column]) else row[column] <= threshold
            node = left if goes_left else right
        return node
