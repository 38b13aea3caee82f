"""Times are read however they were typed, or refused by name."""

from datetime import timezone

import numpy as np
import pandas as pd
import pytest

from skrf_ts import LagFeatures, PolyBreakpointRegressor, TimeSeriesWalkForward
from tests.time.models import days, linear

DAYS = days(44)
HOURS = pd.date_range("2024-01-11", periods=80, freq="h")
WEEKS = pd.date_range("2023-10-02", periods=30, freq="7D")
MONTHS = pd.date_range("2020-01-01", periods=30, freq="MS")
QUARTERS = pd.period_range("2020Q1", periods=20, freq="Q")
AUTUMN = pd.date_range("2024-10-26", periods=60, freq="h", tz="Europe/Berlin")
SPRING = days(44, "2024-03-01")


def spelt(times, *layouts):
    dates = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times
    return [pytest.param(times.strftime(layout), dates, id=layout) for layout in layouts]


TEXT = [
    *spelt(DAYS, "%Y-%m-%d", " %Y/%m/%d ", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%y"),
    *spelt(DAYS, "%b %d, %Y", "%A, %d %B %Y"),
    *spelt(HOURS, "%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d/%m/%y %H:%M:%S"),
    *spelt(WEEKS, "%G-W%V"),
    *spelt(MONTHS, "%b %Y", "%B %Y", "%Y-%m", "%m/%Y", "%b-%y", "%b %y", "%YM%m", "%Y-%b"),
    *spelt(QUARTERS, "%YQ%q", "%Y Q%q", "Q%q %Y"),
    ([f"{day.year}/{day.month}/{day.day}" for day in DAYS], DAYS),
    (AUTUMN.astype(str), AUTUMN),
    (SPRING.tz_localize("Europe/Berlin").astype(str), SPRING),
]
OTHER = [
    *spelt(DAYS, "%Y%m%d"),
    (DAYS.strftime("%Y%m%d").astype(int), DAYS),
    (HOURS.strftime("%Y%m%d%H").astype(int), HOURS),
    (WEEKS.strftime("%G%V").astype(int), WEEKS),
    (MONTHS.strftime("%Y%m").astype(float), MONTHS),
    (DAYS.date, DAYS),
    (pd.Categorical(DAYS.astype(str)), DAYS),
    (pd.array(DAYS, "timestamp[s][pyarrow]"), DAYS),
    (pd.array(DAYS.date, "date32[pyarrow]"), DAYS),
    (pd.Index(QUARTERS, dtype=object), QUARTERS),
    (pd.Index([t.tz_convert(timezone(t.utcoffset())) for t in AUTUMN], dtype=object), AUTUMN),
    ([*DAYS[:20].to_pydatetime(), *DAYS[20:].astype(str)], DAYS),
    ([*DAYS[:20].astype(str), *DAYS[20:].strftime("%d %b %Y")], DAYS),
    (np.arange(1990.0, 2020), range(1990, 2020)),
    ([str(year) for year in range(1990, 2020)], range(1990, 2020)),
    (np.arange(202401, 202440), range(202401, 202440)),
    (np.arange(200080, 200105), range(200080, 200105)),
]


@pytest.mark.parametrize(("typed", "times"), TEXT + OTHER)
@pytest.mark.parametrize("time_col", ["t", None])
def test_typed_times_are_read_as_parsed_ones(typed, times, time_col):
    count = len(times) - 3
    X = pd.DataFrame({"t": typed, "v": np.arange(len(times), dtype=float)})
    X = X if time_col else X[["v"]].set_axis(pd.Index(X["t"], dtype=X["t"].dtype))
    train, later = X.iloc[:count].iloc[::-1], X.iloc[count:]
    model = linear(time_col=time_col).fit(train, train["v"])
    assert model.predict(fh=3).index.tolist() == list(times[count:])
    np.testing.assert_allclose(model.predict(later), later["v"])
    lagged = LagFeatures(time_col=time_col).fit(train).transform(later)
    np.testing.assert_array_equal(lagged["v_lag1"], later["v"] - 1)
    ((_, test),) = TimeSeriesWalkForward(1, test_size=2, time_col=time_col).split(train)
    assert test.tolist() == [0, 1]


@pytest.mark.parametrize(("typed", "times"), TEXT)
def test_a_breakpoint_falls_on_the_typed_date(typed, times):
    model = PolyBreakpointRegressor(degree=0, n_breakpoints=1, x_col="t")
    model.fit(pd.DataFrame({"t": typed}), 9.0 * (np.arange(len(times)) >= 13))
    assert list(model.breakpoints_) == [times[13]]


@pytest.mark.parametrize(("typed", "times"), TEXT)
def test_text_dates_are_never_taken_for_row_order(typed, times):
    with pytest.raises(ValueError, match=r"'t' holds dates.*time_col"):
        linear().fit(pd.DataFrame({"t": typed}), np.arange(len(times)))


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (MONTHS.strftime("%d/%m/%Y"), "'01/02/2020' reads both day-first and month-first"),
        (DAYS[:12].strftime("%m/%d/%y"), "'01/02/24' reads both day-first and month-first"),
        (DAYS[:28].strftime("%y-%m-%d"), "'24-01-01' reads both year-first and year-last"),
        ([*DAYS.astype(str), "Total"], "'Total', which is not a date"),
        ([*DAYS.astype(str), "2024-02-30"], "'2024-02-30', which is not a date"),
        ([*DAYS.strftime("%d/%m/%y"), "30/02/24"], "'30/02/24', which is not a date"),
        ([*DAYS[:20].strftime("%d/%m/%Y"), "01/21/2024"], "'01/21/2024'.*not written like"),
        ([*DAYS.strftime("%Y%m%d").astype(int), 20240235], "20240235, which is not a date"),
        (2000 + np.arange(24) / 4, "2000.25, which is neither"),
        ([True, False], "which is no time"),
        (pd.timedelta_range(0, periods=9), "which is no time"),
    ],
)
def test_unreadable_times_are_named(typed, message):
    X = pd.DataFrame({"t": typed, "v": 1.0})
    with pytest.raises(ValueError, match=f"Column 't'.*{message}"):
        linear(time_col="t").fit(X, X["v"])
    with pytest.raises(ValueError, match=message):
        LagFeatures(time_col="t").fit(X)
    with pytest.raises(ValueError, match=message):
        list(TimeSeriesWalkForward(time_col="t").split(X))


def test_row_numbers_that_look_like_months_stay_row_numbers():
    X = pd.DataFrame({"v": np.arange(200_110.0)})
    lagged = LagFeatures().fit(X[:200_100]).transform(X[200_101:200_104])
    np.testing.assert_array_equal(lagged["v_lag1"], [np.nan, 200_101, 200_102])
