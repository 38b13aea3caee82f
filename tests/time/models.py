"""Small models and tables that show how time was read."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from skrf_ts import RecursiveRFForecaster

KEYS = {"time_col": "date", "id_col": "shop"}


def linear(lags=1, **params):
    plain = {"baseline": None, "windows": None, "calendar": None, "estimator": LinearRegression()}
    return RecursiveRFForecaster(lags, **(plain | params))


def days(count, start="2024-01-01"):
    return pd.date_range(start, periods=count)


def shops():
    """Three shops that start and stop on different days, with one date absent."""
    rng = np.random.default_rng(0)
    spans = {"east": days(40), "north": days(30, "2024-01-06"), "west": days(28, "2024-01-13")}
    table = pd.concat(pd.DataFrame({"shop": shop, "date": dates}) for shop, dates in spans.items())
    table["promo"] = rng.integers(0, 2, len(table)).astype(float)
    table["sky"] = rng.choice(["fog", "rain", "sun"], len(table))
    table["sales"] = rng.integers(50, 90, len(table)) + 20 * table["promo"]
    return table.reset_index(drop=True).drop(index=17).reset_index(drop=True)
