"""scikit-learn's tools, each against the same steps done by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    ShuffleSplit,
    cross_val_predict,
    cross_validate,
    validation_curve,
)
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skrf_ts import DummyCoder, LagFeatures, RecursiveRFForecaster, TimeSeriesWalkForward
from tests.workflows.data import folds, one_shop, shops

CV = TimeSeriesWalkForward(3, test_size=7)
MAE = "neg_mean_absolute_error"


def forecaster(**options):
    return RecursiveRFForecaster(n_estimators=8, **options)


def coded(X):
    return X[["promo"]].assign(sky_rain=1.0 * (X.sky == "rain"), sky_sun=1.0 * (X.sky == "sun"))


def scores_by_hand(X, y, **options):
    scores = []
    for train, test in folds(y, 3, 7):
        forecast = forecaster(**options).fit(X[train], y[train]).predict(X[test], fh=7)
        scores.append(-mean_absolute_error(y[test], forecast))
    return scores


def fold_scores(search):
    return np.transpose([search.cv_results_[f"split{i}_test_score"] for i in range(3)])


@pytest.mark.parametrize("make", [one_shop, shops])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_grid_search_over_a_pipeline(make, n_jobs):
    X, y = make()
    pipeline = Pipeline([("dummies", DummyCoder()), ("forecast", forecaster())])
    grid = {"forecast__lags": [2, 7]}
    search = GridSearchCV(pipeline, grid, cv=CV, scoring=MAE, n_jobs=n_jobs).fit(X, y)
    expected = [scores_by_hand(coded(X), y, lags=lags) for lags in (2, 7)]
    assert_allclose(fold_scores(search), expected, rtol=1e-12)
    best = forecaster(lags=(2, 7)[np.mean(expected, axis=1).argmax()]).fit(coded(X), y)
    assert_array_equal(search.predict(X[-5:]), best.predict(coded(X)[-5:]))


@pytest.mark.parametrize("make", [one_shop, shops])
def test_cross_validate(make):
    X, y = make()
    scores = cross_validate(forecaster(), X, y, cv=CV, scoring=MAE)["test_score"]
    assert_allclose(scores, scores_by_hand(X, y), rtol=1e-12)


def test_cross_validate_on_a_shuffled_long_table():
    X, y = shops()
    table = X.assign(sales=y).reset_index().sample(frac=1, random_state=0)
    keys = {"time_col": "day", "id_col": "shop"}
    cv = TimeSeriesWalkForward(3, test_size="7D", **keys)
    scores = cross_validate(forecaster(**keys), table, table.sales, cv=cv, scoring=MAE)
    assert_allclose(scores["test_score"], scores_by_hand(X, y), rtol=1e-12)


@pytest.mark.parametrize("make", [one_shop, shops])
def test_y_after_a_cutoff_never_changes_that_folds_forecast(make):
    X, y = make()

    def forecasts(y):
        table = X.assign(sales=y)  # The target is left in X too.
        run = cross_validate(forecaster(), table, y, cv=CV, return_estimator=True)
        tests = (test for _, test in CV.split(table))
        return [m.predict(table.iloc[t]) for m, t in zip(run["estimator"], tests, strict=True)]

    before = forecasts(y)
    for fold, (train, _) in enumerate(folds(y, 3, 7)):
        after = forecasts(y.where(train, 1000 - 3 * y))
        for i in range(3):
            assert np.array_equal(after[i], before[i]) == (i <= fold)


@pytest.mark.parametrize("make", [one_shop, shops])
def test_lag_features_under_cross_validate(make):
    y = make()[1]
    steps = [LagFeatures(2, windows=[3], horizon=1), SimpleImputer(), Ridge()]
    scores = cross_validate(make_pipeline(*steps), y.to_frame(), y, cv=CV)["test_score"]
    by_shop = y.groupby(y.index.get_level_values(0) if y.index.nlevels > 1 else np.zeros(len(y)))
    lags = np.column_stack([by_shop.shift(k) for k in (1, 2, 3)])
    table = np.column_stack([lags[:, :2], lags.mean(axis=1)])
    expected = [
        make_pipeline(*steps[1:]).fit(table[train], y[train]).score(table[test], y[test])
        for train, test in folds(y, 3, 7)
    ]
    assert_allclose(scores, expected)


def test_column_transformer():
    X, y = one_shop()
    parts = [("scale", StandardScaler(), ["promo"]), ("code", DummyCoder(), ["sky"])]
    columns = ColumnTransformer(parts).set_output(transform="pandas")
    forecast = make_pipeline(columns, forecaster()).fit(X[:80], y[:80]).predict(X[80:])
    table = coded(X).assign(promo=StandardScaler().fit(X[["promo"]][:80]).transform(X[["promo"]]))
    assert_allclose(forecast, forecaster().fit(table[:80], y[:80]).predict(table[80:]))


def test_feature_union():
    X, y = one_shop()
    table = X.assign(sales=y)
    lags = LagFeatures([7], columns=["sales"], horizon=7)
    union = FeatureUnion([("lags", lags), ("code", DummyCoder())]).set_output(transform="pandas")
    made = union.fit(table[:80], y[:80]).transform(table[80:])
    assert made.index.equals(table.index[80:])
    assert_array_equal(made["lags__sales_lag7"], y.shift(7)[80:])
    assert_array_equal(made[["code__sky_rain", "code__sky_sun"]], coded(X).iloc[80:, 1:])


@pytest.mark.filterwarnings("ignore:Column 'sales' of X is the target")
@pytest.mark.parametrize("make", [one_shop, shops])
@pytest.mark.parametrize("target_in_X", [False, True])
def test_transformed_target(make, target_in_X):
    X, y = make()
    train, test = next(folds(y, 1, 7))
    table = X.assign(sales=y) if target_in_X else X
    model = TransformedTargetRegressor(forecaster(), func=np.log, inverse_func=np.exp)
    expected = np.exp(forecaster().fit(X[train], np.log(y[train])).predict(X[test]))
    assert_allclose(model.fit(table[train], y[train]).predict(table[test]), expected)


def test_a_scaler_that_drops_the_index():
    X, y = one_shop()
    X = coded(X)
    scaler = StandardScaler().set_output(transform="pandas").fit(X[:80])
    by_hand = forecaster().fit(scaler.transform(X[:80]), y[:80])
    model = make_pipeline(StandardScaler(), forecaster())
    with pytest.warns(UserWarning, match="set_output"):
        model.fit(X[:80], y[:80])
    with pytest.warns(UserWarning, match="next steps"):
        assert_allclose(model.predict(X[80:]), by_hand.predict(scaler.transform(X[80:])))
    later = by_hand.predict(scaler.transform(X[83:]))
    assert model.score(X[83:], y[83:]) == pytest.approx(r2_score(y[83:], later))


def test_a_scaler_that_drops_the_index_of_a_panel_fails_in_fit():
    X, y = shops()
    with pytest.raises(ValueError, match="set_output"):
        make_pipeline(StandardScaler(), forecaster()).fit(coded(X), y)


def test_randomized_search():
    X, y = one_shop()
    space = {"lags": [1, 3, 7], "min_samples_leaf": [1, 5]}
    search = RandomizedSearchCV(forecaster(), space, n_iter=2, cv=CV, scoring=MAE, random_state=0)
    tried = search.fit(X, y).cv_results_["params"]
    assert_allclose(fold_scores(search), [scores_by_hand(X, y, **p) for p in tried], rtol=1e-12)


def test_validation_curve():
    X, y = one_shop()
    trained, tested = validation_curve(
        forecaster(), X, y, param_name="lags", param_range=[1, 7], cv=CV, scoring=MAE
    )
    assert_allclose(tested, [scores_by_hand(X, y, lags=n) for n in (1, 7)], rtol=1e-12)
    one_step = forecaster(lags=7).fit(X[:83], y[:83]).predict(X[:83])
    assert trained[1, 2] == pytest.approx(-mean_absolute_error(y[:83], one_step))


def test_clone_and_pickle():
    X, y = one_shop()
    model = make_pipeline(DummyCoder(), forecaster(lags=[1, 7])).fit(X[:80], y[:80])
    expected, fresh = model.predict(X[80:]), clone(model)
    with pytest.raises(NotFittedError):
        fresh.predict(X[80:])
    assert_array_equal(fresh.fit(X[:80], y[:80]).predict(X[80:]), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[80:]), expected)


MODELS = {
    "forecaster": forecaster(),
    "scaled": make_pipeline(StandardScaler(), forecaster()),
    "lags": make_pipeline(LagFeatures(horizon=1), SimpleImputer(), Ridge()),
}
SHUFFLED = [KFold(3, shuffle=True, random_state=0), ShuffleSplit(2, random_state=0)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("cv", SHUFFLED, ids=["KFold", "ShuffleSplit"])
@pytest.mark.parametrize("form", ["dates", "panel", "numbers"])
def test_a_shuffled_split_is_refused(name, cv, form):
    X, y = shops() if form == "panel" else one_shop()
    X = coded(X).assign(sales=y)
    if form == "numbers":
        X, y = X.reset_index(drop=True), y.reset_index(drop=True)
    with pytest.raises(ValueError, match=r"TimeSeriesWalkForward|ascending series without gaps"):
        cross_validate(MODELS[name], X, y, cv=cv, error_score="raise")


def test_a_shuffled_split_gives_no_score_and_no_prediction():
    X, y = one_shop()
    with pytest.warns(UserWarning, match="TimeSeriesWalkForward"):
        scores = cross_validate(forecaster(), X, y, cv=SHUFFLED[0])["test_score"]
    assert pd.isna(scores).all()
    for cv in (SHUFFLED[0], KFold(3)):
        with pytest.raises(ValueError, match="TimeSeriesWalkForward"):
            cross_val_predict(forecaster(), X, y, cv=cv)
