"""The defaults on real tasks: accuracy beside Chronos-2, each part's gain, and speed.

python benchmarks/real_tasks.py FOLDER [accuracy] [ablation] [earlier] [totals] [speed]

FOLDER holds the tasks (data/field), their scorer (field.py) and the LightGBM peer
(field_lightgbm.py). Time with OMP_NUM_THREADS=1.
"""

import argparse
import json
import sys
import warnings
from functools import partial
from importlib import import_module

import numpy as np
from accuracy import NO_FOREST, SMOOTHERS_ALONE, show
from speed_timing import duration, in_turns

from skrf_ts import RecursiveRFForecaster

ERRORS = ["MASE", "SQL", "RMSE"]
PARTS = {
    "Smoothers and effects alone": SMOOTHERS_ALONE,
    "With a recursive forest on their errors": {"strategy": "recursive"},
    "With the anchor": {"strategy": "direct", "estimator": NO_FOREST},
    "With the anchor and the direct forest": {"strategy": "direct"},
    "All, weighted on later data (the defaults)": {},
}


def compared(field, **parameters):
    forecast = partial(field.defaults, **parameters)
    scores = {name: field.score(task, table, forecast) for name, task, table in field.load()}
    return field.compare(scores, json.loads((field.FOLDER / "peers.json").read_text()))


def accuracy(field):
    table = compared(field).drop(columns="seconds")
    show("Task", *table.columns, header=True)
    for name, row in table.iterrows():
        show(name, *(f"{value:.3f}" for value in row))


def ablation(field):
    show("Model", *ERRORS, "Worst task's MASE", header=True)
    for name, parameters in PARTS.items():
        table = compared(field, **parameters)
        ratios = [*table.loc["all", ERRORS], table["MASE"].max()]
        show(name, *(f"{ratio:.3f}" for ratio in ratios))


def earlier(field):
    """Judge the weighting on the cutoffs before those of each task, where no peer is on record."""
    ratios = []
    for _, task, table in field.load():
        times = np.sort(table["time"].unique())
        table = table[table["time"] < times[-task["windows"] * task["step"]]]
        combined = field.score(task, table)
        direct = field.score(task, table, partial(field.defaults, strategy="direct"))
        ratios.append([combined[error] / direct[error] for error in ERRORS])
    show("Earlier cutoffs", *ERRORS, header=True)
    means = np.exp(np.log(ratios).mean(axis=0))
    show("The defaults over the direct forest alone", *(f"{mean:.3f}" for mean in means))


def totals(field):
    """Measure the 80% intervals of totals, on the tasks of several series."""
    kinds = {
        "A third of the series": {"by": ["group"]},
        "All series": {"by": []},
        "Steps 1 to each step": {"cumulative": True},
    }
    shares = {kind: [] for kind in kinds}
    for _, task, table in field.load():
        if table["id"].nunique() == 1:
            continue
        table = table.assign(group=table.groupby("id").ngroup() % 3)
        inside = {kind: [] for kind in kinds}
        for past, future in field.folds(task, table):
            model = RecursiveRFForecaster(time_col="time", id_col="id")
            model.fit(past.drop(columns="y"), past["y"])
            for kind, options in kinds.items():
                X = future.drop(columns="y")
                bounds = model.predict_interval(task["horizon"], X, 0.8, **options)[0.8]
                actual = _total(future, **options).reindex(bounds.index)
                inside[kind] += list(actual.between(bounds.lower, bounds.upper)[actual.notna()])
        for kind in kinds:
            shares[kind].append(np.mean(inside[kind]))
    show("Total", "Mean over the tasks", "Lowest task", header=True)
    for kind, values in shares.items():
        show(kind, f"{np.mean(values):.1%}", f"{min(values):.1%}")


def _total(future, by=None, cumulative=False):
    if cumulative:
        return future.set_index(["id", "time"])["y"].groupby("id").cumsum(skipna=False)
    return future.groupby([*by, "time"])["y"].sum(skipna=False)


def speed(field):
    """Time the last cutoff of each task: our points and deciles, against LightGBM's points."""
    lightgbm = import_module("field_lightgbm").lightgbm
    ratios = []
    show("Task", "skrf_ts", "LightGBM", "Ratio", header=True)
    for name, task, table in field.load():
        *_, (past, future) = field.folds(task, table)
        jobs = [
            partial(one, task, past, future.drop(columns="y")) for one in (field.defaults, lightgbm)
        ]
        ours, theirs = in_turns(jobs)
        ratios.append(theirs / ours)
        show(name, duration(ours), duration(theirs), f"{ratios[-1]:.2f}")
    show("Geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.2f}")


TABLES = {table.__name__: table for table in (accuracy, ablation, earlier, totals, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("tables", nargs="*", default=TABLES, help=", ".join(TABLES))
    arguments = parser.parse_args()
    sys.path.append(arguments.folder)
    warnings.simplefilter("ignore", UserWarning)
    for name in arguments.tables:
        TABLES[name](import_module("field"))
        print()
