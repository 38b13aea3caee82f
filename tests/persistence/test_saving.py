"""What save refuses, and what a failed save leaves."""

import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skrf_ts import DummyCoder, RecursiveRFForecaster, RFRegressor, load, save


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
