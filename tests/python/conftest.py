import functools
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from sklearn.base import clone

import factorwood as fw

# A shell's background jobs ignore SIGINT, which would leave the tests of Ctrl-C running for ever.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def model(request):
    return clone(request.param)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("FACTORWOOD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("FACTORWOOD_DATA does not name a folder of data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def example():
    """Gives the program of a Rust example, which `make test` has already built."""
    if not shutil.which("cargo"):
        pytest.skip("the Rust examples need cargo")

    @functools.cache
    def example(name):
        command = [
            "cargo",
            "build",
            "--release",
            "--workspace",
            "--examples",
            "--message-format=json",
        ]
        root = Path(__file__).parents[2]
        built = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, text=True, check=True)
        programs = (json.loads(line).get("executable") for line in built.stdout.splitlines())
        return next(path for path in programs if path and Path(path).stem == name)

    return example


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file, exactly, and gives its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read_text(write):
    return lambda content, **options: fw.read(write(content), **options)
