"""A loaded model is the model that was saved."""

import copy
import datetime as dt
import json
import pickle
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import skrf_ts
from skrf_ts import DummyCoder, RecursiveRFForecaster, RFRegressor, save
from skrf_ts._persistence import registry
from tests.saved.make import predictions
from tests.saved.tables import CHAIN, NUMBERS, TRAIN, X, Y

NAMES = ["forecaster", "sktime", "pipeline", "regressor", "classifier", "breakpoints"]
NAMES += ["lags", "dummies", "splitter", "chain", "quantiles"]


@pytest.mark.parametrize("name", NAMES)
def test_round_trip(models, reopen, name):
    model = models[name]
    expected = predictions(name, model)
    for again in (reopen(model), reopen(reopen(model)), pickle.loads(pickle.dumps(model))):
        assert type(again) is type(model) and repr(again) == repr(model)
        assert predictions(name, again) == expected
    assert repr(reopen(clone(model))) == repr(model)


@pytest.mark.parametrize("freq", ["h", "D", "W", "MS", "BME", "QS", "YS"])
def test_a_direct_forest_is_saved_at_each_frequency(reopen, freq):
    times = pd.date_range("1900-01-01", periods=120, freq=freq)
    y = pd.Series(50 + np.random.default_rng(0).normal(size=120).cumsum(), times)
    model = RecursiveRFForecaster(n_estimators=2, strategy="direct").fit(y)
    assert_frame_equal(reopen(model).predict_interval(3), model.predict_interval(3))


def every_answer(model, future):
    return [
        model.predict(future, 3),
        model.predict_quantiles(3, future, [0.01, 0.5, 0.8]),
        model.sample_paths(3, future, 4),
        model.predict_interval(3, future, by=["region"], cumulative=True),
        model.explain(3, future),
        model.make_future(2),
        model.history_,
        model.summary().astype(str),
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"holidays": "ES-MD", "point": "median"},
        {"holidays": {"2024-03-13": "fair"}, "baseline": None, "strategy": "direct"},
        {"pooling": "local", "max_horizon": 2},
        {"baseline": Ridge()},
    ],
    ids=["median", "direct", "local", "trend"],
)
def test_a_loaded_forecaster_answers_and_updates_as_the_one_saved(reopen, options):
    table = CHAIN.drop(columns=["sales", "step"])
    first = CHAIN.eval("step < 60 and shop != 'f'")
    second = ~first & (CHAIN.step < 65)
    revised = CHAIN.step.isin([3, 65])
    model = RecursiveRFForecaster(n_estimators=3, **options).fit(table[first], CHAIN.sales[first])
    again = reopen(model)
    for rows, factor in [(second, 1.0), (revised & (CHAIN.step > 50), 1.0), (revised, 1.1)]:
        for each in (model, again):
            each.update(factor * CHAIN.sales[rows], table[rows])
        again = reopen(again)
        pairs = zip(every_answer(again, table), every_answer(model, table), strict=True)
        for found, expected in pairs:
            assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), check_exact=True)


NEW_PROCESS = """
import pickle, sys
from skrf_ts import load
model, (X, y, later) = load(sys.argv[1]), pickle.load(sys.stdin.buffer)
answers = [model.predict(X, 3), model.predict_interval(3, X), model.sample_paths(3, X, 5)]
answers.append(model.update(y, X).predict_interval(2, later))
assert "sktime" not in sys.modules
pickle.dump(answers, sys.stdout.buffer)
"""


def test_a_new_process_forecasts_alike_and_updates(models, path):
    model, step = copy.copy(models["forecaster"]), NUMBERS.step
    new, y, later = X[step.between(45, 47)], Y[step.between(45, 47)], X[step > 47]
    save(model, path)
    command = [sys.executable, "-c", NEW_PROCESS, path]
    found = pickle.loads(subprocess.check_output(command, input=pickle.dumps((new, y, later))))
    assert_series_equal(found[0], model.predict(new, 3), check_exact=True)
    expected = [model.predict_interval(3, new), model.sample_paths(3, new, 5)]
    expected.append(model.update(y, new).predict_interval(2, later))
    for left, right in zip(found[1:], expected, strict=True):
        assert_frame_equal(left, right, check_exact=True)


