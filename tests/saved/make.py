"""Write one small saved file of each estimator, with its predictions.

Run ``python -m tests.saved.make`` once for each new format version. The files of a released
format are never written again: they prove that later releases still open them.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skrf_ts
from skrf_ts._persistence.archive import FORMAT_VERSION

HERE = Path(__file__).parent


def _table():
    """Two shops' sales, from arithmetic alone, so that no library's generator can change them."""
    days = pd.date_range("2024-03-01", periods=50, tz="Europe/Berlin")
    index = pd.MultiIndex.from_product([["north", "south"], days], names=["shop", "day"])
    i = np.arange(100)
    sky = np.array(["fog", "rain", "sun"])[i * i % 7 % 3]
    X = pd.DataFrame({"price": 2 + i * 37 % 17 / 8, "sky": sky}, index)
    y = 40 + i % 7 + 9.0 * (i % 50 > 20) - 3 * X.price + i * 53 % 29 / 10
    return X, y.rename("sales"), i % 50 < 45


X, Y, TRAIN = _table()
NUMBERS = X[["price"]].assign(step=np.arange(100) % 50)


def fitted_models():
    X_old, y_old = X[TRAIN], Y[TRAIN]
    scaler = StandardScaler().set_output(transform="pandas")
    linear = skrf_ts.RecursiveRFForecaster(2, estimator=Ridge(), baseline=Ridge())
    return {
        "forecaster": skrf_ts.RecursiveRFForecaster(n_estimators=4).fit(X_old, y_old),
        "sktime": skrf_ts.sktime.RecursiveRFForecaster(n_estimators=4).fit(y_old.to_frame(), X_old),
        "pipeline": make_pipeline(skrf_ts.DummyCoder(), scaler, linear).fit(X_old, y_old),
        "regressor": skrf_ts.RFRegressor(4).fit(NUMBERS[TRAIN], y_old),
        "classifier": skrf_ts.RFClassifier(4).fit(NUMBERS[TRAIN], X_old.sky),
        "breakpoints": skrf_ts.PolyBreakpointRegressor(x_col="step").fit(NUMBERS[TRAIN], y_old),
        "lags": skrf_ts.LagFeatures(2, windows=[3]).fit(NUMBERS[TRAIN]),
        "dummies": skrf_ts.DummyCoder().fit(X_old),
        "splitter": skrf_ts.TimeSeriesWalkForward(2, test_size="5D", gap=1),
    }


def predictions(name, model):
    """Give a model's answers as one flat list of numbers."""
    new, numbers = X[~TRAIN], NUMBERS[~TRAIN]
    answers = {
        "forecaster": lambda: [model.predict(new), model.predict_interval(5, new)],
        "sktime": lambda: [model.predict(5, new), model.predict_interval(5, new)],
        "pipeline": lambda: [model.predict(new)],
        "regressor": lambda: [model.predict(numbers)],
        "classifier": lambda: [model.predict_proba(numbers)],
        "breakpoints": lambda: [model.predict_interval(numbers), model.breakpoint_intervals_],
        "lags": lambda: [model.transform(numbers)],
        "dummies": lambda: [model.transform(new)],
        "splitter": lambda: [rows for fold in model.split(X) for rows in fold],
    }[name]()
    return np.concatenate([np.asarray(answer, float).ravel() for answer in answers]).tolist()


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, model in fitted_models().items():
        skrf_ts.save(model, folder / f"{name}.skrf", name=name)
        (folder / f"{name}.json").write_text(json.dumps(predictions(name, model)) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]) if sys.argv[1:] else HERE / f"format_{FORMAT_VERSION}")
