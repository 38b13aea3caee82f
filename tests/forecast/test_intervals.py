"""Intervals cover, widen as the process does, and follow each series' scale."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.neighbors import KNeighborsRegressor

from skrf_ts import RecursiveRFForecaster, load, save
from tests.forecast import models

PROCESSES = {
    "noise": lambda noise: noise,
    "random walk": lambda noise: noise.cumsum(axis=1),
    "season and trend": lambda noise: noise + 0.1 * np.arange(112) + 5 * (np.arange(112) % 4),
}


def panel(values):
    return pd.DataFrame(values).rename_axis(index="id", columns="step").stack()


def draw(process, count=200):
    return PROCESSES[process](np.random.default_rng(1).normal(size=(count, 112)))


def fitted(values):
    return RecursiveRFForecaster(n_estimators=20).fit(panel(values))


@pytest.mark.parametrize("process", PROCESSES)
def test_intervals_cover_on_series_of_very_different_sizes(process):
    y = draw(process) * np.logspace(-3, 6, 200)[:, None]
    bounds = fitted(y[:, :100]).predict_interval(fh=12, coverage=[0.8, 0.95])
    actual = y[:, 100:].ravel()
    for coverage, low, high in ((0.8, 0.74, 0.86), (0.95, 0.92, 0.985)):
        inside = (bounds[coverage, "lower"] <= actual) & (actual <= bounds[coverage, "upper"])
        assert low < inside.mean() < high


@pytest.mark.parametrize(("process", "growth"), [("noise", 1), ("random walk", 3)])
def test_widths_grow_as_the_process_does(process, growth):
    bounds = fitted(draw(process, 50)).predict_interval(fh=9)
    widths = np.diff(bounds.to_numpy()).reshape(50, 9).mean(axis=0)
    assert widths[-1] / widths[0] == pytest.approx(growth, rel=0.2)


def test_one_short_series_of_noise():
    bounds = [
        RecursiveRFForecaster().fit(y[:80]).predict_interval(fh=3).mean() for y in draw("noise", 15)
    ]
    np.testing.assert_allclose(np.mean(bounds, axis=0), [-1.3, 1.3], atol=0.15)


def test_quantiles_never_cross_and_the_mean_lies_above_a_skewed_median():
    model = fitted(np.exp(draw("noise", 5)))
    quantiles = model.predict_quantiles(fh=12, alpha=[0.01, 0.3, 0.5, 0.51, 0.99])
    assert (np.diff(quantiles.to_numpy()) >= 0).all()
    assert quantiles.to_numpy().min() >= 0
    assert (quantiles[0.5] < model.predict(fh=12)).all()


def test_paths_repeat_agree_with_the_quantiles_and_persist():
    y = draw("random walk", 3)
    paths, again = (fitted(y).sample_paths(fh=8, n_paths=4000) for _ in range(2))
    pd.testing.assert_frame_equal(paths, again)
    upper = fitted(y).predict_quantiles(fh=8, alpha=0.9).to_numpy()
    np.testing.assert_allclose((paths.to_numpy() <= upper).mean(axis=1), 0.9, atol=0.02)
    assert np.corrcoef(paths.iloc[6], paths.iloc[7])[0, 1] > 0.8


def test_a_series_of_two_points_borrows_its_width_from_the_others():
    y = pd.concat(
        [panel(100 + 5 * draw("noise", 5)), panel([[1000.0, 1000.0]]).rename({0: 9}, level=0)]
    )
    bounds = RecursiveRFForecaster().fit(y).predict_interval(fh=1).loc[9]
    assert 10 < np.diff(bounds.to_numpy()).item() < 500


def test_a_given_baseline_is_validated_once_and_only_for_intervals():
    y = models.daily(models.noise(100))
    model = models.plain(estimator=models.Recorder()).fit(y)
    fitted = models.Recorder.shown
    model.predict(fh=3)
    assert models.Recorder.shown is fitted
    model.predict_interval(fh=3)
    validated = models.Recorder.shown
    assert len(validated["y"]) < len(fitted["y"])
    model.sample_paths(fh=3)
    assert models.Recorder.shown is validated


def test_intervals_are_calibrated_on_the_fitted_rows_whenever_they_are_first_asked_for():
    y = models.daily(models.noise(130) * np.repeat([1, 9], [100, 30]))
    early, late = (models.plain().fit(y[:100]) for _ in range(2))
    early.predict_interval(fh=3)
    assert_frame_equal(*(model.update(y[100:]).predict_interval(fh=3) for model in (early, late)))


def test_copies_and_threads_share_a_calibration_that_has_no_seed(tmp_path):
    y = models.daily(models.noise(100))
    pickled, saved, shared = (models.plain(random_state=None).fit(y) for _ in range(3))
    copy = pickle.loads(pickle.dumps(pickled))
    assert_frame_equal(copy.predict_interval(3), pickled.predict_interval(3))
    save(saved, tmp_path / "model")
    assert_frame_equal(load(tmp_path / "model").predict_interval(3), saved.predict_interval(3))
    with ThreadPoolExecutor(2) as pool:
        assert_frame_equal(*pool.map(shared.predict_interval, [3, 3]))


def test_a_young_series_borrows_no_wild_width_from_intermittent_ones():
    values = {"a": [0, 2, 0, 0, 0], "b": [1, 1], "c": [1, 2, 0, 0, 1]}
    years = pd.date_range("2001", periods=5, freq="YS")
    y = pd.concat({name: pd.Series(own, years[: len(own)], float) for name, own in values.items()})
    assert RecursiveRFForecaster().fit(y).predict_interval(fh=1).max(axis=None) < 10


def test_an_estimator_that_needs_all_the_rows_still_gets_intervals():
    y = models.daily(models.noise(22))
    model = models.plain(estimator=KNeighborsRegressor(20)).fit(y)
    bounds = model.predict_interval(fh=3)[0.8]
    assert model.predict(fh=3).between(bounds.lower, bounds.upper, "neither").all()
