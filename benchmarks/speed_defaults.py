"""The defaults on large and wide tables, and the calls that follow a fit."""

import copy
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from speed_timing import Row, duration, in_turns, long_table, peak_kilobytes, shape

from skrf_ts import RecursiveRFForecaster, load, save
from skrf_ts.sktime import RecursiveRFForecaster as Face

KEYS = {"time_col": "time", "id_col": "id"}
STEPS = 14


def _fit(table, **options):
    return RecursiveRFForecaster(**KEYS, **options).fit(table.drop(columns="y"), table["y"])


def _warm_up():
    _fit(long_table(3, 500)).sample_paths(2)


def many(bench):
    _warm_up()
    table = long_table(bench.size(100_000), 20, "D")
    job = f"Defaults, {shape(table['id'].nunique(), 20)}"
    model = _fit(table)
    calls = {
        "fit": partial(_fit, table),
        f"{STEPS} steps": partial(model.predict, fh=STEPS),
        "100 paths": partial(model.sample_paths, STEPS),
        "the grand total's interval": partial(model.predict_interval, STEPS, by=[]),
    }
    for name, seconds in zip(calls, in_turns(calls.values(), rounds=3), strict=True):
        yield Row(f"{job}: {name}", duration(seconds))
    yield Row(f"{job}: peak memory of the process so far", f"{peak_kilobytes() / 1e6:.2f} GB")
    # On these the direct forest earns its full weight, and so all its trees.
    walks = 100 + np.random.default_rng(0).normal(size=(len(table) // 20, 20)).cumsum(axis=1)
    table = table.assign(y=walks.ravel())
    model = _fit(table)
    fit, predict = in_turns([partial(_fit, table), partial(model.predict, fh=STEPS)], rounds=3)
    cells = duration(predict), f"their fit {duration(fit)}", f"{predict / fit:.2f}x the time"
    yield Row(f"{job}, random walks: {STEPS} steps", *cells)


def covariates(bench):
    table = long_table(1, bench.size(10_000) + STEPS)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(len(table), 50))).add_prefix("x")
    wide = table.join(X).assign(y=table["y"] + X.iloc[:, :5].sum(axis=1))
    without, wide_time = (
        bench.time(lambda t=t: _fit(t[:-STEPS]).predict_interval(STEPS, t[-STEPS:]))
        for t in (table, wide)
    )
    job = f"Defaults, fit and interval, {len(table) - STEPS:,} points with 50 covariates"
    cells = duration(wide_time), f"none {duration(without)}", f"{wide_time / without:.1f}x the time"
    yield Row(job, *cells)


def workers(bench):
    table = long_table(bench.size(1_000, 3), 1_000)
    jobs = [lambda n=n: _fit(table, n_jobs=n).predict(fh=28) for n in (1, 2)]
    one, two = in_turns(jobs, rounds=max(2, round(10 * bench.seconds)))
    job = f"Defaults, fit and 28 steps, {len(table):,} rows on two threads"
    yield Row(job, duration(two), f"one thread {duration(one)}", f"{one / two:.1f}x")


def updates(bench):
    times = []
    for length in (bench.size(10_000), bench.size(1_000_000)):
        table = long_table(1, length + 1)
        model = _fit(table[:-1])
        row = table[-1:]
        step = lambda m=model, r=row: copy.copy(m).update(r["y"], r).predict_interval(24)  # noqa: E731
        times.append(bench.time(step))
    job = f"One row's `update` and an interval, after {length:,} points"
    against = f"a hundredth of them {duration(times[0])}"
    yield Row(job, duration(times[1]), against, f"{times[1] / times[0]:.1f}x the time")


def calls(bench):
    """Time each call through pandas, and compare polars and the sktime face with that."""
    for count in (5, bench.size(2_000, 5)):
        table = long_table(count, 400 + STEPS, "D")
        table["promo"] = np.random.default_rng(0).integers(0, 2, len(table)).astype(float)
        table["y"] += 5 * table["promo"]
        table["region"] = table["id"] % 3
        ways = {name: _calls(table, name) for name in ("pandas", "polars", "sktime")}
        for call in ways["pandas"]:
            first, *others = (bench.time(way[call]) for way in ways.values())
            against = "polars {}, sktime face {}".format(*map(duration, others))
            yield Row(f"Defaults, {shape(count, 400)}: {call}", duration(first), against)


def _calls(table, way):
    times = table["time"].unique()
    parts = [
        table[table["time"] < times[-STEPS]],
        table[table["time"] >= times[-STEPS]],
        table[table["time"] == times[-STEPS]],
    ]
    fh = STEPS
    options = {}
    if way == "sktime":
        parts = [part.set_index(["id", "time"]) for part in parts]
        model = Face(holidays="US")
        fh = np.arange(1, STEPS + 1)
        options = {"update_params": False}
    else:
        model = RecursiveRFForecaster(holidays="US", **KEYS)
    Xs = [part.drop(columns="y") for part in parts]
    ys = [part[["y"]] for part in parts]
    if way == "polars":
        Xs, ys = ([pl.from_pandas(part) for part in side] for side in (Xs, ys))
    model.fit(y=ys[0], X=Xs[0])
    folder = tempfile.TemporaryDirectory()
    save(model, Path(folder.name, "model.skrf"))
    return {
        "fit with holidays": lambda: copy.copy(model).fit(y=ys[0], X=Xs[0]),
        "`explain`": lambda: model.explain(fh=fh, X=Xs[1]),
        "interval by region": lambda: model.predict_interval(fh=fh, X=Xs[1], by=["region"]),
        "a day's `update`": lambda: copy.copy(model).update(ys[2], Xs[2], **options),
        "`load`": lambda: load(Path(folder.name, "model.skrf")),
    }
