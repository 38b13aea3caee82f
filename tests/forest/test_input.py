"""Bad input gets an error that names its cause, and harms nothing."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from skrf_ts import RFClassifier, RFRegressor

X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["price", "rain"])
Y = (X["price"] > 0).astype(float)

pytestmark = pytest.mark.parametrize("kind", [RFRegressor, RFClassifier])


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"n_estimators": 10**9},
        {"max_depth": 0},
        {"min_samples_leaf": 0},
        {"min_samples_leaf": 1.5},
        {"min_samples_split": 1},
        {"max_features": "half"},
        {"max_features": 0.0},
        {"max_samples": -1},
        {"missing": "fill"},
        {"random_state": -1},
        {"oob_score": True, "bootstrap": False},
    ],
    ids=str,
)
def test_bad_parameters(kind, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        kind(**parameters).fit(X, Y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": X.assign(rain=X["rain"].mask(X.index == 4, np.inf))}, "column 'rain' at row 4"),
        ({"y": Y.mask(Y.index == 7)}, 'row 7.*missing="drop"'),
        ({"y": None}, "y is None"),
        ({"y": Y[1:]}, "inconsistent numbers"),
        ({"sample_weight": np.ones(29)}, r"shape \(29,\)"),
        ({"sample_weight": np.r_[1, 1, -1, np.ones(27)]}, "negative at row 2"),
        ({"sample_weight": np.full(30, np.nan)}, "sample_weight contains NaN"),
        ({"sample_weight": 0}, "non-zero"),
    ],
)
def test_bad_data_leave_a_fitted_model_as_it_was(kind, change, message):
    model = kind(5).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(**{"X": X, "y": Y} | change)
    assert_array_equal(model.predict(X), before)


def test_no_row_left(kind):
    with pytest.raises(ValueError, match="All 30 rows"):
        kind(missing="drop").fit(X.assign(rain=np.nan), Y)


def test_bad_rows_to_predict(kind):
    with pytest.raises(NotFittedError):
        kind().predict(X)
    with pytest.raises(ValueError, match="same order"):
        kind(5).fit(X, Y).predict(X[["rain", "price"]])
    with pytest.raises(ValueError, match="expecting 2 features"):
        kind(5).fit(X.to_numpy(), Y).predict(np.ones((3, 1)))


def test_every_container_gives_the_same_forest(kind):
    array = X.to_numpy()
    expected = kind(5).fit(array, Y).predict(array)
    strided = array.repeat(2, axis=1)[:, ::2]
    for table in (X, X.astype("Float64"), pl.from_pandas(X), array.tolist(), strided):
        assert_array_equal(kind(5).fit(table, Y).predict(table), expected)


def test_inputs_are_not_changed(kind):
    given = X.to_numpy().copy(), Y.to_numpy().copy(), np.linspace(1, 2, 30)
    kind(5).fit(*given).predict(given[0])
    for after, before in zip(given, (X, Y, np.linspace(1, 2, 30)), strict=True):
        assert_array_equal(after, before)
