"""``factorwood demo``: a table, a log and clicks, each from a raw file to a served model."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, nullcontext
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .. import __version__, _core, datasets

FACTORWOOD = [sys.executable, "-m", "factorwood"]


def _loans(rows: int = 5_000) -> pl.DataFrame:
    """Dates, numbers, categories, text and gaps, each of which bears on the target."""
    rng = np.random.default_rng(0)
    days, purposes = rng.integers(730, size=rows), rng.integers(4, size=rows)
    amount, income = rng.lognormal([[9.0], [10.5]], 0.5, (2, rows)).round()
    jobs, homes = rng.integers(3, size=(2, rows))
    risk = 1.5 * np.log(amount / income) + 0.4 * purposes + 0.8 * jobs + 0.3 * homes - days / 730
    job = np.array(["Has a steady job", "Changed jobs last year", "Is between jobs"])[jobs]
    home = np.array([" and owns a home", " and has a mortgage", " and rents a flat"])[homes]
    return pl.DataFrame(
        {
            "applied": np.datetime64("2024-01-01") + days,
            "amount": amount,
            "income": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, income), nan_to_null=True),
            "purpose": np.array(["home", "car", "study", "travel"])[purposes],
            "note": np.char.add(job, home),
            "default": np.where(rng.logistic(size=rows) < risk, "yes", "no"),
        }
    )


def _orders() -> pl.DataFrame:
    return datasets.make_events(40_000, n_users=2_000, n_items=1_000)


def _clicks() -> pl.DataFrame:
    clicks = datasets.make_clicks(200_000, sizes=[2_000, 300, 20])
    clicks.columns = ["user", "ad", "site", "click"]
    return clicks


class _Example(NamedTuple):
    title: str
    name: str
    make: Callable[[], pl.DataFrame]
    fit: str
    route: str
    request: dict[str, Any]


_LOAN = {
    "applied": "2025-06-02",
    "amount": 20000,
    "income": None,
    "purpose": "car",
    "note": "Is between jobs and rents a flat",
}
_EXAMPLES = [
    _Example(
        "A table of dates, numbers, categories and text",
        "loans",
        _loans,
        "auto loans.csv --target default",
        "/score",
        {"rows": [_LOAN]},
    ),
    _Example(
        "A log of who bought what, and when",
        "orders",
        _orders,
        "recommender orders.csv",
        "/recommend",
        {"users": [7], "n": 3},
    ),
    _Example(
        "Clicks, with thousands of ids",
        "clicks",
        _clicks,
        "fm clicks.csv --target click",
        "/score",
        {"context": {"user": "a7", "site": "c1"}, "rows": [{"ad": "b3"}, {"ad": "b9"}]},
    ),
]


def _show(*lines: str) -> None:
    print(*lines, sep="\n", flush=True)


def _fit(example: _Example, folder: Path) -> None:
    arguments = ["fit", *example.fit.split(), "--out", f"{example.name}.fw"]
    _show(f"$ factorwood {shlex.join(arguments)}")
    if subprocess.run([*FACTORWOOD, *arguments], cwd=folder).returncode:
        raise OSError("the demo's fit failed")


def _serve(example: _Example, folder: Path) -> None:
    """Starts the server on a free loopback port, sends it one request, and stops it."""
    arguments = ["serve", f"{example.name}.fw", "--port", "0"]
    _show(f"$ factorwood {shlex.join(arguments)} &")
    env = {name: value for name, value in os.environ.items() if name != "FACTORWOOD_TOKEN"}
    output: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*FACTORWOOD, *arguments], cwd=folder, env=env, **output) as server:
        try:
            line = next(server.stdout or iter(()), "").strip()
            if not line.startswith("listening"):
                raise OSError(f"the demo's server did not start: {line}")
            address, body = line.partition("http://")[2], json.dumps(example.request)
            _show(line, f"$ curl {address}{example.route} --json {shlex.quote(body)}")
            with closing(HTTPConnection(address, timeout=30)) as connection:
                connection.request(
                    "POST", example.route, body, {"Content-Type": "application/json"}
                )
                _show(connection.getresponse().read().decode().strip())
        finally:
            server.terminate()
            server.communicate()


def run(keep: str | None) -> None:
    """Runs the examples in a temporary folder, or in the new folder ``keep``."""
    start = time.perf_counter()
    if keep is not None:
        Path(keep).mkdir()
    _show(f"factorwood {__version__}, with {_core.simd_name()} kernels. The data is synthetic.")
    with tempfile.TemporaryDirectory() if keep is None else nullcontext(keep) as name:
        for example in _EXAMPLES:
            folder, rows = Path(name), example.make()
            rows.write_csv(folder / f"{example.name}.csv")
            _show("", f"# {example.title}: {len(rows):,} rows", f"$ head -n 3 {example.name}.csv")
            _show(rows.head(2).write_csv().strip())
            _fit(example, folder)
            _serve(example, folder)
    hint = f"The files are in {keep}." if keep else "--keep FOLDER leaves you the files."
    _show("", f"That took {time.perf_counter() - start:.0f} s. {hint}")
