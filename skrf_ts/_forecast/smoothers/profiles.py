"""Seasonal profiles.

A profile is the running sum of the smoothed change at each point of the cycle, kept for one cycle
in a ring. Less its drift over that cycle, it is the season. Learning from changes keeps the season
apart from the level, so that one profile serves every trend form.
"""

import numpy as np
from numpy import uint64 as unsigned

from ..._jit import kernel
from ..._scalars import larger
from .state import LAST_INPUT, SEASON
from .variants import Variants


@kernel("inline")
def ring_place(variants: Variants, season: int, age: int) -> np.uint64:
    start = variants.rings[season]
    return unsigned(start + (age & (variants.rings[season + 1] - start - 1)))


@kernel("inline")
def _profile_at(variants: Variants, profile: np.ndarray, season: int, age: float) -> float:
    whole = int(age)
    before = profile[ring_place(variants, season, whole)]
    after = profile[ring_place(variants, season, whole + 1)]
    return before + (age - whole) * (after - before)


@kernel("inline")
def latest_and_drift(
    variants: Variants, profile: np.ndarray, season: int, age: int
) -> tuple[float, float]:
    """Give the profile's last value, which is at `age`, and its drift over the cycle before."""
    period = variants.periods[season]
    latest = profile[ring_place(variants, season, age)]
    return latest, (latest - _profile_at(variants, profile, season, age - period)) / period


@kernel("inline")
def season_ahead(
    variants: Variants, profile: np.ndarray, season: int, age: int, drift: float, step: int
) -> float:
    """Give the profile `step` steps after `age`, without its drift."""
    period = variants.periods[season]
    offset = step - period * np.ceil(step / period)
    return _profile_at(variants, profile, season, age + offset) - drift * offset


@kernel("pasted")
def advance_seasons(
    variants: Variants, seasons: np.ndarray, profiles: np.ndarray, form: int, age: int
) -> tuple[float, int]:
    """Move a seasonal form on to `age`. Returns its season, and the steps since it last changed."""
    total = 0.0
    steps_in_use = age + 1
    for season in range(len(variants.periods)):
        start = int(np.ceil(variants.periods[season]))
        if variants.gains[form, season] < 0 or age < start:
            continue
        steps_in_use = age - start + 1
        if age > start:
            half = variants.half_widths[form, season]
            profile = profiles[form]
            latest, drift = latest_and_drift(variants, profile, season, age - 1)
            change = season_ahead(variants, profile, season, age - 1, drift, 1 + half) - latest
            if half:
                change -= season_ahead(variants, profile, season, age - 1, drift, -half) - latest
            seasons[form, season, SEASON] += change / (2 * half + 1)
        total += seasons[form, season, SEASON]
    return total, steps_in_use


@kernel("pasted")
def learn_seasons(
    variants: Variants,
    seasons: np.ndarray,
    profile: np.ndarray,
    form: int,
    age: int,
    value: float,
    trusted: bool,
) -> None:
    """Extend the profiles by a step. A change that is not `trusted` leaves them as they were."""
    for season in range(len(variants.periods)):
        if variants.gains[form, season] < 0:
            continue
        period = variants.periods[season]
        usual = 0.0
        gain = 1.0
        if age >= period + 1:
            usual = _profile_at(variants, profile, season, age - period)
            usual -= _profile_at(variants, profile, season, age - period - 1)
            gain = larger(variants.gains[form, season], 1 / (np.floor((age - 1) / period) + 1))
        # Until a shorter season is in use, its changes would pass for the longer one's.
        if not trusted or age == 0 or (season > 0 and age <= variants.periods[season - 1]):
            gain = 0.0
        change = usual + gain * (value - seasons[form, season, LAST_INPUT] - usual)
        before = profile[ring_place(variants, season, age - 1)]
        profile[ring_place(variants, season, age)] = before + change
        seasons[form, season, LAST_INPUT] = value
        value -= seasons[form, season, SEASON]
