"""Measure PolyBreakpointRegressor's false breaks, power and coverage on seeded series.

python benchmarks/breakpoints.py [--series 200] [--seed 0]
"""

import argparse

import numpy as np
from scipy.signal import lfilter

from skrf_ts import PolyBreakpointRegressor

NOISES = {
    "white noise": lambda rng, n: rng.normal(size=n),
    "AR(1), 0.7": lambda rng, n: lfilter([1], [1, -0.7], rng.normal(size=n + 50))[50:],
    "Student t, 3": lambda rng, n: rng.standard_t(3, size=n),
    "noisy line": lambda rng, n: np.linspace(0, rng.uniform(0, 10), n) + rng.normal(size=n),
}
# Each curve breaks at b, which is drawn between 110 and 130, and is seen at 0, 1, ..., 199.
CURVES = {
    "bend": lambda x, b: 0.02 * x + 0.15 * np.maximum(x - b, 0),
    "line, then parabola": lambda x, b: (
        0.02 * x + np.polyval([0.002, 0.1, 0], np.maximum(x - b, 0))
    ),
    "jump and bend": lambda x, b: 0.02 * x + (x >= b) * (2 + 0.1 * (x - b)),
}
FITS = [
    ("bend", "white noise", {"degree": 1, "n_breakpoints": 1, "continuous": True}),
    ("bend", "white noise", {"continuous": True}),
    ("bend", "white noise", {"degree": 1, "n_breakpoints": 1}),
    ("bend", "white noise", {}),
    ("jump and bend", "white noise", {"degree": 1, "n_breakpoints": 1}),
    ("jump and bend", "white noise", {}),
    ("line, then parabola", "white noise", {"degree": 2, "n_breakpoints": 1, "continuous": True}),
    ("line, then parabola", "white noise", {}),
    ("bend", "AR(1), 0.7", {"degree": 1, "n_breakpoints": 1, "continuous": True}),
]


def fit(y, **parameters):
    return PolyBreakpointRegressor(**parameters).fit(np.arange(len(y))[:, None], y)


def false_break(rng, noise, n):
    return len(fit(NOISES[noise](rng, n)).breakpoints_) > 0


def step_found(rng):
    breaks = fit(rng.normal(size=100) + 2 * (np.arange(100) >= 50)).breakpoints_
    return len(breaks) == 1 and abs(breaks[0] - 50) <= 5


def forecast_covered(y):
    lower, upper = fit(y[:200]).predict_interval([[209]], 0.9).iloc[0]
    return lower <= y[209] <= upper


def truth_covered(rng, curve, noise, parameters):
    """Tell whether the ranges hold the break, and the x of a level reached at 250."""
    where = rng.uniform(110, 130)
    model = fit(CURVES[curve](np.arange(200), where) + NOISES[noise](rng, 200), **parameters)
    ranges = model.breakpoint_intervals_
    try:
        lower, upper = model.solve_interval(float(CURVES[curve](250, where)), 0.9)
    except ValueError:  # The fitted curve never gets there: a miss.
        lower = upper = np.nan
    return len(ranges) == 1 and ranges[0, 0] <= where <= ranges[0, 1], lower <= 250 <= upper


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    def report(label, trial, *args):
        rngs = (np.random.default_rng([options.seed, i]) for i in range(options.series))
        shares = np.atleast_1d(np.mean([trial(rng, *args) for rng in rngs], axis=0))
        print(*(f"{share:6.1%}" for share in shares), label, flush=True)

    for noise in NOISES:
        for n in (100, 1000):
            report(f"false breaks: {noise}, {n} points", false_break, noise, n)
    report("step of 2 sd found alone, within 5 points", step_found)
    series = {"random walk": lambda rng, n: rng.normal(size=n).cumsum(), **NOISES}
    for name, draw in series.items():
        report(f"ten steps ahead: {name}", lambda rng, f: forecast_covered(f(rng, 210)), draw)
    for curve, noise, parameters in FITS:
        label = f"break and solve: {curve}, {noise}, {parameters}"
        report(label, truth_covered, curve, noise, parameters)


if __name__ == "__main__":
    main()
