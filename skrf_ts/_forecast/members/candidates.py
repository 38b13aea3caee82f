"""Simple forecasts of each row, which the direct forest blends and corrects.

They read the cleaned series, and nothing from before its last level shift. Only the years are
compared across a shift.
"""

from typing import NamedTuple

import numpy as np

from ..._jit import kernel
from ..._parallel import run_here
from ..._scalars import larger, smaller
from ..panel import Rows, Trace, stretches
from ..smoothers.run import CLEANED, FILLED, SCALE, STEPS_SETTLED, ZEROS
from .patterns import OF_ORIGIN, Ahead, Past, add_patterns, find_origins_patterns, pattern_count
from .windows import SUMS, UNCLEANED, VALUES, extend_sums, mean_between, mean_change, median_of
from .years import AGREED, CHANGE, PATTERN, YEAR_COLUMNS, YEARS, agreement, compare_years

# The candidates are the levels, then for each season its phases, then for each its anomalies, then
# the smoothers' season and the amplitude, then the changes, and last the years.
_LEVEL_CYCLES = (1, 3, 7, 14, 28, 56)  # The windows of the level, in short cycles.
LAST, LEVEL_1, LEVEL_3, LEVEL_7, LEVEL_14, LEVEL_28, LEVEL_56, LEVELS = range(8)
_PHASE_NAMES = ("last", "mean3", "median", "mean", "low", "high")
PHASE_LAST, PHASE_MEAN_3, PHASE_MEDIAN, PHASE_MEAN, PHASE_LOW, PHASE_HIGH, PHASES = range(7)
_ANOMALY_NAMES = ("last", "quarter", "cycle")
_ANOMALIES = len(_ANOMALY_NAMES)
_CHANGE_NAMES = (
    "change_step",  # Into the origin,
    "change_cycle",  # and over the short cycle before it.
    "change_phase",  # Between the last two values at the target's phase.
    "neighbours",  # How far the steps beside the last of those lay from it.
    "echo_last",  # An anomaly may belong to its time of day, and come back with it.
    "echo_quarter",
)
_STEP, _CYCLE, _PHASE, _NEIGHBOURS, _ECHO_LAST, _ECHO_QUARTER = range(len(_CHANGE_NAMES))
VOLATILITY, ROUGHNESS, ZERO_SHARE, AGE, RISE, VARIATION, DISPERSION, POSITION, CALM = range(9)
_DESCRIPTORS = CALM + 1

DEEPEST = 64  # The most cycles that can be read of a season.
_DEPTHS = (14, 8)  # Those that are: two weeks of days, and two months of weeks.
_MEDIAN_OF = 7
_ANOMALY_CYCLES = 4
_RECENT_CYCLES = 4
_USUAL_CYCLES = 28
_RECENT_SHARE = 0.4  # Of the typical change. The usual cycles give the rest.
_FARTHEST = 8.0  # No candidate counts as more scales than this from the smoothers. Years get twice.
_YEAR_OF_WEEKS = 53  # The smoothers follow a year of so few steps themselves.
_PIECE_ROWS = 8_000  # Some thousandths of a second.


class Candidates(NamedTuple):
    deviations: np.ndarray  # (rows, candidates): from the baseline, in scales.
    patterns: np.ndarray  # (rows, patterns): in scales too.
    descriptors: np.ndarray  # (rows, descriptors): what kind of series this is, at the origin.
    scale: np.ndarray  # The unit of the direct forest's target.
    width: np.ndarray  # The size of error that the baseline expects.
    shift: np.ndarray  # What years that agree add to the baseline. The deviations allow for it.


class _Asked(NamedTuple):
    """The rows, and the smoothers' projection of each."""

    series: np.ndarray
    origins: np.ndarray
    steps: np.ndarray
    forecast: np.ndarray
    trend: np.ndarray
    spread: np.ndarray


class _Scratch(NamedTuple):
    sums: np.ndarray
    levels: np.ndarray  # Of the current origin, as are the next two.
    anomalies: np.ndarray
    patterns: np.ndarray
    values: np.ndarray


