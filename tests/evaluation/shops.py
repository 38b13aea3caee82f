"""Tables and a quick model for the tests of backtests and leaks."""

import numpy as np
import pandas as pd

from skrf_ts import RecursiveRFForecaster

KEYS = {"time_col": "date", "id_col": "shop"}


def forecaster(**settings):
    return RecursiveRFForecaster(**{"n_estimators": 8, **settings})


def daily(n=150, seed=0):
    rng = np.random.default_rng(seed)
    values = 50 + 8 * np.sin(np.arange(n) * 2 * np.pi / 7) + rng.normal(0, 2, n).cumsum() / 2
    index = pd.date_range("2024-01-01", periods=n, name="date")
    return pd.Series(values + rng.normal(0, 2, n), index, name="sales")


def shops(n=90, starts=(0, 10, 20)):
    """Shops that open on different days, stacked, with the target among the columns."""
    tables = []
    for i, start in enumerate(starts):
        table = daily(n, i)[start:].reset_index().assign(shop="abcdef"[i])
        table["promo"] = np.random.default_rng(i).integers(0, 2, len(table))
        tables.append(table.assign(sales=(i + 1) * table["sales"] + 9 * table["promo"]))
    return pd.concat(tables, ignore_index=True)


def as_read(table):
    """Shuffle the rows, and write the dates as text."""
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    return table.assign(date=table["date"].dt.strftime("%Y-%m-%d"))
