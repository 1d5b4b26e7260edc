"""The recommender beside implicit's ALS and EASE: accuracy, cold items, time and memory.

Needs ``pip install implicit``. Lists have 20 items, and are drawn from the whole catalogue.
"""

import functools
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import harness
import numpy as np
import polars as pl
import scipy.linalg
import scipy.sparse
from harness import THREADS, data, isolated, table, timed
from threadpoolctl import threadpool_limits

import factorwood as fw

K = 20
LOGS = ("gowalla", "lastfm", "citeulike", "beauty", "retail", "retail, repeats")
BARE_LOGS = ("ml-100k", "douban", "ml-1m")
PAIR = ["user", "item"]
# EASE inverts a dense matrix of items by items: 6.7 GB and 7e13 operations for Gowalla.
MAX_EASE_ITEMS = 20_000


class Log(NamedTuple):
    train: pl.DataFrame
    test: pl.DataFrame
    items: pl.DataFrame | None = None
    repeats: bool = False


@functools.cache
def load(name):
    if name in BARE_LOGS:
        ratings = fw.read(data(f"ratings/{name}.csv.gz"))
        liked = ratings if name == "douban" else ratings.filter(pl.col("rating") >= 4)
        return new_pairs(*(liked.filter((pl.col("fold") == 0) == t)[PAIR] for t in (False, True)))
    stem, repeats = name.removesuffix(", repeats"), name.endswith(", repeats")
    train, test, items = (data(f"events/{stem}-{p}.csv.gz") for p in ("train", "test", "items"))
    train, test, items = fw.read(train), fw.read(test), fw.read(items) if items.exists() else None
    if repeats:
        return Log(train, test[PAIR].unique(), items, repeats)
    return new_pairs(train, test)._replace(items=items)


def new_pairs(train, test):
    """The test keeps the pairs that training lacks, of the users that it has."""
    known = test[PAIR].unique().join(train, on="user", how="semi")
    return Log(train, known.join(train, on=PAIR, how="anti"))


def measured(lists, relevant):
    return fw.metrics.ndcg_at_k(lists, relevant, K), fw.metrics.recall_at_k(lists, relevant, K)


def fit_ours(log):
    model = fw.Recommender(repeats=log.repeats, random_state=0, n_jobs=THREADS)
    return model.fit(log.train, log.items)


def our_lists(log):
    return fit_ours(log).recommend(log.test["user"].unique(), K)


class Matrix:
    """A log as a binary matrix of users by items, which is all that the peers see."""

    def __init__(self, log):
        self.log = log
        self.users, rows = np.unique(log.train["user"], return_inverse=True)
        self.items, columns = np.unique(log.train["item"], return_inverse=True)
        self.X = scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
        self.X.data[:] = 1

    def lists(self, scores_of):
        """The test users' lists, given the scores of all items for some rows."""
        wanted, blocks = np.searchsorted(self.users, self.log.test["user"].unique()), []
        for rows in np.array_split(wanted, len(wanted) // 500 + 1):
            scores = np.array(scores_of(rows))
            if not self.log.repeats:
                scores[self.X[rows].nonzero()] = -np.inf
            best = np.argpartition(-scores, K, axis=1)[:, :K]
            order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1)
            blocks.append(np.take_along_axis(best, order, 1).ravel())
        items = self.items[np.concatenate(blocks)].tolist()
        return pl.DataFrame({"user": self.users[wanted].repeat(K), "item": items})


def popular_lists(log):
    matrix = Matrix(log)
    return matrix.lists(lambda rows: np.tile(matrix.X.sum(0).A1, (len(rows), 1)))


def fit_als(X, **params):
    from implicit.als import AlternatingLeastSquares

    # implicit asks for a BLAS on one thread, as it runs its own threads around it.
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(num_threads=THREADS, random_state=0, **params)
        model.fit(X, show_progress=False)
    return model


def als_lists(log):
    matrix = Matrix(log)
    model = fit_als(matrix.X)
    return matrix.lists(lambda rows: model.user_factors[rows] @ model.item_factors.T)


def ease_lists(log, penalty):
    """EASE (Steck, 2019): the ridge regression of each item on all others, in closed form."""
    matrix = Matrix(log)
    gram = (matrix.X.T @ matrix.X).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    weights = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    weights = np.ascontiguousarray(weights)
    return matrix.lists(lambda rows: matrix.X[rows] @ weights)


def best_ease(log):
    """The penalty is chosen on the test itself, which favours EASE."""
    if log.train["item"].n_unique() > MAX_EASE_ITEMS:
        return None
    return max(measured(ease_lists(log, penalty), log.test) for penalty in (30, 100, 300, 1000))


