"""The rating models beside each other, and beside myFM, Surprise, implicit and numpy.

pip install myfm "setuptools<81" scikit-surprise implicit
"""

import harness  # isort: skip  (it sets the number of threads)

import functools
import warnings

import numpy as np
import polars as pl
import scipy.sparse
from harness import THREADS, table, timed

import factorwood as fw

SETS = ("ml-100k", "ml-1m", "ciao", "epinions", "douban")
COMMON = {"random_state": 0, "n_jobs": THREADS, "verbose": False}
warnings.filterwarnings("ignore", ".*unknown to the model")


@functools.cache
def ratings(name):
    path = harness.data(f"ratings/{name}.csv.gz")
    return pl.read_csv(path, columns=["user", "item", "rating", "fold"], infer_schema_length=None)


def split(name, fold=0):
    rows = ratings(name)
    return rows.filter(pl.col("fold") != fold).drop("fold"), rows.filter(fold=fold).drop("fold")


def fit(model, rows):
    return model.set_params(**COMMON).fit(rows, "rating")


def errors(predicted, rows):
    """RMSE and MAE."""
    difference = predicted - rows["rating"].to_numpy()
    return np.sqrt(np.mean(difference**2)), np.abs(difference).mean()


def rmse(model, rows):
    return errors(model.predict(rows), rows)[0]


def contenders(name):
    """The baselines at the settings of the MRMF paper, and every model at its defaults."""
    clusters = 4 if name in ("ciao", "epinions") else 30
    return {
        "PMF, paper": fw.PMF(10, l2=0.01, momentum=0.8, biases=False),
        "RSVD, paper": fw.RSVD(10, l2=0.06, biases=False),
        "ACCAMS, paper": fw.ACCAMS(
            1, n_clusters=clusters, learning_rate=1, l2=0, biases=False, early_stopping=False
        ),
    } | {kind: getattr(fw, kind)() for kind in ("PMF", "RSVD", "ACCAMS", "AWMF", "MRMF")}


def accuracy():
    """Five-fold errors, and MRMF's by number of stages"""
    found, staged = {}, {}
    for name in SETS:
        for fold in range(5):
            train, test = split(name, fold)
            for label, model in contenders(name).items():
                scores = errors(fit(model, train).predict(test), test)
                found.setdefault(label, {}).setdefault(name, []).append(scores)
            stages = [errors(predicted, test) for predicted in model.staged_predict(test)]
            staged.setdefault(name, []).append(stages)
    for title, pick in [
        ("Five-fold RMSE / MAE", lambda folds: "{:.4f} / {:.4f}".format(*np.mean(folds, axis=0))),
        ("Fold-0 RMSE", lambda folds: f"{folds[0][0]:.4f}"),
    ]:
        table([title, *SETS], [[label, *map(pick, row.values())] for label, row in found.items()])
    means = [np.mean(staged[name], axis=0) for name in SETS]
    rows = [[k + 1, *("{:.4f} / {:.4f}".format(*mean[k]) for mean in means)] for k in range(5)]
    rises = [max(0, np.diff(np.array(staged[name])[..., 0]).max()) for name in SETS]
    table(["Stages", *SETS], [*rows, ["Largest rise in a fold", *(f"{r:.4f}" for r in rises)]])


def ablation():
    """Fold-0 RMSE of MRMF without each ingredient"""
    variants = {
        "MRMF": {},
        "No weights": {"adaptive_weights": False},
        "No EM": {"em": False},
        "Five stages of rank 18": {"ranks": (18,) * 5},
        "Falling rank": {"ranks": (32, 32, 16, 8, 4)},
        "Counts as the only covariate": {"covariates": "counts"},
        "No covariates": {"covariates": "none"},
        "Plain Adam: learning rate 0.02, `beta1` 0.9": {
            "scaled_steps": False,
            "learning_rate": 0.02,
            "beta1": 0.9,
        },
    }

    def error(params, train, test):
        return f"{rmse(fit(fw.MRMF(**params), train), test):.4f}"

    rows = [[label, *(error(p, *split(name)) for name in SETS)] for label, p in variants.items()]
    table(["", *SETS], rows)


