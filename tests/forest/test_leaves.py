"""Leaves, and the quantiles that come from them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quantile_forest import RandomForestQuantileRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_pinball_loss

from skrf_ts import RFClassifier, RFRegressor, load, save
from skrf_ts._forest.predict import apply_trees
from skrf_ts._forest.tree import draw_bootstrap
from tests.saved.make import HERE

from .test_forests import problem, thirds

LEVELS = [0.013, 0.103, 0.497, 0.803, 0.991]


def slow_leaves(trees, X):
    def leaf(at, row):
        while (node := trees.nodes[at])["jump"]:
            column, nan_goes_right = divmod(node["test"], 2)
            right = nan_goes_right if np.isnan(row[column]) else row[column] > node["value"]
            at += int(node["jump"]) + int(right)
        return at

    return np.array([[leaf(root, row) for root in trees.roots] for row in X])


@pytest.mark.kernels
@pytest.mark.parametrize("n_rows", [1, 50, 128, 129, 300])
def test_leaves_are_those_of_a_plain_walk(n_rows):
    X, y = problem(300)
    X[::5, 1] = np.nan
    trees = RFRegressor(7).fit(X[:80], y[:80]).trees_
    assert_array_equal(apply_trees(trees, X[:n_rows]), slow_leaves(trees, X[:n_rows]))


@pytest.mark.parametrize("kind", [RFRegressor, RFClassifier])
def test_apply_counts_from_each_root(kind):
    X, y = problem()
    model = kind(6, max_depth=1).fit(X, thirds(y))
    leaves = model.apply(X)
    assert leaves.shape == (200, 6)
    assert set(leaves.ravel()) == {1, 2}
    assert_array_equal(leaves + model.trees_.roots, slow_leaves(model.trees_, X))


def slow_quantiles(model, X, y, sample_weight, new_X, levels):
    """Meinshausen's weights, from the leaves of the training rows."""
    trained = slow_leaves(model.trees_, X)
    new = slow_leaves(model.trees_, new_X)
    weights = np.zeros((len(new_X), len(X)))
    for tree, seed in enumerate(model._seeds):
        counts = np.ones(len(X)) if sample_weight is None else sample_weight.copy()
        if model.bootstrap:
            draw_bootstrap(seed, model._draws, model._cumulative, counts)
        together = (new[:, [tree]] == trained[:, tree]) * counts
        weights += together / together.sum(axis=1, keepdims=True)
    assert_allclose(weights @ y / len(model._seeds), model.predict(new_X))
    return [np.quantile(y, levels, method="inverted_cdf", weights=row) for row in weights]


@pytest.mark.kernels
@pytest.mark.parametrize(
    "parameters",
    [{}, {"min_samples_leaf": 4}, {"max_depth": 1}, {"bootstrap": False, "min_samples_split": 9}],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("decimals", [0, 9])
def test_quantiles_are_meinshausens(parameters, weighted, decimals):
    X, y = problem(120)
    X = X.round(decimals)
    y = y.round(decimals)
    X[::7, 0] = np.nan
    weights = np.random.default_rng(0).exponential(size=100) if weighted else None
    model = RFRegressor(7, **parameters).fit(X[:100], y[:100], weights)
    expected = slow_quantiles(model, X[:100], y[:100], weights, X[90:], LEVELS)
    assert_array_equal(model.predict_quantiles(X[90:], LEVELS), expected)


def test_quantiles_across_batches_of_trees_and_blocks_of_rows():
    X, y = problem(3000)
    model = RFRegressor(40, min_samples_leaf=3, n_jobs=2).fit(X, y)
    new_X = problem(80_000, seed=1)[0]
    expected = slow_quantiles(model, X, y, None, new_X[::8000], LEVELS)
    assert_array_equal(model.predict_quantiles(new_X, LEVELS)[::8000], expected)


def test_a_level_that_is_reached_exactly_gives_the_lower_value():
    model = RFRegressor(3, bootstrap=False).fit(np.zeros((10, 1)), np.arange(1, 11))
    assert model.predict_quantiles([[0]], np.arange(1, 10) / 10).tolist() == [[*range(1, 10)]]


def test_the_same_tree_gives_the_quantiles_of_the_quantile_forest_package():
    X, y = problem(300)
    X = X.round(1)  # So few values that bins lose no cut.
    one_tree = {"bootstrap": False, "max_features": None, "max_depth": 2}
    ours = RFRegressor(1, **one_tree).fit(X, y)
    theirs = RandomForestQuantileRegressor(1, max_samples_leaf=None, **one_tree).fit(X, y)
    # They interpolate between the two targets round a level, and ours is one of those.
    lower, higher = (theirs.predict(X, LEVELS, interpolation=side) for side in ("lower", "higher"))
    found = ours.predict_quantiles(X, LEVELS)
    assert (np.isclose(found, lower) | np.isclose(found, higher)).all()


@pytest.mark.parametrize("leaf", [1, 10])
def test_quantile_loss_is_that_of_the_quantile_forest_package(leaf):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 4))
    y = 5 * X[:, 0] + rng.exponential(0.2 + 2 * X[:, 1])
    same = {"min_samples_leaf": leaf, "max_features": 2, "random_state": 0}
    ours = RFRegressor(**same).fit(X[:1500], y[:1500])
    theirs = RandomForestQuantileRegressor(max_samples_leaf=None, **same).fit(X[:1500], y[:1500])
    levels = [0.1, 0.5, 0.9]
    found = ours.predict_quantiles(X[1500:], levels)
    expected = theirs.predict(X[1500:], levels, weighted_leaves=True)
    for level, own, other in zip(levels, found.T, expected.T, strict=True):
        loss = mean_pinball_loss(y[1500:], own, alpha=level)
        assert loss == pytest.approx(mean_pinball_loss(y[1500:], other, alpha=level), rel=0.03)
        assert np.mean(y[1500:] <= own) == pytest.approx(np.mean(y[1500:] <= other), abs=0.02)


