"""Totals over series, over steps, or both. Their bounds come from summed sample paths."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._contract import refuse_too_many
from .._tables.frames import listed
from .answers import PathSampler, forecast_of, forecastable, horizon_groups
from .chunks import Request
from .fitted import Fitted

_PATH_CELLS = 100_000_000  # A total's bounds get fewer paths, where so many values are at stake.
_MOST_PATHS = 2000
_LEAST_PATHS = 200
_LEAST_RECENTRED = 20  # Fewer paths would lose much of their spread with their mean.
_BLOCK_CELLS = 5_000_000  # Of the sums that are held at once.


class Groups(NamedTuple):
    """The series that are added up."""

    series: np.ndarray  # Sorted by group.
    codes: np.ndarray  # Each one's group.
    labels: pd.DataFrame | None  # A row for each group. None if each series stands alone.


class Sums(NamedTuple):
    """Steps 1 to the last of some groups."""

    means: np.ndarray  # (groups, steps, 1)
    paths: np.ndarray  # (groups, steps, paths)


class Totals:
    """``request`` holds the same steps of each series, and its X every step that is summed."""

    def __init__(self, fitted: Fitted, request: Request, by: Any, cumulative: bool) -> None:
        self.fitted = fitted
        self.request = request
        self.cumulative = cumulative
        self.groups = _group(fitted, pd.unique(request.series), by)
        self.leaders = self.groups.series[_first_of_each(self.groups.codes)]
        last = fitted.timeline.last
        steps = request.ticks - last[request.series]
        wanted = np.zeros((len(last), steps.max()), bool)
        wanted[request.series, steps - 1] = True
        self.wanted = wanted[self.leaders]  # (groups, steps)
        self.blank_ends = last - fitted.origins()  # The rows after each series' last value.

    def index(self) -> pd.Index:
        timeline = self.fitted.timeline
        groups, steps = np.nonzero(self.wanted)
        series = self.leaders[groups]
        ticks = timeline.last[series] + steps + 1
        if (labels := self.groups.labels) is None:
            return timeline.index(series, ticks)
        times = timeline.clock.times(ticks).rename(timeline.time_name)
        if not labels.shape[1]:
            return times
        levels = [column.take(groups) for _, column in labels.items()]
        return pd.MultiIndex.from_arrays([*levels, times])

    def points(self) -> np.ndarray:
        if self.fitted.plan.point == "median":
            return self.quantiles([0.5])[:, 0]
        return self._collect(0, 1, lambda sums: sums.means)[:, 0]

    def quantiles(self, levels: list[float]) -> np.ndarray:
        cells = len(self.groups.series) * self.wanted.shape[1]
        count = int(np.clip(_PATH_CELLS // cells, _LEAST_PATHS, _MOST_PATHS))
        # The value of a path, never one between two, so that counts stay whole.
        ranks = np.rint(np.array(levels) * (count + 1) - 1).clip(0, count - 1).astype(np.int64)
        return self._collect(count, len(levels), lambda sums: np.sort(sums.paths)[..., ranks])

    def paths(self, count: int) -> np.ndarray:
        return self._collect(count, count, lambda sums: sums.paths)

    def _collect(
        self, n_paths: int, width: int, reduce: Callable[[Sums], np.ndarray]
    ) -> np.ndarray:
        """Add up a block of groups at a time, and keep ``width`` results of each wanted step."""
        n_groups, n_steps = self.wanted.shape
        refuse_too_many(int(self.wanted.sum()), width)
        refuse_too_many(n_steps, n_paths)
        forecastable(self.fitted, self.groups.series)
        farthest = n_steps + int(self.blank_ends[self.groups.series].max())
        sampler = PathSampler(self.fitted.plan.seed, n_paths, farthest)
        size = max(1, _BLOCK_CELLS // (n_steps * (1 + n_paths)))
        blocks = []
        for first in range(0, n_groups, size):
            sums = self._sums(first, min(size, n_groups - first), sampler)
            if self.cumulative:
                sums = Sums(sums.means.cumsum(axis=1), sums.paths.cumsum(axis=1))
            blocks.append(reduce(sums)[self.wanted[first : first + size]])
        return np.concatenate(blocks)

    def _sums(self, first: int, count: int, sampler: PathSampler) -> Sums:
        """Add up ``count`` groups from the ``first``."""
        fitted = self.fitted
        n_steps = self.wanted.shape[1]
        members = slice(*np.searchsorted(self.groups.codes, [first, first + count]))
        series = self.groups.series[members]
        codes = self.groups.codes[members] - first
        sums = Sums(np.zeros((count, n_steps, 1)), np.zeros((count, n_steps, sampler.count)))
        is_whole = np.ones(count, bool)
        has_values = fitted.has_values()[series]
        for total in sums:
            total[codes[~has_values]] = np.nan
        series = series[has_values]
        codes = codes[has_values]
        of_chunk = partial(forecast_of, spread=sampler.count > 0)
        for chosen, horizon in horizon_groups(self.blank_ends[series] + n_steps):
            for chunk, forecast in fitted.map_chunks(
                of_chunk, self.request, series[chosen], horizon, sampler.count
            ):
                own = chosen[chunk.places]
                self._add(sums.means, forecast.points("mean")[..., None], series[own], codes[own])
                if sampler.count:
                    self._add(sums.paths, sampler.draw(chunk, forecast), series[own], codes[own])
                is_whole[codes[own][~forecast.is_count]] = False
        if self.groups.labels is None or sampler.count < _LEAST_RECENTRED:
            return sums
        return _recentred(sums, is_whole)

    def _add(
        self, totals: np.ndarray, values: np.ndarray, series: np.ndarray, codes: np.ndarray
    ) -> None:
        """Add values, (series, steps from its origin, any), to their groups' totals."""
        if values.shape[1] > (n_steps := totals.shape[1]):
            steps = self.blank_ends[series, None] + np.arange(n_steps)
            values = values[np.arange(len(series))[:, None], steps]
        starts = _first_of_each(codes)
        totals[codes[starts]] += np.add.reduceat(values, starts, axis=0)


