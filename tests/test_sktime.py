"""The sktime face: sktime's own suite, then its numbers against those of the direct face."""

import inspect
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal
from sklearn.linear_model import LinearRegression
from sktime.forecasting.base import ForecastingHorizon
from sktime.forecasting.naive import NaiveForecaster
from sktime.performance_metrics.forecasting.probabilistic import CRPS
from sktime.split import ExpandingWindowSplitter
from sktime.utils.estimator_checks import check_estimator, parametrize_with_checks

import skrf_ts
from skrf_ts.sktime import RecursiveRFForecaster
from tests.saved.tables import CHAIN
from tests.workflows.data import PLAIN, one_shop, shops

STEPS = [1, 2, 5]


def face(**options):
    return RecursiveRFForecaster(n_estimators=10, **options)


def direct(**options):
    return skrf_ts.RecursiveRFForecaster(n_estimators=10, **options)


def split(X, y, days=10):
    times = y.index.get_level_values(-1)
    early = times <= times.max() - pd.Timedelta(days=days)
    return X[early], y[early], X[~early], y[~early]


# sktime's own code makes calls that pandas 3.1 deprecates. From our modules they are still errors.
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning:sktime")
@parametrize_with_checks(RecursiveRFForecaster)
def test_sktime_checks(obj, test_name):
    results = check_estimator(obj, tests_to_run=test_name, raise_exceptions=True, verbose=False)
    assert set(results.values()) <= {"PASSED"}


def test_checks_cover_the_defaults_and_another_set():
    defaults, other = RecursiveRFForecaster.get_test_params()
    assert defaults == {} and other


def test_signatures_agree():
    theirs = inspect.signature(skrf_ts.RecursiveRFForecaster)
    assert inspect.signature(RecursiveRFForecaster) == theirs


@pytest.mark.parametrize("options", [{}, {"lags": 3, **PLAIN}, {"past_covariates": ["promo"]}])
def test_one_series_with_covariates_and_gaps(options):
    X, y, future, _ = split(*one_shop())
    y = y.mask(y.index.day == 12)
    ours, theirs = face(**options).fit(y, X), direct(**options).fit(X, y)
    assert_series_equal(ours.predict(STEPS, future), theirs.predict(future, STEPS))
    for method, levels in [("predict_interval", [0.9, 0.5]), ("predict_quantiles", [0.7, 0.1])]:
        assert_frame_equal(
            getattr(ours, method)(STEPS, future, levels)["sales"],
            getattr(theirs, method)(STEPS, future, levels),
        )
    assert_frame_equal(ours.sample_paths(4, future, 7), theirs.sample_paths(4, future, 7))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(40),
        pd.RangeIndex(5, 45),
        pd.Index(range(1980, 2020), name="year"),
        pd.period_range("2020-01", periods=40, freq="M"),
        pd.date_range("2024-03-29 08:00", periods=40, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-01-01", periods=42).delete([7, 20]),
    ],
    ids=["rows", "offset", "years", "periods", "zoned", "gaps"],
)
def test_kinds_of_index(index):
    y = pd.Series(np.random.default_rng(0).normal(size=40).cumsum(), index)
    expected = direct().fit(y).predict(fh=STEPS)
    model = face().fit(y)
    assert_series_equal(model.predict(STEPS), expected)
    dates = ForecastingHorizon(expected.index, is_relative=False)
    assert_series_equal(model.predict(dates), expected)
    assert_array_equal(model.predict_interval(dates), model.predict_interval(STEPS))


def test_whole_number_labels_are_time_even_with_holes():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["p", "q"])
    y = 10 + 5 * X.p - X.q
    model = face(lags=1, estimator=LinearRegression(), **PLAIN).fit(y[:30], X)
    assert_series_equal(model.predict(STEPS, X.loc[[30, 31, 34]]), y.loc[[30, 31, 34]])


