import numpy as np
import pandas as pd
import pytest

from tests.time.models import linear


def design(index, calendar):
    y = pd.Series(np.random.default_rng(0).normal(size=len(index)), index)
    return linear(calendar=calendar).fit(y).design_matrix().drop(columns="y_lag1")


def test_terms_are_read_on_the_wall_clock():
    times = pd.date_range("2024-03-30", periods=120, freq="30min", tz="Europe/Berlin")
    out = design(times, ["minute", "hour", "dayofweek", "day", "dayofyear", "month"])
    assert out.loc[pd.Timestamp("2024-03-31 03:30+02:00")].tolist() == [30, 3.5, 6, 31, 91, 3]


@pytest.mark.parametrize(
    ("freq", "count", "terms"),
    [
        ("min", 90, ["minute"]),
        ("h", 200, ["hour", "dayofweek"]),
        ("D", 30, ["dayofweek"]),
        ("D", 400, ["dayofweek", "day", "dayofyear"]),
        ("MS", 30, ["month"]),
        ("YS", 30, []),
    ],
)
def test_auto_takes_the_cycles_that_the_data_have_been_through(freq, count, terms):
    assert list(design(pd.date_range("2000", periods=count, freq=freq), "auto")) == terms


def test_a_calendar_needs_dates():
    assert list(design(range(20), "auto")) == []
    with pytest.raises(ValueError, match="needs dates"):
        design(range(20), "month")
