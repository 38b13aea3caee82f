"""Jobs that need a new process: start-up, and scale with its peak memory."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from speed_timing import Row, duration, once, shape

IMPORTS = "import pandas, sklearn.base"
FIRST_FORECAST = """
import numpy as np, pandas as pd
from skrf_ts import RecursiveRFForecaster
y = pd.Series(np.random.default_rng(0).normal(size=200), pd.date_range("2024-01-01", periods=200))
RecursiveRFForecaster().fit(y).predict(fh=14)
"""
LARGE_FORECAST = """
import sys
from speed_timing import long_table, once, peak_kilobytes
from skrf_ts import RecursiveRFForecaster

def job(table):
    model = RecursiveRFForecaster(time_col="time", id_col="id")
    return lambda: model.fit(table[["id", "time"]], table["y"]).predict(fh=28)

job(long_table(3, 1000))()
seconds = once(job(long_table(int(sys.argv[1]), 1000)))
print(seconds, peak_kilobytes())
"""


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, cwd=Path(__file__).parent, env=os.environ | environment)


def startup(bench):
    with tempfile.TemporaryDirectory() as cache:
        cold = once(lambda: python(FIRST_FORECAST, NUMBA_CACHE_DIR=cache))
        cached = bench.time(lambda: python(FIRST_FORECAST, NUMBA_CACHE_DIR=cache))
    job = "New process, first forecast, defaults"
    yield Row(f"{job}: nothing compiled yet", duration(cold))
    imports = bench.time(lambda: python(IMPORTS))
    cells = duration(cached), f"`{IMPORTS}` {duration(imports)}", f"{cached - imports:+.2f} s"
    yield Row(f"{job}: cached", *cells)


def scale(bench):
    small = bench.size(1_000, 3)
    runs = [python(LARGE_FORECAST, count).split() for count in (small, 10 * small)]
    short, long = (float(run[0]) for run in runs)
    low, high = (float(run[1]) * 1024 / 1e9 for run in runs)
    first, second = (f"Defaults, fit and 28 steps, {shape(n, 1000)}" for n in (small, 10 * small))
    yield Row(first, duration(short))
    yield Row(f"{first}: peak memory", f"{low:.2f} GB")
    cells = duration(long), "a tenth of the rows", f"{long / short:.1f}x the time"
    yield Row(second, *cells)
    cells = f"{high:.2f} GB", "a tenth of the rows", f"{high / low:.1f}x the memory"
    yield Row(f"{second}: peak memory", *cells)
