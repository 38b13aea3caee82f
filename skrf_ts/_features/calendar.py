"""Calendar terms: where a step falls in the hour, day, week, month and year."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._contract import is_auto, one_of
from .._time.clock import DAY, HOUR, MINUTE, YEAR, Clock

# Each term's cycle, and the range of step lengths for which it says something.
_TERMS = {
    "minute": (HOUR, 0, MINUTE),
    "hour": (DAY, 0, 0.99 * DAY),
    "dayofweek": (7 * DAY, 0, 6 * DAY),
    "day": (31 * DAY, 0.99 * DAY, 8 * DAY),
    "dayofyear": (YEAR, 0, 27 * DAY),
    "month": (YEAR, 27 * DAY, 0.9 * YEAR),
}


def calendar_terms(calendar: Any, clock: Clock, steps: int) -> tuple[str, ...]:
    """Read ``calendar``. "auto" takes the terms whose cycle the data have been through."""
    spacing = clock.spacing()
    if calendar is None or (is_auto(calendar) and spacing is None):
        return ()
    if is_auto(calendar) and spacing:
        return tuple(
            name
            for name, (cycle, finest, coarsest) in _TERMS.items()
            if finest <= spacing <= coarsest and steps * spacing >= cycle * (1 + (name == "day"))
        )
    listed = isinstance(calendar, Iterable) and not isinstance(calendar, str)
    names = tuple(calendar) if listed else (calendar,)
    for name in names:
        one_of("Each calendar term", name, tuple(_TERMS))
    if names and spacing is None:
        raise ValueError(f"calendar={calendar!r} needs dates, but the rows have none.")
    return names


def calendar_features(names: tuple[str, ...], clock: Clock, ticks: np.ndarray) -> np.ndarray:
    """Compute the terms on the wall clock. Returns (rows, terms)."""
    rows, distinct = pd.factorize(ticks)
    times = clock.times(distinct)
    table = np.column_stack(
        [getattr(times, name.replace("dayof", "day_of_")) for name in names]
    ).astype(float)
    if "hour" in names:
        table[:, names.index("hour")] += np.asarray(times.minute) / 60
    return table[rows]
