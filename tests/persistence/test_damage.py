"""A damaged, foreign or newer file is refused before compiled code reads it."""

import json
import pickle
import zipfile
from functools import partial

import numpy as np
import pytest

from skrf_ts import DummyCoder, RecursiveRFForecaster, RFRegressor, load, save
from skrf_ts._forest.tree import NODE
from tests.saved.make import predictions
from tests.saved.tables import Y


def rewrite(path, change):
    """Edit a file's members, and give them right checksums again."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members |= {name: json.loads(members[name]) for name in ("header.json", "model.json")}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, json.dumps(data) if name.endswith(".json") else data)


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
        ({"format_version": 99, "package_version": "9.0"}, r"newer skrf_ts 9\.0.*Upgrade"),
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
        [["features.DummyCoder", {"undeclared": 1}]],
        [["sklearn.Ridge", {"__class__": 1}]],
    ],
)
def test_entries_that_save_never_writes(path, entries):
    save(DummyCoder(np.zeros(2)), path)
    model = [] if entries == [["list", []]] else [["features.DummyCoder", {}]]
    rewrite(path, lambda members: members.update({"model.json": entries + model}))
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def tamper(path, kind, field, change, which=0):
    """Change one field of the first object of a kind that has it: an array, or a plain value."""

    def edit(members):
        entries = members["model.json"]
        parts = [parts for name, parts in entries if name == kind and field in parts][which]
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
        ("regressor", "forest.RFRegressor", "cumulative", lambda _: np.ones(2)),
        ("classifier", "forest.Trees", "nodes", last_node("value", 1e6)),
        ("classifier", "forest.Trees", "nodes", last_node("value", -1)),
        ("classifier", "forest.Trees", "nodes", last_node("value", np.nan)),
        ("classifier", "forest.Trees", "shares", lambda shares: shares[:, :2]),
        ("lags", "features.Term", "lag", -1),
        ("lags", "features.Term", "stride", 0),
        ("lags", "features.LagFeatures", "values", lambda values: values[:, 1:]),
        ("forecaster", "features.Term", "column", 50),
        ("forecaster", "features.Term", "statistic", 7),
        ("forecaster", "time.Timeline", "offsets", lambda offsets: offsets * 2),
        ("forecaster", "time.Timeline", "offsets", lambda offsets: offsets + np.array([0, 99, 0])),
        ("forecaster", "time.Timeline", "first", lambda first: first[:1]),
        ("forecaster", "forecast.Panel", "values", lambda values: values[:, 1:]),
        ("forecaster", "forecast.Panel", "values", lambda values: values[1:]),
        ("forecaster", "forecast.Design", "past_only", lambda marks: marks[:1]),
        ("pipeline", "forecast.RecursiveForest", "terms", None),
        ("pipeline", "forecast.Trend", "scales", lambda scales: scales[1:]),
        ("plain", "forecast.Design", "calendar", lambda names: names[1:]),
        ("chain", "forecast.Variants", "rings", lambda rings: rings * 2),
        ("chain", "forecast.Variants", "rings", lambda rings: rings - rings // 4),
        ("chain", "forecast.Variants", "rings", lambda rings: rings - 1),
        ("chain", "forecast.Variants", "bounds", lambda bounds: bounds * 2),
        ("chain", "forecast.Variants", "trend_of", lambda trends: trends + 1),
        ("chain", "forecast.Variants", "periods", lambda periods: periods * np.nan),
        ("chain", "forecast.Variants", "half_widths", lambda widths: widths + 10**12),
        ("chain", "forecast.Variants", "stride", 0),
        ("chain", "forecast.Lookback", "depths", lambda depths: depths * 5),
        ("chain", "forecast.Lookback", "periods", lambda periods: periods * 0),
        ("chain", "forecast.Lookback", "cycle", -3),
        ("chain", "forecast.Lookback", "year", -365.0),
        ("chain", "forecast.SmootherState", "series", lambda series: series * np.nan),
        ("chain", "forecast.State", "smoothers", None),
        ("chain", "forecast.Trace", "tracks", lambda tracks: -tracks),
        ("chain", "forecast.Spread", "columns", lambda columns: columns + 100),
        ("chain", "forecast.Spread", "growth", "text"),
        ("chain", "forecast.Learner", "estimator", None),
        ("chain", "forecast.Model", "spread", None),
        ("chain", "forecast.Basis", "sources", lambda sources: sources + 100),
        ("chain", "forecast.Holidays", "codes", lambda codes: codes + 5),
        ("chain", "forecast.BorrowedSeason", "period", 9.0),
        ("forecaster", "forecast.Plan", "seasons", lambda _: [-7.0]),
        ("forecaster", "forecast.Plan", "local", True),
        ("forecaster", "forecast.Pool", "model", "text"),
        ("sktime", "face.RecursiveRFForecaster", "order", lambda order: order * 0),
        ("sktime", "face.RecursiveRFForecaster", "cutoffs", lambda cutoffs: cutoffs[1:]),
        ("breakpoints", "breakpoints.Piece", "degree", -1),
        ("breakpoints", "breakpoints.Sample", "y", lambda y: y[1:]),
    ],
)
def test_what_a_kernel_indexes_with_is_checked(models, path, name, kind, field, change):
    plain = RecursiveRFForecaster(baseline=None, n_estimators=2)
    save(plain.fit(Y) if name == "plain" else models[name], path)
    tamper(path, kind, field, change)
    with pytest.raises(ValueError, match=r"is damaged.*failed its check"):
        load(path)


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("shares", lambda table: table[:-1]),
        ("shares", lambda table: table[:0]),
        ("shares", lambda table: table[:, 1:]),
        ("nodes", last_node("test", 2 * 200)),
    ],
)
def test_the_spreads_trees_are_checked(models, path, field, change):
    save(models["chain"], path)
    tamper(path, "forest.Trees", field, change, which=-1)
    with pytest.raises(ValueError, match=r"is damaged.*failed its check"):
        load(path)


def test_no_array_of_the_smoothers_or_the_effect_may_be_cut_short(models, path):
    save(models["chain"], path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        entries = json.loads(archive.read("model.json"))
    kinds = ["Variants", "Lookback", "SmootherState", "State", "Trace"]
    kinds += ["Effect", "Basis", "BorrowedSeason"]
    cuts = [
        (kind, field, axis)
        for kind, parts in entries
        if kind.removeprefix("forecast.") in kinds
        for field, part in parts.items()
        if isinstance(part, list) and entries[part[0]][0] == "array"
        for axis, length in enumerate(entries[part[0]][1][3:])
        if length
    ]
    assert len(cuts) > 30
    for kind, field, axis in cuts:
        path.write_bytes(whole)
        tamper(path, kind, field, partial(np.delete, obj=0, axis=axis))
        with pytest.raises(ValueError, match=r"is damaged.*failed its check"):
            load(path)
