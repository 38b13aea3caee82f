"""Series laid end to end on a time grid, and the way back to the user's index."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .clock import Clock, WeekClock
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
        return (self.offsets[:-1] - self.first)[series] + ticks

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
        numbers[new] = len(self.ids) + np.arange(new.sum())
        return numbers[stamps.series], self.ids.append(stamps.ids[new]).set_names(self.ids.names)

    def refuse_unseen_past(self, placed: Placed) -> None:
        """Refuse rows that lie before a series' end but were not among its training rows."""
        known = placed.series < len(self.first)
        series, ticks = placed.series[known], placed.ticks[known]
        past = ticks <= self.last[series]
        series, ticks = series[past], ticks[past]
        early = ticks < self.first[series]
        unseen = early | ~self.seen[np.where(early, 0, self.positions(series, ticks))]
        if unseen.any():
            row = unseen.argmax()
            raise ValueError(
                f"{self.describe(series[row], ticks[row])} is earlier than the end of the training "
                "data, but was no training row, so the model has seen its future. A KFold or a "
                "random split does this. Split with TimeSeriesWalkForward."
            )

    def merge(
        self, held: np.ndarray, placed: Placed, given: np.ndarray
    ) -> tuple["Timeline", np.ndarray, np.ndarray]:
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

    def cut(self, series: np.ndarray, lengths: np.ndarray) -> tuple["Timeline", np.ndarray]:
        """Keep the first steps of some series. Also returns the positions kept."""
        positions = runs(self.offsets[series], lengths)
        ids = None if self.ids is None else self.ids[series]
        offsets, seen = np.append(0, np.cumsum(lengths)), self.seen[positions]
        return replace(
            self, ids=ids, first=self.first[series], offsets=offsets, seen=seen
        ), positions

    def positions_of(self, narrow: "Timeline") -> np.ndarray:
        """Find every position of a timeline that this one was widened from."""
        return runs(self.positions(np.arange(len(narrow.first)), narrow.first), narrow.lengths)

    def widen(self, placed: Placed) -> tuple["Timeline", np.ndarray]:
        """Make room for more rows, and give their positions."""
        count, held = 1 if placed.ids is None else len(placed.ids), len(self.first)
        first, last = np.full(count, 2**62), np.full(count, -(2**62))
        first[:held], last[:held] = self.first, self.last
        np.minimum.at(first, placed.series, placed.ticks)
        np.maximum.at(last, placed.series, placed.ticks)
        wide = replace(self, ids=placed.ids, first=first)
        _refuse_sparse(wide, placed, last, len(self.seen))
        offsets = np.concatenate([[0], np.cumsum(last - first + 1)])
        wide = replace(wide, offsets=offsets, seen=np.zeros(offsets[-1], bool))
        positions = wide.positions(placed.series, placed.ticks)
        wide.seen[positions] = True
        if np.count_nonzero(wide.seen) < len(positions):
            _refuse_duplicates(wide, placed, positions)
        if held:
            wide.seen[wide.positions_of(self)] |= self.seen
        return wide, positions


def start_timeline(stamps: Stamps, freq: Any = None) -> tuple[Timeline, Placed]:
    """Find the rows' clock. Returns an empty timeline on it, and the rows placed there."""
    clock = find_clock(stamps.times, stamps.freq if freq is None else freq, stamps.where)
    nothing = np.empty(0, np.int64)
    empty = Timeline(
        clock, stamps.ids, stamps.times.name, nothing, np.zeros(1, np.int64), np.empty(0, bool)
    )
    ticks = clock.ticks(stamps.times, stamps.where)[stamps.moments]
    placed = Placed(stamps.n_rows, stamps.rows, stamps.series, ticks, stamps.ids)
    if freq is None and stamps.ids is not None:
        _refuse_mixed_anchors(empty, placed)
    return empty, placed


def _refuse_mixed_anchors(timeline: Timeline, placed: Placed) -> None:
    """Refuse series that each skip most of the common grid, like Mondays beside Wednesdays."""
    rows = np.flatnonzero(placed.series == placed.series[0])
    gaps = np.diff(np.sort(placed.ticks[rows]))
    clock = timeline.clock
    if len(gaps) < 3 or np.gcd.reduce(gaps) < 2:
        return
    if isinstance(clock, WeekClock) or clock.spacing():
        ticks = placed.ticks[np.lexsort((placed.ticks, placed.series))]
        within = np.diff(ticks)[np.diff(np.sort(placed.series)) == 0]
        if (stride := np.gcd.reduce(within)) > 1:
            other = np.argmax((placed.ticks - placed.ticks[0]) % stride != 0)
            names = [timeline.describe(placed.series[i], placed.ticks[i]) for i in (0, other)]
            raise ValueError(
                f"The series are not on one time grid: compare {names[0]} with {names[1]}. Move "
                "them to one anchor, as .dt.to_period does, or fit them apart."
            )


def _refuse_sparse(timeline: Timeline, placed: Placed, last: np.ndarray, held: int) -> None:
    """Refuse a grid that is nearly all gaps, before it is built."""
    lengths = last.astype(float) - timeline.first + 1
    counts = np.bincount(placed.series, minlength=len(last))
    size, rows = lengths.sum(), held + len(placed.ticks)
    if size > rows + 500 and not held:
        worst = int(np.argmax(lengths - 10 * counts))
        ticks = np.sort(placed.ticks[placed.series == worst])
        at = int(np.argmax(np.diff(ticks, append=ticks[-1])))
        gap = float(ticks[min(at + 1, len(ticks) - 1)]) - ticks[at]
        # Everything else, in all series, would fit several times into this one gap.
        if gap > max(500, 5 * np.delete(lengths, worst).max(initial=lengths[worst] - gap)):
            stray, near = (at, at + 1) if at < len(ticks) / 2 - 1 else (at + 1, at)
            raise ValueError(
                f"{timeline.describe(worst, ticks[stray])} lies {gap:,.0f} steps from the nearest "
                f"other row, {timeline.describe(worst, ticks[near])}. Correct that date if it is "
                "mistyped, or drop the rows on one side of the gap."
            )
    if size > min(MAX_GRID, 100 * rows + (10**6 if held else 10**4)):
        far = int(np.argmax(lengths))
        raise ValueError(
            f"{rows:,} rows would need a grid of {size:,.0f} steps "
            f"({timeline.clock.describe()}), from {timeline.describe(far, timeline.first[far])} "
            f"to {timeline.describe(far, last[far])}. The limit is 100 steps a row, and "
            f"{MAX_GRID:,} in all. Correct a mistyped date, or resample irregular times."
        )


def _refuse_duplicates(timeline: Timeline, placed: Placed, positions: np.ndarray) -> None:
    second = int(pd.Index(positions).duplicated().argmax())
    first = int(np.argmax(positions == positions[second]))
    raise ValueError(
        f"Duplicate rows: those at positions {placed.rows[first]} and {placed.rows[second]} are "
        f"both for {timeline.describe(placed.series[first], placed.ticks[first])}. If they belong "
        "to different series, name the columns that tell them apart with id_col=. Otherwise drop "
        "or add up the repeats; for an hour repeated by daylight saving, give the time zone."
    )
