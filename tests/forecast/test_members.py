"""The parts of the direct forest and of its distribution, against slow twins."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtri
from sklearn.linear_model import QuantileRegressor

from skrf_ts import RecursiveRFForecaster, RFRegressor
from skrf_ts._forecast.combination import expected_weight, fit_weights
from skrf_ts._forecast.distribution.forecast import Forecast
from skrf_ts._forecast.distribution.leaves import LEVELS, tabulate
from skrf_ts._forecast.effects.regression import relevance_ridge, select_columns
from skrf_ts._forecast.members.anchor import blend, fit_anchor
from skrf_ts._forecast.members.boosting import fit_stages
from skrf_ts._forecast.members.candidates import Lookback
from skrf_ts._forecast.panel import Panel, Rows, Trace
from skrf_ts._forecast.smoothers import run
from skrf_ts._forest.predict import predict_trees
from skrf_ts._time.clock import Clock
from skrf_ts._time.timeline import Timeline
from tests.forecast.models import daily, noise, stacked


def row_of(lookback, y, origin, step, settled, forecast=0.0, trend=0.0):
    offsets = np.array([0, len(y)])
    timeline = Timeline(Clock(), None, None, offsets[:1], offsets, np.ones(len(y), bool))
    tracks = np.zeros((run.TRACKS, len(y)))
    tracks[[run.CLEANED, run.FILLED]] = y
    tracks[run.STEPS_SETTLED] = np.arange(len(y)) + 1
    tracks[run.STEPS_SETTLED, origin] = settled or origin + 1
    rows = Rows.of(timeline, *np.array([[0], [origin], [step]]))
    trace = Trace(Panel(timeline, y[None]), tracks)
    return lookback.candidates(trace, rows, *np.array([[forecast], [trend], [9.0]]))


def candidates_of(lookback, y, origin, step, settled=None):
    """Give one row's candidates by name, in the units of y, for a forecast of zero."""
    found = row_of(lookback, y, origin, step, settled)
    values = found.deviations[0] * found.scale[0]
    return dict(zip(lookback.names(), values, strict=True)), found.shift[0]


@pytest.mark.kernels
@pytest.mark.parametrize("step", [1, 4, 6, 13])
@pytest.mark.parametrize("settled", [None, 30])
def test_candidates_are_plain_statistics_of_the_past_since_the_last_shift(step, settled):
    y = noise(200)
    found, _ = candidates_of(Lookback.of((4.0, 12.0), 0), y, 150, step, settled)
    past = y[:151][-(settled or 151) :]
    expected = {"vs_last": past[-1]} | {
        f"vs_mean{n}": past[-n:].mean() for n in (4, 12, 28, 56, 112, 224)
    }
    for period, depth in ((4, 14), (12, 8)):
        phase = past[::-1][-step % period :: period][:depth]
        expected |= {
            f"vs_cycle{period}_last": phase[0],
            f"vs_cycle{period}_mean3": phase[:3].mean(),
            f"vs_cycle{period}_median": np.median(phase[:7]),
            f"vs_cycle{period}_mean": phase.mean(),
            f"vs_cycle{period}_low": phase[:7].min(),
            f"vs_cycle{period}_high": phase[:7].max(),
            f"vs_anomaly{period}_last": past[-1] - past[::-1][period::period][:4].mean(),
        }
    latest = len(past) - 1 - -step % 4
    expected |= {
        "vs_change_step": past[-1] - past[-2],
        "vs_change_cycle": past[-1] - past[-5],
        "vs_change_phase": past[latest] - past[latest - 4],
        "vs_neighbours": past.take([latest - 1, latest + 1], mode="clip").mean() - past[latest],
        "vs_echo_last": np.cos(np.pi * step / 2) * expected["vs_anomaly4_last"],
    }
    assert_allclose([found[name] for name in expected], list(expected.values()), atol=1e-4)