def compare(names, models):
    def cell(scores):
        return "{:.4f} / {:.4f}".format(*scores) if scores else ""

    table(["", *names], ([row, *(cell(run(load(n))) for n in names)] for row, run in models))


def scorer(make_lists):
    return lambda log: measured(make_lists(log), log.test)


OURS = [("Recommender", scorer(our_lists))]
PEERS = [("Popularity", scorer(popular_lists)), ("ALS", scorer(als_lists)), ("EASE", best_ease)]


def accuracy():
    """NDCG@20 / recall@20"""
    bare = scorer(lambda log: our_lists(log._replace(train=log.train[PAIR], items=None)))
    compare(LOGS, [("Recommender, pairs alone", bare), *OURS])


def peers():
    """The peers' NDCG@20 / recall@20"""
    compare(LOGS, PEERS)


def bare():
    """NDCG@20 / recall@20 on small logs of pairs alone"""
    compare(BARE_LOGS, PEERS + OURS)


def cold():
    """Recall@20 on citeulike, when every tenth item has no event in training"""
    log, is_cold = load("citeulike"), pl.col("item").cast(int) % 10 == 0
    test = pl.concat([log.test, log.train.filter(is_cold)])
    lists = our_lists(log._replace(train=log.train.filter(~is_cold), test=test))
    recalls = [measured(lists, test.filter(part))[1] for part in (is_cold, ~is_cold)]
    table(["Cold items", "Other items"], [[f"{recall:.4f}" for recall in recalls]])


def times():
    """Seconds to fit, the best of three runs"""
    rows, ratios = [], []
    for name in LOGS:
        log, X = load(name), Matrix(load(name)).X
        ours, als = timed(lambda log=log: fit_ours(log), 3)[1], timed(lambda X=X: fit_als(X), 3)[1]
        ratios.append(als / ours)
        rows.append([name, f"{ours:.2f}", f"{als:.2f}", f"{als / ours:.2f}"])
    rows.append(["Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}"])
    table(["", "Recommender", "ALS", "Times as fast"], rows)


def latency():
    """Microseconds for one user's list on gowalla, as the mean over 2,000 users"""
    log = load("gowalla")
    matrix, ours = Matrix(log), fit_ours(log)
    als, rows = fit_als(matrix.X), range(0, 14 * 2000, 14)
    queries, users = [(row, matrix.X[row]) for row in rows], matrix.users[rows].tolist()

    def of_als(threads):
        with threadpool_limits(threads, "blas"):
            return timed(lambda: [als.recommend(*query, N=K) for query in queries], 3)[1]

    seconds = {
        "implicit's `recommend`": min(of_als(1), of_als(THREADS)),
        "Ours from Python": timed(lambda: [ours.recommend(user, K) for user in users], 3)[1],
        "Ours from Python, in one call on two threads": timed(lambda: ours.recommend(users, K), 3)[
            1
        ],
    }
    table(["", "Microseconds"], ([row, f"{s / len(rows) * 1e6:.0f}"] for row, s in seconds.items()))


FIT_FILE = """
import factorwood as fw
model = fw.Recommender(random_state=0, n_jobs=THREADS)
start = time.perf_counter()
model.fit(path)
result["seconds"] = time.perf_counter() - start
result["items"] = model.schema_["categories"][1]
"""


def synthetic(events, users, items):
    return fw.datasets.make_events(events, n_users=users, n_items=items, n_topics=items // 200)


def scale():
    """Synthetic logs with a time, from a Parquet file; the best of two runs"""
    small, rng = synthetic(150_000, 10_000, 20_000), np.random.default_rng(0)
    robot = small.sample(100_000, seed=0).with_columns(
        user=pl.lit(-1, pl.Int64), item=rng.integers(20_000, size=100_000)
    )
    logs = {
        "150,000": small,
        "The same, and a robot with 100,000": pl.concat([small, robot]),
        "1,500,000, with ten times the users": synthetic(1_500_000, 100_000, 20_000),
        "1,500,000, with ten times the users and items": synthetic(1_500_000, 100_000, 204_000),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, log in logs.items():
            log.write_parquet(path := Path(folder, "log.parquet"))
            run = min((isolated(FIT_FILE, path=path) for _ in range(2)), key=lambda r: r["seconds"])
            rows.append([name, f"{run['items']:,}", f"{run['seconds']:.2f}", round(run["peak_mb"])])
    table(["Events", "Items", "Seconds", "Peak MB of the process"], rows)


if __name__ == "__main__":
    harness.main(accuracy, peers, bare, cold, times, latency, scale)
