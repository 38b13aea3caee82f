"""Lags and windows: the one definition that training, recursion and LagFeatures share."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from .._contract import one_of, refuse_too_many, whole_number
from .._jit import kernel
from .._lanes import LANES, bits, filled, load, store

STATISTICS = ("lag", "mean", "sum", "min", "max", "std", "ewm")
LAG, MEAN, SUM, MIN, MAX, STD, EWM = range(len(STATISTICS))
MAX_REACH = 1_000_000  # Steps back.
MAX_TERMS = 10_000  # Lags, or windows, of one column.
_EWM_SPANS = 5  # Beyond five spans lies less than e^-10 of the weight.


class Term(NamedTuple):
    """A statistic of ``size`` values of a column, ``stride`` apart, the nearest ``lag`` back."""

    statistic: int
    lag: int
    size: int = 1
    stride: int = 1
    least: int = 1  # With fewer values than this, the result is missing.
    column: int = 0

    @property
    def reach(self) -> int:
        return self.lag + (self.size - 1) * self.stride

    def name(self, source: str) -> str:
        if self.statistic == LAG:
            return f"{source}_lag{self.lag}" if self.lag else source
        size = self.size // _EWM_SPANS if self.statistic == EWM else self.size
        stride = f"x{self.stride}" if self.stride > 1 else ""
        delay = f"_lag{self.lag}" if self.lag > self.stride else ""
        return f"{source}_{STATISTICS[self.statistic]}{size}{stride}{delay}"


def lag_terms(lags: Any, horizon: int = 1) -> list[Term]:
    """Read ``lags``: n for the n nearest lags that the horizon allows, or a list."""
    if lags is None:
        return []
    if isinstance(lags, str) or not isinstance(lags, Iterable):
        lags = range(horizon, horizon + whole_number("lags", lags, 0, MAX_TERMS))
    if hasattr(lags, "__len__"):
        whole_number("The number of lags", len(lags), 0, MAX_TERMS)
    listed = sorted({whole_number("Each lag", lag, 1, MAX_REACH) for lag in lags})
    if listed and listed[0] < horizon:
        raise ValueError(
            f"Lag {listed[0]} is not yet known {horizon} steps ahead. With horizon={horizon}, "
            f"list lags of {horizon} or more."
        )
    return [Term(LAG, lag) for lag in listed]


def window_terms(windows: Any, horizon: int = 1, least: int | None = None) -> list[Term]:
    """Read ``windows``: sizes of rolling means, or (statistic, size[, season]) tuples."""
    if windows is None:
        return []
    if (
        isinstance(windows, str)
        or not isinstance(windows, Iterable)
        or (isinstance(windows, tuple) and windows and isinstance(windows[0], str))
    ):
        windows = [windows]
    terms = []
    for window in windows:
        parts = (*window, 1) if isinstance(window, tuple | list) else ("mean", window, 1)
        if len(parts) not in (3, 4):
            raise ValueError(f"A window is a size or (statistic, size[, season]), got {window!r}.")
        one_of("A window's statistic", parts[0], STATISTICS[1:])
        statistic = STATISTICS.index(parts[0])
        size = whole_number("A window's size", parts[1], 2 if statistic == STD else 1)
        stride = whole_number("A window's season", parts[2])
        needed = 1 if statistic == EWM else min(size, least or size)
        size *= _EWM_SPANS if statistic == EWM else 1
        terms.append(Term(statistic, -(-horizon // stride) * stride, size, stride, needed))
        whole_number("The reach of a window", terms[-1].reach, 1, MAX_REACH)
        whole_number("The number of windows", len(terms), 1, MAX_TERMS)
    return list(dict.fromkeys(terms))


def term_table(terms: Iterable[Term]) -> np.ndarray:
    return np.array(list(terms), np.int64).reshape(-1, len(Term._fields))


def past_features(
    columns: np.ndarray,
    terms: Iterable[Term],
    starts: np.ndarray,
    positions: np.ndarray,
    spare: int = 0,
) -> np.ndarray:
    """Compute the terms at the positions. ``starts`` is where each one's series begins.

    ``spare`` columns are left at the end, for the caller to fill.
    """
    table = term_table(terms)
    refuse_too_many(len(positions), len(table))
    out = np.empty((len(positions), len(table) + spare))
    step = max(1, 200_000_000 // max(1, table[:, 2].sum()))  # Ctrl-C waits for each call.
    for i in range(0, len(positions), step):
        fill(columns, table, starts[i : i + step], positions[i : i + step], out[i : i + step])
    return out


@kernel()
def fill(
    columns: np.ndarray,
    table: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each row's terms to the first columns of out."""
    for first in range(0, len(positions), LANES):
        last = min(first + LANES, len(positions))
        run = last - first == LANES
        for i in range(first + 1, last):
            run &= positions[unsigned(i)] == positions[unsigned(i - 1)] + 1
        for j in range(len(table)):
            statistic, lag, size, stride = table[j, 0], table[j, 1], table[j, 2], table[j, 3]
            values = columns[table[j, 5]]
            at = positions[first] - lag
            # Consecutive rows with whole windows are summed side by side, in the same order.
            if run and statistic <= SUM and at - (size - 1) * stride >= starts[last - 1]:
                sums = filled(0.0)
                for back in range(size):
                    sums = sums + load(values[at - back * stride :][:LANES])
                if bits(sums == sums) == 2**LANES - 1 and size >= table[j, 4]:
                    store(out[first:last, j], sums / size if statistic == MEAN else sums)
                    continue
            for i in range(first, last):
                at = positions[unsigned(i)] - lag
                if statistic == LAG:
                    known = at >= starts[unsigned(i)]
                    out[unsigned(i), j] = values[unsigned(at)] if known else np.nan
                    continue
                stop = max(at - size * stride, starts[i] - 1)
                value, count = _summarise(values, at, stop, stride, statistic, size)
                out[i, j] = value if count >= table[j, 4] else np.nan


@kernel("pasted")
def _summarise(
    values: np.ndarray, at: int, stop: int, stride: int, statistic: int, size: int
) -> tuple[float, int]:
    """Reduce the values from `at` back to `stop`, and count those that are not missing."""
    count, total = 0, 0.0
    if statistic <= SUM:
        while at > stop:
            value = values[unsigned(at)]
            count += value == value
            total += value if value == value else 0.0
            at -= stride
        return (total if statistic == SUM else total / max(count, 1)), count
    low, high, weight, weights, squares = np.inf, -np.inf, 1.0, 0.0, 0.0
    decay = 1 - 2 / (size / _EWM_SPANS + 1) if statistic == EWM else 1.0
    while at > stop:
        value = values[unsigned(at)]
        if value == value and weight > 0:
            count += 1
            low, high, weights = min(low, value), max(high, value), weights + weight
            step = value - total
            total += step * (weight / weights)  # Welford's running mean.
            squares += step * (value - total)
        weight *= decay
        at -= stride
    if statistic == STD:
        return (np.sqrt(squares / (count - 1)) if count > 1 else np.nan), count
    return (low if statistic == MIN else high if statistic == MAX else total), count
