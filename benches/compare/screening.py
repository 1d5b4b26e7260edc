"""`lars_path` beside scikit-learn's, and `FeatureScreener` before a forest."""

from functools import partial

from harness import THREADS, data, main, table, timed

# isort: split
import numpy as np
from sklearn import linear_model
from sklearn.pipeline import make_pipeline

import factorwood as fw


def paths():
    """500 steps at 5,000 x 2,000 (least seconds of two runs)"""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2000))
    y = X[:, :200] @ rng.normal(size=200) + 5 * rng.normal(size=5000)
    rows = []
    for method in ("lar", "lasso"):
        ours, seconds = timed(partial(fw.lars_path, X, y, method=method, n_jobs=THREADS), 2)
        peer = partial(linear_model.lars_path, X, y, method=method)
        theirs, plain = timed(peer, 2)
        _, gram = timed(partial(peer, Gram="auto"), 2)
        gap = np.abs(ours[2] - theirs[2]).max()
        rows.append([method, f"{seconds:.3f}", f"{plain:.3f}", f"{gram:.3f}", f"{gap:.0e}"])
    table(["Method", "factorwood", "scikit-learn", 'with Gram="auto"', "Largest difference"], rows)


def madelon():
    """A 100-tree forest on madelon (means of five seeds)"""
    train, test = (fw.read(data(f"tables/madelon-{part}.csv.gz")) for part in ("train", "test"))
    X, X_test = (frame.drop("label").to_numpy() for frame in (train, test))
    rows = []
    for method in (None, "reg", "rank", "sparse"):
        found = []
        for seed in range(5):
            common = {"random_state": seed, "n_jobs": THREADS}
            steps = [fw.FeatureScreener(method, **common)] if method else []
            model = make_pipeline(*steps, fw.ForestClassifier(**common))
            _, seconds = timed(partial(model.fit, X, train["label"]))
            accuracy = 100 * model.score(X_test, test["label"])
            found.append([model[-1].n_features_in_, accuracy, seconds])
        kept, accuracy, seconds = np.mean(found, axis=0)
        rows.append([method or "none", f"{kept:.0f}", f"{accuracy:.1f}", f"{seconds:.2f}"])
    table(["Screening", "Features", "Accuracy %", "Fit s"], rows)


if __name__ == "__main__":
    main(paths, madelon)
