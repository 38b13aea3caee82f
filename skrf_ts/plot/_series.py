"""Forecasts and backtests beside their history, one panel for each series."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._contract import is_auto, whole_number
from ._canvas import BLUE, DARK, GREY, ORANGE, Display, name_axes, on_axis, time_axis

MAX_PANELS = 100
_MAX_CUTOFF_LINES = 20
Bands = dict[str, tuple[np.ndarray, np.ndarray]]  # By label, from the widest to the narrowest.


class _SeriesDisplay(Display):
    history: pd.Series
    _context: tuple[int, int]  # History drawn by default: at least, and for each step forecast.

    def plot(
        self, ax: Any = None, *, series: Any = None, max_series: int = 6, max_history: Any = "auto"
    ) -> Self:
        """Draw a panel for each series.

        Parameters
        ----------
        ax : Axes or array of Axes, optional
            One for each series to draw. By default, a new figure.
        series : id or list of ids, optional
            The series to draw. An id of several columns is a tuple.
        max_series : int, default=6
            How many to draw, from the first, if ``series`` is not given.
        max_history : int, None or "auto", default="auto"
            The steps drawn before the first forecast. "auto" grows with the steps that are
            forecast. None draws all.

        Returns
        -------
        self
        """
        if max_history is not None and not is_auto(max_history):
            whole_number("max_history", max_history, 0)
        ids, most = self._ids(), whole_number("max_series", max_series)
        chosen = _choose(ids, series, most if ax is None else min(most, np.size(ax) or 1))
        count = whole_number("The number of series to draw", len(chosen), 1, MAX_PANELS)
        size = (9, 3.4) if count == 1 else (9, 2.2) if count <= 3 else (6, 2.2)
        axes = self._open(ax, size, count, columns=1 if count <= 3 else 2)
        for panel, key in zip(axes, chosen, strict=True):
            history = _one_series(self.history, key)
            ahead = np.unique(self._draw_forecasts(panel, key))
            self._draw_history(panel, history, ahead, max_history)
            title = ", ".join(map(str, key)) if isinstance(key, tuple) else key
            name_axes(panel, y=history.name, title=title)
            time_axis(panel, history.index)
        if ax is None and series is None and count < len(ids):
            note = f"The first {count} of {len(ids):,} series. Choose others with series=[...]."
            self.figure_.suptitle(note, fontsize="medium", color=DARK)
        self._legend(ax is None)
        return self

    def _draw_history(self, ax: Any, history: pd.Series, ahead: np.ndarray, most: Any) -> None:
        x, y = on_axis(history.index), _floats(history)
        most = max(self._context[0], self._context[1] * len(ahead)) if is_auto(most) else most
        start = 0 if most is None else max(0, np.searchsorted(x, ahead[0]) - most)
        _line(ax, x[start:], y[start:], color=DARK, linewidth=1, label="Actual", zorder=2)

    def _ids(self) -> list[Any]:
        """List the series that were forecast; [None] for a single one without an id."""
        raise NotImplementedError

    def _draw_forecasts(self, ax: Any, key: Any) -> np.ndarray:
        """Draw one series' forecasts, and return their places on the axis."""
        raise NotImplementedError


