"""The manual's and the docstrings' examples run. Rust blocks are the crate's doctests."""

import doctest
import os
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest

import factorwood as fw

matplotlib.use("agg")

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# `console` blocks install, test or time the project, and `text` blocks are formulas and output.
NOT_RUN = ("console", "text", "toml", "json")
MODULES = [
    found.name
    for found in pkgutil.walk_packages(fw.__path__, "factorwood.")
    if not found.name.endswith("__main__")
]


def blocks(page):
    return re.findall(r"^```(\S*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, command = {"__name__": "__main__"}, 'factorwood() { "$PYTHON" -m factorwood "$@"; }\n'
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh":
            env = {**os.environ, "PYTHON": sys.executable}
            subprocess.run(["bash", "-eo", "pipefail", "-c", command + code], check=True, env=env)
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
