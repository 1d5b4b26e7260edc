"""``factorwood demo``: each family on data that needs no download."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

import factorwood as fw

from . import _core, datasets


def _fit_and_report(
    model: Any, X: Any, y: Any, evaluate: Callable[[Any], str], name: str | None = None
) -> str:
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    return f"  {name or type(model).__name__:<32}{evaluate(model):<18}fitted in {seconds:.2f} s"


def _clicks(folder: Path) -> Iterator[str]:
    yield "Clicks: a synthetic log of 50,000 rows, straight from its CSV file"
    path, test = folder / "clicks.csv", datasets.make_clicks(10_000, part=1)
    datasets.make_clicks(50_000).write_csv(path)

    def auc(model: Any) -> str:
        return f"AUC {roc_auc_score(test['label'], model.predict_proba(test)[:, 1]):.4f}"

    yield _fit_and_report(
        fw.FMClassifier(rank=0, random_state=0), path, "label", auc, "FMClassifier, rank 0 (linear)"
    )
    model = fw.FMClassifier(random_state=0)
    yield _fit_and_report(model, path, "label", auc)
    for other in (fw.FFMClassifier, fw.WideDeepClassifier, fw.DeepFMClassifier, fw.AutoClassifier):
        yield _fit_and_report(other(random_state=0), path, "label", auc)
    model.save(folder / "clicks.fw")
    same = np.array_equal(
        fw.load(folder / "clicks.fw").predict_proba(test), model.predict_proba(test)
    )
    size = (folder / "clicks.fw").stat().st_size
    outcome = "the same" if same else "OTHERWISE"
    yield f"  The FM's file takes {size / 1000:.0f} kB, and scores {outcome} when loaded."


def _ratings() -> Iterator[str]:
    yield "Ratings: 40,000 synthetic ratings of 1 to 5 stars, by 800 users of 500 items"
    train, test = (
        datasets.make_ratings(rows, n_users=800, n_items=500, part=part)
        for part, rows in enumerate((40_000, 10_000))
    )

    def rmse(model: Any) -> str:
        return f"RMSE {root_mean_squared_error(test['rating'], model.predict(test)):.4f}"

    for kind in (fw.ACCAMS, fw.PMF, fw.RSVD, fw.AWMF, fw.MRMF):
        model = kind(random_state=0)
        yield _fit_and_report(model, train, "rating", rmse)
    items = ", ".join(map(str, model.recommend(7, n=5)["item"]))
    yield f"  MRMF recommends the items {items} to user 7."


def _events() -> Iterator[str]:
    yield "Purchases: 40,000 synthetic events with no ratings, by 2,000 users of 1,000 items"
    train, later = (
        datasets.make_events(rows, n_users=2000, n_items=1000, part=part)
        for part, rows in enumerate((40_000, 10_000))
    )
    model = fw.Recommender(random_state=0)
    yield _fit_and_report(model, train, None, lambda model: f"NDCG@20 {model.score(later):.4f}")
    items = ", ".join(map(str, model.recommend_for([3, 23], n=5)["item"]))
    yield f"  It recommends the items {items} for a basket of 3 and 23."


def _digits() -> Iterator[str]:
    yield "Digits: 1,797 images of 8 x 8 pixels (Alpaydin and Kaynak, from scikit-learn)"
    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)

    def accuracy(model: Any) -> str:
        return f"accuracy {model.score(X_test, y_test):.1%}"

    yield _fit_and_report(fw.FMClassifier(rank=8, random_state=0), X, y, accuracy)
    for kind in ("random", "extra"):
        forest = fw.ForestClassifier(kind=kind, random_state=0)
        yield _fit_and_report(forest, X, y, accuracy, f"ForestClassifier, {kind}")
    yield _fit_and_report(fw.BoostClassifier(random_state=0), X, y, accuracy)
    yield _fit_and_report(fw.DeepForestClassifier(random_state=0), X, y, accuracy)
    scanning = fw.DeepForestClassifier(scanner=fw.CRFScanner((8, 8), window=5), random_state=0)
    yield _fit_and_report(scanning, X, y, accuracy, "DeepForestClassifier, scanning")


def run() -> None:
    """Fit each model, and print its score on rows that it hasn't seen."""
    print(
        f"factorwood {fw.__version__}, with {_core.simd_name()} kernels. Scores are on test rows."
    )
    with tempfile.TemporaryDirectory() as folder:
        sections = [
            _clicks(Path(folder)),
            _ratings(),
            _events(),
            _digits(),
        ]
        for section in sections:
            print()
            for line in section:
                print(line, flush=True)
