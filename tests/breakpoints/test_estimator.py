import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from skrf_ts import PolyBreakpointRegressor

DAYS = pd.date_range("2024-03-01", periods=100, name="day")


@pytest.mark.parametrize("parameters", [{}, {"degree": 1, "n_breakpoints": 1, "continuous": True}])
def test_scikit_learn_checks(parameters):
    model = PolyBreakpointRegressor(**parameters)
    assert {result["status"] for result in check_estimator(model)} == {"passed"}
    check_dataframe_column_names_consistency(type(model).__name__, model)


def test_grid_search_with_missing_targets(rng):
    X = np.arange(90.0)[:, None]
    y = np.where(np.arange(90) % 9, X[:, 0] ** 2 / 50 + rng.normal(size=90), np.nan)
    search = GridSearchCV(PolyBreakpointRegressor(), {"degree": [0, 2]}, cv=TimeSeriesSplit(3))
    assert search.fit(X, y).best_params_ == {"degree": 2}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame(index=DAYS),
        pd.DataFrame(index=DAYS.to_period("D")),
        pd.DataFrame(index=DAYS.strftime("%d/%m/%Y")),
        pd.DataFrame(index=pd.MultiIndex.from_product([["shop"], DAYS])),
        pd.DataFrame({"day": DAYS.as_unit("s")}),
        pd.DataFrame({"day": DAYS.date}),
        pd.DataFrame({"other": np.arange(100) % 3, "day": DAYS.strftime("%Y-%m-%d")}),
        pl.DataFrame({"day": DAYS.date.tolist()}),
        pl.DataFrame({"day": DAYS.strftime("%Y-%m-%d").tolist()}),
        DAYS.to_numpy()[:, None],
    ],
)
def test_dates_in_give_dates_out(X, step):
    model = PolyBreakpointRegressor().fit(X, step)
    assert model.breakpoints_.tolist() == [DAYS[40]]
    ((lower, upper),) = model.breakpoint_intervals_
    assert DAYS[39] < lower <= upper == DAYS[40]
    assert_allclose(model.predict(X[:3]), model.predict(X)[:3])


def test_time_zones(bend):
    hours = pd.date_range("2024-03-30 20:00", periods=21, freq="h", tz="Europe/Berlin")
    X = pd.DataFrame({"at": hours[:16]})
    model = PolyBreakpointRegressor(breakpoints=["2024-03-31 07:00"]).fit(X, bend)
    assert model.breakpoints_.tolist() == [hours[10]]
    assert model.solve(40) == hours[20]
    assert str(model.solve(40).tz) == str(model.breakpoints_.tz) == "Europe/Berlin"
    assert model.polynomials_[1](20 / 24) == pytest.approx(40)
    assert_allclose(model.predict(pd.DataFrame({"at": hours[20:].tz_convert("UTC")})), 40)
    with pytest.raises(ValueError, match="time zone"):
        model.predict(pd.DataFrame({"at": DAYS}))
    with pytest.raises(ValueError, match="holds numbers"):
        model.predict(pd.DataFrame({"at": [3]}))
    for value in (1e9, 1e30):
        with pytest.raises(ValueError, match=r"never reaches .* before the year"):
            model.solve(value)


def test_order_and_repeats_do_not_matter(fit, rng, step):
    x, order = np.arange(100) // 4, rng.permutation(100)
    model, shuffled = fit(step, x), fit(step[order], x[order])
    assert model.breakpoints_.tolist() == shuffled.breakpoints_.tolist() == [10]
    assert_allclose(model.predict_interval(x[:, None]), shuffled.predict_interval(x[:, None]))
    assert_array_equal(shuffled.x_train_, x)


