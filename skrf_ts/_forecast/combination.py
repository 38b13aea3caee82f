"""Weight the members for each step, by their errors on later data."""

import numpy as np

from .bands import band_count, band_of, by_step, neighbour_weights

_RECURSIVE, _DIRECT = np.array(
    [
        (recursive, direct)
        for recursive in np.linspace(0, 1, 5)
        for direct in np.linspace(0, 1, 11)
        if recursive + direct <= 1.001
    ]
).T
_LARGEST_MISS = 10.0  # In scales.
_BAND_DECAY = 0.5
# The forests that were judged are smaller than the final ones, and saw less, so their errors count
# for this share of their likelihood.
_TEMPERING = 0.3
# The direct forest's expected weight reaches half of its top with this many independent errors to
# train on.
_HALF_TRUSTED = 15
# The top rises with the series' length. Many short series all lived through one spell of time, and
# the forest would take its drift for a rule. For long ones it lies past one, so that the baseline
# keeps no weight without a reason.
_TOPS = (0.25, 1.25)
_LONG = 400
_FEW_STEPS = 500  # In all. With fewer, a forest finds patterns in noise as readily as real ones.
_DIRECT_DOUBT = 0.12  # The prior's standard deviation. It is less where little is expected.
# The recursion's errors feed themselves, so it gets only what it proves. The direct forest that it
# is judged against is weaker than the final one, so any weight at all must beat these log odds.
_RECURSIVE_HURDLE = 8.0
_RECURSIVE_PENALTY = 3.0  # Further log odds against its having the whole say.
_LEAST_WEIGHT = 0.05  # A member with less at every step is not worth its time.


def fit_weights(
    misses: np.ndarray,
    gains: np.ndarray,
    steps: np.ndarray,
    evidence: np.ndarray,
    expected: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """Give the posterior mean of the two forests' weights, (steps 0 to horizon + 1, 2).

    ``misses`` are the baseline's, and ``gains``, (2, rows), what the recursive and the direct
    forest would add to it. ``expected`` is the direct forest's weight by band, before those.
    """
    count = band_count(horizon)
    grid = np.column_stack([_RECURSIVE, _DIRECT])
    memberships = (np.arange(count)[:, None] == band_of(steps)) * evidence
    misses = misses.clip(-_LARGEST_MISS, _LARGEST_MISS)
    losses = memberships @ np.abs(misses[:, None] - gains.T @ grid.T) + 1e-9
    # Laplace's likelihood, with its scale profiled out.
    excess = np.log(losses / losses.min(axis=1, keepdims=True))
    likelihoods = -memberships.sum(axis=1, keepdims=True) * excess
    scores = _TEMPERING * neighbour_weights(count, _BAND_DECAY) @ likelihoods
    scores += _log_prior(expected[:, None])
    posterior = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights = posterior @ grid / posterior.sum(axis=1, keepdims=True)
    weights *= weights.max(axis=0) >= _LEAST_WEIGHT
    by_steps = by_step(weights, horizon)
    # The last row serves all later steps, where the recursion's errors could pile up unjudged.
    return np.vstack([by_steps, by_steps[-1] * [0, 1]]).round(3)


def expected_weight(trained_on: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """``trained_on`` counts each band's independent errors, and ``lengths`` each series' steps."""
    steps = float(lengths.sum())
    top = np.interp(np.median(lengths), (0, _LONG), _TOPS) * steps**2 / (steps**2 + _FEW_STEPS**2)
    return top * trained_on**2 / (trained_on**2 + _HALF_TRUSTED**2)


def _log_prior(expected: np.ndarray) -> np.ndarray:
    doubt = _DIRECT_DOUBT * np.minimum(1, 0.4 + 2 * expected)
    against = _RECURSIVE_HURDLE * (_RECURSIVE > 0) + _RECURSIVE_PENALTY * _RECURSIVE
    return -against - ((_DIRECT - expected * (1 - _RECURSIVE)) / doubt) ** 2 / 2
