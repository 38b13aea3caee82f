"""A quantile forest: trees grown on the size of the errors, whose leaves tabulate those errors."""

import numpy as np
from numpy import uint64 as unsigned

from ..._forest.extra import CodedTable, TreeSizes
from ..._forest.parameters import draw_seeds
from ..._forest.predict import apply_trees
from ..._forest.walk import Trees
from ..._jit import kernel
from ..members import candidates
from ..members.drivers import effect_size
from ..members.inputs import Inputs
from ..smoothers.run import STEPS_SETTLED

LEVELS = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975])  # Where the quantiles are measured.
MIDDLE = len(LEVELS) // 2
_ESTIMATED = 3  # Level, slope and scale.
_TREES = 30
_DRAWS_SHARE = 0.2  # Of the rows, for each tree. Rows overlap, so few draws lose little.
_LEAST_DRAWS = 2500
_LEAF_PER_ROOT = 1.0  # A leaf holds at least so many times the root of the draws.
_LEAST_LEAF = 25  # Fewer errors cannot show a 90% quantile.
# The most that an error counts for, in scales: in a quantile, and in the mean.
_LARGEST = 15.0
_LARGEST_IN_MEAN = 5.0


def spread_features(inputs: Inputs, columns: np.ndarray) -> list[np.ndarray]:
    """Give what may tell the size and skew of an error, with the listed columns of the design.

    The forests' forecasts are not among them: on a training row they hint at its outcome.
    """
    deviations, patterns, descriptors, scale, width, _ = inputs.candidates
    scale = np.where(scale > 0, scale, np.inf)
    phase = deviations[:, candidates.LEVELS :]
    usual = phase[:, candidates.PHASE_MEDIAN]
    signs = [
        inputs.rows.steps,
        effect_size(inputs),
        usual,
        (width / scale).round(5),
        inputs.room().clip(-50, 50).round(5),
        np.abs(phase).mean(axis=1).round(5),  # How far the candidates disagree.
        deviations[:, candidates.LEVEL_1] - deviations[:, candidates.LEVEL_7],
        deviations[:, candidates.LEVEL_28],
        phase[:, candidates.PHASE_LOW] - usual,
        phase[:, candidates.PHASE_HIGH] - usual,
    ]
    return [
        *(sign[:, None] for sign in signs),
        descriptors,
        inputs.features[:, columns],
        deviations,
        patterns,
    ]


def error_unit(inputs: Inputs, counts: np.ndarray) -> np.ndarray:
    """Widen the scale for what was estimated from only ``counts`` values.

    Every training origin is younger than the last one, whose bounds would else be too wide.
    """
    return inputs.candidates.scale * (1 + _ESTIMATED / np.maximum(counts, 1))


def fit_leaves(
    inputs: Inputs, centre: np.ndarray, columns: np.ndarray, seed: int, n_jobs: int | None
) -> Trees:
    """Give trees whose leaves hold LEVELS of the error from ``centre``, in scales, and its mean.

    A row's quantile is the mean of its leaves' quantiles. That costs a look-up for each tree,
    where pooling the leaves' members would cost one for each member.
    """
    rows = inputs.rows
    scale = error_unit(inputs, rows.ages(inputs.trace.panel.timeline))
    # Among many zeros, any demand is many scales away.
    room = 1 / np.maximum(1 - inputs.candidates.descriptors[:, candidates.ZERO_SHARE], 1e-3)
    errors = ((inputs.actual() - centre) / scale).clip(-_LARGEST * room, _LARGEST * room).round(5)
    features = spread_features(inputs, columns)
    draws = min(len(errors), max(_LEAST_DRAWS, round(_DRAWS_SHARE * len(errors))))
    leaf = max(_LEAST_LEAF, round(_LEAF_PER_ROOT * draws**0.5))
    table = CodedTable(features, None, n_jobs)
    sizes = TreeSizes(draws, leaf, len(table.cuts), max_depth=draws)
    trees, _ = table.grow(np.sqrt(np.abs(errors)).round(5), draw_seeds(seed, _TREES), sizes)
    # The mean is a ratio of sums, since a scale that is small by chance would inflate a plain one.
    usual_scales = np.bincount(rows.series, scale) / np.maximum(np.bincount(rows.series), 1)
    weights = scale / usual_scales[rows.series]
    # A level shift is a risk that the bounds must show, but one of them must not move the mean.
    settled = inputs.trace.tracks[STEPS_SETTLED]
    weights[(settled[rows.targets] <= rows.steps + 1) | (settled[rows.origins] < 3)] *= 1e-3
    tamed = errors.clip(-_LARGEST_IN_MEAN * room, _LARGEST_IN_MEAN * room)
    return tabulate(trees, apply_trees(trees, features, n_jobs), errors, tamed, weights)


def tabulate(
    trees: Trees, places: np.ndarray, values: np.ndarray, for_mean: np.ndarray, weights: np.ndarray
) -> Trees:
    """Give each leaf the LEVELS of its rows' values, and then their weighted mean.

    ``places``, (rows, trees), are those of the rows' leaves among the nodes.
    """
    is_leaf = trees.nodes["jump"] == 0
    count = int(is_leaf.sum())
    sizes = np.bincount(places.ravel(), minlength=len(is_leaf))
    ends = np.cumsum(sizes) - sizes
    starts = ends[is_leaf, None]
    sizes = sizes[is_leaf, None]
    members = np.empty(places.size, np.int32)
    totals = np.zeros((len(is_leaf), 2))
    terms = np.column_stack([weights * for_mean, weights])
    _deal(np.argsort(values), places, terms, ends, members, totals)
    # The k-th of n values stands at k / (n + 1), so that few values give wide quantiles.
    ranks = np.clip(LEVELS * (sizes + 1) - 1, 0, sizes - 1)
    below = values[members[starts + np.floor(ranks).astype(np.int64)]]
    above = values[members[starts + np.ceil(ranks).astype(np.int64)]]
    means = totals[is_leaf, 0] / totals[is_leaf, 1]
    nodes = trees.nodes.copy()
    nodes["value"][is_leaf] = np.arange(count)
    return Trees(nodes, trees.roots, np.column_stack([below + ranks % 1 * (above - below), means]))


@kernel()
def _deal(
    order: np.ndarray,
    places: np.ndarray,
    terms: np.ndarray,
    ends: np.ndarray,
    members: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Append each row, in this order, to its leaves' members, and add its terms to their totals."""
    for row in order:
        for tree in range(places.shape[1]):
            place = unsigned(places[row, tree])
            members[unsigned(ends[place])] = row
            ends[place] += 1
            totals[place, 0] += terms[row, 0]
            totals[place, 1] += terms[row, 1]
