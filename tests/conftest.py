from pathlib import Path

import pytest


@pytest.fixture
def reference_data():
    """The folder of public data sets that the project may not redistribute."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}")
    return folder
