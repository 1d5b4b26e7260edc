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
from factorwood._cli import main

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
def built():
    """Gives the path of a Rust program, example or library, by its name."""
    if not shutil.which("cargo"):
        pytest.skip("the Rust programs need cargo")
    command = "cargo build --release --workspace --lib --bins --examples --message-format=json"
    options = {"cwd": Path(__file__).parents[2], "stdout": subprocess.PIPE, "text": True}
    messages = map(
        json.loads, subprocess.run(command.split(), check=True, **options).stdout.splitlines()
    )
    return {
        m["target"]["name"]: m["filenames"][0] for m in messages if "filenames" in m
    }.__getitem__


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its standard output."""
    monkeypatch.chdir(tmp_path)

    def cli(line, *more, status=0):
        with pytest.raises(SystemExit) as ended:
            main([*line.split(), *map(str, more)])
        out, cli.stderr = capfd.readouterr()
        assert ended.value.code == status, cli.stderr
        return out

    return cli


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
