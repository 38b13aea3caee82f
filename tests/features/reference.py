"""The slow, obvious twin of the lag and window kernel."""

import numpy as np

REDUCE = {"mean": np.mean, "sum": np.sum, "min": np.min, "max": np.max}


def window(series, at, statistic, size, season=1, horizon=1, least=None):
    """Summarise the values of a {time: value} dict that are known ``horizon`` steps before."""
    count = 5 * size if statistic == "ewm" else size
    backs = [back for back in range(season, 999, season) if back >= horizon][:count]
    values = np.array([series.get(at - back, np.nan) for back in backs])
    known = ~np.isnan(values)
    if statistic == "ewm":
        weights = ((1 - 2 / (size + 1)) ** np.arange(count))[known]
        return np.average(values[known], weights=weights) if weights.sum() else np.nan
    if known.sum() < min(size, least or size):
        return np.nan
    if statistic == "std":
        return np.std(values[known], ddof=1) if known.sum() > 1 else np.nan
    return REDUCE[statistic](values[known])
