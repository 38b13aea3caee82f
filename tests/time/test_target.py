"""Which columns of X count as the target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    StandardScaler,
    maxabs_scale,
    minmax_scale,
    power_transform,
    robust_scale,
    scale,
)

from skrf_ts import LagFeatures
from tests.time.models import days, linear

rng = np.random.default_rng(0)
T = np.arange(1.0, 301)
NOISY = 50 + 5 * rng.normal(size=300)
RISING = 100 + rng.gamma(2, 3, 300).cumsum()
EVENTS = rng.poisson(1, 300).cumsum() + 1.0
COUNTS = rng.poisson(1.5, 300).astype(float)
FLAG = rng.integers(0, 2, 300).astype(float)
TIER = rng.integers(0, 4, 300).astype(float)


def is_target(column, y, index=None):
    X = pd.DataFrame({"c": column, "other": 0.0}, index)
    return LagFeatures().fit(X, y).target_columns_ == ["c"]


@pytest.mark.parametrize("y", [NOISY, RISING, RISING[::-1], EVENTS, COUNTS], ids=range(5))
@pytest.mark.parametrize(
    "recode",
    [
        *[np.copy, scale, minmax_scale, maxabs_scale, robust_scale, np.log1p, np.sqrt],
        lambda y: 1 - 2 * y,
        lambda y: scale(y).astype(np.float32),
        lambda y: power_transform(y[:, None])[:, 0],
        lambda y: np.where(T % 9 == 0, np.nan, scale(y)),
    ],
)
def test_a_recoded_target_is_found(y, recode):
    assert is_target(recode(y), y)


@pytest.mark.parametrize("y", [NOISY, RISING, EVENTS, COUNTS], ids=range(4))
@pytest.mark.parametrize("recode", [scale, np.log1p])
def test_the_target_is_found_when_y_is_recoded(y, recode):
    assert is_target(y, recode(y))


def test_a_scaled_yes_or_no_target_is_found():
    assert is_target(scale(FLAG), FLAG)


@pytest.mark.parametrize(
    "y", [T, T**2, np.exp(T / 50), T + 0.01 * NOISY, RISING, -RISING, EVENTS], ids=range(7)
)
@pytest.mark.parametrize(
    "trend",
    [T, scale(T), T**2, np.log(T), scale(np.log(T)), np.sqrt(T), 1 / T, NOISY.cumsum()],
    ids=range(8),
)
def test_a_trend_beside_a_rising_y_is_a_covariate(y, trend):
    assert is_target(trend, y) == np.array_equal(trend, y)


def test_a_trend_beside_rising_series_of_a_panel_is_a_covariate():
    index = pd.MultiIndex.from_product([["a", "b"], days(150)])
    assert not is_target(np.log(T), RISING, index)
    assert is_target(np.log(RISING), RISING, index)


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (FLAG, 10 + 5 * FLAG),
        (FLAG, 10 + FLAG),
        (FLAG.astype(bool), np.log(10 + 5 * FLAG)),
        (scale(FLAG), 10 + 5 * FLAG),
        (TIER, 10 + 5 * TIER),
        (scale(TIER), 10 + 5 * TIER),
        (NOISY > 50, NOISY),
        (NOISY // 2, NOISY),
        (NOISY + 0.1 * FLAG, NOISY),
        (np.roll(NOISY, 1), NOISY),
        (np.log(T), 3 * np.log(T)),
        ((np.diff(RISING, prepend=0) * NOISY).cumsum(), RISING),
        (np.where(T < 30, NOISY, np.nan), NOISY),
        (np.ones(300), np.ones(300)),
    ],
)
def test_a_covariate_that_decides_y_stays_one(column, y):
    assert not is_target(column, y)


@pytest.mark.parametrize("values", [NOISY, COUNTS + 1], ids=["real", "counts"])
def test_the_target_left_in_x_changes_no_forecast(values):
    X = pd.DataFrame({"promo": FLAG, "sales": values}, days(300))
    train, later, y = X[:290], X[290:], X["sales"][:290]

    def forecast(model, columns):
        return model.fit(train[columns], y).predict(later[columns])

    both, alone = ["promo", "sales"], ["promo"]
    np.testing.assert_allclose(forecast(linear(), both), forecast(linear(), alone))
    scaled = make_pipeline(StandardScaler().set_output(transform="pandas"), linear())
    np.testing.assert_allclose(forecast(scaled, both), forecast(scaled, alone))
    logged = TransformedTargetRegressor(linear(), func=np.log, inverse_func=np.exp)
    with pytest.warns(UserWarning, match="'sales' of X is the target"):
        np.testing.assert_allclose(forecast(logged, both), forecast(logged, alone))
