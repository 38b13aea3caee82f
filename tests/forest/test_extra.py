"""Bins, sweeps and extremely randomised trees, against slow twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skrf_ts import RFClassifier, RFRegressor
from skrf_ts._forest.bins import choose_cuts, encode
from skrf_ts._forest.extra import CodedTable, TreeSizes
from skrf_ts._forest.parameters import draw_seeds
from skrf_ts._forest.predict import apply_trees, predict_trees
from skrf_ts._forest.sweep import MOST_LEAVES, PAGE_ROWS, plan_sweep
from skrf_ts._forest.trials import draw_below


def table(n_rows=300, n_columns=5, seed=0):
    """Continuous columns, then one with NaN, an indicator and a constant."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] * X[:, 1] + X[:, -3] + rng.normal(size=n_rows) / 4
    X[rng.random(n_rows) < 0.2, -3] = np.nan
    X[:, -2] = X[:, -2] > 1
    X[:, -1] = 7
    return X, y


def leaf_of(trees, root, row):
    at = root
    while jump := int(trees.nodes["jump"][at]):
        column, nan_goes_right = divmod(int(trees.nodes["test"][at]), 2)
        value = row[column]
        at += jump + (nan_goes_right if np.isnan(value) else value > trees.nodes["value"][at])
    return at


def leaves_of(trees, X):
    return np.array([[leaf_of(trees, root, row) for root in trees.roots] for row in X])


def drawn_rows(seed, n_rows, n_draws):
    rows = []
    state = int(seed)
    for _ in range(n_draws):
        state, row = draw_below(state, n_rows)
        rows.append(row)
    return np.array(rows)


@pytest.mark.kernels
def test_cuts_part_few_values_exactly_and_many_by_shares():
    X, _ = table(2000)
    cuts = choose_cuts(X)
    assert (cuts[:, 0] == -np.inf).all()
    assert cuts[-2, 1:3].tolist() == [0.5, np.inf]
    assert cuts[-1, 1] == np.inf
    shares = (X[:, :1] < cuts[0, 1:]).mean(axis=0)
    assert_allclose(shares, np.sin(np.arange(1, 32) / 64 * np.pi) ** 2, atol=1e-3)


@pytest.mark.kernels
def test_an_event_that_the_sample_misses_still_gets_a_cut():
    X = np.zeros((30_000, 3))
    X[[5, 700, 20_000], [0, 1, 2]] = 1
    assert choose_cuts(X)[:, 1].tolist() == [0.5] * 3


@pytest.mark.kernels
def test_a_code_counts_the_cuts_below_the_value():
    X, _ = table(70)
    X[:, 0] += 1e9  # Single precision cannot tell these apart,
    X[:, 1] *= 1e300  # nor hold these.
    cuts = choose_cuts(X)
    codes = np.empty(X.shape, np.int8)
    encode(np.hsplit(X, [2]), cuts, codes)
    assert_array_equal(codes, (cuts < X[..., None]).sum(axis=2))


@pytest.mark.kernels
@pytest.mark.parametrize("n_columns", [5, 40])
def test_sweeps_find_the_leaves_that_a_walk_finds(n_columns):
    X, y = table(n_columns=n_columns)
    coded = CodedTable(X, None, None)
    trees, _ = coded.grow(y, draw_seeds(0, 2), TreeSizes(300, 1, n_columns, 99))
    assert 128 < plan_sweep(trees, n_columns).n_splits.max() < MOST_LEAVES
    leaves = leaves_of(trees, X)
    assert_array_equal(apply_trees(trees, X), leaves)
    assert_allclose(predict_trees(trees, X)[:, 0], trees.nodes["value"][leaves].mean(axis=1))
    new = table(150, n_columns, seed=1)[0]
    new[::3, 0] = np.nan
    new[1::3, 1] = coded.cuts[1, 16]
    expected = trees.nodes["value"][leaves_of(trees, new)].mean(axis=1)
    assert_allclose(predict_trees(trees, new)[:, 0], expected)


@pytest.mark.kernels
@pytest.mark.parametrize("n_rows", [128, PAGE_ROWS, PAGE_ROWS + 33])
def test_blocks_of_columns_are_swept_as_their_matrix_is_walked(n_rows):
    X, y = table(n_rows)
    X[:, 0] += 1e9
    X[::50, 1] = -np.inf
    blocks = np.hsplit(X, [0, 1, 4])
    trees, _ = CodedTable(blocks, None, None).grow(y, draw_seeds(0, 2), TreeSizes(200, 8, 5, 99))
    assert plan_sweep(trees, 5) is not None
    assert_array_equal(apply_trees(trees, blocks), leaves_of(trees, X))


