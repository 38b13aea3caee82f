"""Plots, as ``Display`` classes in scikit-learn's style. Drawing needs matplotlib."""

from ._breakpoints import BreakpointDisplay
from ._errors import PredictionErrorDisplay
from ._folds import FoldsDisplay
from ._forest import ConfusionMatrixDisplay, ImportanceDisplay, ReportDisplay
from ._series import BacktestDisplay, ForecastDisplay

__all__ = [
    "BacktestDisplay",
    "BreakpointDisplay",
    "ConfusionMatrixDisplay",
    "FoldsDisplay",
    "ForecastDisplay",
    "ImportanceDisplay",
    "PredictionErrorDisplay",
    "ReportDisplay",
]
