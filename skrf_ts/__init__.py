"""Leak-free, fast forecasting with random forests, for scikit-learn and sktime."""

# Each name loads on first use: sktime and numba are slow to import.
lazy from . import datasets as datasets
lazy from . import plot as plot
lazy from . import sktime as sktime
lazy from ._breakpoints.estimator import PolyBreakpointRegressor
lazy from ._evaluation.backtest import backtest
lazy from ._evaluation.leakage import check_leakage
lazy from ._features.dummies import DummyCoder
lazy from ._features.lag_features import LagFeatures
lazy from ._forecast.estimator import RecursiveRFForecaster
lazy from ._forest.estimators import RFClassifier, RFRegressor
lazy from ._persistence import load, save
lazy from ._report.report import forest_report
lazy from ._walk_forward import TimeSeriesWalkForward

__version__ = "0.3.1"

__all__ = [
    "DummyCoder",
    "LagFeatures",
    "PolyBreakpointRegressor",
    "RFClassifier",
    "RFRegressor",
    "RecursiveRFForecaster",
    "TimeSeriesWalkForward",
    "backtest",
    "check_leakage",
    "forest_report",
    "load",
    "save",
]