def _first_of_each(codes: np.ndarray) -> np.ndarray:
    """Give the place at which each run of equal codes starts."""
    return np.flatnonzero(np.diff(codes, prepend=-1))


def _recentred(sums: Sums, is_whole: np.ndarray) -> Sums:
    """Give the paths the sum of the means. A small bias in each series adds up over thousands."""
    means, paths = sums
    drawn = paths.mean(axis=2, keepdims=True)
    is_positive = (paths.min(axis=2, keepdims=True) >= 0) & (drawn > 0) & (means >= 0)
    # Scaling keeps a total from going below zero.
    factors = np.divide(means, drawn, out=np.ones_like(means), where=is_positive)
    paths = paths * factors + np.where(is_positive, 0, means - drawn)
    return Sums(means, np.rint(paths, out=paths, where=is_whole[:, None, None]))


def _group(fitted: Fitted, series: np.ndarray, by: Any) -> Groups:
    if by is None:
        return Groups(series, np.arange(len(series)), None)
    table = _grouping_columns(fitted, by).iloc[series]
    codes = np.zeros(len(series), np.int64)
    if table.shape[1]:
        codes = table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy()
    order = np.argsort(codes, kind="stable")
    starts = _first_of_each(codes[order])
    groups = Groups(series[order], codes[order], table.iloc[order[starts]])
    _refuse_unlike_ends(fitted, groups.series, groups.series[starts][groups.codes])
    _refuse_empty_series(fitted, series)
    return groups


def _grouping_columns(fitted: Fitted, by: Any) -> pd.DataFrame:
    """Give the id and static columns that ``by`` names, with a row for each series."""
    table = fitted.history.statics
    if (ids := fitted.timeline.ids) is not None:
        others = table.drop(columns=ids.names, errors="ignore")
        table = pd.concat([ids.to_frame(index=False), others], axis=1)
    names = listed(by)
    for name in names:
        if name not in list(table.columns):
            varies = any(name == covariate.label for covariate in fitted.schema.covariates)
            cause = "varies within a series" if varies else "is no id or static column"
            raise ValueError(
                f"by names {name!r}, which {cause}. Totals can be taken by {list(table.columns)}, "
                "or by=[] for the grand total."
            )
    return table[list(dict.fromkeys(names))]


def _refuse_unlike_ends(fitted: Fitted, series: np.ndarray, leaders: np.ndarray) -> None:
    """``leaders`` gives, for each series, the first of its group."""
    timeline = fitted.timeline
    if (apart := timeline.last[series] != timeline.last[leaders]).any():
        pair = [leaders[apart.argmax()], series[apart.argmax()]]
        ends = " and at ".join(timeline.describe(one, timeline.last[one]) for one in pair)
        raise ValueError(
            f"The series of a total must end on the same date, but they end at {ends}. Add the "
            "missing rows with update, with NaN for y if it is unknown, or leave a discontinued "
            "series out of X."
        )


def _refuse_empty_series(fitted: Fitted, series: np.ndarray) -> None:
    if not (has_values := fitted.has_values()[series]).all():
        one = series[has_values.argmin()]
        end = fitted.timeline.describe(one, fitted.timeline.last[one])
        raise ValueError(
            f"y is missing throughout up to {end}, so no total can include that series. Leave it "
            "out of X."
        )