def test_in_sample_steps_are_one_step_ahead():
    X, y, future, _ = split(*one_shop())
    ours, theirs = face().fit(y, X), direct().fit(X, y)
    assert_array_equal(ours.predict([-2, -1, 0]), theirs.predict(X[-3:]))
    changed = X[-3:].assign(promo=1 - X.promo[-3:])
    assert_array_equal(ours.predict([-2, -1, 0], changed), theirs.predict(changed))
    both = pd.concat([X[-2:], future[:2]])
    assert_array_equal(ours.predict([-1, 0, 1, 2], both), theirs.predict(both))
    assert_array_equal(ours.predict_residuals(y[5:], X), y[5:] - theirs.predict(X[5:]))
    assert ours.predict([-len(y), 0]).isna().tolist() == [True, False]
    with pytest.raises(NotImplementedError, match="in-sample"):
        ours.sample_paths([0, 1], future)


def test_durations_as_steps():
    y = one_shop()[1]
    model = face().fit(y)
    fh = ForecastingHorizon(pd.to_timedelta(STEPS, "D"), is_relative=True, freq="D")
    assert_series_equal(model.predict(fh), model.predict(STEPS))


def test_absent_covariates_are_named():
    X, y, future, _ = split(*one_shop())
    model = face().fit(y, X)
    with pytest.raises(ValueError, match="promo"):
        model.predict(3)
    with pytest.raises(ValueError, match="no row for 2024-03-23"):
        model.predict(3, future[:2])


@pytest.mark.parametrize("pooling", ["global", "local"])
@pytest.mark.parametrize("depth", [1, 2])
def test_panels_and_hierarchies_are_one_model(pooling, depth):
    X, y = shops()
    if depth == 2:
        X, y = (pd.concat({"north": t, "south": t[:150]}, names=["region"]) for t in (X, y))
    X, y = X.dropna(), y.dropna()
    last = y.groupby(level=list(range(depth))).cumcount(ascending=False) < 5
    ours = face(pooling=pooling).fit(y[~last].to_frame(), X[~last])
    theirs = direct(pooling=pooling).fit(X[~last], y[~last])
    assert not hasattr(ours, "forecasters_")
    assert_frame_equal(ours.predict(STEPS, X[last]), theirs.predict(X[last], STEPS).to_frame())
    assert_frame_equal(
        ours.predict_interval(STEPS, X[last], 0.8)["sales"], theirs.predict_interval(STEPS, X[last])
    )


def test_dates_are_the_same_for_a_series_that_ends_early():
    y = shops()[1][:-4]
    dates = pd.date_range("2024-03-31", periods=2, name="day")
    forecast = face().fit(y.to_frame()).predict(ForecastingHorizon(dates, is_relative=False))
    rows = pd.MultiIndex.from_product([list("abc"), dates], names=y.index.names)
    assert forecast.index.equals(rows)
    assert_array_equal(forecast.sales, direct().fit(y).predict(pd.DataFrame(index=rows)))


def test_each_column_of_y_gets_its_own_model():
    y = pd.DataFrame({name: one_shop(seed=seed)[1] for seed, name in enumerate("pq")})
    model = face().fit(y)
    for name in y:
        alone = direct().fit(y[name])
        assert_array_equal(model.predict(3)[name], alone.predict(fh=3))
        assert_array_equal(model.sample_paths(3, n_paths=4)[name], alone.sample_paths(3, n_paths=4))


@pytest.mark.parametrize("make", [one_shop, shops])
@pytest.mark.parametrize("overlap", [False, True])
def test_update(make, overlap):
    X, y, future, _ = split(*make())
    X = X.assign(sky=X.sky.mask(X.index.get_level_values(-1) > "2024-03-14", "snow"))
    old_X, old_y, new_X, new_y = split(X, y)
    new_X, new_y = (X, y) if overlap else (new_X, new_y)
    for refit, expected in [
        (False, direct().fit(old_X, old_y).update(new_y, new_X)),
        (True, direct().fit(X, y)),
    ]:
        model = face().fit(old_y.to_frame(), old_X)
        model.update(new_y.to_frame(), new_X, update_params=refit)
        assert_series_equal(model.predict(STEPS, future).sales, expected.predict(future, STEPS))