def test_a_column_for_each_level_as_given():
    X, y = problem()
    model = RFRegressor(10, min_samples_leaf=5).fit(X, y)
    low, high = (model.predict_quantiles(X, level) for level in (0.2, 0.9))
    assert low.shape == (200, 1)
    assert_array_equal(model.predict_quantiles(X, [0.9, 0.2, 0.9]), np.c_[high, low, high])


@pytest.mark.parametrize("alpha", [0, 1, 90, np.nan, [], "half", None, [[0.1, 0.9]]], ids=str)
def test_bad_levels(alpha):
    X, y = problem(20)
    with pytest.raises((TypeError, ValueError), match="alpha"):
        RFRegressor(2).fit(X, y).predict_quantiles(X, alpha)


def test_dropped_rows_have_no_leaf_and_no_quantile():
    X, y = problem()
    X[0, 0] = np.inf
    model = RFRegressor(10, min_samples_leaf=5, missing="drop").fit(X, y)
    clean = RFRegressor(10, min_samples_leaf=5).fit(X[1:], y[1:])
    assert (model.apply(X)[0] == -1).all()
    quantiles = model.predict_quantiles(X, LEVELS)
    assert np.isnan(quantiles[0]).all()
    assert_array_equal(quantiles[1:], clean.predict_quantiles(X[1:], LEVELS))


def test_quantiles_keep_their_own_targets_at_any_scale():
    X, y = problem()
    expected = RFRegressor(10, min_samples_leaf=2).fit(X, y).predict_quantiles(X, LEVELS)
    huge = y * 2.0**600
    model = RFRegressor(10, min_samples_leaf=2).fit(X, huge)
    huge[:] = 0
    assert_array_equal(model.predict_quantiles(X, LEVELS), expected * 2.0**600)


@pytest.mark.parametrize("leaf", [1, 5])
def test_quantiles_survive_saving(leaf, tmp_path):
    X, y = problem()
    model = RFRegressor(10, min_samples_leaf=leaf).fit(X, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict_quantiles(X, LEVELS), model.predict_quantiles(X, LEVELS))


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("leaves", lambda leaves: leaves + 10**6),
        ("leaves", lambda leaves: -leaves),
        ("offsets", lambda offsets: offsets * 2),
        ("offsets", lambda offsets: np.r_[0, offsets[-2:0:-1], offsets[-1]]),
        ("ranks", lambda ranks: ranks + 200),
        ("weights", lambda weights: weights[1:]),
        ("weights", lambda weights: weights * 0),
    ],
)
def test_damaged_members_are_refused(field, change, tmp_path):
    model = RFRegressor(3, min_samples_leaf=5).fit(*problem())
    targets = model._leaf_targets
    model._leaf_targets = targets._replace(**{field: change(getattr(targets, field))})
    with pytest.raises(TypeError, match="failed its check"):  # load makes the same checks.
        save(model, tmp_path / "model")


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_forests_without_targets_say_so():
    X, y = problem()
    lean = RFRegressor(5, min_samples_leaf=5, keep_targets=False).fit(X, y)
    assert_array_equal(lean.predict(X), RFRegressor(5, min_samples_leaf=5).fit(X, y).predict(X))
    for model in (lean, load(HERE / "format_1" / "regressor.skrf")):
        rows = X[:, : model.n_features_in_]
        assert model.apply(rows).shape == (200, model.n_estimators)
        with pytest.raises(ValueError, match=r"training targets.*Fit it again"):
            model.predict_quantiles(rows, 0.5)
    with pytest.raises(NotFittedError):
        RFRegressor().predict_quantiles(X, 0.5)
