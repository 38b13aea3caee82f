"""Series laid end to end on a time grid, and the way back to the user's index."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._tables.labels import refuse_new_twins
from . import refusals
from .clock import Clock
from .frequency import find_clock
from .stamps import Stamps

MAX_GRID = 200_000_000  # Steps in all series together, gaps included.


def runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Count up from each start, for its length, and join the results."""
    ends = np.cumsum(lengths)
    return np.arange(lengths.sum()) + np.repeat(starts - (ends - lengths), lengths)


class Placed(NamedTuple):
    """Rows on a timeline's clock. Series that it has not met are numbered after its own."""

    n_rows: int
    rows: np.ndarray
    series: np.ndarray
    ticks: np.ndarray
    ids: pd.Index | None

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give results for the placed rows a row for every input row: NaN for the blank ones."""
        if len(values) == self.n_rows:
            return values
        full = np.full((self.n_rows, *values.shape[1:]), np.nan)
        full[self.rows] = values
        return full


@dataclass(frozen=True)
class Timeline:
    """Series ``s`` fills positions ``offsets[s]`` to ``offsets[s + 1]``, from tick ``first[s]``."""

    clock: Clock
    ids: pd.Index | None
    time_name: Any
    first: np.ndarray
    offsets: np.ndarray
    seen: np.ndarray  # Whether a row was given for each position.

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def last(self) -> np.ndarray:
        return self.first + self.lengths - 1

    def positions(self, series: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        return self.offsets[series] - self.first[series] + ticks

    def locate(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the series and tick of each position."""
        series = np.searchsorted(self.offsets, positions, side="right") - 1
        return series, positions - (self.offsets[:-1] - self.first)[series]

    def index(self, series: np.ndarray, ticks: np.ndarray) -> pd.Index:
        """Label rows by (id and) time."""
        if self.ids is None:
            return self.clock.times(ticks).rename(self.time_name)
        moments, distinct = pd.factorize(ticks, sort=True)
        ids = self.ids if self.ids.nlevels > 1 else pd.MultiIndex.from_arrays([self.ids])
        return pd.MultiIndex(
            levels=[*ids.levels, self.clock.times(distinct)],
            codes=[*(codes[series] for codes in ids.codes), moments],
            names=[*ids.names, self.time_name],
            verify_integrity=False,
        )

    def describe(self, series: int, tick: int) -> str:
        """Name one step, for an error."""
        time = str(self.clock.times(np.array([tick]))[0]).removesuffix(" 00:00:00")
        return time if self.ids is None else f"{time} in series {self.ids.tolist()[series]!r}"

    def place(self, stamps: Stamps) -> Placed:
        """Put later rows on this clock."""
        ticks = self.clock.ticks(stamps.times, stamps.where)[stamps.moments]
        series, ids = self.match(stamps)
        return Placed(stamps.n_rows, stamps.rows, series, ticks, ids)

    def match(self, stamps: Stamps) -> tuple[np.ndarray, pd.Index | None]:
        """Number the rows' series as this timeline does."""
        depths = [0 if ids is None else ids.nlevels for ids in (self.ids, stamps.ids)]
        if depths[0] != depths[1]:
            raise ValueError(
                f"The rows have {depths[1]} id columns or index levels, but the training rows had "
                f"{depths[0]}. Label the series as in fit."
            )
        if self.ids is None or stamps.ids is None:
            return stamps.series, None
        numbers = self.ids.get_indexer(stamps.ids)
        if not (new := numbers < 0).any():
            return numbers[stamps.series], self.ids
        if (
            depths[0] == 1
            and (alike := stamps.ids[new].astype(str).isin(self.ids.astype(str))).any()
        ):
            raise ValueError(
                f"Series {stamps.ids[new][alike].tolist()[0]!r} has an id of type "
                f"{stamps.ids.dtype}, but in fit it was {self.ids.dtype}. Convert the id column."
            )
        for level in range(stamps.ids.nlevels):
            known = self.ids.unique(level)
            refuse_new_twins(known, stamps.ids.unique(level).difference(known, sort=False))
        numbers[new] = len(self.ids) + np.arange(new.sum())
        return numbers[stamps.series], self.ids.append(stamps.ids[new]).set_names(self.ids.names)

    def refuse_stray(self, placed: Placed) -> None:
        """Refuse later rows with a mistyped date, as ``fit`` would. The history is not read."""
        named = replace(self, ids=placed.ids)  # The stray row may be of a new series.
        refusals.refuse_stray(named, placed, np.unique(placed.ticks))

    def refuse_unseen_past(self, placed: Placed) -> None:
        """Refuse rows that lie before a series' end but were not among its training rows."""
        known = placed.series < len(self.first)
        past = np.flatnonzero(known)[placed.ticks[known] <= self.last[placed.series[known]]]
        series = placed.series[past]
        ticks = placed.ticks[past]
        early = ticks < self.first[series]
        unseen = early | ~self.seen[np.where(early, 0, self.positions(series, ticks))]
        if unseen.any():
            row = unseen.argmax()
            raise ValueError(
                f"{self.describe(series[row], ticks[row])} is earlier than the end of the training "
                "data, but was no training row, so the model has seen its future. A KFold, "
                "cv=3, a random split and a splitter that cannot see the time all do this. Split "
                f"with {self._splitter()}."
            )

    def refuse_new_series(self, placed: Placed) -> None:
        """Refuse rows of a series that has no history."""
        if placed.ids is not None and len(placed.ids) > len(self.first):
            raise ValueError(
                f"Series {placed.ids.tolist()[len(self.first)]!r} was not in the training data, so "
                "it has no history to forecast from. Give it some with update(y, X) first. To "
                f"cross-validate, split with {self._splitter()}, which leaves such rows out."
            )

    def _splitter(self) -> str:
        """Spell the splitter that sees these series and times, for an error."""
        arguments = [] if self.time_name is None else [f"time_col={self.time_name!r}"]
        if self.ids is not None and None not in self.ids.names:
            id_col = list(self.ids.names) if self.ids.nlevels > 1 else self.ids.name
            arguments.append(f"id_col={id_col!r}")
        return f"TimeSeriesWalkForward({', '.join(arguments)})"

    def merge(
        self, held: np.ndarray, placed: Placed, given: np.ndarray
    ) -> tuple[Timeline, np.ndarray, np.ndarray]:
        """Widen the grid to take more rows, whose values replace those held.

        ``held`` is (columns, positions) and ``given`` is (columns, all rows). Returns the new
        timeline, its values, and the positions of the placed rows.
        """
        wide, positions = self.widen(placed)
        values = np.full((len(held), len(wide.seen)), np.nan)
        if len(self.seen):
            values[:, wide.positions_of(self)] = held
        for column, source in zip(values, given, strict=True):
            column[positions] = source if len(positions) == len(source) else source[placed.rows]
        return wide, values, positions

    def positions_of(self, narrow: Timeline) -> np.ndarray:
        """Find every position of a timeline that this one was widened from."""
        return runs(self.positions(np.arange(len(narrow.first)), narrow.first), narrow.lengths)

    def widen(self, placed: Placed) -> tuple[Timeline, np.ndarray]:
        """Make room for more rows, and give their positions."""
        count = 1 if placed.ids is None else len(placed.ids)
        held = len(self.first)
        first = np.full(count, 2**62)
        first[:held] = self.first
        last = np.full(count, -(2**62))
        last[:held] = self.last
        np.minimum.at(first, placed.series, placed.ticks)
        np.maximum.at(last, placed.series, placed.ticks)
        wide = replace(self, ids=placed.ids, first=first)
        _refuse_sparse(wide, placed, last, len(self.seen))
        offsets = np.concatenate([[0], np.cumsum(last - first + 1)])
        wide = replace(wide, offsets=offsets, seen=np.zeros(offsets[-1], bool))
        positions = wide.positions(placed.series, placed.ticks)
        wide.seen[positions] = True
        if np.count_nonzero(wide.seen) < len(positions):
            refusals.refuse_duplicates(wide, placed, positions)
        if held:
            wide.seen[wide.positions_of(self)] |= self.seen
        return wide, positions