class Lookback(NamedTuple):
    """Which stretches of the past the candidates read."""

    periods: np.ndarray  # Whole seasons, ascending. Without any, the one period is 1.
    depths: np.ndarray  # The cycles read of each.
    cycle: int  # The shortest season, or without any a few steps.
    year: float  # The steps in a year, or 0 if years are not compared.

    @classmethod
    def of(cls, seasons: tuple[float, ...], year: float) -> Lookback:
        periods = [round(length) for length in seasons if length != year][:2] or [1]
        depths = np.array(_DEPTHS[: len(periods)])
        return cls(np.array(periods), depths, periods[0] if periods[0] > 1 else 3, float(year))

    def reach(self) -> int:
        levels = (_LEVEL_CYCLES[-1] + 1) * self.cycle
        phases = (self.periods * self.depths).max() + self.cycle
        return int(max(levels, phases, (YEARS + 1.2) * self.year))

    def names(self) -> list[str]:
        names = ["last", *(f"mean{count * self.cycle}" for count in _LEVEL_CYCLES)]
        names += [f"cycle{period}_{name}" for period in self.periods for name in _PHASE_NAMES]
        names += [f"anomaly{period}_{name}" for period in self.periods for name in _ANOMALY_NAMES]
        names += ["season", "amplitude", *_CHANGE_NAMES, *(YEAR_COLUMNS if self.year else ())]
        return [f"vs_{name}" for name in names]

    def forecast_count(self) -> int:
        """Count the first candidates, which are forecasts. The rest are changes."""
        return LEVELS + PHASES * len(self.periods)

    def candidates(
        self,
        trace: Trace,
        rows: Rows,
        forecast: np.ndarray,
        trend: np.ndarray,
        spread: np.ndarray,
        n_jobs: int | None = 1,
    ) -> Candidates:
        count = len(forecast)
        timeline = trace.panel.timeline
        out = Candidates(
            deviations=np.zeros((count, len(self.names()))),
            patterns=np.zeros((count, pattern_count(len(self.periods)))),
            descriptors=np.zeros((count, _DESCRIPTORS)),
            scale=np.zeros(count),
            width=np.zeros(count),
            shift=np.zeros(count),
        )
        fields = rows.series, rows.origins, rows.steps, forecast, trend, spread
        longest = timeline.lengths.max()

        def fill(piece: slice) -> None:
            scratch = _Scratch(
                sums=np.empty((SUMS, longest + 1)),
                levels=np.empty(LEVELS),
                anomalies=np.empty(_ANOMALIES * len(self.periods)),
                patterns=np.empty(OF_ORIGIN),
                values=np.empty(DEEPEST),
            )
            asked = _Asked(*(np.ascontiguousarray(field[piece]) for field in fields))
            own = Candidates(*(field[piece] for field in out))
            _fill(self, self.reach(), trace.tracks, timeline.offsets, asked, scratch, own)

        # A series' running sums serve all its rows, so a piece holds whole series.
        run_here(fill, [(piece,) for piece in stretches(rows.series, _PIECE_ROWS)], n_jobs)
        return out


