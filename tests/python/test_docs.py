"""The manual's and the docstrings' examples run. Rust blocks are the crate's doctests."""

import contextlib
import doctest
import itertools
import os
import pkgutil
import re
import shutil
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import factorwood as fw

matplotlib.use("agg")

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
# `console` blocks install, test or time the project, and `text` blocks are formulas and output.
# `test_c_interface.py` runs the `c` block.
NOT_RUN = ("console", "text", "toml", "json", "c")
MODULES = [
    found.name
    for found in pkgutil.walk_packages(fw.__path__, "factorwood.")
    if not found.name.endswith("__main__")
]


def blocks(page):
    return re.findall(r"^```(\S*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def run_as_one_script(commands):
    """In a process group of its own, so that a failure leaves no server running."""
    if any("curl " in command for command in commands) and not shutil.which("curl"):
        pytest.skip("the page needs curl")
    Path("bin").mkdir(exist_ok=True)
    Path("bin/factorwood").write_text('#!/bin/sh\nexec "$PYTHON" -m factorwood "$@"\n')
    Path("bin/factorwood").chmod(0o755)
    path = f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PYTHON": sys.executable, "PATH": path, "no_proxy": "127.0.0.1"}
    command = ["bash", "-eo", "pipefail", "-c", "".join(commands)]
    with subprocess.Popen(command, env=env, process_group=0) as shell:
        try:
            assert shell.wait(300) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, tmp_path, monkeypatch):
    names = {"__name__": "__main__"}
    monkeypatch.chdir(tmp_path)
    for language, group in itertools.groupby(blocks(page), key=lambda block: block[0]):
        codes = [code for _, code in group]
        if language == "python":
            for code in codes:
                exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            run_as_one_script(codes)
        elif language.startswith("rust"):
            assert f'{page.name}")' in (ROOT / "rust/core/lib.rs").read_text()
        else:
            assert language in NOT_RUN
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link


def test_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = [doctest.testmod(import_module(name)) for name in MODULES]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50
