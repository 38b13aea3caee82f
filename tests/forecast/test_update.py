"""New observations without a refit, and the frame of future steps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_series_equal

from tests.forecast.models import (
    KEYS,
    daily,
    linear,
    long_table,
    noise,
    plain,
    small,
    split,
    stacked,
)
from tests.workflows.data import one_shop, shops


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_undated_values_are_the_next_steps(form):
    model = plain(2, windows=[3]).fit(form([2, 4, 6, 8])).update(form([30, 10]))
    whole = plain(2, windows=[3]).fit([2, 4, 6, 8, 30, 10])
    assert_frame_equal(model.design_matrix(), whole.design_matrix())
    assert list(model.predict(fh=2).index) == [6, 7]


def test_update_moves_the_origin_and_keeps_the_model():
    model = linear(1).fit(daily(np.arange(10) * 2))
    model.update(daily([100], "2024-01-11"))
    assert_series_equal(model.predict(fh=2), daily([102, 104], "2024-01-12"))


def test_rows_already_seen_do_not_double():
    X, y, later, _ = split(*shops())
    model = small().fit(X, y)
    before = model.predict(later)
    model.update(y[-20:], X[-20:]).update(y, X).update(y[:0], X[:0])
    assert_array_equal(model.predict(later), before)
    assert_series_equal(model.history_, y)


def test_a_changed_value_replaces_the_old_one_but_nan_does_not():
    model = linear(1).fit(daily(np.arange(10)))
    assert_allclose(model.update(daily([50], "2024-01-10")).predict(fh=1), 51)
    assert_allclose(model.update(daily([np.nan], "2024-01-10")).predict(fh=1), 51)


def test_update_fills_a_gap_and_leaves_one():
    y = daily(np.arange(20))
    model = linear(1).fit(y[:10].drop(y.index[4])).update(y.iloc[[4, 15]])
    assert list(model.history_.dropna()) == [*range(10), 15]
    assert_series_equal(model.predict(fh=2), y[16:18], check_freq=False)


def test_the_whole_undated_history_keeps_its_place():
    y = noise(30)
    assert_array_equal(small().fit(y[:20]).update(y).history_, y)
    with pytest.raises(ValueError, match="ambiguous"):
        small().fit([1, 2] * 5).update([1, 2] * 5)


@pytest.mark.parametrize("pooling", ["global", "local"])
def test_a_new_series_needs_update(pooling):
    y = stacked(m=daily(np.arange(20)), z=daily(np.arange(20) + 50))
    model = linear(1, pooling=pooling).fit(y)
    new = stacked(a=daily(np.arange(12) + 200))
    with pytest.raises(ValueError, match=r"'a'.*update"):
        model.predict(new.to_frame()[[]])
    forecast = model.update(new).predict(fh=1)
    assert forecast.droplevel("day").round(6).to_dict() == {"a": 212, "m": 20, "z": 70}
    assert forecast.index.is_monotonic_increasing


def test_update_from_a_long_table():
    X, y, later, actual = split(*shops())
    table, more = long_table(X, y), long_table(later, actual).sample(frac=1, random_state=0)
    model = small(**KEYS).fit(table, table.sales).update(more.sales, more)
    indexed = small().fit(X, y).update(actual, later)
    future = model.make_future(3).assign(promo=1, sky="fog")
    assert list(future) == ["shop", "day", "promo", "sky"]
    expected = indexed.predict(future.set_index(["shop", "day"]), fh=3)
    assert_series_equal(model.predict(future, fh=3), expected)
    assert_array_equal(model.predict(future), expected)


def test_update_needs_the_known_covariates_only():
    X, y, _, actual = split(*one_shop())
    with pytest.raises(ValueError, match="promo"):
        small().fit(X, y).update(actual)
    model = small(past_covariates=["promo", "sky"]).fit(X, y).update(actual)
    assert model.predict(fh=1).index[0] == pd.Timestamp("2024-03-31")


def test_update_takes_y_first():
    X, y, later, actual = split(*one_shop())
    for columns in (["promo"], ["promo", "sky"]):
        with pytest.raises(ValueError, match="y first"):
            small().fit(X[columns], y).update(later[columns], actual)


@pytest.mark.parametrize(
    "reshape",
    [
        lambda X: X,
        lambda X: X.to_period(),
        lambda X: X.tz_localize("Europe/Berlin"),
        lambda X: X.reset_index(),
        lambda X: X.reset_index(drop=True),
        lambda X: X.set_axis(X.index.strftime("%d.%m.%Y")),
        lambda X: X.set_axis(pd.Index(range(1900, 1990), name="year")),
    ],
)
def test_make_future_gives_what_predict_takes(reshape):
    X, y = one_shop()
    X = reshape(X)
    model = small().fit(X[:85], y[:85].to_numpy())
    future = model.make_future(5).assign(promo=X.promo[85:].to_numpy(), sky=X.sky[85:].to_numpy())
    assert_array_equal(model.predict(future, fh=5), model.predict(X[85:]))
    assert_array_equal(model.predict(future), model.predict(X[85:]))


@pytest.mark.parametrize("dated", [True, False])
def test_make_future_with_several_id_columns_anywhere_in_the_table(dated):
    X, y, later, _ = split(*shops())
    columns = ["promo", "day", "sky", "shop", "land"] if dated else ["promo", "shop", "land"]
    X, later = (part.reset_index().assign(land=1)[columns] for part in (X, later))
    model = small(id_col=["land", "shop"]).fit(X, y.to_numpy())
    future = model.make_future(5).join(later.filter(["promo", "sky"]))
    assert_array_equal(model.predict(future, fh=5), model.predict(later))
    assert_array_equal(model.predict(future), model.predict(later))
