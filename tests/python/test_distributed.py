"""Training and scoring with real worker processes."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from test_validation import FM, NETWORKS, by, described, sales, score, visits

import factorwood as fw

TRAIN, TEST = fw.datasets.make_clicks(20_000), fw.datasets.make_clicks(4_000, part=1)
MODEL = fw.FMClassifier(rank=8, learning_rate=0.4, l2=0.003, max_epochs=10, random_state=0)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def shards(rows, folder, count=4):
    size = -(-len(rows) // count)
    for at in range(count):
        rows.slice(at * size, size).write_csv(folder / f"part-{at}.csv")
    return str(folder / "part-*.csv")


def auc(model, rows=TEST):
    return roc_auc_score(rows["label"], model.predict_proba(rows)[:, 1])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return shards(TRAIN, tmp_path_factory.mktemp("shards"))


@pytest.fixture(scope="module")
def fitted(client, files):
    return fw.distributed.fit(clone(MODEL), files, "label", client=client)


def test_the_result_is_an_ordinary_model(fitted, tmp_path):
    local = clone(MODEL).fit(TRAIN, "label")
    assert auc(fitted) > auc(local) - 0.01
    assert fitted.schema_.equals(local.schema_)
    assert fitted.feature_importances_ == pytest.approx(local.feature_importances_, abs=0.04)
    fitted.save(tmp_path / "model.fw", resumable=True)
    loaded = fw.load(tmp_path / "model.fw")
    assert loaded.history_.equals(fitted.history_) and len(loaded.history_) > 1
    assert auc(loaded.partial_fit(TEST, "label")) > auc(fitted)


def test_a_frame_gives_the_model_of_the_same_files(client, fitted):
    frame = dd.from_pandas(pd.DataFrame(TRAIN.to_dict(as_series=False)), npartitions=4)
    again = fw.distributed.fit(
        clone(MODEL), frame.drop(columns="label"), frame["label"], client=client
    )
    np.testing.assert_array_equal(again.predict_proba(TEST), fitted.predict_proba(TEST))
    np.testing.assert_array_equal(
        fw.distributed.predict(fitted, frame).compute(), fitted.predict(TRAIN)
    )


@pytest.mark.parametrize("kind", ["FM", "FFM", "DeepFM", "WideDeep"])
def test_any_number_of_partitions_gives_one_model(client, files, kind, monkeypatch):
    model = getattr(fw, kind + "Classifier")(max_epochs=4, random_state=0)
    found = []
    for size in 1, 1 << 40:
        monkeypatch.setattr(fw.distributed._rounds, "PARTITION_BYTES", size)
        found.append(fw.distributed.fit(clone(model), files, "label", client=client))
    np.testing.assert_array_equal(*(one.predict_proba(TEST) for one in found))
    assert auc(found[0]) > auc(model.fit(TRAIN, "label")) - 0.02


def test_shards_that_differ_are_read_as_one_table(client, tmp_path):
    rows = pl.DataFrame(
        {
            "row": [f"r{at}" for at in range(400)],
            "zip": ["1234", "2345"] * 150 + ["1234", "K1A0"] * 50,
            "size": [None] * 100 + list(np.linspace(0, 1, 300)),
            "label": ["b", "c"] * 150 + ["b", "a"] * 50,
        },
        strict=False,
    )
    with pytest.warns(UserWarning, match="row id"):
        model = fw.distributed.fit(clone(MODEL), shards(rows, tmp_path), "label", client=client)
    assert model.schema_.rows() == [
        ("row", "row_id", None),
        ("zip", "category", 3),
        ("size", "number", None),
    ]
    assert model.classes_.tolist() == ["a", "b", "c"] and model.categorical is None


def test_any_model_scores_by_partition(client, files, fitted, tmp_path):
    found = fw.distributed.predict(fitted, files, client=client, method="predict_proba")
    np.testing.assert_array_equal(found.compute(), fitted.predict_proba(TRAIN))
    ratings = fw.datasets.make_ratings(2_000)
    model, parts = fw.RSVD(random_state=0).fit(ratings, "rating"), shards(ratings, tmp_path)
    np.testing.assert_array_equal(
        fw.distributed.predict(model, parts).compute(), model.predict(ratings)
    )
    with pytest.raises(TypeError, match="RSVD has no distributed form"):
        fw.distributed.fit(model, parts, "rating", client=client)


@pytest.mark.parametrize(
    ("model", "order", "count"), [(FM, "when", 10), (FM, "price", 3), (NETWORKS[-1], "price", 2)]
)
def test_the_latest_rows_of_all_shards_are_held_out(client, tmp_path, model, order, count):
    rows, model = sales().sort(order), by(model, "when", ignore=["when"], max_epochs=40)
    fw.distributed.fit(model, shards(rows, tmp_path, count), "sold", client=client)
    assert described(model) == 'the latest 10 % by "when"'
    assert score(model) > 2.5
    latest = rows.filter("new")
    assert abs((model.predict(latest) - latest["sold"].to_numpy()).mean()) < 0.4


def test_a_group_is_held_out_in_every_shard(client):
    rows = visits()
    frame = dd.from_pandas(rows.to_pandas(), npartitions=4)
    flattered, honest = (
        fw.distributed.fit(by(FM, column), frame, "spent", client=client)
        for column in (None, "customer")
    )
    assert described(honest) == '10 % of the rows, in groups of "customer"'
    assert score(flattered) < 0.4 < 0.7 < score(honest)
    with pytest.raises(ValueError, match='"one" has fewer than two distinct values'):
        fw.distributed.fit(by(FM, "one"), frame.assign(one="a"), "spent", client=client)


def test_one_shard_settles_the_order_of_day_and_month_for_all(client, tmp_path):
    rows = sales().sort("when").with_columns(pl.col("when").dt.strftime("%d/%m/%Y"))
    model = fw.distributed.fit(clone(FM), shards(rows, tmp_path, 10), "sold", client=client)
    assert model.schema_["kind"][0] == "time" and model.date_format is None
    iso = rows.with_columns(pl.col("when").str.to_date("%d/%m/%Y"))
    np.testing.assert_array_equal(model.predict(rows), model.predict(iso))


@pytest.mark.parametrize("model", [FM, fw.ForestRegressor(2)], ids=["fm", "forest"])
def test_a_warning_of_every_shard_is_given_once(client, tmp_path, model):
    rows = sales().with_columns(fee=pl.format("${}", pl.int_range(pl.len()) % 9))
    with pytest.warns(UserWarning, match='"fee"') as told:
        fw.distributed.fit(clone(model), shards(rows, tmp_path), "sold", client=client)
    assert sum('"fee"' in str(warning.message) for warning in told) == 1


@pytest.mark.parametrize("model", [MODEL, fw.ForestClassifier(2)], ids=["fm", "forest"])
def test_a_bad_line_is_reported_with_its_file(client, model, tmp_path):
    parts = shards(TRAIN.head(400), tmp_path)
    with open(tmp_path / "part-2.csv", "a") as file:
        file.write("a1,b1,c1,d1,e1,0.5\n")
    model = clone(model)
    with pytest.raises(ValueError, match=r"part-2\.csv, line 102, the target"):
        fw.distributed.fit(model, parts, "label", client=client)
    assert not hasattr(model, "classes_")


def test_frappe_in_four_shards(client, data, tmp_path):
    rows, test = (fw.read(data / f"clicks/frappe-{part}.csv.gz") for part in ("train", "test"))
    model = fw.FMClassifier(random_state=0)
    found = auc(
        fw.distributed.fit(clone(model), shards(rows, tmp_path), "label", client=client), test
    )
    assert found >= auc(model.fit(rows, "label"), test) - 0.001


FOREST = fw.ForestClassifier(12, oob_score=True, oob_importance=True, random_state=3)


def assert_same_forest(model, local, folder, resumable=True):
    for name, forest in (("cluster", model), ("local", local)):
        forest.save(folder / name, resumable=resumable)
    assert (folder / "cluster").read_bytes() == (folder / "local").read_bytes()


def test_a_forest_equals_the_local_one(client, files, tmp_path):
    model = fw.distributed.fit(clone(FOREST), files, "label", client=client)
    assert_same_forest(model, clone(FOREST).fit(TRAIN, "label"), tmp_path)

    rows = pd.DataFrame(TRAIN.head(3000).to_dict(as_series=False)).assign(w=np.arange(3000) % 3)
    frame = dd.from_pandas(rows, npartitions=3)
    model = fw.ForestRegressor(5, kind="extra", random_state=0)
    local = clone(model).fit(rows.drop(columns="label"), rows["label"], "w")
    fw.distributed.fit(model, frame.drop(columns="label"), frame["label"], sample_weight="w")
    assert_same_forest(model, local, tmp_path)


def test_a_sparse_forest_equals_the_local_one(client, tmp_path):
    for part in range(2):
        lines = [f"{n % 3} 1:{n} {2 + n % 30}:0.5 {40 + n % 7 + part}:-1\n" for n in range(200)]
        (tmp_path / f"part-{part}.libsvm").write_text("".join(lines))
    parts = str(tmp_path / "part-*.libsvm")
    model = fw.distributed.fit(clone(FOREST), parts, client=client)
    assert_same_forest(model, clone(FOREST).fit(parts), tmp_path)


class DieOnce(WorkerPlugin):
    """Kills the first worker that starts a task for the `last` time."""

    def __init__(self, marker, task="learn", last=5):
        self.marker, self.task, self.last, self.rounds = marker, task, last, 0

    def transition(self, key, start, finish, **_):
        self.rounds += finish == "executing" and self.task in str(key)
        if self.rounds == self.last:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_worker_changes_nothing(client, files, fitted, tmp_path):
    client.register_plugin(DieOnce(tmp_path / "died"), name="die")
    model = fw.distributed.fit(clone(MODEL), files, "label", client=client)
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(model.predict_proba(TEST), fitted.predict_proba(TEST))


def test_a_killed_worker_changes_no_tree(client, files, tmp_path):
    client.wait_for_workers(2)
    client.register_plugin(DieOnce(tmp_path / "died", "grow", 2), name="die")
    model = fw.distributed.fit(clone(FOREST), files, "label", client=client)
    assert (tmp_path / "died").exists()
    assert_same_forest(model, clone(FOREST).fit(TRAIN, "label"), tmp_path)


@pytest.mark.parametrize("sizes", [(600, 600), (300, 40_000), (40_000, 300)])
def test_shards_derive_the_features_of_a_local_fit(client, tmp_path, sizes):
    """No shard spans a week alone, and only the large ones find the text by themselves."""
    rows = np.arange(sum(sizes))
    minutes = np.r_[rows[: sizes[0]] % 1500, 9000 + rows[: sizes[1]] % 1500]
    frame = pl.DataFrame(
        {
            "at": np.datetime64("2024-05-06", "ms") + minutes.astype("m8[m]"),
            "note": [f"{'good' if n % 3 else 'poor'} w{n % 50} x{n}" for n in rows],
            "label": rows % 3 > 0,
        }
    )
    frame[: sizes[0]].write_csv(tmp_path / "0.csv")
    frame[sizes[0] :].write_csv(tmp_path / "1.csv")
    model = fw.distributed.fit(clone(MODEL), str(tmp_path / "*.csv"), "label", client=client)
    local = clone(MODEL).fit(frame, "label")
    ours, theirs = (
        m.linear_weights_.filter(pl.col("kind") != "knot")[:, :3] for m in (model, local)
    )
    assert ours.equals(theirs) and {"hour", "weekday", "word"} <= set(ours["kind"])
    assert model.score(frame, "label") == 1


@pytest.mark.parametrize("params", [{}, {"n_folds": 1}, {"validate_by": TRAIN.columns[0]}])
def test_boosted_trees_equal_the_local_ones(client, files, params, tmp_path):
    boost = fw.BoostClassifier(30, random_state=3, **params)
    model = fw.distributed.fit(clone(boost), files, "label", client=client)
    assert_same_forest(model, clone(boost).fit(TRAIN, "label"), tmp_path)


@pytest.mark.parametrize("params", [{}, {"validate_by": TRAIN.columns[0]}])
def test_a_blend_equals_the_local_one(client, files, params, tmp_path):
    auto = fw.AutoClassifier("low", random_state=3, **params)
    model = fw.distributed.fit(clone(auto), files, "label", client=client)
    assert_same_forest(model, clone(auto).fit(TRAIN, "label"), tmp_path, resumable=False)
    assert model.leaderboard_["seconds"].sum() > 0


def test_lists_by_partition(client, tmp_path, monkeypatch):
    monkeypatch.setattr("factorwood.distributed._lists.PARTITION_USERS", 200)
    log = fw.datasets.make_events(3_000)
    users = log["user"].unique(maintain_order=True)
    series = dd.from_pandas(pd.Series(users.to_numpy()), npartitions=3)
    files = shards(users.to_frame().with_columns(age=30), tmp_path)
    rater, texts = fw.RSVD(2).fit(log.drop("time"), log["item"] % 5), list(map(str, users))
    for model in fw.Recommender().fit(log), rater:
        for given, partitions in (None, 3), (texts, 3), (series, 3), (files, 4):
            lists = fw.distributed.recommend(model, given, 3, exclude=[0, 1])
            assert lists.npartitions == partitions
            expected = model.recommend(users, 3, exclude=[0, 1]).to_dict(as_series=False)
            assert lists.compute().to_dict("list") == expected
    with pytest.raises(ValueError, match="n must be"):
        fw.distributed.recommend(rater, n=0)
    with pytest.raises(TypeError, match="Recommender"):
        fw.distributed.fit(fw.Recommender(), files, None)
