"""Check a model's parts before they are used: kernels index with them, and check no bounds.

Parts are checked from the inside out, so each rule may rely on those of the parts within.
"""

from dataclasses import is_dataclass
from functools import cache, singledispatch
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from sklearn.pipeline import Pipeline

from .._breakpoints.estimator import MAX_DEGREE, PolyBreakpointRegressor
from .._breakpoints.pieces import Curve, Piece, Sample
from .._features.lag_features import LagFeatures
from .._features.past import MAX_REACH, STATISTICS, Term
from .._forecast.baselines import Smoothers
from .._forecast.choices import Plan
from .._forecast.design import Design
from .._forecast.estimator import RecursiveRFForecaster
from .._forecast.fitted import Fitted, Pool
from .._forecast.inputs import Panel
from .._forecast.model import Model, Parts
from .._forecast.seasons import MAX_SEASONS
from .._forest.base import Forest
from .._forest.estimators import RFClassifier, RFRegressor
from .._forest.tree import NODE
from .._forest.walk import Trees
from .._jit import kernel
from .._time.timeline import Timeline
from .registry import is_ours


def check(part: Any) -> None:
    """Raise ValueError unless an object from the registry is safe to use."""
    cls: type = type(part)
    if is_dataclass(part) or isinstance(part, tuple):
        for name, hint in _hints(cls).items():
            _require(_conforms(getattr(part, name), hint), f"{cls.__name__}.{name}")
    else:
        for name, value in vars(part).items():
            if name.startswith("__") or (callable(value) and hasattr(cls, name)):
                raise ValueError(f"its attribute {name!r} replaces a method")
    _rules(part)


_hints = cache(get_type_hints)