@kernel()
def _fill(
    lookback: Lookback,
    reach: int,
    tracks: np.ndarray,
    offsets: np.ndarray,
    asked: _Asked,
    scratch: _Scratch,
    out: Candidates,
) -> None:
    cycle = lookback.cycle
    summed_series = -1
    start = summed = 0
    latest = recent = usual = trust = 0.0
    for row in range(len(asked.steps)):
        series = asked.series[row]
        origin = asked.origins[row]
        if origin < offsets[series] or np.isnan(tracks[CLEANED, origin]):
            continue
        if series != summed_series:
            summed_series = series
            start = larger(offsets[series], origin - reach)
            while np.isnan(tracks[CLEANED, start]):
                start += 1
            summed = 0
        now = origin - start
        values = tracks[CLEANED, start:]
        settled = larger(0, now + 1 - int(tracks[STEPS_SETTLED, origin]))
        past = Past(values, scratch.sums[VALUES], larger(settled, now + 1 - reach), now, cycle)
        if summed <= now:  # The first row of an origin.
            extend_sums(tracks[:, start:], lookback.periods[0], summed, now + 1, scratch.sums)
            summed = now + 1
            _describe_origin(lookback, scratch, values[0], now, settled)
            find_origins_patterns(past, scratch.values, scratch.patterns)
            latest = mean_change(scratch.sums, now, cycle)
            recent = mean_change(scratch.sums, now, larger(_RECENT_CYCLES * cycle, 12))
            usual = mean_change(scratch.sums, now, _USUAL_CYCLES * cycle)
            if lookback.year > _YEAR_OF_WEEKS:
                trust = agreement(lookback.year, scratch.sums[VALUES], now)
        own = out.deviations[row]
        step = asked.steps[row]
        forecast = asked.forecast[row]
        dispersion = _compare_cycles(lookback, scratch, values, now, settled, step, forecast, own)
        season_column = LEVELS + (PHASES + _ANOMALIES) * len(lookback.periods)
        own[season_column] = forecast - asked.trend[row]
        _add_changes(lookback, scratch, values, now, settled, step, own[season_column + 2 :])
        if lookback.year:
            out.shift[row] = _add_years(
                lookback, scratch, values[0], now, step, forecast, trust, own
            )
            forecast += out.shift[row]
        ahead = Ahead(step, forecast, asked.trend[row] + out.shift[row])
        patterns = out.patterns[row]
        add_patterns(past, ahead, lookback.periods, scratch.patterns, scratch.values, patterns)

        level = scratch.levels[LEVEL_1]
        margin = 0.05 * abs(level) + tracks[SCALE, origin] + 1e-300  # Zero is never certain.
        rise = (forecast + margin) / (level + margin) if smaller(level, forecast) >= 0 else 1.0
        spread = asked.spread[row]
        change = usual + _RECENT_SHARE * (recent - usual) if usual > 0 else spread
        change = smaller(change, _FARTHEST * spread)  # A spell in other units must not linger.
        # The root lies midway between errors that ignore the level and errors in proportion to it.
        scale = (spread + change) / 2 * np.sqrt(rise)
        out.scale[row] = scale
        out.width[row] = spread * np.sqrt(rise)
        per_scale = 1 / scale if scale > 1e-300 else 0.0
        first_year = len(own) - len(YEAR_COLUMNS) * (lookback.year > 0)
        _to_scales(own[:first_year], per_scale, _FARTHEST)
        _to_scales(own[first_year:], per_scale, 2 * _FARTHEST)
        _to_scales(patterns, per_scale, _FARTHEST)

        about = out.descriptors[row]
        about[VOLATILITY] = recent / usual if usual > 0 else 1.0
        about[ROUGHNESS] = tracks[SCALE, origin] / change if change > 0 else 1.0
        about[ZERO_SHARE] = tracks[ZEROS, origin]
        about[AGE] = smaller(now - settled, 7 * cycle)
        about[RISE] = rise
        about[VARIATION] = change / (abs(level) + change + 1e-300)
        about[DISPERSION] = dispersion * per_scale
        # Thresholds and mean reversion depend on where the series stands in its own range.
        distance = tracks[FILLED, origin] - scratch.levels[LEVEL_28]
        about[POSITION] = distance / usual if usual > 0 else 0.0
        about[CALM] = latest / usual if usual > 0 else 1.0
        for column in range(len(about)):
            about[column] = _rounded(about[column])


