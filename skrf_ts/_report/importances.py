"""Importances by impurity and by permutation, for single columns or groups of them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._contract import pipeline_steps
from .._features.dummies import DummyCoder
from .._forest.predict import predict_trees
from .._parallel import run_here
from .._tables.frames import listed
from .model import FittedModel

MAX_SHUFFLED = 2_000  # Rows for each tree or fold, which bounds the cost on large tables.
_MAX_REPEATS = 5  # Shuffles of a short fold.

Groups = dict[Any, list[int]]  # The positions of the columns that each importance is for.


def group_columns(model: FittedModel, grouping: Any) -> Groups:
    """Read ``group_dummies``."""
    names = model.names()
    if isinstance(grouping, Mapping):
        sources = {name: key for key, members in grouping.items() for name in listed(members)}
        if unknown := [name for name in sources if name not in names]:
            raise ValueError(
                f"group_dummies names {unknown[0]!r}, which is not among the forest's columns "
                f"{names[:20]}."
            )
    elif not isinstance(grouping, bool | np.bool_):
        raise TypeError(f"group_dummies must be True, False or a dict, got {grouping!r}.")
    else:
        sources = dict(_dummy_sources(model.steps)) if grouping else {}
        if grouping and not sources.keys() & set(names):
            raise ValueError(
                f"No DummyCoder in the model made any of the columns {names[:20]}. Say which "
                "belong together, as group_dummies={variable: [columns]}."
            )
    groups: Groups = {}
    for position, name in enumerate(names):
        groups.setdefault(sources.get(name, name), []).append(position)
    return groups


def _dummy_sources(steps: list[Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Pair each DummyCoder's outputs with their sources, inside a ColumnTransformer too."""
    for step in steps:
        if isinstance(step, DummyCoder):
            for output, source in step.feature_sources_.items():
                yield prefix + output, prefix + source
        is_prefixed = getattr(step, "verbose_feature_names_out", False)
        for name, inner in getattr(step, "named_transformers_", {}).items():
            inner_prefix = f"{prefix}{name}__" if is_prefixed else prefix
            yield from _dummy_sources(pipeline_steps(inner), inner_prefix)


def importance_table(model: FittedModel, groups: Groups, rises: list[np.ndarray]) -> pd.DataFrame:
    """Set the mean of the trees' or folds' rises in error beside the decrease in impurity."""
    table = pd.DataFrame(index=pd.Index(list(groups), name="feature"))
    table["impurity"] = [model.forest.feature_importances_[one].sum() for one in groups.values()]
    table["permutation"] = np.mean(rises, axis=0) if rises else np.nan
    return table.sort_values("impurity", ascending=False, kind="stable")


def out_of_bag_rises(
    model: FittedModel, matrix: np.ndarray, target: np.ndarray, groups: Groups
) -> list[np.ndarray]:
    """Give, for each tree, the rise in its out-of-bag error when each group is shuffled."""

    def of_tree(seed: int, tree: Any, rows: np.ndarray) -> np.ndarray:
        def predict(block: np.ndarray) -> np.ndarray:
            return model.decide(model.as_outputs(predict_trees(tree, block)))

        random = np.random.default_rng(seed)
        rows = random.choice(rows, min(len(rows), MAX_SHUFFLED), replace=False)
        return _rises(model, predict, matrix[rows], target[rows], list(groups.values()), random)

    trees = model.forest._each_tree() if model.forest.bootstrap else ()
    tasks = [(seed, tree, rows) for seed, (tree, rows) in enumerate(trees) if len(rows)]
    return run_here(of_tree, tasks, model.forest.n_jobs)


def later_rises(
    model: FittedModel, refit: FittedModel, X: Any, y: Any, groups: Groups
) -> list[np.ndarray]:
    """Give the rise in a refit's error on later rows, X and y, when each group is shuffled.

    The list is empty if none of those rows can be scored.
    """

    def predict(block: np.ndarray) -> np.ndarray:
        return refit.decide(refit.outputs(block))

    matrix = refit.features(X)
    # A class that the refit never saw is always missed.
    target = np.nan_to_num(refit.encode(y), nan=-1)
    rows = np.flatnonzero(np.isfinite(model.encode(y)) & ~np.isnan(predict(matrix)))
    if len(rows) < 2:
        return []
    random = np.random.default_rng(0)
    rows = np.tile(random.permutation(rows), _MAX_REPEATS)[:MAX_SHUFFLED]
    # An early refit may lack the dummies of levels that came later.
    names = model.names()
    own = {name: position for position, name in enumerate(refit.names())}
    members = [[own[names[i]] for i in one if names[i] in own] for one in groups.values()]
    return [_rises(model, predict, matrix[rows], target[rows], members, random)]


def _rises(
    model: FittedModel,
    predict: Callable[[np.ndarray], np.ndarray],
    block: np.ndarray,
    target: np.ndarray,
    members: list[list[int]],
    random: np.random.Generator,
) -> np.ndarray:
    """Shuffle each group of the block's columns in turn, and give the rises in error."""

    def error() -> float:
        misses = predict(block) - target
        return float(np.mean(misses**2 if model.classes is None else misses != 0))

    before = error()
    rises = np.empty(len(members))
    for i, columns in enumerate(members):
        kept = block[:, columns]
        block[:, columns] = kept[random.permutation(len(block))]
        rises[i] = error() - before
        block[:, columns] = kept
    return rises
