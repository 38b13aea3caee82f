"""Small seeded tables of sales, with a promotion and the weather."""

import numpy as np
import pandas as pd

PLAIN = {"baseline": None, "windows": None, "calendar": None}


def one_shop(days=90, seed=0, start="2024-01-01"):
    rng = np.random.default_rng(seed)
    index = pd.date_range(start, periods=days, name="day")
    X = pd.DataFrame(
        {"promo": rng.integers(0, 2, days) * 1.0, "sky": rng.choice(["fog", "rain", "sun"], days)},
        index,
    )
    weekly = 5 * np.sin(2 * np.pi * np.arange(days) / 7)
    sales = 50 + 0.1 * np.arange(days) + weekly + 6 * X.promo + 3 * (X.sky == "sun")
    return X, (sales + rng.normal(size=days)).rename("sales")


def shops(starts=(0, 9, 20), days=90):
    """Shops that open on different days, and end together."""
    parts = {}
    for seed, start in enumerate(starts):
        X, y = one_shop(days, seed)
        parts["abcdef"[seed]] = X.assign(sales=y * (1 + seed))[start:]
    table = pd.concat(parts, names=["shop"])
    return table.drop(columns="sales"), table.sales


def folds(y, count, size):
    """The masks of walk-forward folds, from the dates alone."""
    days = y.index.get_level_values(-1)
    for back in range(count, 0, -1):
        cutoff = days.max() - pd.Timedelta(days=back * size)
        yield days <= cutoff, (days > cutoff) & (days <= cutoff + pd.Timedelta(days=size))
