"""Strategies, horizons and the kind of point forecast."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from tests.forecast.models import Recorder, daily, noise, plain, small, stacked

BASELINES = {"auto": "auto", "none": None, "line": LinearRegression()}


@pytest.mark.parametrize("baseline", BASELINES.values(), ids=BASELINES)
@pytest.mark.parametrize(
    "options",
    [{"strategy": "recursive"}, {"strategy": "direct"}, {"strategy": "direct", "max_horizon": 4}],
    ids=str,
)
def test_each_strategy_forecasts_the_weekend(baseline, options):
    truth = daily(100 + 20 * (np.arange(330) % 7 >= 5))
    model = small(baseline=baseline, **options).fit(truth[:300] + noise(300))
    forecast = model.predict(fh=30)
    assert (forecast - truth[300:]).abs().mean() < 2
    assert_allclose(model.predict(fh=3), forecast[:3])
    facts = model.summary()
    assert facts["strategy"] == options["strategy"]
    assert facts["weights at step 1"][options["strategy"]] == 1


@pytest.mark.parametrize("name", ["none", "line"])
def test_with_a_given_baseline_auto_is_recursive_and_the_point_is_its_own(name):
    y = daily(np.exp(noise(60)))
    expected = small(baseline=BASELINES[name], strategy="recursive").fit(y).predict(fh=5)
    assert_array_equal(
        small(baseline=BASELINES[name], point="median").fit(y).predict(fh=5), expected
    )


def test_the_direct_forest_is_told_the_step_up_to_max_horizon():
    plain(1, strategy="direct", max_horizon=3, estimator=Recorder()).fit(np.arange(50.0))
    last, step = Recorder.shown["X"].T
    assert set(step) == {1, 2, 3}
    assert_array_equal(Recorder.shown["y"], last + step)


def test_past_max_horizon_it_goes_on_from_its_own_forecasts():
    model = plain(1, strategy="direct", max_horizon=3, estimator=LinearRegression())
    assert_allclose(model.fit(np.arange(50.0)).predict(fh=10), np.arange(50, 60))
    assert model.summary()["max_horizon"] == 3


def test_the_median_is_the_middle_quantile_and_below_a_skewed_mean():
    y = stacked(**{f"s{n}": daily(10 * np.exp(noise(200, n))) for n in range(10)})
    model = small(point="median").fit(y)
    median = model.predict(fh=5)
    assert_allclose(median, model.predict_quantiles(5, alpha=0.5)[0.5], rtol=1e-6)
    assert (median < small().fit(y).predict(fh=5)).all()


@pytest.mark.parametrize(
    ("end", "fh", "count"),
    [
        ("2024-03-30 23:00", "1D", 23),
        ("2024-10-26 23:00", "1D", 25),
        ("2024-10-26 23:00", pd.Timedelta(days=1), 25),
        ("2024-10-26 23:00", "24h", 24),
        ("2024-06-01 23:00", "1D", 24),
    ],
)
def test_a_duration_follows_the_clock(end, fh, count):
    hours = pd.date_range(end=end, periods=72, freq="h", tz="Europe/Berlin")
    model = small().fit(pd.Series(50 + noise(72), hours))
    expected = model.predict(fh=count)
    assert model.predict(fh=fh).equals(expected)
    assert model.predict(fh).equals(expected)
    assert_allclose(model.predict(fh=fh, cumulative=True), expected.cumsum())
    for frame in (model.predict_interval(fh), model.explain(fh), model.make_future(fh)):
        assert frame.index.equals(expected.index)


def test_a_duration_counts_from_each_series_own_end():
    model = small().fit(stacked(a=daily(noise(31)), b=daily(noise(60))))
    for forecast in (model.predict(fh="1MS"), model.predict(fh="1MS", cumulative=True)):
        assert forecast.groupby("shop").size().to_dict() == {"a": 29, "b": 31}


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"strategy": "both"}, ValueError),
        ({"point": "mode"}, ValueError),
        ({"max_horizon": 0}, ValueError),
        ({"max_horizon": "7D"}, TypeError),
    ],
)
def test_bad_parameters(options, error):
    with pytest.raises(error, match=next(iter(options))):
        small(**options).fit(daily(noise(30)))


@pytest.mark.parametrize("strategy", ["auto", "direct"])
def test_a_series_of_only_zeros_stays_at_zero_past_the_direct_forests_horizon(strategy):
    walks = {f"s{seed}": daily(50 + noise(300, seed).cumsum()) for seed in range(4)}
    y = stacked(unsold=daily(np.zeros(300)), **walks)
    model = small(strategy=strategy, max_horizon=3).fit(y)
    assert model.summary()["weights at max_horizon"]["direct"] > 0
    assert (model.predict(fh=8).loc["unsold"] == 0).all()
    assert (model.predict_interval(fh=8).loc["unsold"] == 0).all(axis=None)
    assert model.predict(fh=8, by=[]).notna().all()
