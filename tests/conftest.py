import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(2026)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets; see docs/data.md."""
    folder = os.environ.get("PHSIC_DATA")
    if not folder:
        pytest.skip("PHSIC_DATA is not set")
    assert Path(folder).is_dir(), f"PHSIC_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()
