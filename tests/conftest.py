import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from phsic_fast.cli.main import main
from phsic_fast.engine.devices.choice import as_device

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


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


@pytest.fixture
def command(capsys):
    """Run the command line in this process; return its status, output and notes."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


@pytest.fixture
def interruptible():
    """A shell starts a background job with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def torch_device(kind):
    torch = pytest.importorskip("torch")
    if kind == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return torch.device(kind)


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """As users pass it. PyTorch's processor runs the same code as a GPU."""
    return torch_device(request.param)


@pytest.fixture(scope="session", params=["numba", "cpu", "cuda"])
def each_device(request):
    """As the engine has it."""
    return as_device(None if request.param == "numba" else torch_device(request.param)).opened()