@pytest.mark.kernels
def test_a_small_classifier_is_swept_to_the_shares_that_single_rows_get():
    X, y = table()
    forest = RFClassifier(3, max_depth=3).fit(X, np.digitize(y, [-1, 0, 1]))
    assert plan_sweep(forest.trees_, 5) is not None
    one_by_one = [forest.predict_proba(row[None])[0] for row in X[:140]]
    assert_array_equal(forest.predict_proba(X[:140]), one_by_one)


@pytest.mark.kernels
def test_trees_with_too_many_thresholds_or_leaves_are_walked():
    X, y = table(900)
    assert plan_sweep(RFRegressor(4, max_depth=6).fit(X, y).trees_, 5) is None
    coded = CodedTable(X, None, None)
    trees, _ = coded.grow(y, draw_seeds(0, 1), TreeSizes(900, 1, 5, 99))
    assert plan_sweep(trees, 5) is None
    leaves = leaves_of(trees, X)
    assert_array_equal(apply_trees(trees, X), leaves)
    assert_allclose(predict_trees(trees, X)[:, 0], trees.nodes["value"][leaves[:, 0]])


@pytest.mark.kernels
@pytest.mark.parametrize("n_draws", [200, 1500])
def test_leaves_hold_their_draws_mean_and_gains_the_error_removed(n_draws):
    X, y = table()
    seeds = draw_seeds(3, 1)
    trees, gains = CodedTable(X, None, None).grow(y, seeds, TreeSizes(n_draws, 20, 5, 4))
    rows = drawn_rows(seeds[0], len(X), n_draws)
    leaves = leaves_of(trees, X)[rows, 0]
    assert 4 < len(set(leaves)) <= 2**4
    for leaf in set(leaves):
        assert (leaves == leaf).sum() >= 20
        assert trees.nodes["value"][leaf] == pytest.approx(y[rows][leaves == leaf].mean())
    removed = n_draws * y[rows].var() - ((y[rows] - trees.nodes["value"][leaves]) ** 2).sum()
    assert gains.sum() == pytest.approx(removed, rel=0.01)
    assert gains[-1] == 0


@pytest.mark.parametrize(("max_features", "low", "high"), [(40, 0.65, 0.85), (1, 0, 0.15)])
def test_the_best_of_the_columns_tried_wins(max_features, low, high):
    """A random cut falls between an indicator's two values three times in four."""
    X = np.random.default_rng(0).integers(2, size=(500, 40)).astype(float)
    trees, _ = CodedTable(X, None, None).grow(
        X[:, 35], draw_seeds(0, 200), TreeSizes(500, 5, max_features, 1)
    )
    assert low <= np.mean(trees.nodes["test"][trees.roots] // 2 == 35) <= high


def test_missing_values_can_be_split_off_and_unmet_ones_follow_the_crowd():
    X, _ = table()
    coded = CodedTable(X, None, None)
    y = np.isnan(X[:, 2]) + 2.0 * (X[:, 3] == 0)
    trees, _ = coded.grow(y, draw_seeds(0, 30), TreeSizes(300, 3, 5, 99))
    assert np.abs(predict_trees(trees, X)[:, 0] - y).mean() < 0.05
    assert predict_trees(trees, np.array([[0, 0, 1, np.nan, 7]])) == pytest.approx(2, abs=0.1)


def test_rows_are_drawn_by_their_weights():
    y = np.repeat([0.0, 1.0, 50.0], 100)
    coded = CodedTable(np.zeros((300, 1)), np.repeat([1.0, 3.0, 0.0], 100), None)
    trees, _ = coded.grow(y, draw_seeds(0, 20), TreeSizes(1000, 5, 1, 99))
    assert_allclose(predict_trees(trees, np.zeros((1, 1))), 0.75, atol=0.01)


def test_threads_grow_the_same_trees():
    X, y = table(9000)
    tables = [CodedTable(X, None, n_jobs) for n_jobs in (1, 2)]
    one, two = (each.grow(y, draw_seeds(0, 9), TreeSizes(30_000, 200, 3, 99)) for each in tables)
    assert_array_equal(predict_trees(two[0], X, 2), predict_trees(one[0], X))
    assert_array_equal(apply_trees(two[0], X, 2)[-50:], leaves_of(one[0], X[-50:]))
    assert_array_equal(one[0].nodes, two[0].nodes)
    assert_array_equal(one[1], two[1])