def start_timeline(
    stamps: Stamps, freq: Any = None, regular: bool = True
) -> tuple[Timeline, Placed]:
    """Find the rows' clock. Returns an empty timeline on it, and the rows placed there.

    Without ``regular``, the caller counts no steps, so the times may be scattered.
    """
    clock = find_clock(stamps.times, stamps.freq if freq is None else freq, stamps.where)
    nothing = np.empty(0, np.int64)
    empty = Timeline(
        clock, stamps.ids, stamps.times.name, nothing, np.zeros(1, np.int64), np.empty(0, bool)
    )
    ticks = clock.ticks(stamps.times, stamps.where)
    placed = Placed(stamps.n_rows, stamps.rows, stamps.series, ticks[stamps.moments], stamps.ids)
    if regular and freq is None and clock.spacing() is None:
        refusals.refuse_packed_periods(stamps)
    refusals.refuse_stray(empty, placed, ticks)
    if regular and freq is None:
        if stamps.ids is not None:
            refusals.refuse_mixed_anchors(empty, placed)
        refusals.refuse_irregular(clock, stamps, ticks)
    return empty, placed


def _refuse_sparse(timeline: Timeline, placed: Placed, last: np.ndarray, held: int) -> None:
    """Refuse a grid that is nearly all gaps, before it is built."""
    lengths = last.astype(float) - timeline.first + 1
    size = lengths.sum()
    rows = held + len(placed.ticks)
    if size > min(MAX_GRID, 100 * rows + (10**6 if held else 10**4)):
        far = int(np.argmax(lengths))
        raise ValueError(
            f"{rows:,} rows would need a grid of {size:,.0f} steps "
            f"({timeline.clock.describe()}), from {timeline.describe(far, timeline.first[far])} "
            f"to {timeline.describe(far, last[far])}. The limit is 100 steps a row, and "
            f"{MAX_GRID:,} in all. Correct a mistyped date, or resample irregular times."
        )