class ForecastDisplay(_SeriesDisplay):
    """A forecast, with its history and its bands.

    Parameters
    ----------
    forecast, history : Series
        Indexed by (id and) time.
    intervals : DataFrame, optional
        The forecast's rows, with columns ``(coverage, "lower" or "upper")``.

    Attributes
    ----------
    figure_ : Figure
    axes_ : ndarray of Axes
        One for each series drawn. ``ax_`` is the first.

    Examples
    --------
    >>> from skrf_ts import RecursiveRFForecaster
    >>> from skrf_ts.datasets import load_nile
    >>> from skrf_ts.plot import ForecastDisplay
    >>> model = RecursiveRFForecaster().fit(load_nile())
    >>> ForecastDisplay.from_estimator(model, fh=10).ax_.get_ylabel()
    'flow'
    """

    _context = (150, 3)

    def __init__(
        self, forecast: pd.Series, history: pd.Series, intervals: pd.DataFrame | None = None
    ) -> None:
        self.forecast = forecast
        self.history = history
        self.intervals = intervals

    @classmethod
    def from_estimator(
        cls, model: Any, fh: Any = None, X: Any = None, coverage: Any = (0.8, 0.95), **options: Any
    ) -> Self:
        """Forecast and plot.

        Parameters
        ----------
        model : RecursiveRFForecaster, or a Pipeline that ends in one
            Fitted.
        fh : int or list of int, optional
            The steps. By default, the rows of X.
        X : table, optional
            The covariates of those steps.
        coverage : float, list of float or None, default=(0.8, 0.95)
            A band for each.
        **options
            Passed to ``plot``.
        """
        while hasattr(model, "steps"):
            X = model[:-1].transform(X) if X is not None and len(model) > 1 else X
            model = model[-1]
        if not hasattr(type(model), "history_"):
            raise TypeError(
                f"model must be skrf_ts.RecursiveRFForecaster, got {type(model).__name__}. For "
                "another model's forecast, use ForecastDisplay(forecast, history).plot()."
            )
        bounds = None
        if coverage is not None or fh is None:
            bounds = model.predict_interval(
                fh=fh, X=X, coverage=0.8 if coverage is None else coverage
            )
        forecast = model.predict(fh=fh, X=X)
        if fh is None and bounds is not None:  # The rows of X come back without their labels.
            forecast = pd.Series(forecast, bounds.index)
        return cls(forecast, model.history_, None if coverage is None else bounds).plot(**options)

    def _ids(self) -> list[Any]:
        index = self.forecast.index
        return [None] if index.nlevels == 1 else index.droplevel(-1).unique().tolist()

    def _draw_forecasts(self, ax: Any, key: Any) -> np.ndarray:
        forecast, bands = _one_series(self.forecast, key), {}
        if self.intervals is not None:
            bounds = _one_series(self.intervals, key).reindex(forecast.index)
            for level in sorted(bounds.columns.unique(0), reverse=True):
                pair = _floats(bounds[level, "lower"]), _floats(bounds[level, "upper"])
                bands[_band_label(level)] = pair
        x = on_axis(forecast.index)
        _forecast(ax, x, _floats(forecast), bands)
        return x


