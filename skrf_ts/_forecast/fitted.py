"""A fitted forecaster on the time grid: all that its two faces call."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._parallel import map_here, run_each
from .._time.timeline import Placed, Timeline
from .choices import Plan
from .chunks import Chunk, FutureCovariates, Request
from .history import History
from .local_links import linked, linked_like
from .panel import Panel, stretches
from .pools import Pool, fit_pool
from .roles import Schema
from .state import COUNT, HIGHEST, LOWEST

MAX_HORIZON = 100_000
_CHUNK_CELLS = 1_500_000  # Bounds a forecast's memory, and the wait for Ctrl-C.
_MEMBER_COLUMNS = 60  # About what the members add to the design, for each step.


@dataclass(frozen=True)
class Fitted:
    schema: Schema
    plan: Plan
    history: History
    pools: tuple[Pool, ...]  # One in all, or one for each series.

    @classmethod
    def of(
        cls, schema: Schema, plan: Plan, history: History, n_jobs: Any, verbose: int = 0
    ) -> Self:
        blank = cls(schema, plan, history, ())
        tasks = [(plan, panel, n_jobs) for panel in blank.panels()]
        progress = "Series" if verbose and plan.local else None
        pools = run_each(fit_pool, tasks, n_jobs, progress=progress)
        if plan.local:
            pools = linked(pools, blank.whole())
        return replace(blank, pools=tuple(pools))

    @property
    def timeline(self) -> Timeline:
        """The ids, and each series' first and last tick."""
        return self.history.outline

    def whole(self) -> Panel:
        return self.history.panel._replace(statics=self.schema.encode_statics(self.history.statics))

    def panels(self) -> list[Panel]:
        """Give each pool's whole history."""
        whole = self.whole()
        if not self.plan.local:
            return [whole]
        return [whole.only(np.array([series])) for series in range(len(self.timeline.first))]

    def origins(self) -> np.ndarray:
        """Give the tick of each series' last value, or the one before its start."""
        return np.concatenate([pool.state.tail.panel.origins() for pool in self.pools])

    def has_values(self) -> np.ndarray:
        return np.concatenate([pool.state.traits[:, COUNT] > 0 for pool in self.pools])

    def extremes(self) -> np.ndarray:
        """Give each series' lowest and highest value, which are infinite if it has none."""
        return np.concatenate([pool.state.traits[:, [LOWEST, HIGHEST]] for pool in self.pools])

    def updated(
        self, placed: Placed, given: np.ndarray, statics: pd.DataFrame, n_jobs: Any
    ) -> Self:
        """Take more rows. Only a series whose past they change is read again from its start."""
        longer = self.history.extended(placed, given, statics)
        if not self.plan.local:
            pool = self._updated_pool(longer, 0, placed, given, n_jobs)
            return replace(self, history=longer, pools=(pool,))
        pools = dict(enumerate(self.pools))
        order = np.argsort(placed.series, kind="stable")
        for stretch in stretches(placed.series[order]):
            rows = order[stretch]
            series = int(placed.series[rows[0]])
            if series in pools and pools[series].state.traits[0, COUNT]:
                ids = pools[series].state.tail.panel.timeline.ids
                zeros = np.zeros_like(rows)
                own = Placed(placed.n_rows, placed.rows[rows], zeros, placed.ticks[rows], ids)
                pools[series] = self._updated_pool(longer, series, own, given, n_jobs)
            else:
                features = self.schema.encode_statics(statics.iloc[[series]])
                panel = longer.only(np.array([series]))._replace(statics=features)
                pools[series] = linked_like(fit_pool(self.plan, panel, n_jobs), self.pools[0])
        return replace(self, history=longer, pools=tuple(pools.values()))

    def _updated_pool(
        self, longer: History, number: int, placed: Placed, given: np.ndarray, n_jobs: Any
    ) -> Pool:
        """``longer`` has the rows already. ``number`` is the pool's, and its first series'."""
        pool = self.pools[number]
        restarted = pool.to_restart(placed, given)
        panel = pool.state.tail.panel.extended(placed, given)
        if len(restarted):
            past = longer.only(restarted + number)
            panel = panel.extended(*past.as_rows(restarted, panel.timeline))
            met = restarted[restarted < len(pool.state.traits)]
            sized = pool.sized_by_start(self.history.only(met + number), met)
            pool = pool.resized(panel, np.union1d(sized, pool.young_series(placed, given)))
        statics = longer.statics.iloc[number : number + len(panel.timeline.first)]
        panel = panel._replace(statics=self.schema.encode_statics(statics))
        return pool.advanced(panel, restarted, n_jobs)

    def as_of(self, cutoffs: np.ndarray, n_jobs: Any) -> Self:
        """Hide what was observed after each series' cutoff, so that no forecast can read it."""
        if (cutoffs >= self.timeline.last).all():
            return self
        whole = self.history.panel
        series, ticks = whole.timeline.locate(np.arange(whole.values.shape[1]))
        hidden = self.schema.past_only()[:, None] & (ticks > cutoffs[series])
        panel = whole._replace(values=np.where(hidden, np.nan, whole.values))
        earlier = replace(self, history=History.of(panel, self.history.statics))
        pools = [
            pool.advanced(own, np.arange(len(own.timeline.first)), n_jobs)
            for pool, own in zip(self.pools, earlier.panels(), strict=True)
        ]
        return replace(earlier, pools=tuple(pools))

    def map_chunks[Result](
        self,
        function: Callable[[Chunk], Result],
        request: Request,
        series: np.ndarray,
        horizon: int,
        width: int,
    ) -> Iterator[tuple[Chunk, Result]]:
        """Apply the function to the listed series. ``width`` counts the results of each step."""
        size = self._chunk_size(horizon, width)
        chunks = self._chunks(request, series, horizon, size)
        # A lone chunk leaves the threads to its forests. A lone series is mostly Python's work.
        n_jobs = self.plan.n_jobs if len(series) > size and not self.plan.local else 1
        return map_here(lambda chunk: (chunk, function(chunk)), chunks, n_jobs)

    def _chunks(
        self, request: Request, series: np.ndarray, horizon: int, size: int
    ) -> Iterator[Chunk]:
        origins = self.origins()
        ends = np.maximum(origins + horizon, self.timeline.last)
        future = FutureCovariates(request, series, origins, horizon, ~self.schema.past_only())
        for start in range(0, len(series), size):
            places = slice(start, start + size)
            own = series[places]
            pool = self.pools[own[0] if self.plan.local else 0]
            numbers = np.zeros_like(own) if self.plan.local else own
            tail = pool.state.tail
            trace = tail.window(numbers, tail.panel.timeline.first[numbers], ends[own])
            future.write(trace.panel, places)
            yield Chunk(pool, places, numbers, trace, horizon)

    def _chunk_size(self, horizon: int, width: int) -> int:
        if self.plan.local:
            return 1
        tail_length = min(self.pools[0].model.reach(), int(self.timeline.lengths.max()))
        past_cells = tail_length * len(self.schema.past_only())
        future_cells = horizon * max(width // 2, self.plan.design.width + _MEMBER_COLUMNS)
        return max(1, _CHUNK_CELLS // (past_cells + future_cells))
