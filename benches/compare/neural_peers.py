"""The peers that ``neural.py`` times, in environments that need not hold factorwood."""

import sys
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Job = dict[str, Any]


def deepctr(job: Job) -> Job:
    """DeepCTR-Torch's DeepFM through its own ``fit``, on ids that are already encoded."""
    # Importing the package asks the network for its latest version; this makes that a no-op.
    sys.modules["requests"] = types.ModuleType("requests")
    import torch
    from deepctr_torch.inputs import SparseFeat
    from deepctr_torch.models import DeepFM

    torch.set_num_threads(job["threads"])
    data = np.load(job["data"])
    ids = {f"c{i}": column for i, column in enumerate(data["ids"].T)}
    columns = [SparseFeat(name, int(c.max()) + 1, job["rank"]) for name, c in ids.items()]
    model = DeepFM(columns, columns, dnn_hidden_units=job["hidden_layers"])
    model.compile("adam", "binary_crossentropy")

    def epoch(rows: int | None) -> None:
        part = {name: column[:rows] for name, column in ids.items()}
        model.fit(part, data["labels"][:rows], batch_size=job["batch_size"], verbose=0)

    return _time_epochs(epoch, job)


def pytorch(job: Job) -> Job:
    """DeepFM as a plain module: one table, tensors in memory, no loader, and fused Adam."""
    import torch
    from torch import nn

    torch.set_num_threads(job["threads"])
    torch.set_flush_denormal(True)
    data = np.load(job["data"])
    sizes = data["ids"].max(axis=0) + 1
    ids = torch.from_numpy(data["ids"] + np.cumsum(sizes) - sizes).long()
    labels = torch.from_numpy(data["labels"]).float()
    factors, weights = (
        nn.Embedding(int(sizes.sum()), job["rank"]),
        nn.Embedding(int(sizes.sum()), 1),
    )
    nn.init.normal_(factors.weight, std=0.01)
    nn.init.zeros_(weights.weight)
    mlp, width = nn.Sequential(), ids.shape[1] * job["rank"]
    for units in job["hidden_layers"]:
        mlp.extend([nn.Linear(width, units), nn.ReLU(inplace=True)])
        width = units
    mlp.append(nn.Linear(width, 1))
    adam = torch.optim.Adam(nn.ModuleList([factors, weights, mlp]).parameters(), fused=True)

    def epoch(rows: int | None) -> None:
        for batch in torch.randperm(len(ids))[:rows].split(job["batch_size"]):
            features = ids[batch]
            v = factors(features)
            pairs = 0.5 * (v.sum(1).square().sum(1) - v.square().sum((1, 2)))
            score = weights(features).sum((1, 2)) + pairs + mlp(v.flatten(1)).squeeze(1)
            adam.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(score, labels[batch]).backward()
            adam.step()

    return _time_epochs(epoch, job)


def _time_epochs(epoch: Callable[[int | None], None], job: Job) -> Job:
    epoch(2 * job["batch_size"])
    seconds = []
    for _ in range(job["repeats"]):
        start = time.perf_counter()
        epoch(None)
        seconds.append(time.perf_counter() - start)
    return {"seconds": min(seconds)}


def xlearn(job: Job) -> Job:
    """xLearn's FFM from its libffm text. It writes the test rows' scores to ``job["scores"]``."""
    import xlearn as xl

    # Each run starts from the text, as ours does, and not from what an earlier run made of it.
    Path(job["train"] + ".bin").unlink(missing_ok=True)
    model = xl.create_ffm()
    model.setTrain(job["train"])
    model.setQuiet()
    model.disableEarlyStop()
    settings = {"k": job["rank"], "epoch": job["epochs"], "lr": 1.0, "lambda": 1e-4}
    start = time.perf_counter()
    model.fit({"task": "binary", "nthread": job["threads"], **settings}, job["model"])
    seconds = time.perf_counter() - start
    model.setTest(job["test"])
    model.predict(job["model"], job["scores"])
    return {"seconds": seconds}