def _conforms(value: Any, hint: Any) -> bool:
    """Hold a field to its annotation, where that names arrays or classes of ours."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        return any(_conforms(value, option) for option in arguments)
    if origin is list or (origin is tuple and arguments[-1] is ...):
        return type(value) is origin and all(_conforms(item, arguments[0]) for item in value)
    strict = hint in (np.ndarray, NoneType) or (isinstance(hint, type) and is_ours(hint))
    return isinstance(value, hint) if strict else True


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} failed its check")


def _is_array(value: Any, dtype: Any, *shape: int | None) -> bool:
    """None stands for any length."""
    if not isinstance(value, np.ndarray) or value.dtype != dtype or value.ndim != len(shape):
        return False
    return all(wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=True))


def _within(value: Any, least: int, most: int) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most


@singledispatch
def _rules(part: Any) -> None:
    """Most parts are read only by Python and numpy, which check their own bounds."""


@_rules.register
def _pipeline(pipeline: Pipeline) -> None:
    if pipeline.memory is not None:
        raise ValueError("memory= makes it read pickles from a folder, so set that to None")


@_rules.register
def _forest(forest: Forest) -> None:
    if not hasattr(forest, "trees_"):
        return
    _require(type(forest.trees_) is Trees, "the forest's trees")
    nodes, roots, shares = forest.trees_
    classes = len(forest.classes_) if isinstance(forest, RFClassifier) else 0
    expected = (None, classes) if classes > 2 else (0, 1)
    _require(_is_array(shares, float, *expected), "the table of class shares")
    _require(_is_array(nodes, NODE, None) and len(nodes) < 2**32, "the table of nodes")
    _require(_is_array(roots, np.int64, None) and len(roots), "the list of roots")
    _require(roots.min() >= 0 and roots.max() < len(nodes), "a tree's root")
    _require(_within(forest.n_features_in_, 1, 2**31), "the number of columns")
    _require(not _count_bad_nodes(nodes, forest.n_features_in_, len(shares)), "a tree's node")
    # What the bootstrap is drawn again from, for out-of-bag rows.
    _require(_is_array(forest.rows_used_, bool, None), "the list of rows used")
    _require(_within(forest.n_excluded_, 0, len(forest.rows_used_) - 1), "the count of rows")
    rows = len(forest.rows_used_) - forest.n_excluded_
    _require(_within(forest._draws, 0, 100 * rows), "the size of the bootstrap")
    _require(_is_array(forest._seeds, np.int64, len(roots)), "the list of seeds")
    weights = forest._cumulative
    _require(_is_array(weights, float, None) and len(weights) in (0, rows), "the row weights")


@kernel()
def _count_bad_nodes(nodes: np.ndarray, n_columns: int, n_shares: int) -> int:
    """Jumps only go forward, so every walk ends. Leaves read a column too."""
    bad: Any = 0
    for i in range(len(nodes)):
        jump, value = np.int64(nodes[i]["jump"]), nodes[i]["value"]
        bad += np.int64(nodes[i]["test"] >> 1) >= n_columns
        bad += (jump != 0) & (i + jump + 1 >= len(nodes))
        bad += (n_shares > 0) & (jump == 0) & (not (value >= 0) & (value < n_shares))
    return bad


@_rules.register
def _term(term: Term) -> None:
    _require(all(_within(field, 0, MAX_REACH) for field in term), "a lag or window")
    fits = term.size >= 1 and term.stride >= 1 and term.reach <= MAX_REACH
    _require(fits and term.statistic < len(STATISTICS), "a lag or window")


@_rules.register
def _timeline(timeline: Timeline) -> None:
    first, offsets = timeline.first, timeline.offsets
    count = 1 if timeline.ids is None else len(timeline.ids)
    _require(_is_array(first, np.int64, count), "the series' starts")
    _require(count and first.min() > -(2**62) and first.max() < 2**62, "the series' starts")
    _require(_is_array(offsets, np.int64, count + 1), "the series' offsets")
    _require(offsets[0] == 0 and (offsets[1:] > offsets[:-1]).all(), "the series' offsets")
    _require(_is_array(timeline.seen, bool, offsets[-1]), "the series' lengths")


@_rules.register
def _lag_features(model: LagFeatures) -> None:
    if hasattr(model, "_terms"):
        _require(_conforms(model._terms, list[Term]), "the list of lags")
        _require(type(model._timeline) is Timeline, "the time grid")
        shape = len(model._lagged), len(model._timeline.seen)
        _require(_is_array(model._values, float, *shape), "the history")


@_rules.register
def _panel(panel: Panel) -> None:
    _require(_is_array(panel.values, float, None, len(panel.timeline.seen)), "the history")


@_rules.register
def _parts(parts: Parts) -> None:
    _require(_is_array(parts.adjusted, float, len(parts.panel.timeline.seen)), "the history")


@_rules.register
def _design(design: Design) -> None:
    _require(_is_array(design.past_only, bool, None) and len(design.past_only), "the covariates")
    _require(all(term.column == 0 for term in design.own), "a lag's column")
    _require(all(term.column < len(design.past_only) for term in design.others), "a lag's column")


@_rules.register
def _seasons(part: Plan | Smoothers) -> None:
    seasons = list(part.seasons)
    _require(len(seasons) <= MAX_SEASONS and seasons == sorted(seasons), "the list of seasons")
    _require(all(2 <= length <= MAX_REACH for length in seasons), "a season's length")


@_rules.register
def _model(model: Model) -> None:
    # The recursion walks this forest without going through its predict.
    if model.learner and isinstance(forest := model.learner.estimator, RFRegressor):
        width = getattr(forest, "n_features_in_", None)
        _require(width == model.plan.design.width, "the forest's number of columns")


@_rules.register
def _pool(pool: Pool) -> None:
    panel, taken_apart = pool.panel, pool.parts.panel
    _require(np.array_equal(panel.timeline.offsets, taken_apart.timeline.offsets), "the residuals")
    rows = len(pool.model.plan.design.past_only)
    _require(len(panel.values) == len(taken_apart.values) == rows, "the number of covariates")


@_rules.register
def _fitted(fitted: Fitted) -> None:
    lengths = fitted.panel.timeline.lengths
    _require(len(fitted.pools) == (len(lengths) if fitted.plan.local else 1), "the list of models")
    pooled = np.concatenate([pool.panel.timeline.lengths for pool in fitted.pools])
    _require(np.array_equal(pooled, lengths), "the series' lengths")
    rows = {len(pool.panel.values) for pool in fitted.pools}
    rows |= {len(fitted.plan.design.past_only), len(fitted.schema.past_only())}
    _require(rows == {len(fitted.panel.values)}, "the number of covariates")


@_rules.register
def _forecaster(model: RecursiveRFForecaster) -> None:
    _require(not hasattr(model, "_fitted") or type(model._fitted) is Fitted, "the fitted state")


@_rules.register
def _piece(piece: Piece) -> None:
    _require(_within(piece.degree, 0, MAX_DEGREE), "a segment's degree")


@_rules.register
def _sample(sample: Sample) -> None:
    rows = sample.x.size
    columns = _is_array(sample.x, float, rows) and _is_array(sample.y, float, rows)
    _require(columns and _is_array(sample.z, float, rows, None), "the training rows")


@_rules.register
def _breakpoints(model: PolyBreakpointRegressor) -> None:
    if hasattr(model, "_sample") or hasattr(model, "_curve"):
        _require(type(model._sample) is Sample and type(model._curve) is Curve, "the curve")