def test_equal_x_are_never_split(fit):
    model = fit([0] * 10 + [9] * 10, np.arange(20) // 4, degree=0, n_breakpoints=1)
    assert model.sse_ == pytest.approx(135)


def test_missing_targets_and_blank_rows_are_left_out(step):
    table = pd.DataFrame({"x": np.arange(100), "y": step}).convert_dtypes()
    table.loc[5, "y"] = table.loc[7, :] = pd.NA
    model = PolyBreakpointRegressor().fit(table[["x"]], table[["y"]])
    assert (model.breakpoints_.tolist(), model.n_excluded_) == ([40], 2)
    assert_array_equal(model.y_train_, np.delete(step, [5, 7]))


def test_further_columns_enter_per_segment(rng):
    t, price = np.arange(100), rng.uniform(5, 9, 100)
    X = pd.DataFrame({"price": price}, index=pd.Index(t, name="t"))
    y = np.where(t < 60, 2 * price, t - 3 * price)
    model = PolyBreakpointRegressor(x_col="t").fit(X, y)
    assert_allclose(model.covariate_coef_, [[2], [-3]])
    assert_allclose(model.polynomials_[1].convert().coef, [0, 1], atol=1e-9)
    for covariates in ({"price": 10}, [10], pd.DataFrame({"price": [10]})):
        assert model.solve(100, covariates) == pytest.approx(130)
    assert_allclose(model.solve_interval(100, covariates=[10]), [130, 130], atol=1e-4)
    with pytest.raises(ValueError, match="price"):
        model.solve(100)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"promo": np.arange(100) % 2}, index=DAYS), "x_col"),
        (pd.DataFrame({"a": range(100), "b": range(100)}, index=DAYS), "x_col"),
        (pd.DataFrame({"a": DAYS, "b": DAYS}), "x_col"),
        (pd.DataFrame({"a": ["1,234"] * 100}), "1,234"),
        (pd.DataFrame({"a": range(100), "shop": "north"}), "'shop'.*north"),
        (pd.DataFrame({"a": ["01/02/2024", "02/02/2024"] * 50}), "day-first"),
        (pd.DataFrame({"a": DAYS.insert(3, pd.NaT)[:100]}), "missing .* at 3"),
        (np.ones((100, 102)), "101 columns .* 100"),
    ],
)
def test_bad_tables(X, message, step):
    with pytest.raises(ValueError, match=message):
        PolyBreakpointRegressor().fit(X, step)


def test_a_sole_column_under_a_date_index_is_x(step):
    X = pd.DataFrame({"spend": np.arange(100) / 2}, index=DAYS)
    assert PolyBreakpointRegressor().fit(X, step).breakpoints_.tolist() == [20]


def test_indexes_must_agree(step):
    X = pd.DataFrame(index=pd.MultiIndex.from_product([["shop"], DAYS]))
    with pytest.raises(ValueError, match="different indexes"):
        PolyBreakpointRegressor().fit(X, pd.Series(step))
    with pytest.raises(ValueError, match="no such level"):
        PolyBreakpointRegressor().fit(X, step).predict(pd.DataFrame(index=DAYS))


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"n_breakpoints": 2}, ValueError, "2 breakpoints need 3 segments .* n_samples=3"),
        ({"degree": 3}, ValueError, "4 rows, got n_samples=3"),
        ({"degree": 10**9}, ValueError, "1,000,000,000, past the limit of 15"),
        ({"n_breakpoints": 101}, ValueError, "limit of 100"),
        ({"degree": "best"}, ValueError, "'auto'"),
        ({"degree": 1.5}, TypeError, "whole number"),
        ({"continuous": "yes"}, ValueError, "continuous"),
        ({"min_segment_size": 2.5}, ValueError, "fraction"),
        ({"min_segment_size": 0}, ValueError, "at least 1"),
        ({"x_col": "t"}, ValueError, "none of X's columns"),
        ({"breakpoints": [7]}, ValueError, r"\[3, 0\] rows"),
        ({"breakpoints": ["2024-01-01"]}, ValueError, "holds dates"),
        ({"breakpoints": [1], "n_breakpoints": 2}, ValueError, "only one"),
        ({"degree": 0, "n_breakpoints": 1, "continuous": True}, ValueError, "degree 0"),
    ],
)
def test_a_refused_fit_leaves_the_model_as_it_was(fit, step, parameters, error, message):
    model = fit(step).set_params(**parameters)
    before = pickle.dumps(model)
    with pytest.raises(error, match=message):
        model.fit([[0], [1], [2]], [1, 5, 2])
    assert pickle.dumps(model) == before


def test_calls_change_neither_inputs_nor_model(bend):
    X, y = np.arange(16.0)[::-1, None], bend[::-1].copy()
    X.flags.writeable = y.flags.writeable = False
    model = PolyBreakpointRegressor().fit(X, y)
    before = pickle.dumps(model)
    model.predict(X), model.predict_interval(X), model.solve_interval(40)
    assert model.breakpoint_intervals_.shape == (1, 2)
    assert pickle.dumps(model) == before
