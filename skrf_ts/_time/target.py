"""Recognise the target among the columns of X."""

import numpy as np
import pandas as pd

from .table import as_numbers, holds_numbers
from .timeline import Placed

# A dozen distinct values fall into y's order by chance twice in 479 million tries.
_MANY = 12


def find_targets(
    frame: pd.DataFrame, candidates: list[int], y: pd.Series, placed: Placed
) -> list[int]:
    """List the columns that have y's name, equal y, or are an exact monotone function of y."""
    values, found = y.to_numpy()[placed.rows], []
    for i in candidates:
        column = frame.iloc[:, i]
        if isinstance(y.name, str) and column.name == y.name:
            found.append(i)
        elif holds_numbers(column) or column.dtype.kind == "b":
            numbers = as_numbers(column, f"Column {column.name!r}")[placed.rows]
            found += [i] * _follows(numbers, values, placed.ticks)
    return found


def _follows(column: np.ndarray, y: np.ndarray, ticks: np.ndarray) -> bool:
    # Nearly every column is cleared by its first rows.
    if len(y) > 200 and not _in_order(*_known(column[:200], y[:200])[:2]):
        return False
    column, values, known = _known(column, y)
    if 2 * len(values) <= np.count_nonzero(~np.isnan(y)) or np.ptp(values) == 0:
        return False
    if np.array_equal(column, values):
        return True
    if not _in_order(column, values):
        return False
    distinct = len(np.unique(column))
    # Rounding, as to float32, may merge a few values; binning merges many.
    exact = distinct >= max(_MANY, 0.9 * len(np.unique(values)))
    return exact and not _is_trend(column, ticks[known])


def _known(column: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    known = ~(np.isnan(column) | np.isnan(y))
    return column[known], y[known], known


def _in_order(column: np.ndarray, y: np.ndarray) -> bool:
    """Tell whether the column only rises, or only falls, with y, and is tied where y is."""
    order = np.argsort(y)
    steps = np.diff(column[order])
    if steps[np.diff(y[order]) == 0].any():
        return False
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_trend(column: np.ndarray, ticks: np.ndarray) -> bool:
    """Tell whether the column is a line or a parabola in time."""
    basis = np.vander((ticks - ticks.min()) / max(1, np.ptp(ticks)), 3)
    scaled = (column - column.min()) / np.ptp(column)
    return bool(np.abs(basis @ np.linalg.lstsq(basis, scaled)[0] - scaled).max() < 1e-6)
