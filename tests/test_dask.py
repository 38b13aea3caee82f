"""Work spread over two worker processes gives the results of one."""

import sys
from contextlib import contextmanager

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.model_selection import GridSearchCV

from skrf_ts import RFClassifier, RFRegressor, TimeSeriesWalkForward, _parallel, backtest

from .evaluation.shops import KEYS, forecaster, shops

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    # Compiled here first, the kernels reach the workers through numba's cache.
    forecaster(**KEYS).fit(shops(), shops()["sales"]).predict(shops())
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def count_tasks(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@contextmanager
def on_both_workers(client):
    """Run a block on the cluster. Afterwards, the list holds each worker's number of tasks."""
    before, counts = count_tasks(client), []
    with parallel_config(backend="dask"):
        yield counts
    counts += [count - before[worker] for worker, count in count_tasks(client).items()]
    assert len(counts) == 2 and min(counts) > 0


def test_backtest_folds(client):
    df, cv = shops(), TimeSeriesWalkForward(4, test_size=7)
    expected = backtest(forecaster(**KEYS), df["sales"], df, cv=cv, coverage=0.8)
    with on_both_workers(client) as counts:
        found = backtest(forecaster(**KEYS), df["sales"], df, cv=cv, coverage=0.8, verbose=1)
    assert_frame_equal(found.predictions, expected.predictions, check_exact=True)
    assert sum(counts) <= 4  # A fold's trees were not sent out again.


def test_search_candidates(client):
    df, cv = shops(), TimeSeriesWalkForward(2, test_size=7, **KEYS)
    search = GridSearchCV(forecaster(**KEYS), {"lags": [2, 7]}, cv=cv, refit=False)
    expected = search.fit(df, df["sales"]).cv_results_["mean_test_score"]
    with on_both_workers(client):
        found = search.fit(df, df["sales"]).cv_results_["mean_test_score"]
    assert np.isfinite(found).all()
    assert_array_equal(found, expected)


def test_local_models(client):
    df, model = shops(starts=range(6)), forecaster(pooling="local", **KEYS)
    train, test = df[df["date"] < "2024-03-20"], df[df["date"] >= "2024-03-20"]
    expected = model.fit(train, train["sales"]).predict(test)
    bounds = model.predict_interval(X=test)
    with on_both_workers(client):
        model.fit(train, train["sales"])
    assert_array_equal(model.predict(test), expected)
    assert_frame_equal(model.predict_interval(X=test), bounds, check_exact=True)


@pytest.mark.parametrize("forest", [RFRegressor, RFClassifier])
def test_a_large_forests_trees(client, forest):
    X = np.random.default_rng(0).normal(size=(30_000, 5))
    y = (X[:, 0] + X[:, 1] * X[:, 2]).round().clip(-1, 1)
    expected = forest(24, max_depth=8).fit(X, y)
    with on_both_workers(client):
        found = forest(24, max_depth=8).fit(X, y)
    assert_array_equal(found.trees_.nodes, expected.trees_.nodes)
    assert_array_equal(found.predict(X), expected.predict(X))


def test_large_common_data_are_sent_once(client):
    common = (np.arange(2_000_000.0),)
    assert sys.getsizeof(_parallel._Job(len, (common,), False)) > common[0].nbytes
    with parallel_config(backend="dask"):
        tasks = [(common, i) for i in range(6)]
        found = _parallel.run_each(lambda data, i: (data[0][i], id(data[0])), tasks, None)
    assert [value for value, _ in found] == list(range(6))
    assert len({copy for _, copy in found}) <= 2
