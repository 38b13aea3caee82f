import numpy as np
import pytest

from skrf_ts import PolyBreakpointRegressor


@pytest.fixture
def fit():
    """Fit y against x, which is 0, 1, 2, ... unless given."""

    def fitted(y, x=None, **parameters):
        x = np.arange(len(y)) if x is None else np.asarray(x)
        return PolyBreakpointRegressor(**parameters).fit(x.reshape(len(y), -1), y)

    return fitted


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def step(rng):
    return rng.normal(size=100) + 6 * (np.arange(100) >= 40)


@pytest.fixture
def bend():
    """y = x up to 10, then slope 3, observed to 15."""
    x = np.arange(16.0)
    return np.maximum(x, 3 * x - 20)
