"""Totals over series and over steps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_index_equal, assert_series_equal

from tests.forecast.models import daily, noise, small, split, stacked
from tests.workflows.data import PLAIN, shops

REGIONS = {"a": "north", "b": "south", "c": "north", "d": "east"}
CALLS = ["predict", "predict_interval", "predict_quantiles", "sample_paths"]


def with_region(X):
    return X.assign(region=X.index.get_level_values("shop").map(REGIONS))


def width(bounds):
    return bounds[0.8].upper - bounds[0.8].lower


def panel_of(values):
    return stacked(**{f"s{number:02}": daily(own) for number, own in enumerate(values)})


@pytest.fixture(
    scope="module",
    params=[{}, {"pooling": "local"}, {**PLAIN, "lags": 7}],
    ids=["defaults", "local", "plain"],
)
def chain(request):
    X, y, later, _ = split(*shops(starts=(0, 9, 20, 3)), days=6)
    y.iloc[-2:] = np.nan  # The last shop has yet to report.
    return small(**request.param).fit(with_region(X), y), later


def test_means_add_up(chain):
    model, later = chain
    each = model.predict(later, 6)
    by_region = with_region(each.to_frame()).groupby(["region", "day"]).sales.sum()
    assert_series_equal(model.predict(later, 6, by=["region"]), by_region, rtol=1e-12)
    assert_series_equal(model.predict(later, 6, by="region"), by_region, rtol=1e-12)
    assert_series_equal(model.predict(later, 6, by=["shop"]), each, rtol=1e-12)
    total = model.predict(later, 6, by=[])
    assert_series_equal(total, each.groupby("day").sum(), rtol=1e-12, check_freq=False)
    running = model.predict(later, 6, cumulative=True)
    assert_series_equal(running, each.groupby("shop").cumsum(), rtol=1e-12)
    both = model.predict(later, [2, 6], by=[], cumulative=True)
    assert_series_equal(both, total.cumsum().iloc[[1, 5]], rtol=1e-12, check_freq=False)


@pytest.mark.parametrize("by", [None, [], ["region"], ["region", "shop"]])
@pytest.mark.parametrize("cumulative", [False, True])
def test_the_four_calls_agree(chain, by, cumulative):
    model, later = chain
    asked = {"fh": [1, 6], "X": later, "by": by, "cumulative": cumulative}
    means = model.predict(**asked)
    bounds = model.predict_interval(**asked)
    quantiles = model.predict_quantiles(alpha=[0.1, 0.9], **asked)
    paths = model.sample_paths(n_paths=1000, **asked)
    for result in (bounds, quantiles, paths):
        assert_index_equal(result.index, means.index)
    assert_allclose(bounds, quantiles)
    assert ((quantiles[0.1] < means) & (means < quantiles[0.9])).all()
    inside = paths.ge(quantiles[0.1], axis=0) & paths.le(quantiles[0.9], axis=0)
    assert_allclose(inside.mean(axis=1), 0.8, atol=0.06)


@pytest.mark.parametrize("by", [None, [], ["region"]])
def test_chunks_and_blocks_leave_no_seam(chain, by, monkeypatch):
    model, later = chain
    asked = {"fh": 6, "X": later, "by": by, "cumulative": True}
    means = model.predict(**asked)
    widths = width(model.predict_interval(**asked))
    monkeypatch.setattr("skrf_ts._forecast.fitted._CHUNK_CELLS", 1)
    monkeypatch.setattr("skrf_ts._forecast.totals._BLOCK_CELLS", 1)
    assert_series_equal(model.predict(**asked), means, rtol=1e-12)
    assert_allclose(width(model.predict_interval(**asked)), widths, rtol=0.15)


def test_threads_change_no_answer(monkeypatch):
    y = panel_of(50 + noise(30 * 200).reshape(30, 200).cumsum(axis=1))
    monkeypatch.setattr("skrf_ts._forecast.fitted._CHUNK_CELLS", 3_000)
    monkeypatch.setattr("skrf_ts._forecast.members.candidates._PIECE_ROWS", 500)
    one, two = (small(n_jobs=n_jobs).fit(y) for n_jobs in (1, 2))
    for call, options in [
        ("predict", {}),
        ("explain", {}),
        ("sample_paths", {"n_paths": 5}),
        ("predict_interval", {"by": []}),
    ]:
        assert_array_equal(*(getattr(model, call)(fh=6, **options) for model in (one, two)))


@pytest.mark.parametrize("pooling", ["global", "local"])
def test_a_shared_walk_widens_the_total_and_own_noise_does_not(pooling):
    own = noise(50 * 200, 1).reshape(50, 200)
    for values, least, most in [(noise(200).cumsum() + 0.1 * own, 40, 55), (own, 5, 11)]:
        model = small(pooling=pooling).fit(panel_of(100 + values))
        one = width(model.predict_interval(7)).groupby("day").mean()
        ratios = width(model.predict_interval(7, by=[])) / one
        assert ratios.between(least, most).all(), ratios


def test_a_new_local_series_is_linked_to_the_others():
    y = panel_of(100 + noise(200).cumsum() + 0.1 * noise(6 * 200, 1).reshape(6, 200))
    model = small(pooling="local").fit(y[:600]).update(y[600:])
    ratio = width(model.predict_interval(1, by=[])).item() / width(model.predict_interval(1)).mean()
    assert ratio == pytest.approx(6, rel=0.15)


def test_a_lead_time_sum_widens_as_its_errors_are_related():
    steps = noise(20 * 300).reshape(20, 300)
    # The sum of 9 steps has 3 times the error of one for noise, and √285 times for a walk.
    for values, expected in [(steps, 3), (steps.cumsum(axis=1), 285**0.5)]:
        model = small().fit(panel_of(100 + values))
        summed = width(model.predict_interval([9], cumulative=True)).mean()
        assert summed / width(model.predict_interval(1)).mean() == pytest.approx(expected, rel=0.3)


def test_each_total_of_counts_is_whole():
    counts = np.random.default_rng(0).poisson(2, (3, 80))
    y = panel_of([100 + noise(80), *counts])
    X = pd.DataFrame({"unit": ["kg"] * 80 + ["piece"] * 240}, y.index)
    model = small().fit(X, y)
    for result in (model.predict_quantiles(3, by="unit"), model.sample_paths(3, by="unit")):
        assert (result.loc["piece"] % 1 == 0).all(axis=None)
        assert (result.loc["piece"] >= 0).all(axis=None)
        assert (result.loc["kg"] % 1 != 0).all(axis=None)


def test_the_median_of_a_total_is_no_sum_of_medians():
    model = small(point="median").fit(panel_of(np.random.default_rng(0).poisson(0.2, (50, 200))))
    assert (model.predict(fh=1) == 0).mean() > 0.9
    assert_allclose(model.predict(fh=1, by=[]), 10, atol=3)


def test_one_series_and_several_id_columns():
    y = daily(50 + noise(40))
    model = small().fit(y)
    assert_series_equal(model.predict(fh=3, by=[], cumulative=True), model.predict(fh=3).cumsum())
    keyed = pd.concat({(2, "x"): y, (1, "y"): 2 * y, (1, "x"): 3 * y}, names=["store", "item"])
    model = small().fit(keyed)
    expected = model.predict(fh=2).groupby(["item", "day"]).sum()
    assert_series_equal(model.predict(fh=2, by=["item"]), expected)


def test_a_blank_group_is_kept():
    y = panel_of(50 + noise(120).reshape(3, 40))
    X = pd.DataFrame({"region": np.repeat(["north", None, "south"], 40)}, y.index)
    model = small().fit(X, y)
    assert_allclose(model.predict(fh=1, by="region"), model.predict(fh=1).iloc[[0, 2, 1]])


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fh": 2, "by": ["promo"]}, "'promo', which varies within a series"),
        ({"fh": 2, "by": ["land"]}, r"'land', which is no id or static.*\['shop', 'region'\]"),
        ({"fh": 2, "by": [["shop"]]}, "no id or static"),
        ({"fh": 2, "cumulative": "yes"}, "cumulative"),
        ({"by": []}, "need fh"),
    ],
)
def test_bad_totals(chain, call, arguments, message):
    model, later = chain
    with pytest.raises(ValueError, match=message):
        getattr(model, call)(X=later, **arguments)


def test_a_running_total_needs_the_covariates_of_every_step(chain):
    model, later = chain
    with pytest.raises(ValueError, match="no row for 2024-03-25"):
        model.predict(later.groupby("shop").tail(1), [6], cumulative=True)


@pytest.mark.parametrize("covariates", [True, False])
def test_a_discontinued_item_is_left_out_by_X(covariates):
    X, y, later, _ = split(*shops(days=800))
    is_sold = (y.index.get_level_values("shop") != "b") | (y.index.codes[1] < 60)
    columns = list(X) if covariates else []
    model = small().fit(X.loc[is_sold, columns], y[is_sold])
    others = later.loc[["a", "c"], columns]
    each = model.predict(others, 5)
    assert list(each.index) == list(others.index)
    assert_allclose(model.predict(others, 5, by=[]), each.groupby("day").sum())
    with pytest.raises(ValueError, match=r"same date.*'a'.*2024-02-29 in series 'b'.*out of X"):
        model.predict(model.make_future(5).assign(promo=0, sky="sun"), 5, by=[])


def test_a_series_whose_values_ended_long_ago():
    values = 100 + noise(3 * 200).reshape(3, 200)
    values[1, 80:] = np.nan
    model = small().fit(panel_of(values))
    assert_allclose(model.predict(fh=2, by=[]), model.predict(fh=2).groupby("day").sum())
    assert_allclose(model.sample_paths(2).mean(axis=1), 100, atol=3)
    assert_allclose(model.predict_interval(2, by=[]), 300, atol=15)


def test_a_series_with_no_value():
    model = small().fit(panel_of([50 + noise(40), [np.nan] * 40]))
    with pytest.raises(ValueError, match="'s01', so no total"):
        model.predict(fh=2, by=[])
    with pytest.warns(UserWarning, match="missing throughout"):
        bounds = model.predict_interval(2, cumulative=True)
    assert_array_equal(bounds.isna().all(axis=1), [False, False, True, True])


@pytest.mark.parametrize("count", [2, 6, 12])
def test_the_total_of_a_few_unrelated_series_is_not_too_narrow(count):
    model = small().fit(panel_of(100 + noise(count * 600).reshape(count, 600)))
    ratio = width(model.predict_interval(7, by=[])).mean() / width(model.predict_interval(7)).mean()
    assert ratio == pytest.approx(count**0.5, rel=0.15)
