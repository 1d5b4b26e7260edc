"""The parts of ratings.py that measure memory, each in a process of its own."""

import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import polars as pl
from harness import THREADS, isolated, table

import factorwood as fw

# `start()` begins the measured work, and `stop()` records its time and its extra peak memory.
MEASURE = """
import re
import numpy as np, polars as pl, factorwood as fw

def megabytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6

def start():
    open("/proc/self/clear_refs", "w").write("5")
    result.update(extra=-megabytes("VmRSS"), seconds=-time.perf_counter())

def stop():
    result["seconds"] += time.perf_counter()
    result["extra"] += megabytes("VmHWM")
"""

OURS = """
model = fw.load(path).set_params(n_jobs=THREADS)
start()
lists = model.recommend(by=by)
stop()
result["items"] = lists["item"].to_list()
"""

# The same scores, from the arrays of the model file.
NUMPY = """
from safetensors.numpy import load_file

arrays = load_file(path)
get = lambda name: arrays["model." + name]
users, items = len(get("users.biases")) - 1, len(get("items.biases")) - 1
rows = lambda name, count: get(name).reshape(count + 1, -1)[:count]
ids = fw.load(path).item_factors_["item"].to_numpy()
starts, seen = get("seen.starts").astype(int), get("seen.items")
start()
U = np.column_stack([rows("factors.users.values", users) * get("factors.gains"),
                     rows("users.biases", users), np.ones(users, "f4")])
V = np.column_stack([rows("factors.items.values", items), np.ones(items, "f4"),
                     rows("items.biases", items)])
sizes = [np.sqrt(rows(f"patterns.{side}.counts", count) + mean) for side, count, mean in
         zip(("users", "items"), (users, items), get("patterns.smoothing"))]
X = rows("patterns.users.vectors", users) * sizes[0] * get("patterns.trust")
Q = rows("patterns.items.vectors", items) * sizes[1]
popularity = 0.01 * get("patterns.items.counts")[:items] / users
if by == "interest":
    U *= -2
    U[:, -2] -= 1

def best(first):
    block = slice(first, min(first + 64, users))
    scores = U[block] @ V.T
    if by == "interest":
        interest = X[block] @ Q.T
        np.maximum(interest, 0, out=interest)
        interest += popularity
        np.exp(scores, out=scores)
        scores += 1
        np.divide(interest, scores, out=scores)
    lengths = np.diff(starts[first : block.stop + 1])
    rated = seen[starts[first] : starts[block.stop]]
    scores[np.repeat(range(len(scores)), lengths), rated] = -np.inf
    top = np.argpartition(scores, -10, axis=1)[:, -10:]
    return np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1)

# A block to each thread keeps every core busy through argpartition too.
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_limits

with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
    found = np.concatenate(list(pool.map(best, range(0, users, 64))))
stop()
result["items"] = ids[found.ravel()].tolist()
"""

FIT = """
model = getattr(fw, kind)(random_state=0, n_jobs=THREADS, verbose=False, **params)
start()
cpu = time.process_time()
model.fit(path, "rating")
stop()
result["seconds"] = time.process_time() - cpu
result["epochs"] = len(model.history_)
"""


def top_n(name="epinions"):
    """Top-10 lists for all users of epinions"""
    rows = pl.read_csv(harness.data(f"ratings/{name}.csv.gz"), infer_schema_length=None)
    model = fw.MRMF(user="user", item="item", random_state=0, n_jobs=THREADS)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.fw")
        model.fit(rows.filter(pl.col("fold") > 0), "rating").save(path)
        for by in ("interest", "rating"):
            ours, peer = (isolated(MEASURE + code, path=path, by=by) for code in (OURS, NUMPY))
            same = np.mean(np.equal(ours["items"], peer["items"]))
            cells = [f"{run['seconds']:.2f} s, {run['extra']:.0f} MB" for run in (ours, peer)]
            lines.append([by, *cells, f"{same:.2%}"])
        print(f"The model file takes {path.stat().st_size / 1e6:.0f} MB.\n")
    table(["Ranked by", "factorwood", "numpy", "Equal entries"], lines)


def scale(sizes=(1_250_000, 5_000_000, 20_000_000)):
    """Fitting synthetic ratings from a Parquet file: a user to 150 ratings, and an item to 750"""
    models = {"RSVD": {"max_epochs": 20, "early_stopping": False}, "MRMF": {"max_epochs": 6}}
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            path, shape = (
                Path(folder, "ratings.parquet"),
                {"n_users": size // 150, "n_items": size // 750},
            )
            fw.datasets.make_ratings(size, **shape, rank=20).write_parquet(path)
            for kind, params in models.items():
                run = isolated(MEASURE + FIT, path=path, kind=kind, params=params)
                each = [f"{1e6 * run['seconds'] / size:.2f}", f"{1e6 * run['extra'] / size:.0f}"]
                totals = [run["epochs"], f"{run['seconds']:.1f}", f"{run['extra']:.0f}"]
                lines.append([kind, f"{size:,}", *totals, *each])
                print(*lines[-1], file=sys.stderr)
    header = ["", "Ratings", "Epochs", "CPU seconds", "Peak MB", "µs a rating", "Bytes a rating"]
    table(header, sorted(lines, key=lambda line: line[0]))
