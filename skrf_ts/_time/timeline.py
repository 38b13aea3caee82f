"""Series laid end to end on a time grid, and the way back to the user's index."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .clock import Clock, DateClock
from .frequency import find_clock
from .stamps import Stamps

MAX_GRID = 200_000_000  # Steps in all series together, gaps included.
_FAR = 500  # A gap of fewer steps is never put down to a mistyped date.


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
        if (
            depths[0] == 1
            and (alike := stamps.ids[new].astype(str).isin(self.ids.astype(str))).any()
        ):
            raise ValueError(
                f"Series {stamps.ids[new][alike].tolist()[0]!r} has an id of type "
                f"{stamps.ids.dtype}, but in fit it was {self.ids.dtype}. Convert the id column."
            )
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
    if ticks[-1] - ticks[0] >= len(ticks) + _FAR:
        _refuse_stray(empty, placed, ticks)
    if regular and freq is None:
        _refuse_irregular(clock, stamps, ticks)
        if stamps.ids is not None:
            _refuse_mixed_anchors(empty, placed)
    return empty, placed


def _refuse_stray(timeline: Timeline, placed: Placed, ticks: np.ndarray) -> None:
    """Refuse a gap into which all other times would fit several times. ``ticks`` are distinct."""
    at = int(np.argmax(np.diff(ticks)))
    gap = int(ticks[at + 1]) - int(ticks[at])
    if gap <= max(_FAR, 5 * (int(ticks[-1]) - int(ticks[0]) - gap)):
        return
    # Different series may well lie years apart.
    before = placed.ticks <= ticks[at]
    if len(crossing := np.intersect1d(placed.series[before], placed.series[~before])):
        own = placed.series == (series := crossing[0])
        ends = [placed.ticks[own & before].max(), placed.ticks[own & ~before].min()]
        gap, late = ends[1] - ends[0], before[own].mean() >= 0.5
        stray, near = (timeline.describe(series, end) for end in (ends[::-1] if late else ends))
        raise ValueError(
            f"{stray} lies {gap:,} steps from the nearest other row, {near}. Correct that date if "
            "it is mistyped, or drop the rows on one side of the gap."
        )


def _refuse_irregular(clock: Clock, stamps: Stamps, ticks: np.ndarray) -> None:
    """Refuse dates whose only common step is far shorter than any gap between them."""
    gaps = np.diff(ticks)
    if isinstance(clock, DateClock) and len(gaps) >= 5 and gaps.min() >= 5:
        odd = int(np.argmax(gaps != np.sort(gaps)[len(gaps) // 2]))
        raise ValueError(
            f"{stamps.where} has no regular frequency: see the step from {stamps.times[odd]} to "
            f"{stamps.times[odd + 1]}. Only a grid of {clock.describe()} holds every time, and it "
            "would be nearly empty. Round or resample the times, convert UTC to the local zone if "
            "daylight saving shifted them, or set freq=."
        )


def _refuse_mixed_anchors(timeline: Timeline, placed: Placed) -> None:
    """Refuse series that each skip most of the common grid, like Mondays beside Wednesdays."""
    rows = np.flatnonzero(placed.series == placed.series[0])
    gaps = np.diff(np.sort(placed.ticks[rows]))
    if len(gaps) < 3 or np.gcd.reduce(gaps) < 2:
        return
    if timeline.clock.spacing():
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
    size, rows = lengths.sum(), held + len(placed.ticks)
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