@pytest.mark.parametrize("refit", [False, True])
def test_a_cutoff_moved_back_hides_what_follows(refit):
    y = one_shop()[1]
    options = {"lags": 2, "estimator": LinearRegression(), **PLAIN}
    model = face(**options).fit(y).update(y[50:60], update_params=refit)
    line = direct(**options).fit(y[:60] if refit else y).design_matrix()
    line = LinearRegression().fit(line.to_numpy(), y[line.index])
    values = y[:60].tolist()
    for _ in range(3):
        values.append(line.predict([values[:-3:-1]])[0])
    assert model.cutoff[0] == y.index[59]
    assert_series_equal(model.predict(3), pd.Series(values[60:], y.index[60:63], name="sales"))
    model.update(y[-1:])
    assert_series_equal(model.predict(3), direct(**options).fit(y).predict(fh=3))


def test_updating_some_series_leaves_the_others_where_they_were():
    y = shops()[1]
    old, new = y.loc[["b", "c"]], y.loc[["a"]][:-20]
    for refit, expected in [
        (False, direct().fit(old).update(new)),
        (True, direct().fit(pd.concat([old, new]))),
    ]:
        model = face().fit(old.to_frame()).update(new.to_frame(), update_params=refit)
        assert model.cutoff[0] == pd.Timestamp("2024-03-30")
        assert_series_equal(model.predict(2).sales, expected.predict(fh=2).loc[["b", "c", "a"]])


def test_update_in_another_unit_and_zone():
    y = one_shop(100)[1].tz_localize("Europe/Berlin")
    later = y[80:].set_axis(y.index[80:].as_unit("s").tz_convert("UTC"))
    assert_series_equal(face().fit(y[:80]).update(later).predict(3), face().fit(y).predict(3))


def test_update_predict():
    y = one_shop()[1]
    cv = ExpandingWindowSplitter(fh=1, initial_window=1)
    rolled = face().fit(y[:85]).update_predict(y[85:], cv, update_params=False)
    model = direct().fit(y[:85])
    assert_array_equal(
        rolled, [model.update(y[i : i + 1]).predict(1).item() for i in range(85, 89)]
    )


def test_a_frame_of_one_column_stays_a_frame():
    y = one_shop()[1].to_frame()
    forecast = face().fit(y[:85]).update_predict_single(y[85:], STEPS)
    assert_frame_equal(forecast, face().fit(y).predict(STEPS))


def test_fitted_parameters():
    X, y = one_shop()
    found, theirs = face().fit(y, X).get_fitted_params(), direct().fit(X, y)
    assert found["lags"] == theirs.summary()["lags"]
    assert_array_equal(found["feature_importances"], theirs.feature_importances_)
    assert_array_equal(found["feature_names"], theirs.get_feature_names_out())
    linear = face(estimator=LinearRegression(), strategy="recursive").fit(y)
    assert "feature_importances" not in linear.get_fitted_params()


def test_keys_can_only_name_index_levels():
    y = shops()[1].to_frame()
    named = face(time_col="day", id_col="shop").fit(y)
    assert_frame_equal(named.predict(2), face().fit(y).predict(2))
    with pytest.raises(ValueError, match="set_index"):
        face(time_col="date").fit(y)


def test_a_failed_call_leaves_the_model_as_it_was():
    y = one_shop()[1]
    model = face(lags=7).fit(y[:80])
    before = model.predict(3)
    for call in (
        lambda: model.fit(y * np.inf),
        lambda: model.update(y[80:] * np.inf),
        lambda: model.update(y[:3] + 1),  # Too few rows before that cutoff to refit on.
    ):
        with pytest.raises(ValueError):
            call()
        assert_series_equal(model.predict(3), before)