def slow_patterns(past, periods, step, forecast, trend):
    cycle = periods[0]
    patterns = []
    for size in (2 * cycle, 7 * cycle, 28 * cycle):
        earlier = past[-2 * size : -size]
        change = past[-size:].mean() - earlier.mean() if len(earlier) else 0
        patterns.append(min(step / size, 1.5) * change)
    for cycles, centre in ((1, trend), (4, forecast), (28, forecast)):
        window = past[::-1][: cycles * cycle]
        count = min(len(window), 25)
        values = np.sort(window[np.arange(count) * len(window) // count]) - centre
        trimmed = count // 10 * (cycles == 28)
        patterns += [values[trimmed], np.median(values), values[-1 - trimmed]]
    patterns.append(trend - past[-cycle:].mean())
    for period in periods:
        targets = np.arange(len(past) - 1 + step, -1, -period)
        targets = targets[targets < len(past)]
        for size in (1, cycle):
            ends = [at - step + 1 for at in targets if at - step + 1 >= size][:7]
            moves = [past[end - 1 + step] - past[end - size : end].mean() for end in ends]
            moved = np.array(moves) + past[-size:].mean() - forecast
            patterns += [moved[0], np.median(moved)] if moves else [0, 0]
        ends = {at: min(at + period // 2 + 1, len(past)) for at in targets}
        shapes = [
            past[at] - past[end - period : end].mean() - (forecast - trend)
            for at, end in ends.items()
            if end >= period
        ]
        patterns += [np.mean(shapes[:28]), np.median(shapes[:7])] if shapes else [0, 0]
    return patterns


@pytest.mark.kernels
@pytest.mark.parametrize("step", [1, 4, 6, 13])
@pytest.mark.parametrize("settled", [None, 30, 5, 1])
def test_patterns_are_plain_statistics_of_the_past_since_the_last_shift(step, settled):
    y = noise(200) + 3
    found = row_of(Lookback.of((4.0, 12.0), 0), y, 150, step, settled, forecast=2.5, trend=3.25)
    expected = slow_patterns(y[:151][-(settled or 151) :], (4, 12), step, 2.5, 3.25)
    assert_allclose(found.patterns[0] * found.scale[0], expected, atol=1e-4)


@pytest.mark.kernels
@pytest.mark.parametrize("years", [1, 2, 3, 5])
def test_the_years_change_is_the_one_that_they_agree_on(years):
    y = noise(364 * years + 100).cumsum() / 10
    origin = len(y) - 1
    found, _ = candidates_of(Lookback.of((7.0,), 364), y, origin, 20)
    starts = origin - 364 * np.arange(1, years + 1)
    changes = sorted(y[at + 17 : at + 24].mean() - y[at - 6 : at + 1].mean() for at in starts)
    agreed = np.mean(changes[1:4]) if years == 5 else np.median(changes + [0] * (years == 2))
    assert found["vs_year_change"] == pytest.approx(agreed, abs=1e-4)


@pytest.mark.kernels
def test_only_years_that_agree_move_the_baseline():
    lookback = Lookback.of((7.0,), 364)
    cycle = np.sin(np.arange(700) * 2 * np.pi / 364)
    assert candidates_of(lookback, cycle, 660, 30)[1] == pytest.approx(cycle[690], abs=0.07)
    assert candidates_of(lookback, noise(700), 660, 30)[1] == 0


def test_the_anchor_is_a_median_regression_given_ample_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X @ [0.5, -0.3, 0] + rng.standard_t(2, 2000) / 2
    steps = np.ones(2000, np.int64)
    expected = QuantileRegressor(alpha=0, fit_intercept=False).fit(X, y).coef_
    assert_allclose(fit_anchor(X, y, steps, np.ones(2000), 1)[1], expected, atol=0.03)
    assert_allclose(fit_anchor(X, y, steps, np.full(2000, 1e-5), 1)[1], 0, atol=0.01)


@pytest.mark.kernels
def test_the_blend_gives_each_row_the_coefficients_of_its_step():
    X = noise(60).reshape(10, 6)
    anchor = noise(24, 1).reshape(4, 6)
    steps = np.arange(10) % 3 + 1
    expected = (X * anchor[steps]).sum(axis=1)
    assert_allclose(blend(anchor, np.hsplit(X, [2, 2, 3]), steps), expected, atol=1e-5)


@pytest.mark.kernels
def test_quantiles_join_the_knots_on_the_normal_scale_and_bend_out_beyond_them():
    knots = np.sort(10 * noise(42).reshape(3, 2, 7))
    floors = np.array([-np.inf, 0, 0])
    forecast = Forecast(knots[..., 3], knots, floors, np.array([False, False, True]))
    levels = [*LEVELS, 0.05, 0.45, 0.8]
    lines = [[np.interp(ndtri(levels), ndtri(LEVELS), step) for step in own] for own in knots]
    expected = np.maximum(lines, floors[:, None, None])
    expected[2] = expected[2].round()
    assert_allclose(forecast.quantiles(levels), expected, atol=1e-12)
    slopes = (knots[0, :, -1] - knots[0, :, -2]) / (ndtri(0.975) - ndtri(0.9))
    far = forecast.at_scores(np.full((3, 2, 1), ndtri(0.975) + 1))[0, :, 0]
    assert_allclose(far, knots[0, :, -1] + 1.35 * slopes)


def test_rounding_makes_no_quantiles_cross_where_knots_are_equal():
    knots = np.sort(noise(7000).reshape(1000, 1, 7))
    knots[..., 1:-1] = knots[..., 3:4]
    forecast = Forecast(knots[..., 3], knots, np.full(1000, -np.inf), np.zeros(1000, bool))
    assert (np.diff(forecast.quantiles([0.01, 0.1, 0.2, 0.9, 0.9 + 1e-16, 0.99])) >= 0).all()


@pytest.mark.kernels
def test_a_window_holds_the_steps_that_the_panel_has_and_blanks_for_the_rest():
    seen = np.arange(9) != 1
    timeline = Timeline(Clock(), None, None, np.array([10, 0, 5]), np.array([0, 4, 6, 9]), seen)
    panel = Panel(timeline, np.arange(18.0).reshape(2, 9))
    window = panel.window(np.array([2, 0, 1]), np.array([6, 9, 7]), np.array([8, 11, 7]))
    first = np.array([7, 8, np.nan, np.nan, 0, 1, np.nan])
    assert_allclose(window.values, [first, first + 9])
    assert window.timeline.seen.tolist() == [True, True, False, False, True, False, False]


def test_stages_fit_what_one_forest_leaves():
    X = noise(6000).reshape(2000, 3)
    y = X.sum(axis=1) / 2
    settings = RFRegressor(30, min_samples_leaf=40, max_features=1)
    forest, fitted = fit_stages(settings, X, y, None)
    assert_allclose(fitted, forest.predict(X), atol=1e-12)
    staged = np.abs(forest.predict(X) - y).mean()
    assert staged < 0.7 * np.abs(settings.fit(X, y).predict(X) - y).mean()


@pytest.mark.kernels
def test_a_rows_quantiles_are_the_mean_of_its_leaves():
    X = noise(600).reshape(300, 2)
    y = noise(300, 1) * np.exp(X[:, 0])
    weights = np.exp(noise(300, 2))
    forest = RFRegressor(4, min_samples_leaf=20).fit(X, np.abs(y))
    leaves = forest.apply(X)
    places = leaves + forest.trees_.roots
    found = predict_trees(tabulate(forest.trees_, places, y, 2 * y, weights), X[:5])
    for row, values in enumerate(found):
        groups = (leaves == leaves[row]).T
        quantiles = [np.quantile(y[group], LEVELS, method="weibull") for group in groups]
        means = [np.average(2 * y[group], weights=weights[group]) for group in groups]
        assert_allclose(values, [*np.mean(quantiles, axis=0), np.mean(means)])


@pytest.mark.parametrize(("useful", "expected"), [(0, [1, 0]), (1, [0, 1]), (None, [0, 0])])
def test_ample_evidence_gives_the_weight_to_the_member_that_is_right(useful, expected):
    gains = noise(40_000).reshape(2, -1)
    misses = noise(20_000, 1) + (0 if useful is None else gains[useful])
    steps = np.ones(20_000, np.int64)
    weights = fit_weights(misses, gains, steps, np.ones(20_000), np.array([0.5]), 1)
    assert_allclose(weights[1], expected, atol=0.06)


def test_the_direct_forest_is_expected_to_need_long_series():
    ample = np.array([1e4])
    assert expected_weight(ample, np.full(500, 20)) < 0.4
    assert expected_weight(ample, np.array([100])) < 0.1
    assert expected_weight(ample, np.array([5000])) > 1


def test_selection_finds_the_columns_that_matter_and_no_slow_impostor():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60))
    X[:, 30:] = X[:, 30:].cumsum(axis=0) / 10
    y = X[:, 3] - 0.5 * X[:, 7] + rng.normal(size=400).cumsum() / 10
    X -= X.mean(axis=0)
    assert sorted(select_columns(X, y - y.mean())) == [3, 7]
    assert_allclose(relevance_ridge(X[:, :8], y - y.mean())[[0, 3, 7]], [0, 1, -0.5], atol=0.1)


def test_each_series_gets_its_own_strength_of_an_effect():
    promo = daily(noise(302) > 0.5)
    promo.iloc[300:] = [1, 0]
    lifts = {"a": 10, "b": 40, "c": 0}
    y = stacked(**{n: 100 + lift * promo + noise(302, lift) for n, lift in lifts.items()})
    X = pd.DataFrame({"promo": stacked(**dict.fromkeys(lifts, promo))})
    is_past = np.tile(np.arange(302) < 300, 3)
    forecast = RecursiveRFForecaster().fit(X[is_past], y[is_past]).predict(X[~is_past])
    assert_allclose(forecast, [110, 100, 140, 100, 100, 100], atol=2)


def test_the_recursion_gives_many_series_what_it_gives_a_few():
    """Many are swept step by step, and a few walked through all steps by one kernel."""
    rng = np.random.default_rng(0)
    values = np.zeros((220, 40))
    for step in range(1, 40):
        values[:, step] = np.where(values[:, step - 1] > 0, -2, 2) + rng.normal(size=220)
    index = pd.MultiIndex.from_product([range(220), pd.date_range("2024-01-01", periods=40)])
    model = RecursiveRFForecaster(n_estimators=20).fit(pd.Series(values.ravel(), index))
    assert model.summary()["weights at step 1"]["recursive"] > 0
    few = model.make_future(4)[:12]
    assert_allclose(model.predict(fh=4, X=few), model.predict(fh=4)[:12])