class BacktestDisplay(_SeriesDisplay):
    """Each fold's forecast over what happened. ``backtest(...).plot()`` makes one.

    Parameters
    ----------
    predictions : DataFrame
        With columns "cutoff", "time" and "forecast", and "id" for many series. "fold", "naive"
        and bounds, named "lower" and "upper" or like "lower_0.8" and "upper_0.8", are optional.
    history : Series
        The whole target, indexed by (id and) time.

    Attributes
    ----------
    figure_ : Figure
    axes_ : ndarray of Axes
        One for each series drawn. ``ax_`` is the first.

    Examples
    --------
    >>> import pandas as pd
    >>> from skrf_ts.plot import BacktestDisplay
    >>> predictions = pd.DataFrame({"cutoff": 2, "time": [3, 4], "forecast": [3.5, 4.5]})
    >>> len(BacktestDisplay(predictions, pd.Series([1, 2, 3, 4, 5])).plot().axes_)
    1
    """

    _context = (40, 1)

    def __init__(self, predictions: pd.DataFrame, history: pd.Series) -> None:
        self.predictions = predictions
        self.history = history

    def _ids(self) -> list[Any]:
        if absent := [
            name for name in ("cutoff", "time", "forecast") if name not in self.predictions
        ]:
            raise ValueError(f"predictions lacks the columns {absent}; backtest gives them all.")
        if "id" not in self.predictions or self.history.index.nlevels == 1:
            return [None]
        return self.predictions["id"].dropna().unique().tolist() or [None]

    def _draw_forecasts(self, ax: Any, key: Any) -> np.ndarray:
        rows = self.predictions
        if key is not None:
            codes, ids = rows["id"].factorize()
            rows = rows[codes == ids.tolist().index(key)]
        fold = "fold" if "fold" in rows else "cutoff"
        rows = rows.sort_values([fold, "time"])
        x, cutoffs = on_axis(rows["time"]), np.unique(on_axis(rows["cutoff"]))
        # A NaN lifts the pen between folds. Folds of one step read better as one line.
        starts = np.flatnonzero(~rows[fold].duplicated())[1:]
        breaks = starts if len(starts) + 1 < len(rows) else starts[:0]

        def parted(values: Any) -> np.ndarray:
            return np.insert(_floats(values), breaks, np.nan)

        suffixes = [name[5:] for name in map(str, rows) if name.split("_")[0] == "lower"]
        bands = {
            _band_label(end[1:]): (parted(rows[f"lower{end}"]), parted(rows[f"upper{end}"]))
            for end in sorted(suffixes, reverse=True)
        }
        _forecast(ax, parted(x), parted(rows["forecast"]), bands)
        if "naive" in rows:
            style = {"color": ORANGE, "linestyle": "--", "linewidth": 1.2, "zorder": 2.5}
            _line(ax, parted(x), parted(rows["naive"]), label="Seasonal naive", **style)
        for cutoff in cutoffs if len(cutoffs) <= _MAX_CUTOFF_LINES else ():
            ax.axvline(cutoff, color=GREY, linestyle=":", linewidth=1, label="Cutoff")
        return x


def _choose(ids: list[Any], series: Any, most: int) -> list[Any]:
    if series is None:
        return ids[:most]
    single = not pd.api.types.is_list_like(series) or (isinstance(series, tuple) and series in ids)
    chosen = [series] if single else list(series)
    if unknown := [key for key in chosen if key not in ids]:
        known = "there is one series, with no id" if ids == [None] else f"the ids begin {ids[:5]}"
        raise ValueError(f"series names {unknown[0]!r}, which was not forecast: {known}.")
    return chosen


def _one_series(data: Any, key: Any) -> Any:
    """Take one series' rows, indexed by time alone and in order."""
    levels = list(range(data.index.nlevels - 1))
    if levels and key is None:
        data = data.droplevel(levels)
    elif levels:
        data = data.xs(key if isinstance(key, tuple) else (key,), level=levels)
    return data.sort_index()


def _floats(values: Any) -> np.ndarray:
    return pd.Series(values).to_numpy(float, na_value=np.nan)


def _band_label(coverage: Any) -> str:
    return f"{100 * float(coverage):g}% interval" if coverage else "Interval"


def _alone(y: np.ndarray) -> np.ndarray:
    """Mark the values with no neighbour, which a line or a band would not show."""
    known = np.pad(~np.isnan(y), 1)
    return known[1:-1] & ~known[:-2] & ~known[2:]


def _line(ax: Any, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    alone = _alone(y)
    dots = {"marker": "o", "markersize": 3, "markevery": alone} if alone.any() else {}
    ax.plot(x, y, **dots, **style)


def _forecast(ax: Any, x: np.ndarray, y: np.ndarray, bands: Bands) -> None:
    _line(ax, x, y, color=BLUE, linewidth=1.8, label="Forecast", zorder=3)
    shades = np.linspace(0.15, 0.3, len(bands)) if len(bands) > 1 else [0.22]
    for (label, (lower, upper)), alpha in zip(bands.items(), shades, strict=False):
        ax.fill_between(x, lower, upper, color=BLUE, alpha=alpha, linewidth=0, label=label)
        if (alone := _alone(lower)).any():
            ax.vlines(x[alone], lower[alone], upper[alone], color=BLUE, alpha=alpha, linewidth=6)
