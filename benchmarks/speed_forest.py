"""The forests against scikit-learn-intelex's, scikit-learn's and quantile-forest's."""

import pickle
import tempfile
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
from sklearn import ensemble
from speed_timing import Row, speedup

import skrf_ts

# intelex exists for x86 alone, and its wheel holds modules only for the Pythons that it knows.
PEER = "intelex" if find_spec("sklearnex") else "scikit-learn"
EQUAL = {"max_features": "sqrt", "random_state": 42, "n_jobs": 1}


def problem(n_rows, kind="Regressor", seed=0):
    """Generate Friedman's first function on 20 columns; as classes, its two halves."""
    rng = np.random.default_rng([n_rows, seed])
    X = rng.random((n_rows, 20))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    y += 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(size=n_rows)
    return X, y if kind == "Regressor" else (y > 14.4).astype(int)


def held_out_error(model, X, y):
    """Return the RMSE, or the share of wrong classes."""
    predicted = model.predict(X)
    return np.sqrt(np.mean((predicted - y) ** 2)) if y.dtype == float else np.mean(predicted != y)


def forest(bench):
    for kind in ("Regressor", "Classifier"):
        for n_rows, trees in [(1_000, 100), (10_000, 100), (100_000, 20)]:
            yield from _one_forest(bench, kind, bench.size(n_rows), trees, n_rows == 10_000)
    for leaf in (1, 5, 20):
        yield from _quantiles(bench, bench.size(10_000), leaf)


def _quantiles(bench, n_rows, leaf):
    """The peer keeps every row of a leaf and weights them, which is Meinshausen's method too."""
    from quantile_forest import RandomForestQuantileRegressor

    X, y = problem(n_rows)
    new_X = problem(n_rows, seed=1)[0]
    levels = [0.1, 0.5, 0.9]
    ours = skrf_ts.RFRegressor(min_samples_leaf=leaf, **EQUAL)
    peer = RandomForestQuantileRegressor(min_samples_leaf=leaf, max_samples_leaf=None, **EQUAL)
    our_fit = bench.time(lambda: ours.fit(X, y))
    peer_fit = bench.time(lambda: peer.fit(X, y))
    our_predict = bench.time(lambda: ours.predict_quantiles(new_X, levels))
    peer_predict = bench.time(lambda: peer.predict(new_X, levels, weighted_leaves=True))
    name = f"RFRegressor, {n_rows:,} rows, leaves of {leaf}, 3 quantiles of {n_rows:,} rows"
    both = {"quantile-forest": peer_fit + peer_predict}
    yield speedup(f"{name}: fit and predict", our_fit + our_predict, both)
    yield speedup(f"{name}: predict", our_predict, {"quantile-forest": peer_predict})


def _one_forest(bench, kind, n_rows, trees, in_full):
    (X, y), (new_X, new_y) = problem(n_rows, kind), problem(bench.size(100_000), kind, seed=1)
    peers = import_module("sklearnex.ensemble") if PEER == "intelex" else ensemble
    ours = getattr(skrf_ts, f"RF{kind}")(trees, **EQUAL)
    peer = getattr(peers, f"RandomForest{kind}")(trees, **EQUAL)
    name = f"RF{kind}, {n_rows:,} rows of 20 columns, {trees} trees"
    yield bench.race(f"{name}: fit", partial(ours.fit, X, y), {PEER: partial(peer.fit, X, y)})
    yield _error_row(name, ours, PEER, peer, new_X, new_y)
    if not in_full:
        return
    for rows in (new_X[:1], new_X):
        job = f"{name}: predict {len(rows):,}"
        yield bench.race(job, partial(ours.predict, rows), {PEER: partial(peer.predict, rows)})
    stock = getattr(ensemble, f"RandomForest{kind}")(trees, **EQUAL)
    fit_stock = {"scikit-learn": partial(stock.fit, X, y)}
    yield bench.race(f"{name}: fit", partial(ours.fit, X, y), fit_stock)
    yield _error_row(name, ours, "scikit-learn", stock, new_X, new_y)
    size, theirs = (len(pickle.dumps(model)) / 1e6 for model in (ours, stock))
    cells = f"{size:.1f} MB", f"scikit-learn {theirs:.1f} MB", f"{size / theirs:.0%}"
    yield Row(f"{name}: pickled size", *cells)


def _error_row(name, ours, peer_name, peer, X, y):
    error, theirs = held_out_error(ours, X, y), held_out_error(peer, X, y)
    cells = f"{error:.4f}", f"{peer_name} {theirs:.4f}", f"{error / theirs - 1:+.1%}"
    measure = "RMSE" if y.dtype == float else "error rate"
    return Row(f"{name}: held-out {measure}, one seed", *cells)


def threads(bench):
    X, y = problem(bench.size(100_000))
    one, two = (partial(skrf_ts.RFRegressor(20, n_jobs=n).fit, X, y) for n in (1, 2))
    job = f"RFRegressor, {len(y):,} rows, 20 trees: fit on two threads"
    yield bench.race(job, two, {"one thread": one})


def saving(bench):
    X, y = problem(bench.size(100_000))
    ours = skrf_ts.RFRegressor(20, **EQUAL).fit(X, y)
    stock = ensemble.RandomForestRegressor(20, **EQUAL).fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        path, other = Path(folder, "ours"), Path(folder, "theirs")
        for verb, call, name, peer in [
            ("save", lambda: skrf_ts.save(ours, path), "dump", lambda: joblib.dump(stock, other)),
            ("load", lambda: skrf_ts.load(path), "load", lambda: joblib.load(other)),
        ]:
            theirs = {f"joblib.{name} of scikit-learn's": bench.time(peer)}
            yield speedup(f"`{verb}`, 20 trees on {len(y):,} rows", bench.time(call), theirs)
