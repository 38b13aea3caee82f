"""save and load: round trips, refusals, and files that are damaged or were tampered with."""

import copy
import datetime as dt
import json
import os
import pickle
import subprocess
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import skrf_ts
from skrf_ts import DummyCoder, RecursiveRFForecaster, RFRegressor, load, save
from skrf_ts._forest.grow import NODE
from skrf_ts._persistence import registry
from tests.saved import make
from tests.saved.make import NUMBERS, TRAIN, X, Y, predictions

NAMES = ["forecaster", "sktime", "pipeline", "regressor", "classifier", "breakpoints"]
NAMES += ["lags", "dummies", "splitter"]


@pytest.fixture(scope="module")
def models():
    return make.fitted_models()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skrf"


@pytest.fixture
def reopen(path):
    def saved_and_loaded(model):
        save(model, path)
        return load(path)

    return saved_and_loaded


def rewrite(path, change):
    """Edit a file's members, and give them right checksums again."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members |= {name: json.loads(members[name]) for name in ("header.json", "model.json")}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, json.dumps(data) if name.endswith(".json") else data)


@pytest.mark.parametrize("name", NAMES)
def test_round_trip(models, reopen, name):
    model = models[name]
    expected = predictions(name, model)
    for again in (reopen(model), reopen(reopen(model)), pickle.loads(pickle.dumps(model))):
        assert type(again) is type(model) and repr(again) == repr(model)
        assert predictions(name, again) == expected
    assert repr(reopen(clone(model))) == repr(model)


NEW_PROCESS = """
import pickle, sys
from skrf_ts import load
model, (X, y, later) = load(sys.argv[1]), pickle.load(sys.stdin.buffer)
answers = [model.predict(X, 3), model.predict_interval(3, X), model.sample_paths(3, X, 5)]
answers.append(model.update(y, X).predict_interval(2, later))
assert "sktime" not in sys.modules
pickle.dump(answers, sys.stdout.buffer)
"""


def test_a_new_process_forecasts_alike_and_updates(models, path):
    model, step = copy.copy(models["forecaster"]), NUMBERS.step
    new, y, later = X[step.between(45, 47)], Y[step.between(45, 47)], X[step > 47]
    save(model, path)
    command = [sys.executable, "-c", NEW_PROCESS, path]
    found = pickle.loads(subprocess.check_output(command, input=pickle.dumps((new, y, later))))
    assert_series_equal(found[0], model.predict(new, 3), check_exact=True)
    expected = [model.predict_interval(3, new), model.sample_paths(3, new, 5)]
    expected.append(model.update(y, new).predict_interval(2, later))
    for left, right in zip(found[1:], expected, strict=True):
        assert_frame_equal(left, right, check_exact=True)


INDEXES = {
    "rows": pd.RangeIndex(40),
    "years": pd.Index(range(1980, 2020), name="year"),
    "periods": pd.period_range("2020Q1", periods=40, freq="Q-NOV"),
    "hours": pd.date_range("2024-03-29 08:00", periods=40, freq="h", tz="Europe/Berlin", unit="s"),
    "business": pd.date_range("2024-01-01", periods=40, freq="B"),
    "month ends": pd.date_range("2020-01-31", periods=40, freq="ME"),
    "business month ends": pd.date_range("2020-01-31", periods=40, freq="BME"),
    "holidays": pd.bdate_range("2024-01-01", periods=40, freq="C", holidays=["2024-02-27"]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("face", ["direct", "sktime"])
def test_every_clock(reopen, index, face):
    y = pd.Series(np.random.default_rng(0).normal(size=40).cumsum(), INDEXES[index])
    home = skrf_ts.sktime if face == "sktime" else skrf_ts
    model = home.RecursiveRFForecaster(n_estimators=3).fit(y[:37])
    again = reopen(model)
    assert_series_equal(again.predict(fh=3), model.predict(fh=3), check_exact=True)
    assert_series_equal(
        again.update(y[37:]).predict(fh=3), model.update(y[37:]).predict(fh=3), check_exact=True
    )


@pytest.mark.parametrize(
    "options",
    [
        {"pooling": "local", "past_covariates": ["price"]},
        {"baseline": skrf_ts.PolyBreakpointRegressor(), "random_state": np.random.RandomState(0)},
        {"baseline": None, "lags": np.array([1, 7]), "windows": [("std", 3)], "half_life": 9.5},
        {"estimator": make_pipeline(StandardScaler(), Ridge())},
    ],
    ids=["local", "trend", "plain", "linear"],
)
def test_forecaster_options_on_a_long_table(reopen, options):
    table = X.reset_index().astype({"shop": "category"})
    model = RecursiveRFForecaster(n_estimators=3, time_col="day", id_col="shop", **options)
    model.fit(table[TRAIN], Y[TRAIN].to_numpy())
    again = reopen(model)
    assert_array_equal(again.predict(table), model.predict(table))
    assert_frame_equal(*(m.predict_interval(5, table) for m in (again, model)), check_exact=True)


def test_sktime_face_with_several_columns_and_a_stored_horizon(reopen):
    y = Y.unstack("shop").asfreq("D")
    model = skrf_ts.sktime.RecursiveRFForecaster(n_estimators=3).fit(y[:45], fh=[1, 3])
    assert_frame_equal(reopen(model).update(y[45:]).predict(), model.update(y[45:]).predict())


def test_scikit_learns_composers(reopen):
    columns = ColumnTransformer(
        [
            ("code", OneHotEncoder(sparse_output=False), ["sky"]),
            ("scale", StandardScaler(), make_column_selector(dtype_include=np.number)),
        ],
        remainder="passthrough",
    )
    union = make_union(FunctionTransformer(np.square), "passthrough")
    logged = TransformedTargetRegressor(RFRegressor(3), func=np.log1p, inverse_func=np.expm1)
    model = make_pipeline(columns, union, logged).fit(X, Y)
    assert_array_equal(reopen(model).predict(X), model.predict(X))


SINGLE_STEPS = [
    name
    for module, names in registry._THEIRS
    for name in (f"sklearn.{name}" for name in names.split())
    if not module.startswith(("sktime", "sklearn.compose", "sklearn.pipeline"))
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning")
@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
@pytest.mark.parametrize("name", SINGLE_STEPS)
def test_every_listed_scikit_learn_class(reopen, name):
    table = NUMBERS.assign(square=NUMBERS.price**2)[::2]
    model = registry.class_of(name)().fit(table, (Y[::2] > 38) * 1)
    method = "predict" if hasattr(model, "predict") else "transform"
    found, expected = (getattr(m, method)(table) for m in (reopen(model), model))
    assert_array_equal(*(a.toarray() if hasattr(a, "toarray") else a for a in (found, expected)))


def test_every_listed_name_leads_to_its_class():
    assert all(registry.name_of(registry.class_of(name)) == name for name in registry._HOMES)


VALUES = [
    *(float("inf"), float("nan"), 2**70, b"\0", "<b>é</b>", Decimal("1.10"), range(2, 9, 3)),
    *({1: (2, [3]), ("a", 1): None}, {4}, slice(1, None), np.str_(""), np.float32(0.1), np.True_),
    *(dt.date(2024, 2, 29), dt.time(9, 30), dt.datetime(2024, 1, 1, 5), dt.timedelta(1, 2, 3)),
    *(pd.NA, pd.NaT, pd.Timedelta("1ns"), pd.Period("2024Q1"), pd.Interval(0, 1.5)),
    *(pd.Timestamp("2024-10-27 02:30+01:00"), pd.Timestamp("2024-01-01", tz="Asia/Tokyo")),
    *(pd.offsets.BusinessHour(start="08:00"), pd.DateOffset(months=2), pd.offsets.Week(weekday=2)),
    *(np.dtype("M8[s]"), np.datetime64("2024-01-01"), np.empty((0, 3)), np.array(["a", "bc"])),
    *(np.arange(6).reshape(2, 3).T, np.arange(9)[::2], np.array(7), np.array([(1, 2), None], "O")),
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_values(reopen, value):
    again = reopen(DummyCoder(columns=value)).columns
    assert type(again) is type(value) and repr(again) == repr(value)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", None], name="text"),
        pd.Index(["a", 1, ("b", 2)]),
        pd.Index(["a", None], dtype="string"),
        pd.Index([1, None], dtype="Int64"),
        pd.Index([1.5, None], dtype="float64[pyarrow]"),
        pd.CategoricalIndex(["b", None, "a"], ["b", "a"], ordered=True),
        pd.interval_range(0, 3),
        pd.timedelta_range("1D", periods=3),
        pd.date_range("2024-10-27", periods=5, freq="h", tz="Europe/Berlin"),
        pd.date_range("2024-01-01", periods=2, tz="UTC"),
        pd.MultiIndex.from_product([[1, 2], pd.period_range("2024", periods=2, freq="Y")]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_indexes_and_columns(reopen, index):
    frame = index.to_frame()
    again = reopen(DummyCoder(columns=[index, frame])).columns
    assert_index_equal(again[0], index)
    assert_frame_equal(again[1], frame)


def test_shared_objects_are_stored_once(reopen, path):
    array = np.arange(10_000.0)
    first, second = reopen(DummyCoder(columns=[array, array])).columns
    assert first is second and path.stat().st_size < 1.1 * array.nbytes


def test_header(models, path):
    save(models["regressor"], str(path), name="Süd")
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("header.json"))
    assert (header["format_version"], header["name"]) == (1, "Süd")
    assert header["package_version"] == skrf_ts.__version__


class Subclass(RFRegressor):
    pass


def _holding_itself():
    loop = []
    loop.append(loop)
    return DummyCoder(loop)


def _with_own_method():
    model = DummyCoder()
    model.transform = np.log
    return model


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (RecursiveRFForecaster(estimator=RandomForestRegressor()), "RandomForestRegressor, in Rec"),
        (make_pipeline(FunctionTransformer(lambda X: X)), "<lambda>, in FunctionTransformer.func"),
        (make_pipeline(DummyCoder(), memory="cache"), "memory="),
        (Subclass(), "Subclass"),
        (_holding_itself(), "contains itself"),
        (_with_own_method(), "'transform' replaces a method"),
        (DummyCoder(np.zeros(2, "i4,f4")), "dtype"),
        (DummyCoder(tz.tzstr("EST5EDT")), "time zone"),
        (DummyCoder(pd.offsets.CDay(calendar=np.busdaycalendar("1110000"))), "calendar"),
        (DummyCoder(type("Mine", (pd.offsets.BDay,), {})()), "offsets"),
        (DummyCoder(type("Mine", (pd.Int8Dtype,), {})()), "dtype"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsafe_parts_are_refused_at_save(path, model, named):
    with pytest.raises(TypeError, match=f"{named}.*pickle"):
        save(model, path)
    assert not list(path.parent.iterdir())


def test_wrong_arguments(path):
    with pytest.raises(TypeError, match="takes an estimator"):
        save(path, DummyCoder())
    with pytest.raises(TypeError, match="name"):
        save(DummyCoder(), path, name=3)
    with pytest.raises(FileNotFoundError, match="folder"):
        save(DummyCoder(), path / "model")
    with pytest.raises(FileNotFoundError):
        load(path)


@pytest.mark.parametrize("error", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file(models, path, monkeypatch, error):
    save(models["dummies"], path)
    before, writestr = path.read_bytes(), zipfile.ZipFile.writestr

    def fail_midway(*arguments):
        writestr(*arguments)
        raise error

    monkeypatch.setattr(zipfile.ZipFile, "writestr", fail_midway)
    with pytest.raises(type(error)):
        save(models["regressor"], path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions and links")
def test_saving_over_a_file_keeps_its_mode_and_links(path):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    save(DummyCoder(reference="last"), link)
    assert load(path).reference == "last" and path.stat().st_mode & 0o777 == 0o600


def test_truncated_and_foreign_files(models, path):
    save(models["regressor"], path)
    whole = path.read_bytes()
    np.savez_compressed(other := path.with_suffix(".npz"), a=np.arange(3))
    cuts = [whole[:size] for size in (0, 3, len(whole) // 2, len(whole) - 1)]
    for data in (*cuts, b"date,sales\n", pickle.dumps(models["regressor"]), other.read_bytes()):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"model\.skrf' is not a model file"):
            load(path)


def test_a_flipped_bit_is_refused_or_harmless(models, path):
    save(models["regressor"], path)
    whole, refused = path.read_bytes(), 0
    for at in np.linspace(0, len(whole) - 1, 300).astype(int):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        try:
            model = load(path)
        except ValueError:
            refused += 1
        else:
            assert predictions("regressor", model) == predictions("regressor", models["regressor"])
    assert refused > 250


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2, "package_version": "9.0"}, r"newer skrf_ts 9\.0.*Upgrade"),
        ({"format": "other"}, "not a model file"),
    ],
)
def test_other_formats(path, change, message):
    save(DummyCoder(), path)
    rewrite(path, lambda members: members["header.json"].update(change))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_another_scikit_learn_warns(models, path):
    save(models["pipeline"], path)
    rewrite(path, lambda members: members["header.json"].update(libraries={"sklearn": "0.1"}))
    with pytest.warns(UserWarning, match=r"sklearn 0\.1"):
        load(path)


@pytest.mark.parametrize(
    "entries",
    [
        [["os.getcwd", {}]],
        [["sklearn.RandomForestRegressor", {}]],
        [["constant", ["eval"]]],
        [["list", [[0]]]],
        [["list", []]],
        [["raw", [0]], ["raw", [0]]],
        [["raw", [0]], ["array", ["|O", "C", [0], 1]]],
        [["raw", [0]], ["array", ["O,O", "C", [0], 1]]],
        [["raw", [0]], ["array", ["<f8", "C", [0], 10**12]]],
        [["zone", ["dateutil/Europe/Berlin"]]],
        [["list", [1] * 624], ["random_state", ["MT19937", [0], 10**6, 0, 0.0]]],
        [["features.DummyCoder", {"__class__": 1}]],
    ],
)
def test_entries_that_save_never_writes(path, entries):
    save(DummyCoder(np.zeros(2)), path)
    model = [] if entries == [["list", []]] else [["features.DummyCoder", {}]]
    rewrite(path, lambda members: members.update({"model.json": entries + model}))
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def tamper(path, kind, field, change):
    """Change one field of the first object of a kind that has it: an array, or a plain value."""

    def edit(members):
        entries = members["model.json"]
        parts = next(parts for name, parts in entries if name == kind and field in parts)
        if not callable(change):
            parts[field] = change
            return
        form, inner = entries[parts[field][0]]
        if form != "array":
            inner[:] = change(inner)
            return
        member = f"arrays/{entries[inner[2][0]][1][0]}"
        dtype = NODE if inner[0] == "node" else inner[0]
        array = change(np.frombuffer(members[member], dtype).reshape(inner[3:]).copy())
        members[member], inner[3:] = array.tobytes(), array.shape

    rewrite(path, edit)


@pytest.mark.kernels
def test_the_last_node_may_not_jump(reopen, path):
    forest = RFRegressor(2, bootstrap=False).fit([[0], [1], [2]], [1, 2, 4])
    assert reopen(forest).predict([[2]]).tolist() == [4]
    tamper(path, "forest.Trees", "nodes", last_node("jump", 1))
    with pytest.raises(ValueError, match="a tree's node"):
        load(path)


def last_node(field, value):
    def change(nodes):
        nodes[field][-1] = value
        return nodes

    return change


@pytest.mark.parametrize(
    ("name", "kind", "field", "change"),
    [
        ("regressor", "forest.Trees", "nodes", last_node("jump", 2**32 - 1)),
        ("regressor", "forest.Trees", "nodes", last_node("test", 4)),
        ("regressor", "forest.Trees", "nodes", lambda nodes: nodes[:-1]),
        ("regressor", "forest.Trees", "nodes", None),
        ("regressor", "forest.Trees", "roots", lambda roots: roots - 1),
        ("regressor", "forest.Trees", "roots", lambda roots: roots + 10**6),
        ("regressor", "forest.Trees", "shares", lambda _: np.ones((1, 1))),
        ("regressor", "forest.RFRegressor", "n_features_in_", 1),
        ("regressor", "forest.RFRegressor", "n_excluded_", 90),
        ("regressor", "forest.RFRegressor", "_cumulative", lambda _: np.ones(2)),
        ("classifier", "forest.Trees", "nodes", last_node("value", 1e6)),
        ("classifier", "forest.Trees", "nodes", last_node("value", -1)),
        ("classifier", "forest.Trees", "nodes", last_node("value", np.nan)),
        ("classifier", "forest.Trees", "shares", lambda shares: shares[:, :2]),
        ("lags", "features.Term", "lag", -1),
        ("lags", "features.Term", "stride", 0),
        ("lags", "features.LagFeatures", "_values", lambda values: values[:, 1:]),
        ("forecaster", "features.Term", "column", 50),
        ("forecaster", "features.Term", "statistic", 7),
        ("forecaster", "time.Timeline", "offsets", lambda offsets: offsets * 2),
        ("forecaster", "time.Timeline", "offsets", lambda offsets: offsets + np.array([0, 99, 0])),
        ("forecaster", "time.Timeline", "first", lambda first: first[:1]),
        ("forecaster", "forecast.Panel", "values", lambda values: values[:, 1:]),
        ("forecaster", "forecast.Panel", "values", lambda values: values[1:]),
        ("forecaster", "forecast.Parts", "adjusted", lambda values: values[1:]),
        ("forecaster", "forecast.Design", "own", lambda terms: terms[1:]),
        ("forecaster", "forecast.Plan", "seasons", lambda _: [-7.0]),
        ("forecaster", "forecast.Plan", "local", True),
        ("forecaster", "forecast.Pool", "model", "text"),
        ("breakpoints", "breakpoints.Piece", "degree", -1),
        ("breakpoints", "breakpoints.Sample", "y", lambda y: y[1:]),
    ],
)
def test_what_a_kernel_indexes_with_is_checked(models, path, name, kind, field, change):
    save(models[name], path)
    tamper(path, kind, field, change)
    with pytest.raises(ValueError, match=r"is damaged.*failed its check"):
        load(path)
