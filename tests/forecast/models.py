"""Small forecasters and tables for the tests."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression

from skrf_ts import RecursiveRFForecaster
from tests.workflows.data import PLAIN

KEYS = {"time_col": "day", "id_col": "shop"}


def small(**options):
    return RecursiveRFForecaster(**{"n_estimators": 10, **options})


def plain(lags=2, **options):
    return small(lags=lags, **{**PLAIN, **options})


def linear(lags=2, **options):
    return plain(lags, **{"estimator": LinearRegression(), **options})


def daily(values, start="2024-01-01"):
    return pd.Series(values, pd.date_range(start, periods=len(values), name="day"), float, "sales")


def stacked(**series):
    return pd.concat(series, names=["shop"])


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def split(X, y, days=5):
    """Hold out the last days. Returns the training X and y, then the later X and y."""
    times = y.index.get_level_values(-1)
    early = times <= times.max() - pd.Timedelta(days=days)
    return X[early], y[early], X[~early], y[~early]


def long_table(X, y):
    return X.assign(sales=y).reset_index()


class Recorder(RegressorMixin, BaseEstimator):
    """Notes what it is shown, and predicts from the first column."""

    shown = None

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X, y, sample_weight=None):
        Recorder.shown = {"X": X.copy(), "y": y.copy(), "weights": sample_weight, "steps": []}
        return self

    def predict(self, X):
        Recorder.shown["steps"].append(X.copy())
        return 1 + 0.9 * np.nan_to_num(X[:, 0])
