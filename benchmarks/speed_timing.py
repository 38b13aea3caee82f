"""What the speed benchmarks share: the stopwatch, the table's rows and generated series."""

import re
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

PLAIN = {"baseline": None, "windows": None, "calendar": None}


class Row(NamedTuple):
    job: str
    ours: str
    against: str = ""
    result: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


class Bench(NamedTuple):
    seconds: float
    shrink: int

    def size(self, n, least=100):
        return min(n, max(least, n // self.shrink))

    def time(self, call):
        """Return the best time of at least two calls. The first does not use up the budget."""
        return min(once(call), best_within(call, self.seconds))

    def race(self, job, ours, peers):
        """Time our call and each peer's, in turns, and compare with the fastest."""
        calls = [ours, *peers.values()]
        rounds = [[best_within(call, self.seconds / 3) for call in calls] for _ in range(3)]
        own, *others = np.min(rounds, axis=0)
        return speedup(job, own, dict(zip(peers, others, strict=True)))


def best_within(call, seconds):
    deadline = time.perf_counter() + seconds
    times = [once(call)]
    while time.perf_counter() < deadline:
        times.append(once(call))
    return min(times)


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turns(calls, rounds=5):
    """Give each call's best time. Taken in turns, they all meet any slow spell of the machine."""
    return np.min([[once(call) for call in calls] for _ in range(rounds)], axis=0)


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:,.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


def speedup(job, seconds, peers):
    name = min(peers, key=peers.get)
    ratio = peers[name] / seconds
    against = f"{name} {duration(peers[name])}"
    return Row(job, duration(seconds), against, f"{ratio:,.1f}x")


def peak_kilobytes():
    """Linux's high-water mark starts afresh with the process; ru_maxrss inherits the parent's."""
    status = Path("/proc/self/status")
    return float(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1] if status.exists() else "nan")


def long_table(n_series, length, freq="h"):
    """Generate hourly or daily series with a level, a cycle, a drift and noise: id, time, y."""
    rng = np.random.default_rng(length)
    cycle = np.sin(2 * np.pi * np.arange(length) / (24 if freq == "h" else 7))
    y = rng.normal(0, 0.2, (n_series, length)).cumsum(axis=1)
    y += rng.uniform(50, 100, (n_series, 1)) + 10 * cycle
    y += rng.normal(size=y.shape)
    times = pd.date_range("2000-01-01", periods=length, freq=freq)
    ids = np.repeat(np.arange(n_series), length)
    return pd.DataFrame({"id": ids, "time": np.tile(times, n_series), "y": y.ravel()}, copy=False)


def indexed(table):
    """Return a long table's y, indexed by time or, for many series, by id and time."""
    if table["id"].nunique() > 1:
        return table.set_index(["id", "time"])["y"]
    return table.set_index("time")["y"].asfreq("h")


def shape(n_series, length):
    return f"{length:,} points" if n_series == 1 else f"{n_series:,} series of {length:,}"
