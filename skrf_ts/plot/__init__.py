"""Plots, as ``Display`` classes in scikit-learn's style. Drawing needs matplotlib."""

from ._series import BacktestDisplay, ForecastDisplay

__all__ = ["BacktestDisplay", "ForecastDisplay"]
