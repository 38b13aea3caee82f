"""Time PolyBreakpointRegressor beside ruptures and pwlf: warm, one thread, in one run.

python benchmarks/breakpoints_speed.py [--repeats 5]
"""

import argparse
import timeit
from importlib.metadata import version

import numpy as np
import pwlf
import ruptures
from threadpoolctl import threadpool_limits

from skrf_ts import PolyBreakpointRegressor


def series(n, corners, heights):
    x = np.linspace(0, 1, n)
    return x, np.interp(x, corners, heights) + np.random.default_rng(n).normal(size=n)


def timed(call, repeats):
    """Return a first call's result, and the best time of later ones."""
    return call(), min(timeit.repeat(call, number=1, repeat=repeats))


def ours(x, y, repeats, **parameters):
    return timed(lambda: PolyBreakpointRegressor(**parameters).fit(x[:, None], y), repeats)


def report(job, model, seconds, peer_sse, peer_seconds):
    print(
        f"{job}: {seconds * 1e3:.2f} ms against {peer_seconds:.2f} s, "
        f"{peer_seconds / seconds:,.0f}x; error {model.sse_:.6f} against {peer_sse:.6f}"
    )


def against_ruptures(repeats):
    x, y = series(743, [0, 0.3, 0.55, 0.8, 1], [0, 8, -4, 6, -5])
    signal = np.column_stack([y, np.vander(x, 3)])

    def peer():
        search = ruptures.Dynp(model="linear", min_size=38, jump=1).fit(signal)
        return search.cost.sum_of_costs(search.predict(n_bkps=3))

    model, seconds = ours(x, y, repeats, degree=2, n_breakpoints=3, min_segment_size=38)
    report("ruptures Dynp, 743 points, 3 breaks, degree 2", model, seconds, *timed(peer, 1))


def against_pwlf(repeats):
    x, y = series(5000, [0, 0.35, 0.7, 1], [0, 5, -2, 6])

    def peer():
        model = pwlf.PiecewiseLinFit(x, y, seed=0)
        model.fit(3)
        return model.ssr

    model, seconds = ours(x, y, repeats, degree=1, n_breakpoints=2, continuous=True)
    report("pwlf, 5,000 points, 2 joined breaks, degree 1", model, seconds, *timed(peer, 1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print(*(f"{name} {version(name)}" for name in ("skrf_ts", "ruptures", "pwlf")), sep=", ")
    with threadpool_limits(1):
        against_ruptures(repeats)
        against_pwlf(repeats)
        model, seconds = ours(*series(100_000, [0, 0.35, 0.7, 1], [0, 10, -4, 12]), repeats)
    print(f"defaults, 100,000 points: {seconds:.2f} s, breaks at {model.breakpoints_.round(3)}")


if __name__ == "__main__":
    main()
