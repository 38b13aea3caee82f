"""The baselines' kernels against slow twins."""

import numpy as np
import pytest

from skrf_ts._forecast.baselines import running_mean
from skrf_ts._forecast.committee import assemble, filter_series

pytestmark = pytest.mark.kernels
NOWHERE, NO_SHOCKS = np.empty(0, np.int64), np.empty((0, 0))


def one_step(committee, y):
    return filter_series(committee, y, np.array([0, len(y)]), NOWHERE, NO_SHOCKS)[0][0]


def ahead(committee, y, shocks):
    offsets, last = np.array([0, len(y)]), np.array([len(y) - 1])
    return filter_series(committee, y, offsets, last, np.array([shocks], float))[1][0]


def only(committee, *chosen):
    chosen = list(chosen)
    members = np.ascontiguousarray(committee.members[:, chosen])
    return committee._replace(members=members, view_of=committee.view_of[chosen])


def slow_member(y, alpha, beta, drift, damping, memory, horizon):
    """Holt's method with an autoregressive error: each step's forecast, then those beyond."""
    level, slope, excess, forecasts = y[0], 0.0, 0.0, [y[0]]
    for t in range(1, len(y)):
        trend = level + drift * slope
        forecasts.append(trend + memory * excess)
        moved = trend + max(alpha, 1 / (t + 1)) * (y[t] - trend)
        rise = moved - level if t >= 4 else y[t] - y[t - 1]
        slope += max(beta, 1 / t) * (rise - slope)
        level, excess = moved, y[t] - moved
    for _ in range(horizon):
        level, slope, excess = level + drift * slope, damping * slope, memory * excess
        forecasts.append(level + excess)
    return np.array(forecasts)


def series(n, seed=0):
    return 50 + np.cumsum(np.random.default_rng(seed).normal(0.3, 1, n))


def test_each_member_is_its_textbook_recursion():
    committee, y = assemble(()), series(20)
    for member in np.flatnonzero(committee.members[5] == 0):
        expected = slow_member(y, *committee.members[:5, member], horizon=4)
        np.testing.assert_allclose(one_step(only(committee, member), y), expected[:20])
        np.testing.assert_allclose(ahead(only(committee, member), y, [0] * 4), expected[20:])


def test_a_logged_member_smooths_the_logarithm():
    committee, y = assemble(()), series(20)
    member = np.flatnonzero((committee.members[5] == 1) & (committee.members[2] == 0))[1]
    expected = np.exp(slow_member(np.log(y), *committee.members[:5, member], horizon=0))
    np.testing.assert_allclose(one_step(only(committee, member), y), expected)


def test_the_vote_goes_to_the_member_that_has_been_right():
    committee = assemble(())
    alphas, plain = committee.members[0], ~committee.members[[2, 4, 5]].any(axis=0)
    slow, quick = (np.flatnonzero(plain & (alphas == alpha))[0] for alpha in (0.02, 1.0))
    noise, walk = np.random.default_rng(0).normal(50, 1, 200), series(200)
    for y, winner in ((noise, slow), (walk, quick)):
        expected = slow_member(y, *committee.members[:5, winner], horizon=0)
        np.testing.assert_allclose(
            one_step(only(committee, slow, quick), y)[-20:], expected[-20:], atol=0.1
        )


def test_a_seasonal_member_adds_the_mean_change_at_that_point_of_the_cycle():
    committee = assemble((4.0,))
    y = series(30) + np.resize([5, -3, 0, -2], 30)
    follower = (committee.members[0] == 1) & ~committee.members[[2, 4, 5]].any(axis=0)
    member = np.flatnonzero(follower & (committee.view_of == 1))[0]
    changes, expected = np.diff(y, prepend=np.nan), []
    for t in range(5, 30):
        means = [changes[1 + (t - 1 + k) % 4 : t : 4].mean() for k in range(4)]
        expected.append(y[t - 1] + means[0] - np.mean(means))
    np.testing.assert_allclose(one_step(only(committee, member), y)[5:], expected)


@pytest.mark.parametrize("seasons", [(), (4.0,), (3.0, 6.5)])
def test_no_value_depends_on_its_future(seasons):
    committee, y = assemble(seasons), series(20)
    y[[3, 4, 11]] = np.nan
    whole = one_step(committee, y)
    for cut in (5, 12, 19):
        np.testing.assert_array_equal(one_step(committee, y[:cut]), whole[:cut])
        np.testing.assert_allclose(ahead(committee, y[:cut], [0]), whole[cut])


def test_forecasts_from_many_origins_and_series_do_not_disturb_each_other():
    committee = assemble((4.0,))
    parts = [series(14), np.r_[0, 0, series(10, 1)], series(3, 2)]
    offsets, origins = np.array([0, 14, 26, 29]), np.array([6, 9, 13, 15, 25, 28])
    shocks = np.random.default_rng(0).normal(size=(6, 3))
    together = filter_series(committee, np.concatenate(parts), offsets, origins, shocks)[1]
    for origin, shock, forecast in zip(origins, shocks, together, strict=True):
        one = np.searchsorted(offsets, origin, "right") - 1
        alone = ahead(committee, parts[one][: origin - offsets[one] + 1], shock)
        np.testing.assert_array_equal(forecast, alone)


def test_running_mean():
    y, out = np.array([np.nan, 1, 3, np.nan, 8, 5, 7.0]), np.empty((2, 7))
    running_mean(y, np.array([0, 5, 7]), out)
    np.testing.assert_allclose(out[0], [np.nan, 1, 2, 2, 4, 5, 6])
    np.testing.assert_allclose(out[1], [0, 0, 1 / 2, 1 / 2, 5 / 3, 0, 1 / 2])


def test_pausing_within_a_series_changes_nothing(monkeypatch):
    committee, y = assemble((4.0,)), np.r_[np.nan, np.zeros(6), series(16)]
    whole = one_step(committee, y), ahead(committee, y, [1, 0])
    monkeypatch.setattr("skrf_ts._forecast.committee._STEPS_AT_ONCE", 5 * len(committee.view_of))
    np.testing.assert_array_equal(one_step(committee, y), whole[0])
    np.testing.assert_array_equal(ahead(committee, y, [1, 0]), whole[1])