def test_later_changes_to_the_inputs_do_not_reach_a_refit():
    X, y, future, actual = split(*one_shop())
    own_X, own_y = X.copy(), y.copy()
    model = face().fit(own_y, own_X)
    own_y.iloc[:], own_X.iloc[:, 0] = 0.0, 0.0
    model.update(actual[:5], future[:5])
    expected = face().fit(pd.concat([y, actual[:5]]), pd.concat([X, future[:5]]))
    assert_series_equal(model.predict(3, future), expected.predict(3, future))


def test_the_category_names_both_kinds_of_member():
    assert RecursiveRFForecaster.get_class_tag("category") == ["statistical", "machine_learning"]


@pytest.mark.parametrize("columns", [["p"], ["p", "q"]])
def test_a_failed_compound_call_leaves_the_model_as_it_was(columns):
    X, y, future, actual = split(*one_shop())
    y, actual = (pd.DataFrame(dict.fromkeys(columns, part)) for part in (y, actual))
    model = face().fit(y, X)
    before = model.predict(3, future)
    spoilt = actual.copy()
    spoilt.iloc[4, -1] = np.inf  # Only the last column, so that the others have been updated.
    cv = ExpandingWindowSplitter(fh=1, initial_window=2)
    for call in (
        lambda: model.update(spoilt, future),
        lambda: model.update_predict_single(actual[:5], 20, future),
        lambda: model.fit_predict(y[:50], X[:50], fh=3),
        lambda: model.update_predict(spoilt, cv, future, False, reset_forecaster=False),
    ):
        with pytest.raises(ValueError, match=r"no row|inf"):
            call()
        assert model.cutoff[0] == y.index[-1]
        assert_frame_equal(model.predict(3, future), before)