def small():
    """RMSE on random shares of ml-100k's training rows, over five draws"""
    train, test = split("ml-100k")
    rows = []
    for share in (0.025, 0.1, 0.25, 0.5):
        samples = [train.sample(fraction=share, seed=seed) for seed in range(5)]
        found = [[rmse(fit(kind(), s), test) for s in samples] for kind in (fw.RSVD, fw.MRMF)]
        worst = np.max(np.subtract(found[1], found[0]))
        rows.append(
            [f"{len(samples[0]):,}", *(f"{np.mean(f):.4f}" for f in found), f"{worst:+.4f}"]
        )
    table(["Ratings", "RSVD", "MRMF", "MRMF less RSVD, at worst"], rows)


def held_out(side, seed):
    """ml-100k without a fifth of a side; and that fifth's ratings, numbered at random in `k`."""
    rows = ratings("ml-100k").drop("fold")
    new = pl.col(side).is_in(rows[side].unique().sort().sample(fraction=0.2, seed=seed).to_list())
    later = rows.filter(new).sample(fraction=1, shuffle=True, seed=seed)
    return rows.filter(~new), later.with_columns(k=pl.int_range(pl.len()).over(side))


def cold():
    """MRMF's RMSE on a fifth of ml-100k's users or items, held out whole, over five draws"""
    whole, folded = [], []
    for side in ("user", "item"):
        found = []
        for seed in range(5):
            old, new = held_out(side, seed)
            model, test = fit(fw.MRMF(), old), new.filter(pl.col("k") >= 20)
            given = [new.filter(pl.col("k") < k).drop("k") for k in (3, 5, 10, 20)]
            most = pl.col("k") < 0.8 * pl.len().over(side)
            many, rest = new.filter(most).drop("k"), new.filter(~most)
            found.append(
                [
                    errors(old["rating"].mean(), new)[0],
                    rmse(model, new),
                    rmse(model, test),
                    *(rmse(model.fold_in(rows, "rating"), test) for rows in given),
                    rmse(fit(fw.MRMF(), pl.concat([old, given[-1]])), test),
                    rmse(model.fold_in(many, "rating"), rest),
                    rmse(fit(fw.MRMF(), pl.concat([old, many])), rest),
                ]
            )
        means = [f"{mean:.4f}" for mean in np.mean(found, axis=0)]
        whole.append([f"{side}s", *means[:2], f"{-np.diff(found)[:, 0].max():.4f}"])
        folded.append([f"{side}s", *means[2:]])
    table(["Held out", "Global mean", "MRMF", "Least gain in a draw"], whole)
    counts = ["Unknown", "3", "5", "10", "20", "20, trained in", "80 %", "80 %, trained in"]
    table(["Folded in from", *counts], folded)


def matrix_of(rows):
    shape = (rows["user"].max() + 1, rows["item"].max() + 1)
    pairs = (rows["user"].to_numpy(), rows["item"].to_numpy())
    return scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), pairs), shape)


def frame_of(users, items):
    return pl.DataFrame({"user": np.repeat(users, items.shape[1]), "item": items.ravel()})


