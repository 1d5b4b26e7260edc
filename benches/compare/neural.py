"""DeepFM, Wide & Deep and FFM beside LightGBM, DeepCTR-Torch, PyTorch and xLearn.

``TORCH_PYTHON`` needs torch, packaging and deepctr-torch, and ``XLEARN_PYTHON`` needs xlearn.
"""

import functools
import tempfile
from itertools import pairwise
from pathlib import Path

from harness import THREADS, data, isolated, main, table, timed

# isort: split
import numpy as np
import polars as pl
from sklearn.metrics import r2_score, roc_auc_score

import factorwood as fw

SETS = {
    "Frappe": "clicks/frappe",
    "Criteo sample": "clicks/criteo",
    "Adult": "tables/adult",
    "housing": "tables/housing",
}
FIXED_EPOCHS = {"early_stopping": False, "random_state": 0, "n_jobs": THREADS}


def _path(name, split):
    return data(f"{SETS[name]}-{split}.csv.gz")


def _score(model, name):
    test = fw.read(_path(name, "test"))
    if name == "housing":
        return r2_score(test["label"], model.predict(test))
    return roc_auc_score(test["label"], model.predict_proba(test)[:, 1])


@functools.cache
def _frappe_codes():
    """Each split's ids, counted from zero in each column, and its labels."""
    frames = [fw.read(_path("Frappe", split)) for split in ("train", "valid", "test")]
    ids = pl.concat(frames).drop("label").select(pl.all().rank("dense") - 1).to_numpy()
    parts = np.split(ids.astype(np.int64), np.cumsum([len(frame) for frame in frames])[:-1])
    return [(part, frame["label"].to_numpy()) for part, frame in zip(parts, frames, strict=True)]


def _peer(environment, name, **job):
    code = f"sys.path.append(folder)\nimport neural_peers\nresult = neural_peers.{name}(job)"
    job["threads"] = THREADS
    return isolated(code, peer=environment, folder=Path(__file__).parent, job=job)["seconds"]


def accuracy():
    """Defaults on the raw training files: test AUC or R² (fit seconds)"""
    rows = []
    for kind in ("DeepFM", "WideDeep", "FFM"):
        rows.append([kind])
        for name in SETS:
            make = getattr(fw, kind + ("Regressor" if name == "housing" else "Classifier"))
            fit = make(random_state=0, n_jobs=THREADS).fit
            model, seconds = timed(functools.partial(fit, _path(name, "train"), "label"))
            rows[-1].append(f"{_score(model, name):.4f} ({seconds:.1f})")
    table(["", *SETS], rows)


def lightgbm():
    """A whole fit on Frappe, stopped on its validation file"""
    import lightgbm as lgb

    (X, y), valid, (X_test, y_test) = _frappe_codes()
    trees = lgb.LGBMClassifier(
        n_estimators=5000, num_leaves=127, n_jobs=THREADS, random_state=0, verbose=-1
    )
    options = {"categorical_feature": list(range(X.shape[1])), "eval_set": [valid]}
    stop = lgb.early_stopping(50, verbose=False)
    _, seconds = timed(lambda: trees.fit(X, y, callbacks=[stop], **options))
    auc = roc_auc_score(y_test, trees.predict_proba(X_test)[:, 1])
    rows = [[f"LightGBM {lgb.__version__}, from encoded arrays", f"{auc:.4f}", f"{seconds:.1f}"]]
    for name, eval_set in [
        ("DeepFM, from the raw files", (_path("Frappe", "valid"), "label")),
        ("DeepFM, from the training file alone", None),
    ]:
        model = fw.DeepFMClassifier(random_state=0, n_jobs=THREADS)
        fit = functools.partial(model.fit, _path("Frappe", "train"), "label", eval_set=eval_set)
        seconds = timed(fit)[1]
        rows.append([name, f"{_score(model, 'Frappe'):.4f}", f"{seconds:.1f}"])
    table(["", "Test AUC", "Seconds"], rows)


