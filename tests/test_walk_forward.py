from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import TimeSeriesSplit

from skrf_ts import TimeSeriesWalkForward
from tests.time.models import KEYS, days, shops


def folds(cv, *data):
    return [(train.tolist(), test.tolist()) for train, test in cv.split(*data)]


@pytest.mark.filterwarnings("ignore:gap > 0")
@pytest.mark.parametrize("count", [23, 60])
@pytest.mark.parametrize(
    "params",
    [{}, {"n_splits": 3, "test_size": 4}, {"gap": 2}, {"max_train_size": 5, "gap": 1}],
)
def test_one_undated_series_gives_the_folds_of_time_series_split(count, params):
    X = np.zeros((count, 2))
    for table in (X, X[:, 0], X.tolist(), pd.DataFrame(X), sparse.csr_array(X)):
        assert folds(TimeSeriesWalkForward(**params), table) == folds(TimeSeriesSplit(**params), X)


@pytest.mark.parametrize("form", ["keys", "text", "index", "series", "y only", "date column"])
def test_staggered_shops_are_cut_on_dates(form):
    table = shops()
    indexed = table.set_index(["shop", "date"])
    data, keys = {
        "keys": ([table], KEYS),
        "text": ([table.astype({"date": str})], {"time_col": "date"}),
        "index": ([indexed], {}),
        "series": ([None, indexed["sales"]], {}),
        "y only": ([table[["promo"]].to_numpy(), indexed["sales"]], {}),
        "date column": ([table], {}),
    }[form]
    ends = pd.to_datetime(["2024-01-30", "2024-02-04", "2024-02-09"])
    before = [(end - table["date"]).dt.days for end in ends]
    expected = [
        (list(np.flatnonzero(b >= 7)), list(np.flatnonzero(b.between(0, 4)))) for b in before
    ]
    assert folds(TimeSeriesWalkForward(3, test_size=5, gap=2, **keys), *data) == expected


def test_step_and_a_sliding_window():
    cv = TimeSeriesWalkForward(2, test_size=3, step=1, max_train_size=2)
    assert folds(cv, days(9)) == [([3, 4], [5, 6, 7]), ([4, 5], [6, 7, 8])]
    assert cv.get_cutoffs(days(9)[::-1]).tolist() == [4, 3]


@pytest.mark.parametrize(
    ("freq", "duration", "steps"),
    [
        ("D", "14D", 14),
        ("D", "2W", 14),
        ("D", "3 days", 3),
        ("D", timedelta(days=3), 3),
        ("D", np.timedelta64(3, "D"), 3),
        ("h", pd.Timedelta("1D"), 24),
        ("B", "14D", 10),
        ("B", "3B", 3),
        ("W", "14D", 2),
        ("MS", "3MS", 3),
        ("ME", "1Q", 3),
        ("ME", pd.DateOffset(years=1), 12),
        ("QS", "365D", 4),
    ],
)
def test_sizes_may_be_durations(freq, duration, steps):
    index = pd.date_range("1990", periods=130, freq=freq)
    names = ["test_size", "gap", "step", "max_train_size", "min_train_size"]
    by_time, by_count = (
        TimeSeriesWalkForward(2, **dict.fromkeys(names, size)) for size in (duration, steps)
    )
    assert folds(by_time, index) == folds(by_count, index)


def test_durations_on_periods():
    cv = TimeSeriesWalkForward(1, "2D")
    assert folds(cv, days(4).to_period()) == [([0, 1], [2, 3])]


def test_a_series_with_no_training_rows_is_left_out():
    table = shops()
    with pytest.warns(UserWarning, match="1 series, such as 'west'"):
        (_, first), (_, second) = TimeSeriesWalkForward(2, 15, **KEYS).split(table)
    assert set(table["shop"][first]) == {"east", "north"}
    assert set(table["shop"][second]) == {"east", "north", "west"}


def test_a_gap_on_undated_rows_warns():
    with pytest.warns(UserWarning, match="no estimator can see the gap"):
        folds(TimeSeriesWalkForward(gap=1), np.zeros(30))


def test_fh():
    assert TimeSeriesWalkForward(test_size=3, gap=2).fh.tolist() == [3, 4, 5]
    assert TimeSeriesWalkForward(test_size="3D").fh is None


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, shops().astype({"date": str}), "time_col"),
        ({}, shops().astype({"date": str}).to_numpy(), "time_col"),
        ({}, shops().assign(sent=shops()["date"]), "time_col"),
        ({}, shops()[["sales"]].sort_values("sales"), "time_col"),
        ({"test_size": 7}, days(30), "needs 36 time steps, but the data span 30"),
        ({"n_splits": 30}, days(30), "needs 31 time steps"),
        ({"min_train_size": 6}, days(30), "at least 6 to train on needs 31"),
        ({"test_size": "36h"}, days(30), "1.5 steps"),
        ({"test_size": "0D"}, days(30), "at least 1"),
        ({"test_size": "soon"}, days(30), "test_size='soon'"),
        ({"test_size": "2D"}, np.zeros(30), "no dates"),
        ({"test_size": 0}, days(30), "at least 1"),
        ({"n_splits": 2, "test_size": 2}, days(30).delete([26, 27]), "0 test rows"),
        ({}, None, "pass X or y"),
    ],
)
def test_refusals(params, X, message):
    with pytest.raises(ValueError, match=message):
        folds(TimeSeriesWalkForward(**params), X)


def test_dates_given_as_values_are_the_time():
    dates = days(4)[::-1]
    for X in (pd.Series(dates), dates.to_numpy(), dates.date):
        assert folds(TimeSeriesWalkForward(1, 1), X) == [([1, 2, 3], [0])]


def test_scattered_times_are_cut_by_duration():
    times = days(8) + pd.to_timedelta([0, 5, 61, 7, 300, 11, 40, 2], "s")
    assert folds(TimeSeriesWalkForward(1, "36h", gap="1D"), times) == [([0, 1, 2, 3, 4], [6, 7])]
