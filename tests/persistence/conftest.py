"""Fitted models, and a place to save them."""

import pytest

from skrf_ts import load, save
from tests.saved import make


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
