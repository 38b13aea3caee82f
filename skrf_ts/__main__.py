"""Show, on the Nile, why lagging before splitting is no score for a forecast."""

import numpy as np

from . import LagFeatures, RecursiveRFForecaster, RFRegressor
from .datasets import load_nile

LAGS, TRAINING_YEARS = 3, 70


def main() -> None:
    flow = load_nile()
    train, test = flow.iloc[:TRAINING_YEARS], flow.iloc[TRAINING_YEARS:]

    lagged = LagFeatures(lags=LAGS).fit_transform(flow.to_frame())
    forest = RFRegressor().fit(lagged.iloc[LAGS:TRAINING_YEARS], train.iloc[LAGS:])
    forecasts = {
        "(a) lag the whole series, then split": forest.predict(lagged.iloc[TRAINING_YEARS:]),
        "(b) true recursive forecast": RecursiveRFForecaster(LAGS).fit(train).predict(fh=len(test)),
        "(c) naive: repeat the last value": train.iloc[-1],
    }
    print(
        f"The Nile: train on {train.index[0]}-{train.index[-1]}, test on the next {len(test)} years"
    )
    for name, forecast in forecasts.items():
        errors = test - forecast
        print(
            f"  {name:<38} MAE {errors.abs().mean():6.1f}   RMSE {np.sqrt((errors**2).mean()):6.1f}"
        )
    print(
        f"\nIn (a) each test year is predicted from the real flows of the {LAGS} years before it,\n"
        f"so it is {len(test)} one-step forecasts. Nobody forecasting in {train.index[-1]} knew "
        f"those flows,\nso it is no score for a {len(test)}-year forecast, whichever number is "
        "lower.\n"
    )
    print("The next ten years:")
    print(RecursiveRFForecaster(LAGS).fit(flow).predict(fh=10).round(1).to_string())


if __name__ == "__main__":
    main()