def _gemm_rate():
    square = np.random.default_rng(0).standard_normal((2048, 2048), np.float32)
    return 2 * 2048**3 / timed(lambda: square @ square, repeats=5)[1]


def epoch():
    """Seconds for an epoch of DeepFM on Frappe at rank 10"""
    (ids, labels), frame, rows = _frappe_codes()[0], fw.read(_path("Frappe", "train")), []
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "frappe.npz"), ids=ids, labels=labels)
        for layers, batch_size in [((400, 400, 400), 4096), ((256, 128), 256)]:
            shape = {"rank": 10, "hidden_layers": layers, "batch_size": batch_size}
            model = fw.DeepFMClassifier(max_epochs=1, **shape, **FIXED_EPOCHS)
            ours = timed(functools.partial(model.fit, frame, "label"), repeats=2)[1]
            # Each weight takes a multiply and an add in each of three products.
            flops = 6 * len(ids) * sum(a * b for a, b in pairwise([10 * ids.shape[1], *layers, 1]))
            share = f"{flops / ours / 1e9:.0f} of {(rate := _gemm_rate()) / 1e9:.0f}"
            rows.append([layers, batch_size, f"{ours:.2f}", f"{share} ({flops / ours / rate:.0%})"])
            for peer in ("deepctr", "pytorch"):
                seconds = _peer(
                    "torch", peer, data=path, repeats=1 if peer == "deepctr" else 2, **shape
                )
                rows[-1].append(f"{seconds:.2f} ({seconds / ours:.1f} x)")
    table(["Layers", "Batch", "factorwood", "GFLOP/s, of BLAS", "DeepCTR-Torch", "PyTorch"], rows)


def vocabulary():
    """Seconds for an epoch of 500,000 synthetic rows whose ten fields have uniform ids"""
    rng, count = np.random.default_rng(0), 500_000
    labels, seconds = rng.integers(2, size=count), []
    for features in (100_000, 1_000_000):
        ids = {f"field_{i}_id": rng.permutation(count) % (features // 10) for i in range(10)}
        models = [fw.DeepFMClassifier(max_epochs=epochs, **FIXED_EPOCHS) for epochs in (1, 4)]
        one, four = (timed(functools.partial(m.fit, pl.DataFrame(ids), labels))[1] for m in models)
        seconds.append((four - one) / 3)
    growth = f"{seconds[1] / seconds[0] - 1:+.0%}"
    table(["100,000 features", "1,000,000", ""], [[*(f"{s:.2f}" for s in seconds), growth]])


def xlearn():
    """An FFM on Frappe for 30 epochs, each tool reading the same libffm text"""
    (X, y), _, (X_test, y_test) = splits = _frappe_codes()
    sizes = np.max([ids.max(axis=0) for ids, _ in splits], axis=0) + 1
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, name) for name in ("train", "test", "model", "scores")}
        for name, ids, labels in [("train", X, y), ("test", X_test, y_test)]:
            line = " ".join(["%d", *(f"{field}:%d:1" for field in range(len(sizes)))])
            np.savetxt(files[name], np.c_[labels, ids + np.cumsum(sizes) - sizes], line)
        for rank in (4, 8):
            theirs = min(_peer("xlearn", "xlearn", rank=rank, epochs=30, **files) for _ in range(2))
            their_auc = roc_auc_score(y_test, np.loadtxt(files["scores"]))
            model = fw.FFMClassifier(rank=rank, learning_rate=0.1, max_epochs=30, **FIXED_EPOCHS)
            ours = timed(functools.partial(model.fit, files["train"]), repeats=2)[1]
            auc = roc_auc_score(y_test, model.predict_proba(files["test"])[:, 1])
            cells = [f"{ours:.2f} s, AUC {auc:.4f}", f"{theirs:.2f} s, AUC {their_auc:.4f}"]
            rows.append([rank, *cells, f"{theirs / ours:.1f} x"])
    table(["Rank", "factorwood", "xLearn", ""], rows)


if __name__ == "__main__":
    main(accuracy, lightgbm, epoch, vocabulary, xlearn)
