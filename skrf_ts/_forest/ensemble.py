"""Grow a forest: allocate for the kernels, and spread the trees over workers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._parallel import run_each
from .grow import grow
from .histogram import new_histograms
from .subtree import new_subtree
from .tree import CURSOR, MEMBER, MIXED_LEAF, NODE, PENDING, Growth, Training, draw_bootstrap
from .walk import Trees

_PAUSE_AFTER = 30_000_000  # Values read by one kernel call: a few tenths of a second.
# Rows times trees in one task: worth handing over, yet short enough that workers end together.
_BATCH_ROWS = 100_000


class GrowthOptions(NamedTuple):
    """The settings that the kernels do not read."""

    n_outputs: int = 1  # The number of classes, if there are three or more.
    keep_members: bool = False
    balance_bootstraps: bool = False  # Give each class the same weight in each tree.


class Members(NamedTuple):
    """The training rows in the mixed leaves."""

    leaves: np.ndarray  # (leaves,): their places among the nodes.
    offsets: np.ndarray  # (leaves + 1,): where each one's members start.
    rows: np.ndarray  # (members,)
    weights: np.ndarray  # (members,): a member's share of its leaf.


class _GrownBatch(NamedTuple):
    """The filled parts of a finished Growth."""

    trees: Trees
    gains: np.ndarray
    mixed_leaves: np.ndarray
    members: np.ndarray


class Grown(NamedTuple):
    trees: Trees
    gains: np.ndarray  # (trees, columns): the decrease in impurity.
    members: Members  # Empty unless they are kept.


def grow_forest(
    training: Training, seeds: np.ndarray, options: GrowthOptions, n_jobs: int | None, verbose: bool
) -> Grown:
    """Grow a tree for each seed."""
    size = max(1, _BATCH_ROWS // len(training.y))
    grower = _grow_batch
    if options.balance_bootstraps:
        size = 1
        grower = _grow_balanced_tree
    tasks = [(training, seeds[i : i + size], options) for i in range(0, len(seeds), size)]
    return _join(run_each(grower, tasks, n_jobs, progress="Trees" if verbose else None))


def _grow_batch(training: Training, seeds: np.ndarray, options: GrowthOptions) -> _GrownBatch:
    n_columns, n_rows = training.ranks.shape
    growth = _new_growth(training, seeds, options)
    histograms = new_histograms(n_rows, options.n_outputs)
    subtree = new_subtree(n_columns)
    while not grow(training, growth, histograms, subtree, _PAUSE_AFTER):
        pass
    cursor = growth.cursor
    return _GrownBatch(
        Trees(growth.nodes[: cursor["n_nodes"]], growth.roots, growth.shares[: cursor["n_shares"]]),
        growth.gains,
        growth.mixed_leaves[: cursor["n_mixed_leaves"]],
        growth.members[: cursor["n_members"]],
    )


def _new_growth(training: Training, seeds: np.ndarray, options: GrowthOptions) -> Growth:
    """Allocate for the largest trees possible. Memory that is never written costs nothing."""
    n_columns, n_rows = training.ranks.shape
    leaves_per_tree = min(n_rows // training.min_leaf, 2 ** min(training.max_depth, 40))
    max_leaves = len(seeds) * max(1, leaves_per_tree)
    cursor = np.zeros(1, CURSOR)[0]
    shares = np.empty((0, 1))
    if options.n_outputs > 1:
        shares = np.zeros((options.n_outputs + max_leaves, options.n_outputs))
        np.fill_diagonal(shares, 1)
        cursor["n_shares"] = options.n_outputs
    return Growth(
        cursor=cursor,
        seeds=seeds,
        pending=np.empty(n_rows + 2, PENDING),
        weights=np.empty(n_rows),
        rows=np.empty((2, n_rows), np.uint32),
        columns=np.empty(n_columns, np.int64),
        nodes=np.empty(2 * max_leaves, NODE),
        roots=np.empty(len(seeds), np.int64),
        shares=shares,
        mixed_leaves=np.empty(max_leaves if options.keep_members else 0, MIXED_LEAF),
        members=np.empty(len(seeds) * n_rows if options.keep_members else 0, MEMBER),
        gains=np.zeros((len(seeds), n_columns)),
    )


def _grow_balanced_tree(
    training: Training, seeds: np.ndarray, options: GrowthOptions
) -> _GrownBatch:
    """Draw one tree's bootstrap here, and hand it to the kernel as weights."""
    counts = np.empty(len(training.y))
    random_state = draw_bootstrap(seeds.item(), training.n_draws, training.weights, counts)
    weights = counts * balancing_weights(training.y.astype(np.intp), counts)
    weighted = training._replace(n_draws=0, weights=weights)
    return _grow_batch(weighted, np.array([random_state]), options)


def balancing_weights(labels: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Give each row the factor that makes the total weights of the classes equal."""
    totals = np.bincount(labels, weights)
    factors = totals.sum() / (len(totals) * np.where(totals > 0, totals, np.inf))
    return factors[labels]


def _join(parts: list[_GrownBatch]) -> Grown:
    """Make one forest of several. The parts are renumbered in place."""
    first_shares = parts[0].trees.shares
    n_pure = first_shares.shape[1] if len(first_shares) else 0
    shares = [first_shares[:n_pure]]
    n_nodes = n_mixed_shares = 0
    for part in parts:
        nodes, _, own_shares = part.trees
        part.mixed_leaves["node"] += n_nodes
        if len(own_shares) > n_pure:
            is_mixed_leaf = (nodes["jump"] == 0) & (nodes["value"] >= n_pure)
            nodes["value"][is_mixed_leaf] += n_mixed_shares
            shares.append(own_shares[n_pure:])
        n_nodes += len(nodes)
        n_mixed_shares += len(own_shares) - n_pure
    trees = join_forests([part.trees for part in parts])._replace(shares=np.concatenate(shares))
    leaf_sizes = np.concatenate([[0], *(part.mixed_leaves["n_members"] for part in parts)])
    members = Members(
        leaves=np.concatenate([part.mixed_leaves["node"] for part in parts]),
        offsets=np.cumsum(leaf_sizes),
        rows=np.concatenate([part.members["row"] for part in parts]),
        weights=np.concatenate([part.members["weight"] for part in parts]),
    )
    return Grown(trees, np.concatenate([part.gains for part in parts]), members)


def join_forests(forests: Sequence[Trees]) -> Trees:
    """Put the trees of several forests together, with the first one's table of shares."""
    # As plain words: numpy would copy records field by field.
    words = np.concatenate([forest.nodes.view(np.uint64) for forest in forests])
    starts = np.cumsum([0, *(len(forest.nodes) for forest in forests[:-1])])
    roots = [forest.roots + start for forest, start in zip(forests, starts, strict=True)]
    return Trees(words.view(NODE), np.concatenate(roots), forests[0].shares)