@kernel("inline")
def _last_at_phase(now: int, step: int, period: int) -> int:
    """Find the latest known step that lies whole cycles before the target."""
    return now + step - period * ((step + period - 1) // period)


@kernel("inline")
def _to_scales(values: np.ndarray, per_scale: float, farthest: float) -> None:
    for i in range(len(values)):
        values[i] = _rounded(smaller(larger(values[i] * per_scale, -farthest), farthest))


@kernel("inline")
def _rounded(value: float) -> float:
    """Rounding keeps the forests the same when y is given in other units."""
    return np.rint(value * 1e5) * 1e-5


@kernel("called")
def _describe_origin(
    lookback: Lookback, scratch: _Scratch, base: float, now: int, settled: int
) -> None:
    """Write the levels, and how far the latest steps lie from the same ones of earlier cycles."""
    sums = scratch.sums[VALUES]
    cycle = lookback.cycle
    scratch.levels[LAST] = base + mean_between(sums, now, now + 1)
    for window in range(len(_LEVEL_CYCLES)):
        low = larger(settled, now + 1 - _LEVEL_CYCLES[window] * cycle)
        scratch.levels[LEVEL_1 + window] = base + mean_between(sums, low, now + 1)
    sizes = (1, larger(2, cycle // 4), cycle)
    for column in range(len(scratch.anomalies)):
        period = lookback.periods[column // _ANOMALIES]
        low = now + 1 - sizes[column % _ANOMALIES]
        count = smaller(_ANOMALY_CYCLES, (low - settled) // period)
        scratch.anomalies[column] = 0.0
        for back in range(period, (count + 1) * period, period):
            earlier = mean_between(sums, low - back, now + 1 - back)
            scratch.anomalies[column] += (mean_between(sums, low, now + 1) - earlier) / count


@kernel("inline")
def _compare_cycles(
    lookback: Lookback,
    scratch: _Scratch,
    values: np.ndarray,
    now: int,
    settled: int,
    step: int,
    forecast: float,
    out: np.ndarray,
) -> float:
    """Write all but the season and the years. Returns how much the target's phase varies."""
    levels = scratch.levels
    first_anomaly = LEVELS + PHASES * len(lookback.periods)
    for column in range(LEVELS):
        out[column] = levels[column] - forecast
    for column in range(len(scratch.anomalies)):
        out[first_anomaly + column] = scratch.anomalies[column]
    dispersion = 0.0
    for season in range(len(lookback.periods)):
        period = lookback.periods[season]
        latest = _last_at_phase(now, step, period)
        count = smaller(lookback.depths[season], (latest - settled) // period + 1)
        for back in range(count):
            scratch.values[back] = values[latest - back * period] - forecast
        if count > 0:
            dispersion = _summarise(scratch.values, count, out[LEVELS + PHASES * season :])
    if smaller(levels[LEVEL_1], levels[LEVEL_7]) > 0:
        # A season that multiplies grows with the level.
        season_size = out[first_anomaly - PHASES + PHASE_MEDIAN] + forecast - levels[LEVEL_7]
        growth = smaller(levels[LEVEL_1] / levels[LEVEL_7] - 1, 1.0)
        out[first_anomaly + len(scratch.anomalies) + 1] = season_size * growth
    return dispersion


@kernel("inline")
def _summarise(values: np.ndarray, count: int, out: np.ndarray) -> float:
    """Write the phase's candidates from its values, newest first. Returns their dispersion."""
    total = 0.0
    for back in range(count):
        total += values[back]
        if back < 3:
            out[PHASE_MEAN_3] = total / (back + 1)
    out[PHASE_LAST] = values[0]
    out[PHASE_MEAN] = total / count
    few = smaller(count, _MEDIAN_OF)
    out[PHASE_MEDIAN] = median_of(values, few)
    out[PHASE_LOW] = values[0]
    out[PHASE_HIGH] = values[few - 1]
    distances = 0.0
    for back in range(few):
        distances += abs(values[back] - out[PHASE_MEDIAN])
    return distances / few


@kernel("pasted")
def _add_changes(
    lookback: Lookback,
    scratch: _Scratch,
    values: np.ndarray,
    now: int,
    settled: int,
    step: int,
    out: np.ndarray,
) -> None:
    first = smaller(settled, now)
    out[_STEP] = values[now] - values[larger(now - 1, first)]
    out[_CYCLE] = values[now] - values[larger(now - lookback.cycle, first)]
    period = lookback.periods[0]
    latest = _last_at_phase(now, step, period)
    if latest - period >= first:
        out[_PHASE] = values[latest] - values[latest - period]
        beside = (values[latest - 1] + values[smaller(latest + 1, now)]) / 2
        out[_NEIGHBOURS] = beside - values[latest]
    if period > 1:
        alignment = np.cos(2 * np.pi * step / period)
        out[_ECHO_LAST] = alignment * scratch.anomalies[0]
        out[_ECHO_QUARTER] = alignment * scratch.anomalies[1]


@kernel("called")
def _add_years(
    lookback: Lookback,
    scratch: _Scratch,
    base: float,
    now: int,
    step: int,
    forecast: float,
    trust: float,
    out: np.ndarray,
) -> float:
    """Write the years' candidates. Returns the shift to the baseline that their trust earns."""
    years = out[len(out) - len(YEAR_COLUMNS) :]
    sums = scratch.sums
    present = compare_years(
        lookback.year, sums[VALUES], sums[UNCLEANED], now, step, scratch.values, years
    )
    forecasts = LEVELS + PHASES * len(lookback.periods)
    weekday = 0.0  # Where the target's day and hour have lately stood, against the level.
    if lookback.periods[0] > 1:
        level = scratch.levels[LEVEL_3 if len(lookback.periods) == 1 else LEVEL_28]
        weekday = out[forecasts - PHASES + PHASE_MEAN_3] + forecast - level
    if years[PATTERN]:
        years[PATTERN] -= weekday
    years[AGREED] = base + present + weekday + years[CHANGE] - forecast
    shift = trust * years[AGREED] if years[CHANGE] else 0.0
    years[AGREED] -= shift
    for column in range(forecasts):
        out[column] -= shift
    return shift
