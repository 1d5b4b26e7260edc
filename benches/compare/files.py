"""What reading a file costs: beside polars, as a share of a fit, and in memory."""

import tempfile
from pathlib import Path

import harness
import numpy as np
import polars as pl

import factorwood as fw
from factorwood._files import open_file

ROWS = 2_000_000


def tables():
    """Three synthetic tables of about 100 MB each."""
    sizes = [100_000, 50_000, 10_000, 5000, 1000, 500, 100, 50, 24, 10, 7, 3]
    yield "12 text ids", fw.datasets.make_clicks(ROWS, sizes=sizes)
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=ROWS)
    ids = {
        f"f{i}_id": (rng.random(ROWS) ** 3 * n).astype(int) for i, n in enumerate(sizes + sizes[:3])
    }
    yield "15 integer ids", pl.DataFrame(ids | {"label": label})
    numbers = {f"x{i}": rng.normal(label[: ROWS // 2] / 4).round(4) for i in range(13)}
    yield "13 decimals", pl.DataFrame(numbers | {"label": label[: ROWS // 2]})


def text_ids(kind):
    """The path, rows and size of a file of the first table, and then of ten copies of it."""
    _, table = next(tables())
    with tempfile.TemporaryDirectory() as folder:
        for copies in (1, 10):
            path = Path(folder, "table")
            getattr(pl.concat([table.lazy()] * copies), f"sink_{kind}")(path)
            yield path, copies * ROWS, f"{path.stat().st_size / 1e6:,.0f} MB"


def checking():
    """Detection and checking, beside one epoch of an FM"""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table in tables():
            table.write_csv(path)
            model = fw.FMClassifier(rank=16, max_epochs=1, early_stopping=False, random_state=0)
            file, check = harness.timed(lambda: open_file(path), 3)
            _, rest = harness.timed(lambda: model.fit(file, "label"), 2)  # noqa: B023
            # polars guesses the types from the first rows, and makes no second pass.
            _, unchecked = harness.timed(lambda: model.fit(pl.scan_csv(path), "label"), 2)  # noqa: B023
            _, ours = harness.timed(lambda: fw.read(path), 2)
            _, theirs = harness.timed(lambda: pl.read_csv(path), 2)
            times = [f"{seconds:.2f} s" for seconds in (check, rest, unchecked, ours, theirs)]
            size = f"{table.height:,} rows of {name}, {path.stat().st_size / 1e6:.0f} MB"
            rows.append([size, *times[:2], f"{check / rest:.0%}", *times[2:]])
    header = ["File", "Checking", "The rest of the fit", "Added", "Fit from `pl.scan_csv`"]
    harness.table([*header, "`fw.read`", f"`pl.read_csv` {pl.__version__}"], rows)


def memory():
    """Peak memory of a process that streams a file"""
    code = """
        from factorwood._files import open_file
        result["rows"] = sum(frame.height for frame in open_file(path).frames())
    """
    rows = []
    for kind in ("csv", "parquet"):
        for path, _, size in text_ids(kind):
            found = harness.isolated(code, path=path)
            rows.append([kind, f"{found['rows']:,}", size, f"{found['peak_mb']:.0f} MB"])
    harness.table(["Format", "Rows", "File", "Peak memory"], rows)


def routes():
    """One epoch of an FM, from a path and from `pl.scan_csv`"""
    code = """
        import polars as pl, factorwood as fw
        model = fw.FMClassifier(rank=16, max_epochs=1, early_stopping=False, random_state=0)
        start = time.perf_counter()
        model.fit(pl.scan_csv(path) if lazy else path, "label")
        result["seconds"] = time.perf_counter() - start
    """
    rows = []
    for path, count, size in text_ids("csv"):
        for lazy in (False, True):
            runs = [harness.isolated(code, path=path, lazy=lazy) for _ in range(2)]
            seconds, peak = (min(run[key] for run in runs) for key in ("seconds", "peak_mb"))
            rows.append(
                [
                    f"{count:,}",
                    size,
                    "`pl.scan_csv`" if lazy else "Path",
                    f"{seconds:.1f} s",
                    f"{peak:,.0f} MB",
                ]
            )
    harness.table(["Rows", "File", "Route", "Fit", "Peak memory"], rows)


if __name__ == "__main__":
    harness.main(checking, routes, memory)