def lists():
    """Recall@10 / NDCG@10 on fold 0, where a rating of 4 or more is relevant"""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    def measure(found, test):
        liked = test.filter(pl.col("rating") >= 4)
        return (
            f"{fw.metrics.recall_at_k(found, liked):.4f} / {fw.metrics.ndcg_at_k(found, liked):.4f}"
        )

    rows = {}
    for name in ("ml-100k", "ml-1m"):
        train, test = split(name)
        users, seen = np.unique(train["user"]), matrix_of(train)
        counts = np.asarray(seen.sum(axis=0)).ravel()
        popular = np.argsort(-np.where(seen[users].toarray() > 0, -1, counts), kind="stable")
        found = {"Popularity": frame_of(users, popular[:, :10])}
        liked = matrix_of(train.filter(pl.col("rating") >= 4))
        liked.resize(seen.shape)
        for label, picked in [("all ratings", seen), ("liked items", liked)]:
            with threadpool_limits(1, "blas"):
                als = AlternatingLeastSquares(32, 10, alpha=2, random_state=0, num_threads=THREADS)
                als.fit(picked, show_progress=False)
                best = als.recommend(users, seen[users])[0]
            found[f"implicit's ALS on {label}"] = frame_of(users, best)
        model = fit(fw.MRMF(), train)
        found['MRMF, `by="rating"`'] = model.recommend(by="rating")
        found["RSVD"] = fit(fw.RSVD(), train).recommend()
        found["MRMF"] = model.recommend()
        for label, frame in found.items():
            rows.setdefault(label, []).append(measure(frame, test))

        # A fifth of the users, held out whole.
        old, new = (
            ratings(name).drop("fold").filter(keep)
            for keep in (pl.col("user") % 5 > 0, pl.col("user") % 5 == 0)
        )
        users, counts = np.unique(new["user"]), np.bincount(old["item"])
        top = np.tile(np.argsort(-counts, kind="stable")[:10], (len(users), 1))
        rows.setdefault("Unknown users: popularity", []).append(measure(frame_of(users, top), new))
        rows.setdefault("Unknown users: MRMF", []).append(
            measure(fit(fw.MRMF(), old).recommend(users), new)
        )
    table(["", "ml-100k", "ml-1m"], [[label, *cells] for label, cells in rows.items()])


def beside(ours, peer, peer_seconds, peer_predictions, train, test):
    """Print our models' times and errors below a peer's."""
    clipped = np.clip(peer_predictions, train["rating"].min(), train["rating"].max())
    rows = [[peer, f"{peer_seconds:.2f}", "1", f"{errors(clipped, test)[0]:.4f}"]]
    for label, model in ours.items():
        _, seconds = timed(functools.partial(fit, model, train), repeats=3)
        ratio = f"{peer_seconds / seconds:.1f}"
        rows.append([label, f"{seconds:.2f}", ratio, f"{rmse(model, test):.4f}"])
    table(["", "Seconds", "Times as fast", "RMSE"], rows)


def myfm(name="ml-1m"):
    """Fitting ml-1m beside myFM"""
    from myfm import MyFMRegressor
    from sklearn.preprocessing import OneHotEncoder

    train, test = split(name)
    encoder = OneHotEncoder(handle_unknown="ignore").fit(train[:, :2].to_numpy())
    X, X_test = (encoder.transform(rows[:, :2].to_numpy()) for rows in (train, test))
    peer, y = MyFMRegressor(rank=32, random_seed=0), train["rating"].to_numpy().astype(float)
    groups = [len(ids) for ids in encoder.categories_]
    _, seconds = timed(lambda: peer.fit(X, y, n_iter=200, n_kept_samples=195, group_shapes=groups))
    ours = {"AWMF": fw.AWMF(), "MRMF": fw.MRMF()}
    beside(ours, "myFM, rank 32, 200 sweeps", seconds, peer.predict(X_test), train, test)


def surprise(name="ml-1m"):
    """Fitting ml-1m at rank 32 for 20 epochs, beside Surprise"""
    from surprise import SVD, Dataset, Reader

    train, test = split(name)
    rows = Dataset.load_from_df(train.to_pandas(), Reader()).build_full_trainset()
    peer, seconds = timed(lambda: SVD(32, n_epochs=20, random_state=0).fit(rows), repeats=3)
    predicted = [peer.predict(user, item).est for user, item, _ in test.iter_rows()]
    ours = {
        "RSVD": fw.RSVD(32, max_epochs=20, early_stopping=False),
        "RSVD, with early stopping and its refit": fw.RSVD(32, max_epochs=20),
    }
    beside(ours, "Surprise's SVD", seconds, predicted, train, test)


def times():
    """Seconds to fit fold 0 at the defaults"""
    kinds = ("PMF", "RSVD", "ACCAMS", "AWMF", "MRMF")

    def seconds(kind, train):
        return f"{timed(lambda: fit(getattr(fw, kind)(), train))[1]:.2f}"

    table(["", *SETS], [[k, *(seconds(k, split(name)[0]) for name in SETS)] for k in kinds])


if __name__ == "__main__":
    from ratings_scale import scale, top_n

    harness.main(accuracy, ablation, small, cold, lists, times, surprise, myfm, top_n, scale)
