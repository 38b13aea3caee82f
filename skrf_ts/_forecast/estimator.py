"""The forecaster's scikit-learn face."""

from threading import Lock
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted
lazy from sklearn.metrics import r2_score

from .._contract import atomic, one_of, probabilities, whole_number
from .._tables.frames import as_frame, as_target, check_columns, column_names, is_frame
from .._time.reader import is_plain, pair
from . import answers, explanation, requests, summary
from .choices import make_plan
from .chunks import Request
from .fitted import Fitted
from .history import History
from .importances import importances
from .roles import read_panel
from .totals import Totals
from .updating import updated

MAX_PATHS = 100_000
_SWAP = Lock()  # Held only while an update puts its result in place.


class RecursiveRFForecaster(RegressorMixin, BaseEstimator):
    """Forecast one series or many with exponential smoothers and two random forests.

    It is a scikit-learn regressor whose rows are steps in time, and it takes sktime-style calls
    too. ``summary()`` shows what each "auto" chose.

    Parameters
    ----------
    lags : int, list of int or "auto", default="auto"
        n for lags 1 to n, or the lags themselves.
    windows : list, None or "auto", default="auto"
        Rolling, seasonal and exponentially weighted statistics, as in ``LagFeatures``.
    calendar : list of str, None or "auto", default="auto"
        Any of "minute", "hour", "dayofweek", "day", "dayofyear" and "month".
    season_length : number, list, None or "auto", default="auto"
        "auto" goes by the frequency or, without dates, by the data. One number is the shortest
        season, and may gain a longer one, such as a week of days. A list is taken as it is.
    baseline : regressor, None or "auto", default="auto"
        What the forest's target is measured from. "auto" follows level, trend, season, scale and
        the covariates' effect. A regressor is fitted to each series against the step number.
        None leaves the raw values.
    strategy : {"auto", "recursive", "direct"}, default="auto"
        "recursive" forecasts one step at a time, each feeding the next. "direct" trains a forest
        that is told the step. "auto" combines both with the baseline, by their errors on later
        data; with any other ``baseline`` it means "recursive".
    max_horizon : int or "auto", default="auto"
        The steps that the direct forest is trained for. Past them it goes on from its own
        forecasts. "auto" goes by the frequency.
    point : {"mean", "median"}, default="mean"
        What ``predict`` returns. Means add up over series and steps, and medians have the least
        absolute error. With any other ``baseline`` it is the forest's own value.
    holidays : str or mapping, optional
        A code of the holidays package, such as "US" or "ES-MD", or a mapping from date to name.
    non_negative : bool or "auto", default="auto"
        Floor forecasts and bounds at zero. "auto" does so for a series that has never been
        negative, unless ``baseline`` is None.
    pooling : {"auto", "global", "local"}, default="auto"
        One forest for all series, which is what "auto" means, or one for each.
    past_covariates : list of str, optional
        Columns known only up to the cutoff. Only their lags are used, and the last known value
        is carried forward. Other columns must be known in advance, or be static: constant within
        each series.
    n_estimators : int, default=100
        With the automatic baseline, the direct forest has four stages of so many trees. With
        ``strategy="auto"`` a forest of little weight gets fewer.
    max_depth : int, optional
    min_samples_leaf : int, float or "auto", default="auto"
        "auto" is 1 without a baseline, and otherwise grows with the number of rows.
    max_features : int, float, str, None or "auto", default="auto"
        "auto" is "sqrt" without a baseline, and otherwise a share that suits each forest.
    estimator : regressor, optional
        Takes the forest's place.
    half_life : float, optional
        Weight recent rows more: a row this many steps older counts half.
    max_train_rows : int, None or "auto", default="auto"
        Train each forest on a sample of at most this many rows. "auto" is no limit for the
        recursive forest with a given ``baseline``. The smoothers read every row.
    time_col : str, optional
    id_col : str or list of str, optional
        The columns that hold each row's time and series, if the index does not.
    freq : str or offset, optional
        Overrides the inferred frequency.
    random_state : int, RandomState or None, default=42
    n_jobs : int, optional
        Workers for trees and for local models, as in joblib. Results do not depend on it.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    feature_importances_ : ndarray
        One share for each of ``get_feature_names_out()``.
    history_ : Series
        The target as fitted and updated, on its time grid, with NaN in the gaps.
    n_excluded_ : int
        The steps with no target, absent dates included, which were not trained on.

    Examples
    --------
    >>> import pandas as pd
    >>> from skrf_ts import RecursiveRFForecaster
    >>> y = pd.Series(range(60), index=pd.period_range("2020-01", periods=60, freq="M"))
    >>> RecursiveRFForecaster().fit(y).predict(fh=3).round(1)
    2025-01    60.0
    2025-02    61.0
    2025-03    62.0
    Freq: M, dtype: float64
    """

    def __init__(
        self,
        lags: Any = "auto",
        *,
        windows: Any = "auto",
        calendar: Any = "auto",
        season_length: Any = "auto",
        baseline: Any = "auto",
        strategy: str = "auto",
        max_horizon: int | str = "auto",
        point: str = "mean",
        holidays: Any = None,
        non_negative: bool | str = "auto",
        pooling: str = "auto",
        past_covariates: Any = None,
        n_estimators: int = 100,
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        max_features: float | str | None = "auto",
        estimator: Any = None,
        half_life: float | None = None,
        max_train_rows: int | str | None = "auto",
        time_col: Any = None,
        id_col: Any = None,
        freq: Any = None,
        random_state: Any = 42,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.lags = lags
        self.windows = windows
        self.calendar = calendar
        self.season_length = season_length
        self.baseline = baseline
        self.strategy = strategy
        self.max_horizon = max_horizon
        self.point = point
        self.holidays = holidays
        self.non_negative = non_negative
        self.pooling = pooling
        self.past_covariates = past_covariates
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.estimator = estimator
        self.half_life = half_life
        self.max_train_rows = max_train_rows
        self.time_col = time_col
        self.id_col = id_col
        self.freq = freq
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @atomic
    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Fit as ``fit(X, y)``, ``fit(y)`` or ``fit(y=y, X=X)``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features), optional
            Covariates, and the time and id columns. It may hold text, categories and NaN.
        y : array-like of shape (n_samples,)
            The target, with NaN where it is missing.
        """
        if y is None:
            y = _sole_argument(X)
            X = None
        if isinstance(X, pd.Series) and is_frame(y) and y.shape[1] > 1:
            raise ValueError("fit takes X first. For sktime's order, name them: fit(y=y, X=X).")
        target = as_target(y)
        X = pd.DataFrame(index=target.index) if X is None else requests.as_table(X)
        frame = as_frame(X)
        check_columns(self, X, frame, reset=True)
        schema, panel, statics = read_panel(frame, target, column_names(self), self)
        plan = make_plan(self, schema, panel)
        history = History.of(panel, statics)
        self._fitted = Fitted.of(schema, plan, history, self.n_jobs, self.verbose)
        self.n_excluded_ = int(np.isnan(panel.values[0]).sum())
        return self

    def update(self, y: Any, X: Any = None) -> Self:
        """Take new observations, and new series, without a refit.

        A value for a step already seen replaces the old one, unless it is NaN. The time taken
        does not grow with the history, except for a series whose past is changed.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            Without dates, these are the next steps.
        X : table of shape (n_samples, n_features), optional
            As in ``fit``. Static columns are read only for a new series.
        """
        fitted = self._state()
        if isinstance(X, pd.Series) and is_frame(y) and X.name == fitted.schema.target_name:
            raise ValueError("update takes y first: update(y, X).")
        target = as_target(y)
        while len(target):
            longer = updated(fitted, target, X, self.n_jobs)
            with _SWAP:
                if self._fitted is fitted:
                    self._fitted = longer
                    break
                fitted = self._fitted  # Another thread came first, so start again from its rows.
        return self

    def predict(
        self, X: Any = None, fh: Any = None, *, by: Any = None, cumulative: bool = False
    ) -> Any:
        """Predict the rows of X, or the steps in ``fh``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features), optional
            Without ``fh``, the rows to predict: training rows one step ahead, later rows from
            their series' last value. With it, the covariates of every step asked for; series that
            it does not name are left out.
        fh : int, list of int or duration, optional
            n for steps 1 to n, the steps themselves, or a duration such as "1D". They count from
            each series' own last row.
        by : list of id or static columns, optional
            Add up the series that share these. ``[]`` gives the grand total.
        cumulative : bool, default=False
            Add up steps 1 to each step.

        Returns
        -------
        ndarray of shape (n_samples,) or, with ``fh``, a Series indexed by (id and) time.
        """
        fitted = self._state()
        name = fitted.schema.target_name
        if totals := self._totals(fitted, fh, X, by, cumulative):
            return pd.Series(totals.points(), requests.with_freq(fitted, totals.index()), name=name)
        fh, X = requests.in_order(fitted.schema, fh, X)
        if fh is None and X is not None:
            request, placed = requests.for_rows(fitted, self._checked(X))
            return placed.spread(answers.points(fitted, request))
        request, index = self._steps(fitted, fh, X)
        return pd.Series(answers.points(fitted, request), index, name=name, copy=False)

    def predict_interval(
        self,
        fh: Any = None,
        X: Any = None,
        coverage: Any = 0.8,
        *,
        by: Any = None,
        cumulative: bool = False,
    ) -> pd.DataFrame:
        """Return bounds for the steps, in columns ``(coverage, "lower" or "upper")``.

        ``coverage`` is a probability or a list of them. The rest is as in ``predict``, and with
        ``by`` or ``cumulative`` the bounds are those of the total.
        """
        coverages = probabilities("coverage", coverage)
        levels = [(1 + side * share) / 2 for share in coverages for side in (-1, 1)]
        columns = pd.MultiIndex.from_product([coverages, ["lower", "upper"]])
        return self._quantiles(fh, X, levels, by, cumulative).set_axis(columns, axis=1)

    def predict_quantiles(
        self,
        fh: Any = None,
        X: Any = None,
        alpha: Any = (0.05, 0.95),
        *,
        by: Any = None,
        cumulative: bool = False,
    ) -> pd.DataFrame:
        """Return a column for each quantile in ``alpha``. They never cross."""
        return self._quantiles(fh, X, probabilities("alpha", alpha), by, cumulative)

    def sample_paths(
        self,
        fh: Any = None,
        X: Any = None,
        n_paths: int = 100,
        *,
        by: Any = None,
        cumulative: bool = False,
    ) -> pd.DataFrame:
        """Return a column for each possible future. ``random_state`` repeats them."""
        fitted = self._state()
        count = whole_number("n_paths", n_paths, 1, MAX_PATHS)
        if totals := self._totals(fitted, fh, X, by, cumulative):
            return pd.DataFrame(totals.paths(count), requests.with_freq(fitted, totals.index()))
        request, index = self._steps(fitted, fh, X, count)
        return pd.DataFrame(answers.paths(fitted, request, count), index, copy=False)

    def explain(self, fh: Any = None, X: Any = None) -> pd.DataFrame:
        """Take the forecast apart, in the units of y. Each row adds up to ``predict``.

        The columns are ``level``, ``season``, ``holidays`` if they are set, one for each known
        covariate, and ``other``. A covariate's part is measured from its usual value.

        Examples
        --------
        >>> import pandas as pd
        >>> from skrf_ts import RecursiveRFForecaster
        >>> y = pd.Series([10, 10, 10, 10, 10, 17, 17] * 20, pd.date_range("2024", periods=140))
        >>> RecursiveRFForecaster().fit(y).explain(fh=[5, 6])[["level", "season"]].round()
                    level  season
        2024-05-24   12.0    -2.0
        2024-05-25   12.0     5.0
        """
        fitted = self._state()
        request, index = self._steps(fitted, fh, X)
        names = explanation.part_names(fitted)
        return pd.DataFrame(explanation.explain(fitted, request), index, names, copy=False)

    def make_future(self, fh: Any) -> pd.DataFrame:
        """Return the steps' (id and) time and the static columns, to fill with covariates."""
        fitted = self._state()
        request = requests.for_steps(fitted, fh)
        frame = fitted.history.statics.iloc[request.series]
        frame = frame.set_axis(requests.index_of(fitted, request))
        if not (keys := list(fitted.schema.reader.keys)):
            return frame
        frame = frame.reset_index(keys)
        return frame if fitted.schema.reader.dated else frame.reset_index(drop=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on the rows whose y is known. If X has lost its dates, y's place the rows."""
        reader = self._state().schema.reader
        target = as_target(y)
        X = pd.DataFrame(index=target.index) if X is None else X
        if isinstance(X, pd.DataFrame) and not is_plain(X.index):
            pair(X, target, reader.time_col)
        elif not reader.dated and not reader.keys and not is_plain(target.index):
            frame = self._checked(X)
            if is_plain(frame.index) and len(frame) == len(target):
                X = frame.set_axis(target.index)
        predicted = self.predict(X)
        check_consistent_length(predicted, target, sample_weight)
        known = target.notna().to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return r2_score(target[known], predicted[known], sample_weight=weights)

    @property
    def feature_importances_(self) -> np.ndarray:
        return importances(self._state())

    @property
    def history_(self) -> pd.Series:
        return summary.history(self._state())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of the design matrix."""
        fitted = self._state()
        schema = fitted.schema.renamed(column_names(self, input_features))
        return np.array(summary.feature_names(fitted, schema), dtype=object)

    def design_matrix(self) -> pd.DataFrame:
        """Return the features of the history's training rows, indexed by (id and) time.

        Each row is one step ahead. With a baseline, the lags and windows are of what it leaves,
        and are named so: ``sales_error_lag1``, or with a regressor ``sales_detrended_lag1``.
        """
        return summary.design_matrix(self._state())

    def summary(self) -> pd.Series:
        """Return what the model was fitted on, and every choice that "auto" made."""
        return summary.summary(self._state())

    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._fitted

    def _checked(self, X: Any) -> pd.DataFrame:
        """Hold X to scikit-learn's rule, but only for the covariates that are read from it."""
        schema = self._fitted.schema
        frame = as_frame(X := requests.as_table(X))
        needed = [covariate.label for covariate in schema.known()]
        free = set(schema.labels).difference(needed)
        if not is_frame(X) or [label for label in frame.columns if label not in free] != needed:
            check_columns(self, X, frame, reset=False)
        return requests.labelled(schema, frame if is_frame(X) else X)

    def _steps(self, fitted: Fitted, fh: Any, X: Any, width: int = 1) -> tuple[Request, pd.Index]:
        fh, X = requests.in_order(fitted.schema, fh, X)
        if fh is None and X is not None:
            request = requests.for_later_rows(fitted, self._checked(X))
        else:
            request = requests.with_covariates(fitted, requests.for_steps(fitted, fh, width), X)
        return request, requests.index_of(fitted, request)

    def _totals(self, fitted: Fitted, fh: Any, X: Any, by: Any, cumulative: Any) -> Totals | None:
        one_of("cumulative", cumulative, (False, True, np.False_, np.True_))
        if by is None and not cumulative:
            return None
        fh, X = requests.in_order(fitted.schema, fh, X)
        if fh is None:
            raise ValueError("by and cumulative need fh, the steps to add up.")
        request = requests.for_steps(fitted, fh)
        summed = requests.from_step_one(fitted, request) if cumulative else request
        summed = requests.with_covariates(fitted, summed, X)
        request = request.where(np.isin(request.series, summed.series))
        request = request._replace(placed=summed.placed, given=summed.given)
        return Totals(fitted, request, by, cumulative)

    def _quantiles(
        self, fh: Any, X: Any, levels: list[float], by: Any, cumulative: bool
    ) -> pd.DataFrame:
        fitted = self._state()
        if totals := self._totals(fitted, fh, X, by, cumulative):
            index = requests.with_freq(fitted, totals.index())
            return pd.DataFrame(totals.quantiles(levels), index, levels)
        request, index = self._steps(fitted, fh, X, len(levels))
        return pd.DataFrame(answers.quantiles(fitted, request, levels), index, levels)


def _sole_argument(y: Any) -> Any:
    shape = getattr(y, "shape", None) or np.shape(np.asarray(y, dtype=object))
    if len(shape) != 1 and shape[1:] != (1,):
        raise ValueError(
            "RecursiveRFForecaster requires y to be passed, but the target y is None. Call fit(y) "
            "with one column, or fit(X, y)."
        )
    return y
