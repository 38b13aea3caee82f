"""Generated series with a known structure. Each function returns y, X and a horizon."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def _ar(rng, n, phi, sd):
    return lfilter([1], [1, -phi], rng.normal(0, sd, n))


def _dated(y, X, freq, horizon):
    index = pd.date_range("2019-01-07", periods=len(y), freq=freq)
    return pd.Series(y, index), None if X is None else pd.DataFrame(X, index), horizon


def temperature(rng):
    """Daily demand that rises in both heat and cold, and falls on holidays."""
    t = np.arange(rng.integers(800, 1200))
    temp = 15 + 8 * np.sin(2 * np.pi * t / 365.25) + _ar(rng, len(t), 0.6, 3)
    holiday = rng.random(len(t)) < 0.03
    comfort = 2.5 * np.maximum(14 - temp, 0) + 0.4 * np.maximum(temp - 19, 0) ** 2
    rest = -25 * ((t % 7 >= 5) | holiday)
    y = 200 + comfort + rest + _ar(rng, len(t), 0.99, 0.8) + _ar(rng, len(t), 0.4, 3)
    return _dated(y, {"temp": temp, "holiday": holiday.astype(int)}, "D", 28)


def promotions(rng):
    """Daily sales with a wandering level, where a promotion works mostly at weekends."""
    t = np.arange(rng.integers(400, 800))
    promo = rng.random(len(t)) < 0.25
    lift = np.where(t % 7 >= 5, 0.8, 0.1) * promo
    level = 100 * np.exp(np.cumsum(rng.normal(0.0005, 0.01, len(t))))
    y = level * (1 + 0.2 * (t % 7 == 4) + lift) * rng.lognormal(0, 0.05, len(t))
    return _dated(y, {"promo": promo.astype(int)}, "D", 28)


def threshold(rng):
    """A threshold autoregression, which climbs slowly and falls at once."""
    y = np.zeros(1000)
    for t in range(1, len(y)):
        y[t] = (0.9 * y[t - 1] + 1.5 if y[t - 1] < 6 else -0.5 * y[t - 1]) + rng.normal(0, 0.3)
    return pd.Series(y), None, 3


def half_hourly(rng):
    """Load whose answer to the weather is delayed, and strongest in the afternoon."""
    t = np.arange(48 * rng.integers(120, 240))
    day, hour = t // 48, t % 48 / 2
    weather = lfilter([0.05], [1, -0.95], _ar(rng, len(t), 0.99, 0.6))
    temp = 17 + 5 * np.sin(day / 58) + 4 * np.sin((hour - 9) * np.pi / 12) + weather
    felt = lfilter([0.15], [1, -0.85], temp - 17) + 17
    holiday = (rng.random(day[-1] + 1) < 0.04)[day]
    working = (day % 7 < 5) & ~holiday
    bump = lambda at, width: np.exp(-(((hour - at) / width) ** 2))  # noqa: E731
    shape = 60 + 20 * bump(19, 3) + working * (18 * bump(8, 2) + 15 * bump(13, 4))
    comfort = np.maximum(15 - felt, 0) * 1.5 + np.maximum(felt - 21, 0) ** 1.5 * (0.5 + bump(16, 4))
    y = shape + comfort + _ar(rng, len(t), 0.97, 0.4) + rng.normal(0, 0.4, len(t))
    return _dated(y, {"temp": temp, "holiday": holiday.astype(int)}, "30min", 144)


def weekly(rng):
    """Weekly sales with a trend, a yearly cycle and noise."""
    t = np.arange(rng.integers(160, 500))
    cycle = 8 * np.sin(2 * np.pi * t / 52.18) + 4 * np.cos(4 * np.pi * t / 52.18)
    y = 100 + 0.05 * t + cycle + _ar(rng, len(t), 0.98, 0.5) + rng.normal(0, 3, len(t))
    return _dated(y, None, "W-MON", 26)


def noisy_daily(rng):
    """Daily counts with a mild weekly pattern, beside a covariate that does nothing."""
    t = np.arange(rng.integers(200, 900))
    y = rng.poisson(
        30 * (1 + 0.1 * np.sin(t * 2 * np.pi / 7)) * np.exp(_ar(rng, len(t), 0.98, 0.02))
    )
    return _dated(y.astype(float), {"idle": _ar(rng, len(t), 0.8, 1)}, "D", 28)


def noise(rng):
    return pd.Series(100 + 10 * rng.normal(size=rng.integers(60, 200))), None, 20


def local_level(rng):
    n = rng.integers(60, 200)
    return pd.Series(100 + np.cumsum(rng.normal(0, 2.5, n)) + rng.normal(0, 10, n)), None, 20


def random_walk(rng):
    return pd.Series(100 + np.cumsum(rng.normal(size=rng.integers(60, 400)))), None, 20


def intermittent(rng):
    n = rng.integers(100, 400)
    return _dated(rng.poisson(3, n) * (rng.random(n) < 0.2) * 1.0, None, "D", 14)


CASES = [
    temperature,
    promotions,
    threshold,
    half_hourly,
    weekly,
    noisy_daily,
    noise,
    local_level,
    random_walk,
    intermittent,
]
