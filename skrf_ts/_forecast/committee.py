"""Who sits on the committee of smoothers, and with how much say at the start."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from .._jit import floats
from .._time.timeline import runs
from .smoothing import IDLE, STATE_ROWS, Committee, Work, smooth

# A prior is the logarithm of a member's vote before any evidence.
# How fast the level follows the data, and the prior.
_LEVELS = ((0.02, -2.0), (0.2, -1.0), (0.65, 1.0), (1.0, 0.0))
# The slope's gain, the share of it that is followed, its damping, and the prior. In logs a full
# drift would compound, so only part is followed, as in the Theta method.
_TRENDS = {
    False: ((0.0, 0.0, 1.0, -1.0), (0.0, 1.0, 1.0, 3.5), (0.3, 1.0, 0.85, 2.5)),
    True: ((0.0, 0.0, 1.0, -2.0), (0.0, 0.4, 0.99, 3.0)),
}
# A bold member, which wins only on strong evidence: a quickly bending trend, or in logs steady
# compound growth. The level's gain comes first, and the prior last.
_BOLD = {False: (1.0, 0.6, 1.0, 0.98, 0.0, -1.0), True: (0.65, 0.0, 1.0, 1.0, 0.0, -2.0)}
# Members that fall back to a slow level: its gain, the share of the excess kept, and the prior.
_REVERTING = (
    (0.005, 0.0, 2.0),
    (0.005, 0.6, 0.5),
    (0.005, 0.9, 0.5),
    (0.15, 0.0, 1.0),
    (0.1, 0.6, 0.5),
    (0.1, 0.9, 0.5),
)
# How fast the shortest season's profile changes, and the prior.
_PROFILES = ((0.01, 0.3), (0.3, 1.0), (0.9, 2.0))
# The same for the shortest season and the longer ones together.
_NESTED = ((0.01, 0.1), (0.3, 0.1), (0.01, 0.5), (0.9, 0.3))
_STEPS_AT_ONCE = 20_000_000  # Of all members together: about a tenth of a second.


def _views(seasons: tuple[float, ...]) -> list[tuple[list[float], list[int], float]]:
    """List each view's gain and width for every season, and its prior."""
    longer = len(seasons) - 1
    sharp = [1] * len(seasons)
    # A profile of many points, each seen only a few times, is better for some smoothing.
    soft = [1 + 2 * int(length / (24 if length % 1 else 96)) for length in seasons]
    views = [([-1.0] * len(seasons), sharp, 0.0)]
    if seasons:
        views += [([gain] + [-1.0] * longer, sharp, prior) for gain, prior in _PROFILES]
    if longer > 0:
        # A week of days is seen often enough to learn. A year of them may not be.
        prior = 4.0 if seasons[-1] % 1 else 9.0
        views += [([first] + [rest] * longer, sharp, prior) for first, rest in _NESTED]
    if soft != sharp:
        views += [([gain] + [0.1] * longer, soft, 4.0 if longer else 1.0) for gain in (0.01, 0.3)]
    return views


@lru_cache(maxsize=32)
def assemble(seasons: tuple[float, ...]) -> Committee:
    """Give each view, raw and in logs, one member of each kind."""
    views, members, view_of = _views(seasons), [], []
    for logged in (False, True):
        kinds = [
            (alpha, beta, drift, damping, 0.0, level_prior + trend_prior)
            for alpha, level_prior in _LEVELS
            for beta, drift, damping, trend_prior in _TRENDS[logged]
        ] + [(alpha, 0.0, 0.0, 1.0, memory, prior) for alpha, memory, prior in _REVERTING]
        kinds.append(_BOLD[logged])
        for view, (_, _, prior) in enumerate(views):
            members += [(*kind[:5], logged, kind[5] + prior) for kind in kinds]
            view_of += [view + logged * len(views)] * len(kinds)
    table, shortest = np.array(members).T, seasons[0] if seasons else 1
    reach = int(np.clip(shortest, 3, 24))
    _, _, drift, damping, memory = table[:5]
    far = [drift * (damping[:, None] ** np.arange(reach)).sum(axis=1), memory**reach]
    return Committee(
        members=np.ascontiguousarray(np.vstack([table, *far])),
        view_of=np.array(view_of),
        logged=np.repeat([False, True], len(views)),
        periods=np.array(seasons, float),
        gains=np.array([view[0] for view in views] * 2, float),
        widths=np.array([view[1] for view in views] * 2, np.int64),
        reach=reach,
        scale_gain=0.05 / shortest**0.5,
    )


def filter_series(
    committee: Committee,
    y: np.ndarray,
    offsets: np.ndarray,
    origins: np.ndarray,
    shocks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Run `smooth` on every series or, given origins, on those that hold one."""
    (views, periods), size = committee.gains.shape, len(committee.view_of)
    ring = 1 << int(1.1 * committee.periods.max(initial=0) + shocks.shape[1] + 4).bit_length()
    work = Work(
        state=np.empty((STATE_ROWS, size)),
        promised=np.empty((committee.reach, size)),
        rings=np.zeros((views, periods, 2, ring)),
        seasons=np.zeros((2, views, periods + 1, 2)),
        views=np.empty((3, views)),
        running=np.empty(IDLE + 1),
    )
    past = np.full((2, 0 if len(origins) else len(y)), np.nan)
    ahead = np.full(shocks.shape, np.nan)
    starts, ends = offsets[:-1], offsets[1:].copy()
    if len(origins):
        series = np.searchsorted(offsets, origins, side="right") - 1
        ends[series] = origins + 1
        series = np.unique(series)
        starts, ends = starts[series], ends[series]
    # Short calls let Ctrl-C through, so a long series is cut into spans.
    longest = _STEPS_AT_ONCE // size
    counts = (ends - starts - 1) // longest + 1
    numbers = runs(0 * counts, counts)
    starts = starts.repeat(counts) + numbers * longest
    ends = np.minimum(starts + longest, ends.repeat(counts))
    spans = np.column_stack([starts, ends, numbers == 0])
    batch = np.cumsum(ends - starts) // longest
    y, shocks = floats(y), floats(shocks)
    for low, high in pairwise([0, *(np.flatnonzero(np.diff(batch)) + 1), len(spans)]):
        smooth(committee, work, y, spans[low:high], origins, shocks, past, ahead)
    return past, ahead
