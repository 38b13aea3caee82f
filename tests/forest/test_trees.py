"""One tree, grown on every row and column, is the tree that brute force finds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor

from skrf_ts import RFClassifier, RFRegressor
from tests.reference import Cart

pytestmark = pytest.mark.kernels
ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None}
# Small nodes are left whole: there, two columns can part the rows alike, and either may win.
SHAPES = [
    {"max_depth": 1},
    {"max_depth": 2, "min_samples_leaf": 3},
    {"min_samples_leaf": 7},
    {"min_samples_split": 25, "min_samples_leaf": 2},
]


def table(seed, n_rows=60, missing=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    X[:, 2] = X[:, 2].round()
    y = X[:, 0] + np.abs(X[:, 1]) + X[:, 2] / 2 + rng.normal(0, 0.3, n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y, rng.uniform(0.2, 3, n_rows)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_regression(shape, weighted, missing):
    X, y, weights = table(0, missing=missing)
    weights = weights if weighted else None
    tree = RFRegressor(**ONE_TREE, **shape).fit(X, y, weights)
    twin = Cart(X, y, weights, **shape)
    rows = np.vstack([X, table(1)[0]])
    assert_allclose(tree.predict(rows), twin.predict(rows))
    assert_allclose(tree.feature_importances_, twin.gains / twin.gains.sum(), atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_classes(shape, n_classes, missing):
    X, y, weights = table(2, missing=missing)  # Uneven weights leave no two cuts tied.
    labels = y.argsort().argsort() * n_classes // len(y)
    tree = RFClassifier(**ONE_TREE, **shape).fit(X, labels, weights)
    twin = Cart(X, np.eye(n_classes)[labels], weights, **shape)
    assert_allclose(tree.predict_proba(X), twin.predict(X), atol=1e-12)
    assert_array_equal(tree.predict(X), twin.predict(X).argmax(axis=1))


def test_a_full_tree_on_one_column_cuts_midway_between_values():
    X, y, _ = table(3)
    grid = np.linspace(-3, 3, 200)[:, None]
    tree = RFRegressor(**ONE_TREE).fit(X[:, :1], y)
    assert_allclose(tree.predict(grid), Cart(X[:, :1], y).predict(grid))


@pytest.mark.parametrize("kind", [RFRegressor, RFClassifier])
def test_a_sharp_step_among_many_heavy_tailed_values_is_found_exactly(kind):
    X = np.random.default_rng(0).standard_cauchy((5000, 2))
    y = (X[:, 1] > 0.377).astype(int)
    assert_array_equal(kind(**ONE_TREE, max_depth=1).fit(X, y).predict(X), y)


def test_a_larger_tree_fits_as_closely_as_an_exact_one():
    X, y, _ = table(4, 1000)
    ours = RFRegressor(**ONE_TREE, max_depth=5).fit(X, y).score(X, y)
    assert ours == pytest.approx(DecisionTreeRegressor(max_depth=5).fit(X, y).score(X, y), abs=0.01)


@pytest.mark.parametrize(("at_nan", "expected"), [(0, [0, 0, 5]), (5, [5, 0, 5])])
def test_nan_goes_to_the_side_that_it_resembles(at_nan, expected):
    X, y = np.c_[[1, 2, 3, 4, np.nan, np.nan]], [0, 0, 5, 5, at_nan, at_nan]
    tree = RFRegressor(**ONE_TREE, max_depth=1).fit(X, y)
    assert_allclose(tree.predict(np.c_[[np.nan, 1, 4]]), expected)


def test_nan_can_be_the_only_signal():
    tree = RFRegressor(**ONE_TREE).fit(np.c_[[1, 1, np.nan, np.nan]], [0, 0, 5, 5])
    assert_allclose(tree.predict(np.c_[[np.nan, -9, 1, 9]]), [5, 0, 0, 0])


@pytest.mark.parametrize(("y", "expected"), [([0, 0, 0, 5], 0), ([0, 5, 5, 5], 5)])
def test_nan_never_seen_goes_to_the_larger_side(y, expected):
    assert RFRegressor(**ONE_TREE).fit(np.c_[[1, 2, 3, 4]], y).predict([[np.nan]]) == [expected]


@pytest.mark.parametrize("x", [[1.0, np.nextafter(1.0, 2)], [1e308, 1.7e308], [0.0, 5e-324]])
def test_values_with_no_easy_midpoint_are_told_apart(x):
    assert_array_equal(RFRegressor(**ONE_TREE).fit(np.c_[x], [0, 1]).predict(np.c_[x]), [0, 1])


def test_whole_weights_are_repeated_rows():
    X, y, _ = table(5)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    tree = RFRegressor(**ONE_TREE, max_depth=2)
    weighted = tree.fit(X, y, counts).predict(X)
    assert_allclose(weighted, tree.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X))


@pytest.mark.parametrize("n_rows", [2, 3, 31, 32, 33, 200])
@pytest.mark.parametrize("kind", [RFRegressor, RFClassifier])
def test_a_full_tree_returns_its_training_targets(kind, n_rows):
    X, y, weights = table(6, n_rows, missing=0.1)
    X[:, 0] = np.arange(n_rows) % 2 * n_rows + np.arange(n_rows)  # No two rows are alike.
    y = y.argsort() % 3 if kind is RFClassifier else y * 10.0 ** (np.arange(n_rows) % 3 * 6)
    assert_array_equal(kind(**ONE_TREE).fit(X, y, weights).predict(X), y)
