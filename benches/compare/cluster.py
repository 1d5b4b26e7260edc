"""Fits on local Dask clusters whose workers have one thread each."""

import tempfile
from pathlib import Path

from harness import data, isolated, main, table

# isort: split
from fm import auc, write_log

import factorwood as fw

FIT = """
import factorwood as fw
from distributed import Client, LocalCluster

model = getattr(fw, estimator)(n_jobs=1, random_state=0, **settings)
options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
    client.run(lambda: __import__("factorwood").distributed and None)
    start = time.perf_counter()
    fw.distributed.fit(model, files, "label", client=client)
    result["seconds"] = time.perf_counter() - start
model.save(saved)
"""


def fit(files, workers, saved, estimator="FMClassifier", **settings):
    arguments = {"files": files, "workers": workers, "saved": saved, "estimator": estimator}
    return isolated(FIT, env={"POLARS_MAX_THREADS": "1"}, settings=settings, **arguments)


def workers():
    """An FM of rank 16 for 3 epochs on a synthetic log in four files"""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for parts, counts in (1, [2]), (10, [1, 2]):
            files = [write_log(Path(folder, f"{at}.csv"), parts, at * parts) for at in range(4)]
            for count in counts:
                run = fit(files, count, Path(folder, "m.fw"), rank=16, max_epochs=3)
                rows.append(
                    [
                        f"{parts * 2_000_000:,}",
                        count,
                        f"{run['seconds']:.1f}",
                        f"{run['peak_mb']:.0f}",
                    ]
                )
    table(["Rows", "Workers", "Fit (s)", "Peak memory of client and scheduler (MB)"], rows)


def accuracy():
    """Test AUC on Frappe with defaults, on one machine and in four shards"""
    train, test = (fw.read(data(f"clicks/frappe-{part}.csv.gz")) for part in ("train", "test"))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "m.fw")
        for at, part in enumerate(train.iter_slices(-(-len(train) // 4))):
            part.write_csv(Path(folder, f"{at}.csv"))
        for name in "FMClassifier", "DeepFMClassifier":
            local = getattr(fw, name)(random_state=0).fit(train, "label")
            fit(f"{folder}/*.csv", 2, saved, name)
            rows.append([name, f"{auc(local, test):.4f}", f"{auc(fw.load(saved), test):.4f}"])
    table(["Model", "One machine", "Four shards"], rows)


if __name__ == "__main__":
    main(accuracy, workers)