def test_an_update_without_a_refit_allocates_nothing_like_the_history():
    days = pd.period_range("1700-01-01", periods=100_003, freq="D")
    y = pd.Series(np.random.default_rng(0).normal(size=len(days)), days)
    X = pd.DataFrame({"promo": np.arange(len(days)) % 2}, days)
    model = RecursiveRFForecaster(lags=2, estimator=LinearRegression(), **PLAIN).fit(y[:-3], X)
    model.update(y[-3:-2], X[-3:-2], update_params=False).predict_interval(1, X[-2:-1])
    tracemalloc.start()
    model.update(y[-2:-1], X[-2:-1], update_params=False).predict_interval(1, X[-1:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.to_numpy().nbytes / 4


def test_a_refit_reads_the_rows_of_every_earlier_update(monkeypatch):
    monkeypatch.setattr("skrf_ts.sktime._rows._MOST_BATCHES", 4)
    y = one_shop()[1]
    model = face().fit(y[:80])
    for day in range(80, 89):
        model.update(y[day - 1 : day + 1], update_params=False)
    assert_series_equal(model.update(y[89:]).predict(3), face().fit(y).predict(3))


def test_x_must_hold_the_rows_that_have_a_value():
    X, y = shops()
    with pytest.raises(ValueError, match="X has no row for"):
        face().fit(y.to_frame(), X[1:])


NUMBERED = {
    "fives": pd.Index(range(0, 240, 5)),
    "months": pd.Index([202001 + 100 * (i // 12) + i % 12 for i in range(48)], name="month"),
    "quarters": pd.Index([20101 + 10 * (i // 4) + i % 4 for i in range(48)], name="quarter"),
}


@pytest.mark.parametrize("name", NUMBERED)
def test_whole_numbers_that_do_not_count_in_ones(name):
    X, y = (table.set_axis(NUMBERED[name]) for table in one_shop(48))
    model = face().fit(y[:34], X).update(y[34:36], X, update_params=False)
    theirs = direct().fit(X[:34].rename_axis(name), y[:34].rename_axis(name))
    theirs.update(y[34:36].rename_axis(name), X[34:36].rename_axis(name))
    expected = theirs.predict(X[33:39].rename_axis(name))
    labels = NaiveForecaster().fit(y[:36]).predict(3).index
    for fh, index, future in [
        (3, labels, X),
        (3, labels, X[36:39].set_axis(labels)),
        (ForecastingHorizon(labels, is_relative=False), labels, X),
        (ForecastingHorizon(y.index[36:39], is_relative=False), y.index[36:39], X),
    ]:
        forecast = model.predict(fh, future)
        assert forecast.index.equals(index)
        assert_array_equal(forecast, expected[3:])
    model.predict(1, X)  # With a relative horizon stored, sktime makes the residuals' relative.
    assert_array_equal(model.predict_residuals(y[33:36], X), y[33:36] - expected[:3])
    assert_series_equal(model.update(y[36:], X).predict(-1, X), face().fit(y, X).predict(-1, X))
    with pytest.raises(ValueError, match="fh"):
        model.predict(ForecastingHorizon([y.index[0] - 1], is_relative=False), X)


def test_durations_count_from_each_series_own_cutoff():
    y = shops()[1][:-4].to_frame()
    model = face().fit(y)
    fh = ForecastingHorizon(pd.to_timedelta(STEPS, "D"), is_relative=True, freq="D")
    assert_frame_equal(model.predict(fh), model.predict(STEPS))
    assert model.predict(fh).loc["c"].index[0] == pd.Timestamp("2024-03-27")


def test_series_keep_the_order_and_the_categories_of_y():
    table = shops()[1].loc[["c", "a", "b"]].reset_index()
    y = table.astype({"shop": pd.CategoricalDtype(list("bdca"))}).set_index(["shop", "day"])
    model = face().fit(y)
    for result in (model.predict(1), model.predict_interval(1), model.explain(1)):
        assert_index_equal(result.index.droplevel(-1), y.index.droplevel(-1).unique())
    model.update(y.loc[["b", "c", "a"]])
    assert model.predict(1).index.droplevel(-1).tolist() == ["b", "c", "a"]
    assert_array_equal(model.predict(1).sales, direct().fit(y.sales).predict(fh=1).iloc[[1, 2, 0]])


def chain():
    table = CHAIN.loc[list("fcabed")]
    early = table.step < 65
    return table[["price", "region"]][early], table[["sales"]][early], table[["price"]][~early]


def test_totals_holidays_static_columns_and_explanations():
    X, y, future = chain()
    ours = face(holidays="US").fit(y, X)
    theirs = direct(holidays="US").fit(X, y.sales)
    rows = ours.predict(STEPS, future).index
    assert_frame_equal(ours.explain(STEPS, future), theirs.explain(STEPS, future).loc[rows])
    for options in ({"by": ["region"]}, {"by": [], "cumulative": True}, {"cumulative": True}):
        for method in ("predict", "predict_interval", "predict_quantiles", "sample_paths"):
            more = options | ({"coverage": 0.7} if method == "predict_interval" else {})
            found = getattr(ours, method)(fh=STEPS, X=future, **more)
            expected = getattr(theirs, method)(fh=STEPS, X=future, **more)
            assert_frame_equal(
                pd.DataFrame(found if method == "sample_paths" else found["sales"]),
                pd.DataFrame(expected if "by" in options else expected.loc[rows]),
            )


def test_totals_need_the_cutoffs_at_the_last_rows():
    y = one_shop()[1]
    model = face().fit(y)
    dates = ForecastingHorizon(model.predict(3).index, is_relative=False)
    assert_allclose(model.predict(dates, cumulative=True), model.predict(3).cumsum())
    with pytest.raises(ValueError, match="moved the cutoff back"):
        model.update(y[50:60], update_params=False).predict(3, cumulative=True)


def test_totals_and_explanations_of_several_columns():
    y = pd.DataFrame({name: one_shop(seed=seed)[1] for seed, name in enumerate("pq")})
    model = face().fit(y)
    assert_frame_equal(model.predict(3, cumulative=True), model.predict(3).cumsum())
    alone = direct().fit(y.q)
    assert_frame_equal(model.explain(3)["q"], alone.explain(3))
    bounds = model.predict_interval(3, coverage=0.8, cumulative=True)
    assert_frame_equal(bounds["q"], alone.predict_interval(3, cumulative=True))


def test_static_columns_need_not_be_given_again_for_a_refit():
    X, y, future = chain()
    last = y.index.get_level_values("day") == y.index.get_level_values("day").max()
    model = face().fit(y[~last], X[~last]).update(y[last], X[last][["price"]])
    assert_frame_equal(model.predict(2, future), face().fit(y, X).predict(2, future))


def skewed(kind):
    rng = np.random.default_rng(0)
    values = {
        "skewed": rng.lognormal(3, 0.7, 400),
        "counts": rng.poisson(1.5, 400) * 1.0,
        "floored": np.maximum(rng.normal(0.5, 1, 400), 0),
        "walk": 100 + rng.normal(size=400).cumsum(),
    }[kind]
    return pd.Series(values, pd.period_range("2020-01-01", periods=400, freq="D"), name="y")


@pytest.mark.parametrize("kind", ["skewed", "counts", "floored"])
def test_the_distribution_is_that_of_the_paths(kind):
    model = face().fit(skewed(kind))
    paths = model.sample_paths(STEPS, n_paths=100_000)
    law = model.predict_proba(STEPS)
    levels = [0.01, 0.1, 0.5, 0.975]
    assert_allclose(law.quantile(levels), model.predict_quantiles(STEPS, alpha=levels))
    assert_allclose(law.mean().y, model.predict(STEPS))
    assert_frame_equal(law.var(), model.predict_var(STEPS))
    assert_allclose(law.var().y, paths.var(axis=1), rtol=0.04)
    for level in (0.05, 0.4, 0.93):
        x = paths.quantile(level, axis=1, interpolation="lower").to_frame("y")
        assert_allclose(law.cdf(x).y, paths.le(x.y, axis=0).mean(axis=1), atol=0.008)
        is_mass = (x.y == 0) | (kind == "counts")
        slope = (law.cdf(x + 1e-6) - law.cdf(x - 1e-6)).y / np.where(is_mass, 1, 2e-6)
        assert_allclose(law.pdf(x).y, slope, rtol=1e-3)
        between = (paths - np.roll(paths, 1, axis=1)).abs().mean(axis=1)
        by_hand = paths.sub(x.y, axis=0).abs().mean(axis=1) - between / 2
        assert_allclose(CRPS()(x.y, law), by_hand.mean(), rtol=0.03, atol=0.003)
    assert (law.cdf(x * 0 - 1).y == 0).all() and (law.pdf(x * 0 - 1).y == 0).all()
    drawn = [law.pdf(paths[[path]]) for path in range(300)]
    assert_allclose(law.pdfnorm(), np.mean(drawn, axis=0), rtol=0.15)
    assert law.sample(3).shape == (9, 1)
    with pytest.raises(ValueError, match="no forecast for"):
        model.predict_proba(1).energy(x)
    with pytest.raises(NotImplementedError, match="sample_paths"):
        model.predict_proba(1, marginal=False)


def test_covariances_are_those_of_the_paths():
    y = skewed("walk")
    model = face().fit(pd.concat({"b": y, "a": 3 * y[:-1]}).to_frame())
    table = model.predict_var(STEPS, cov=True)
    paths = model.sample_paths(STEPS, n_paths=50_000)
    for name in "ab":
        block = table.loc[name].dropna(axis=1)
        assert block.columns.equals(block.index)
        assert_array_equal(np.diag(block), model.predict_var(STEPS).loc[name].y)
        assert_allclose(block, np.cov(paths.loc[name]), rtol=0.2)


def test_variances_of_several_columns():
    y = pd.DataFrame({"p": skewed("walk"), "q": skewed("skewed")})
    model = face().fit(y)
    alone = face().fit(y.q)
    assert_series_equal(model.predict_var(2).q, alone.predict_var(2).q)
    assert_frame_equal(model.predict_var(2, cov=True)["q"], alone.predict_var(2, cov=True))
