"""Fits on local Dask clusters whose workers have one thread each."""

import tempfile
from pathlib import Path

from harness import data, isolated, main, table

# isort: split
from fm import SIZES, auc, write_log

import factorwood as fw

FIT = """
import dask, factorwood as fw
from distributed import Client, LocalCluster

model = getattr(fw, estimator)(n_jobs=1, random_state=0, **settings)
dask.config.set({"distributed.admin.low-level-log-length": 10**6})
options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
with LocalCluster(n_workers=workers, **options) as cluster, Client(cluster) as client:
    client.run(lambda: __import__("factorwood").distributed and None)
    start = time.perf_counter()
    fw.distributed.fit(model, files, "label", client=client)
    result["seconds"] = time.perf_counter() - start
    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
moved = dict.fromkeys(logs, 0)
for worker, log in logs.items():
    for transfer in log:
        moved[worker] += transfer["total"]
        moved[transfer["who"]] += transfer["total"]
result["moved"], result["rounds"] = moved, len(model.history_)
model.save(saved, resumable=True)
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


def traffic():
    """Megabytes into and out of the busiest worker in an epoch, with a shard for each worker"""
    rows, sizes = [], [500_000, 200_000, *SIZES[2:]]
    log = fw.datasets.make_clicks(1_600_000, sizes=sizes)
    settings = {"rank": 16, "learning_rate": 0.1, "l2": 0.003, "early_stopping": False}
    for count in 2, 4, 8:
        with tempfile.TemporaryDirectory() as folder:
            for at, part in enumerate(log.iter_slices(len(log) // count)):
                part.write_csv(Path(folder, f"{at}.csv"))
            saved = Path(folder, "m.fw")
            # The difference leaves out what is sent once: the vocabulary and the first model.
            runs = [fit(f"{folder}/*.csv", count, saved, max_epochs=n, **settings) for n in (1, 5)]
            one, five = (max(run["moved"].values()) / 1e6 for run in runs)
            size, per_epoch = saved.stat().st_size / 1e6, runs[0]["rounds"]
        each = (five - one) / 4
        rows.append([count, f"{size:.0f}", per_epoch, f"{each:.0f}", f"{each / per_epoch:.0f}"])
    table(["Workers", "Model (MB)", "Rounds in an epoch", "MB in an epoch", "MB in a round"], rows)


def accuracy():
    """Test AUC on Frappe with defaults, on one machine and in four shards"""
    train, test = (fw.read(data(f"clicks/frappe-{part}.csv.gz")) for part in ("train", "test"))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "m.fw")
        for at, part in enumerate(train.iter_slices(-(-len(train) // 4))):
            part.write_csv(Path(folder, f"{at}.csv"))
        for name in "FMClassifier", "FFMClassifier", "DeepFMClassifier":
            local = getattr(fw, name)(random_state=0).fit(train, "label")
            fit(f"{folder}/*.csv", 2, saved, name)
            rows.append([name, f"{auc(local, test):.4f}", f"{auc(fw.load(saved), test):.4f}"])
    table(["Model", "One machine", "Four shards"], rows)


if __name__ == "__main__":
    main(accuracy, workers, traffic)