INDEXES = {
    "rows": pd.RangeIndex(40),
    "years": pd.Index(range(1980, 2020), name="year"),
    "periods": pd.period_range("2020Q1", periods=40, freq="Q-NOV"),
    "hours": pd.date_range("2024-03-29 08:00", periods=40, freq="h", tz="Europe/Berlin", unit="s"),
    "business": pd.date_range("2024-01-01", periods=40, freq="B"),
    "month ends": pd.date_range("2020-01-31", periods=40, freq="ME"),
    "business month ends": pd.date_range("2020-01-31", periods=40, freq="BME"),
    "holidays": pd.bdate_range("2024-01-01", periods=40, freq="C", holidays=["2024-02-27"]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("face", ["direct", "sktime"])
def test_every_clock(reopen, index, face):
    y = pd.Series(np.random.default_rng(0).normal(size=40).cumsum(), INDEXES[index])
    home = skrf_ts.sktime if face == "sktime" else skrf_ts
    model = home.RecursiveRFForecaster(n_estimators=3).fit(y[:37])
    again = reopen(model)
    assert_series_equal(again.predict(fh=3), model.predict(fh=3), check_exact=True)
    assert_series_equal(
        again.update(y[37:]).predict(fh=3), model.update(y[37:]).predict(fh=3), check_exact=True
    )


@pytest.mark.parametrize(
    "options",
    [
        {"pooling": "local", "past_covariates": ["price"]},
        {"baseline": skrf_ts.PolyBreakpointRegressor(), "random_state": np.random.RandomState(0)},
        {"baseline": None, "lags": np.array([1, 7]), "windows": [("std", 3)], "half_life": 9.5},
        {"estimator": make_pipeline(StandardScaler(), Ridge())},
    ],
    ids=["local", "trend", "plain", "linear"],
)
def test_forecaster_options_on_a_long_table(reopen, options):
    table = X.reset_index().astype({"shop": "category"})
    model = RecursiveRFForecaster(n_estimators=3, time_col="day", id_col="shop", **options)
    model.fit(table[TRAIN], Y[TRAIN].to_numpy())
    again = reopen(model)
    assert_array_equal(again.predict(table), model.predict(table))
    assert_frame_equal(*(m.predict_interval(5, table) for m in (again, model)), check_exact=True)


def test_sktime_face_with_several_columns_and_a_stored_horizon(reopen):
    y = Y.unstack("shop").asfreq("D")
    model = skrf_ts.sktime.RecursiveRFForecaster(n_estimators=3).fit(y[:45], fh=[1, 3])
    assert_frame_equal(reopen(model).update(y[45:]).predict(), model.update(y[45:]).predict())


def test_sktime_face_keeps_its_order_and_the_rows_of_its_updates(reopen):
    y = Y.loc[["south", "north"]].to_frame()
    step = np.arange(100) % 50
    model = skrf_ts.sktime.RecursiveRFForecaster(n_estimators=3).fit(y[step < 45])
    again = reopen(model.update(y[step == 45], update_params=False))
    assert again.predict(1).index.get_level_values("shop").tolist() == ["south", "north"]
    found, expected = (each.update(y[step > 45]).predict(2) for each in (again, model))
    assert_frame_equal(found, expected, check_exact=True)


def test_scikit_learns_composers(reopen):
    columns = ColumnTransformer(
        [
            ("code", OneHotEncoder(sparse_output=False), ["sky"]),
            ("scale", StandardScaler(), make_column_selector(dtype_include=np.number)),
        ],
        remainder="passthrough",
    )
    union = make_union(FunctionTransformer(np.square), "passthrough")
    logged = TransformedTargetRegressor(RFRegressor(3), func=np.log1p, inverse_func=np.expm1)
    model = make_pipeline(columns, union, logged).fit(X, Y)
    assert_array_equal(reopen(model).predict(X), model.predict(X))


SINGLE_STEPS = [
    name
    for module, names in registry._THEIRS
    for name in (f"sklearn.{name}" for name in names.split())
    if not module.startswith(("sktime", "sklearn.compose", "sklearn.pipeline"))
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning")
@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
@pytest.mark.parametrize("name", SINGLE_STEPS)
def test_every_listed_scikit_learn_class(reopen, name):
    table = NUMBERS.assign(square=NUMBERS.price**2)[::2]
    model = registry.record_named(name).cls().fit(table, (Y[::2] > 38) * 1)
    method = "predict" if hasattr(model, "predict") else "transform"
    found, expected = (getattr(m, method)(table) for m in (reopen(model), model))
    assert_array_equal(*(a.toarray() if hasattr(a, "toarray") else a for a in (found, expected)))


VALUES = [
    *(float("inf"), float("nan"), 2**70, b"\0", "<b>é</b>", Decimal("1.10"), range(2, 9, 3)),
    *({1: (2, [3]), ("a", 1): None}, {4}, slice(1, None), np.str_(""), np.float32(0.1), np.True_),
    *(dt.date(2024, 2, 29), dt.time(9, 30), dt.datetime(2024, 1, 1, 5), dt.timedelta(1, 2, 3)),
    *(pd.NA, pd.NaT, pd.Timedelta("1ns"), pd.Period("2024Q1"), pd.Interval(0, 1.5)),
    *(pd.Timestamp("2024-10-27 02:30+01:00"), pd.Timestamp("2024-01-01", tz="Asia/Tokyo")),
    *(pd.offsets.BusinessHour(start="08:00"), pd.DateOffset(months=2), pd.offsets.Week(weekday=2)),
    *(np.dtype("M8[s]"), np.datetime64("2024-01-01"), np.empty((0, 3)), np.array(["a", "bc"])),
    *(np.arange(6).reshape(2, 3).T, np.arange(9)[::2], np.array(7), np.array([(1, 2), None], "O")),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_values(reopen, value):
    again = reopen(DummyCoder(columns=value)).columns
    assert type(again) is type(value) and repr(again) == repr(value)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", None], name="text"),
        pd.Index(["a", 1, ("b", 2)]),
        pd.Index(["a", None], dtype="string"),
        pd.Index([1, None], dtype="Int64"),
        pd.Index([1.5, None], dtype="float64[pyarrow]"),
        pd.CategoricalIndex(["b", None, "a"], ["b", "a"], ordered=True),
        pd.interval_range(0, 3),
        pd.timedelta_range("1D", periods=3),
        pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-01-01", periods=2, tz="UTC"),
        pd.MultiIndex.from_product([[1, 2], pd.period_range("2024", periods=2, freq="Y")]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_indexes_and_columns(reopen, index):
    frame = index.to_frame()
    again = reopen(DummyCoder(columns=[index, frame])).columns
    assert_index_equal(again[0], index)
    assert_frame_equal(again[1], frame)


def test_shared_objects_are_stored_once(reopen, path):
    array = np.arange(10_000.0)
    first, second = reopen(DummyCoder(columns=[array, array])).columns
    assert first is second and path.stat().st_size < 1.1 * array.nbytes


def test_header(models, path):
    save(models["regressor"], str(path), name="Süd")
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("header.json"))
    assert (header["format_version"], header["name"]) == (3, "Süd")
    assert header["package_version"] == skrf_ts.__version__


def test_a_pickle_that_holds_the_calibrations_parts_keeps_them():
    model = RecursiveRFForecaster(n_estimators=2).fit(Y)._fitted.pools[0].model
    state = {**vars(model), "spread": model.spread, "links": model.links}
    del state["calibration"]
    again = object.__new__(type(model))
    again.__setstate__(state)
    assert again.spread is model.spread and again.links is model.links
    assert vars(again).keys() == vars(model).keys()
