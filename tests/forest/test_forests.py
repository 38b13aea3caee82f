"""Many trees: sampling, out-of-bag scores, weights, labels, and accuracy beside scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, r2_score, root_mean_squared_error

from skrf_ts import RFClassifier, RFRegressor

SIGNALS = {
    "linear": lambda X: X @ [3, 2, 1, 0.5, 0],
    "interaction": lambda X: 3 * X[:, 0] * X[:, 1],
    "waves": lambda X: 3 * np.sin(2 * X[:, 0]) + X[:, 1] ** 2,
    "heavy tail": lambda X: 2 * X[:, 0] + X[:, 1],
    "threshold": lambda X: 8.0 * (X[:, 0] > 0.613) + X[:, 1],
}


def problem(n_rows=200, name="linear", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    y = SIGNALS[name](X) + rng.normal(size=n_rows)
    if name == "heavy tail":
        X[:, 0] = np.exp(6 * X[:, 0])
    return X, y


def thirds(y):
    return np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))


def held_out(kind, name, metric, target=np.asarray):
    """Average a metric over three seeds."""
    scores = []
    for seed in range(3):
        X, y = problem(4000, name, seed)
        y = target(y)
        model = kind(60, max_features="sqrt", random_state=seed).fit(X[:600], y[:600])
        scores.append(metric(y[600:], model.predict(X[600:])))
    return np.mean(scores)


@pytest.mark.parametrize("name", SIGNALS)
def test_error_is_within_two_percent_of_scikit_learns(name):
    ours = held_out(RFRegressor, name, root_mean_squared_error)
    assert ours <= 1.02 * held_out(RandomForestRegressor, name, root_mean_squared_error)


@pytest.mark.parametrize("name", SIGNALS)
def test_accuracy_is_within_a_point_of_scikit_learns(name):
    ours = held_out(RFClassifier, name, accuracy_score, thirds)
    assert ours >= held_out(RandomForestClassifier, name, accuracy_score, thirds) - 0.01


@pytest.mark.parametrize("kind", [RFRegressor, RFClassifier])
def test_the_seed_alone_decides_the_forest(kind):
    X, y = problem(3000)
    first, second, third, other = (
        kind(80, n_jobs=n_jobs, random_state=seed).fit(X, thirds(y))
        for n_jobs, seed in [(1, 7), (2, 7), (3, 7), (1, 8)]
    )
    new = problem(40_000, seed=1)[0]
    for model in (second, third):
        assert_array_equal(model.predict(new), first.predict(new))
        assert_array_equal(model.feature_importances_, first.feature_importances_)
    assert (other.predict(new) != first.predict(new)).any()


@pytest.mark.kernels
@pytest.mark.parametrize("n_trees", [1, 7, 19])
def test_a_row_is_predicted_alike_alone_and_among_others(n_trees):
    X, y = problem(37)
    X[::5, 1] = np.nan
    model = RFRegressor(n_trees).fit(X, y)
    assert_allclose([model.predict(row[None])[0] for row in X], model.predict(X))
    model = RFClassifier(n_trees).fit(X, thirds(y))
    assert_allclose([model.predict_proba(row[None])[0] for row in X], model.predict_proba(X))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.kernels
@pytest.mark.parametrize(("max_samples", "share"), [(None, 0.632), (0.5, 0.393), (100, 0.221)])
def test_the_out_of_bag_rows_are_those_that_the_tree_cannot_recall(max_samples, share):
    X, y = problem(400)
    model = RFRegressor(1, oob_score=True, max_samples=max_samples).fit(X, y)
    recalled = np.isclose(model.predict(X), y, rtol=1e-12, atol=0)
    assert_array_equal(np.isnan(model.oob_prediction_), recalled)
    assert_allclose(model.oob_prediction_[~recalled], model.predict(X)[~recalled])
    assert recalled.mean() == pytest.approx(share, abs=0.05)


def test_out_of_bag_scores_estimate_held_out_ones():
    X, y = problem(4000)
    model = RFRegressor(oob_score=True).fit(X[:2000], y[:2000])
    assert model.oob_score_ == pytest.approx(r2_score(y[:2000], model.oob_prediction_))
    assert model.oob_score_ == pytest.approx(model.score(X[2000:], y[2000:]), abs=0.02)
    labels = thirds(y)
    model = RFClassifier(oob_score=True).fit(X[:2000], labels[:2000])
    votes = model.oob_decision_function_.argmax(axis=1)
    assert model.oob_score_ == pytest.approx(accuracy_score(labels[:2000], votes))
    assert model.oob_score_ == pytest.approx(model.score(X[2000:], labels[2000:]), abs=0.03)
    assert not hasattr(model.set_params(oob_score=False).fit(X, labels), "oob_score_")


def test_importances_are_close_to_scikit_learns():
    X, y = problem(600)
    theirs = RandomForestRegressor(max_features="sqrt", random_state=0).fit(X, y)
    ours = RFRegressor().fit(X, y).feature_importances_
    assert ours.sum() == pytest.approx(1)
    assert_allclose(ours, theirs.feature_importances_, atol=0.03)


@pytest.mark.kernels
def test_constant_columns_do_not_use_up_the_columns_tried():
    X, y = np.c_[np.ones((20, 8)), np.arange(20)], np.arange(20.0)
    model = RFRegressor(3, max_features=1, bootstrap=False).fit(X, y)
    assert_allclose(model.predict(X), y)
    assert_array_equal(model.feature_importances_, [0] * 8 + [1])
    assert_array_equal(model.fit(X, y * 0).feature_importances_, 0)


@pytest.mark.kernels
def test_rows_without_weight_are_never_drawn():
    X, y = problem(40)
    y[:20] = 1e6
    assert RFRegressor(10).fit(X, y, np.arange(40) >= 20).predict(X).max() <= y[20:].max()


def test_rows_are_drawn_in_proportion_to_their_weights():
    y = np.repeat([0.0, 1.0], 100)
    model = RFRegressor().fit(np.zeros((200, 1)), y, 1 + 2 * y)
    assert model.predict([[0]]) == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    ("class_weight", "share"), [(None, 0.1), ("balanced", 0.5), ({"a": 1, "b": 27}, 0.75)]
)
def test_class_weight(class_weight, share):
    model = RFClassifier(class_weight=class_weight).fit(np.zeros((200, 1)), [*"a" * 180, *"b" * 20])
    assert_allclose(model.predict_proba([[0]]), [[1 - share, share]], atol=0.02)


@pytest.mark.parametrize("factor", [2.0**-600, 2.0**10, 2.0**600])
def test_the_scale_of_y_changes_only_the_scale(factor):
    X, y = problem()
    scaled = RFRegressor(10).fit(X, y * factor).predict(X)
    assert_allclose(scaled / factor, RFRegressor(10).fit(X, y).predict(X), rtol=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(["z", "a", "m"]),
        pd.Series([-5, 70, 3]),
        pd.Series([-5, 70, 3], dtype="Int64"),
        pd.Series([-5, 70, 3], dtype=object),
        pd.Series([2.0, 1.0]),
        pd.Series([True, False]),
        pd.Series(["low", "high"], dtype="category"),
        pd.Series([1, "one"]),
        pd.Series(["only"]),
    ],
    ids=lambda labels: f"{labels.dtype}-{labels[0]}",
)
def test_labels_come_back_as_given(labels):
    y = labels.repeat(10)
    X = np.c_[y.index]
    model = RFClassifier(20).fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    assert model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == y.tolist()
    assert model.score(X, y) == 1


@pytest.mark.parametrize("kind", [RFRegressor, RFClassifier])
def test_dropping_rows_equals_fitting_without_them(kind):
    X, y = problem()
    y = thirds(y).astype(float)
    X[0, 1], X[1, 2], y[2] = np.nan, np.inf, np.nan
    model = kind(missing="drop", oob_score=True).fit(X, y)
    clean = kind(oob_score=True).fit(X[3:], y[3:])
    assert (model.n_excluded_, model.oob_score_) == (3, clean.oob_score_)
    assert np.flatnonzero(~model.rows_used_).tolist() == [0, 1, 2]
    predicted = model.predict(X)
    assert pd.isna(predicted[:2]).all()
    assert predicted[2:].tolist() == clean.predict(X[2:]).tolist()
    assert model.score(X, y) == pytest.approx(clean.score(X[3:], y[3:]))
