"""A piecewise fit, its breaks, and where it reaches a value."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._breakpoints.estimator import PolyBreakpointRegressor
from ._canvas import BLUE, DARK, GREY, VERMILLION, Display, name_axes, on_axis, time_axis

_POINTS = 200  # Along each piece.


class BreakpointDisplay(Display):
    """The data, the fitted pieces and their breaks, and the crossing of a value with its range.

    Parameters
    ----------
    data : Series
        y, indexed by x: numbers or dates.
    pieces : list of Series
        Points along each segment's curve, indexed by x. Each after the first starts at a break.
    break_ranges : array-like of shape (n_breakpoints, 2), optional
    extension : Series, optional
        The curve from the end of the data to the crossing, which is its last point.
    crossing_range : (lower, upper), optional
        ``upper`` is infinite, or NaT, if the curve may never get there.
    coverage : float, default=0.9
        Of ``crossing_range``, for the legend.

    Attributes
    ----------
    figure_ : Figure
    ax_ : Axes

    Examples
    --------
    >>> import numpy as np
    >>> from skrf_ts import PolyBreakpointRegressor
    >>> from skrf_ts.plot import BreakpointDisplay
    >>> x = np.arange(16.0)
    >>> model = PolyBreakpointRegressor().fit(x[:, None], np.where(x < 10, x, 3 * x - 20))
    >>> BreakpointDisplay.from_estimator(model, value=40).ax_.get_title()
    'Reaches 40 at 20 (90% range: 20 to 20)'
    """

    def __init__(
        self,
        data: pd.Series,
        pieces: Sequence[pd.Series],
        break_ranges: Any = (),
        extension: pd.Series | None = None,
        crossing_range: tuple[Any, Any] | None = None,
        coverage: float = 0.9,
    ) -> None:
        self.data = data
        self.pieces = pieces
        self.break_ranges = break_ranges
        self.extension = extension
        self.crossing_range = crossing_range
        self.coverage = coverage

    @classmethod
    def from_estimator(
        cls,
        model: PolyBreakpointRegressor,
        value: float | None = None,
        *,
        coverage: float = 0.9,
        covariates: Any = None,
        ax: Any = None,
    ) -> Self:
        """Plot a fitted model over its training data.

        Parameters
        ----------
        model : PolyBreakpointRegressor
        value : float, optional
            Extend the curve until it reaches this. If it never does, ``solve``'s error is raised.
        coverage : float, default=0.9
            Of the crossing's range. The breaks' ranges are 90%.
        covariates : dict or sequence, optional
            The values at which to hold the further columns, if X had any.
        ax : Axes, optional
        """
        if not isinstance(model, PolyBreakpointRegressor):
            raise TypeError(f"model must be a PolyBreakpointRegressor, got {type(model).__name__}.")
        check_is_fitted(model)
        x, shifts = model.x_train_, model.covariate_coef_ @ _held_values(model, covariates)

        def curve(piece: int, start: Any, end: Any) -> pd.Series:
            if isinstance(x, pd.DatetimeIndex):
                grid = pd.date_range(start, end, periods=_POINTS, unit="us")
                along = np.asarray((grid - x[0]) / pd.Timedelta(days=1))
            else:
                grid = along = np.linspace(start, end, _POINTS)
            return pd.Series(model.polynomials_[piece](along) + shifts[piece], grid)

        edges = [x[0], *model.breakpoints_, x[-1]]
        pieces = [curve(i, edges[i], edges[i + 1]) for i in range(len(edges) - 1)]
        extension = reach = None
        if value is not None:
            extension = curve(-1, x[-1], model.solve(value, covariates=covariates))
            extension.iloc[-1] = value
            reach = model.solve_interval(value, coverage=coverage, covariates=covariates)
        data = pd.Series(model.y_train_, x)
        return cls(data, pieces, model.breakpoint_intervals_, extension, reach, coverage).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on ``ax`` or a new figure."""
        (panel,) = self._open(ax, (9, 4))
        style = {
            "markersize": 4 if len(self.data) < 500 else 2,
            "rasterized": len(self.data) > 5000,
        }
        panel.plot(
            on_axis(self.data.index), self.data, "o", color=GREY, mew=0, label="Data", **style
        )
        for i, piece in enumerate(self.pieces):
            x = on_axis(piece.index)
            panel.plot(x, piece, color=BLUE, linewidth=2, label="Fit")
            if i:
                panel.axvline(x[0], color=DARK, linestyle=":", linewidth=1.2, label="Break")
        for ends in self.break_ranges:
            span = on_axis(list(ends))
            panel.axvspan(*span, color=DARK, alpha=0.12, linewidth=0, label="Break's range")
        name_axes(panel, self.data.index.name, self.data.name)
        if self.extension is not None:
            self._draw_crossing(panel, self.extension)
        time_axis(panel, self.data.index)
        self._legend(ax is None, columns=7)
        return self

    def _draw_crossing(self, ax: Any, extension: pd.Series) -> None:
        x, value = on_axis(extension.index), extension.iloc[-1]
        ax.plot(x, extension, color=BLUE, linestyle="--", linewidth=1.5, label="Extended")
        ax.axhline(value, color=VERMILLION, linewidth=0.8)
        ax.plot(x[-1], value, "D", color=VERMILLION, zorder=4, label="Crossing")
        title = f"Reaches {value:,.10g} at {self._written(extension.index[-1])}"
        if self.crossing_range is not None:
            lower, upper = on_axis(list(self.crossing_range))
            # A range with a far end, or none, runs off the plot rather than squeeze the data.
            edge = x[-1] + (x[-1] - on_axis(self.data.index).min()) / 2
            shade = {"color": VERMILLION, "alpha": 0.18, "linewidth": 0}
            ax.axvspan(lower, np.fmin(upper, edge), label="Crossing's range", **shade)
            if not upper <= edge:
                ax.set_xlim(right=edge)
            ends = " to ".join(map(self._written, self.crossing_range))
            title += f" ({100 * self.coverage:g}% range: {ends})"
        name_axes(ax, title=title)

    def _written(self, x: Any) -> str:
        """Write an x with no more digits than the data's spacing warrants."""
        if pd.isna(x) or x == np.inf:
            return "never"
        if not isinstance(x, pd.Timestamp):
            return f"{x:.6g}"
        days = np.ptp(on_axis(self.data.index)) / max(1, self.data.index.nunique() - 1)
        return f"{x:%Y-%m-%d}" + (
            "" if days > 0.9 else f" {x:%H:%M}" if days > 6e-4 else f" {x:%X}"
        )


def _held_values(model: PolyBreakpointRegressor, covariates: Any) -> np.ndarray:
    """Put the further columns' values in the order of the coefficients."""
    if isinstance(covariates, Mapping | pd.Series | pd.DataFrame):
        names = getattr(model, "feature_names_in_", range(model.n_features_in_))
        covariates = [covariates[name] for name in names if name in covariates]
    values = np.ravel([] if covariates is None else covariates).astype(float)
    if len(values) != (needed := model.covariate_coef_.shape[1]):
        raise ValueError(
            f"The curve depends on {needed} columns besides x, and {len(values)} of their values "
            "were given. Pass one for each, as covariates={name: value}."
        )
    return values
