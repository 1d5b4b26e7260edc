"""What is particular to DeepFM, Wide & Deep and the FFM. The shared suites cover the rest."""

import pickle

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from models import each, refit
from sklearn.metrics import roc_auc_score

import factorwood as fw

SMALL = {"rank": 8, "hidden_layers": (32, 16), "max_epochs": 15, "random_state": 0}
NETWORKS = [fw.DeepFMClassifier(**SMALL), fw.WideDeepClassifier(**SMALL)]
ALL = [*NETWORKS, fw.FFMClassifier(max_epochs=15, random_state=0)]


def puzzle(rows=3000, part=0, classes=2, terms="ab"):
    """A target that only the columns in `terms` tell, and only together."""
    rng = np.random.default_rng(part)
    codes = {name: rng.integers(6, size=rows) for name in "abcd"}
    frame = pl.DataFrame({name: column.astype(str) for name, column in codes.items()})
    return frame.with_columns(y=sum(codes[name] for name in terms) % classes)


def one_hot(frame):
    columns = frame.drop("y").cast(pl.Int64).to_numpy() + 6 * np.arange(4)
    starts = np.arange(0, columns.size + 1, 4)
    return scipy.sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), starts), (len(frame), 24)
    )


@each(ALL)
@pytest.mark.parametrize("classes", [2, 3])
def test_an_interaction_is_learned(model, classes):
    assert model.fit(puzzle(classes=classes), "y").score(puzzle(500, 1, classes), "y") > 0.98


@each(NETWORKS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"optimizer": "adagrad"},
        {"batch_norm": False},
        {"dropout": 0.2},
        {"rank": 5, "batch_size": 129},
    ],
    ids=str,
)
def test_the_mlp_learns_what_pairs_cannot(model, settings):
    fitted = refit(model, puzzle(4000, terms="abc"), **settings)
    assert fitted.score(puzzle(500, 1, terms="abc"), "y") > 0.95


@each(NETWORKS)
def test_threads_change_nothing_when_a_batch_has_many_chunks(model):
    settings = {"batch_size": 700, "dropout": 0.1, "hidden_layers": (200, 100), "max_epochs": 2}
    frame = puzzle(classes=3)
    one, three = (refit(model, frame, n_jobs=n, **settings).predict_proba(frame) for n in (1, 3))
    assert np.array_equal(one, three)


@each(ALL)
def test_a_row_scores_the_same_alone(model):
    frame = puzzle(300)
    together = model.fit(frame, "y").predict_proba(frame)
    assert all(np.array_equal(model.predict_proba(frame[i]), together[[i]]) for i in (0, 131, 299))


@each(ALL)
def test_lists_are_pooled(model):
    def tagged(frame):
        return frame.with_columns(a=pl.concat_list("a", "tag" + pl.col("c"))).drop("c")

    assert model.fit(tagged(puzzle()), "y").score(tagged(puzzle(500, 1)), "y") > 0.98


@each(ALL)
@pytest.mark.parametrize("fields", [None, np.repeat([7, 3, 900, 0], 6)], ids=["one", "given"])
def test_sparse_input(model, fields, tmp_path):
    train, test = puzzle(), puzzle(500, 1)
    model.set_params(fields=fields).fit(one_hot(train), train["y"]).save(tmp_path / "model")
    assert fw.load(tmp_path / "model").score(one_hot(test), test["y"]) > 0.98


def test_fields_come_from_the_parameter_or_from_a_libffm_file(write):
    frame = puzzle(200)
    lines = [f"{y} 5:{a}:1 2:{6 + int(b)}:1\n" for a, b, _, _, y in frame.rows()]
    from_file = fw.FFMClassifier(rank=3).fit(write("".join(lines), "rows.libffm"))
    given = fw.FFMClassifier(rank=3, fields=np.arange(24) // 6).fit(one_hot(frame), frame["y"])
    assert [len(model.embeddings_["embedding"][0]) for model in (from_file, given)] == [6, 12]
    with pytest.raises(ValueError, match="field 9 is new"):
        from_file.partial_fit(write("1 9:40:1\n0 5:1:1\n", "later.libffm"))
    with pytest.raises(ValueError, match="each of the 24 columns"):
        fw.DeepFMClassifier(fields=[0, 1]).fit(one_hot(frame), frame["y"])
    with pytest.raises(ValueError, match="unless X is sparse"):
        fw.DeepFMClassifier(fields=[0, 1, 2, 3]).fit(frame, "y")


def test_the_pair_that_interacts_is_crossed_and_no_other():
    model = fw.WideDeepClassifier(deep=False, random_state=0).fit(puzzle(terms="bd"), "y")
    assert model.crosses_ == [("b", "d")]
    assert model.score(puzzle(500, 1, terms="bd"), "y") == 1
    assert refit(model, puzzle(terms="a")).crosses_ == []


def test_given_crosses():
    train, test = puzzle(6000, terms="abd"), puzzle(500, 1, terms="abd")
    wide = fw.WideDeepClassifier(deep=False, crosses=[("a", 1, "d")], random_state=0)
    assert wide.fit(train, "y").crosses_ == [("a", "b", "d")]
    assert wide.score(test, "y") > 0.98
    assert refit(wide, train, crosses=None).score(test, "y") < 0.6
    wide.set_params(crosses=[(0, 1, 3)], fields=np.arange(24) // 6).fit(one_hot(train), train["y"])
    assert wide.score(one_hot(test), test["y"]) > 0.98


def test_crosses_survive_new_categories():
    model = fw.WideDeepClassifier(deep=False, crosses=[("b", "d")]).fit(puzzle(terms="bd"), "y")
    model.partial_fit(puzzle(4, terms="bd").with_columns(a=pl.lit("new"), b=pl.lit("new")), "y")
    assert model.score(puzzle(500, 1, terms="bd"), "y") == 1


def test_l1_makes_the_wide_part_sparse():
    frame = puzzle(terms="a").with_columns(noise_id=np.arange(3000) % 500)
    model = fw.WideDeepClassifier(deep=False, random_state=0)
    none, strong = (refit(model, frame, l1=l1) for l1 in (0, 20))
    zeros = [(fitted.linear_weights_["weight"] == 0).mean() for fitted in (none, strong)]
    assert zeros[0] < 0.05 < 0.9 < zeros[1]
    assert strong.score(frame, "y") == 1


def test_the_wide_part_can_be_switched_off():
    model = fw.WideDeepClassifier(wide=False, **SMALL).fit(puzzle(), "y")
    assert model.crosses_ == []
    assert (model.linear_weights_["weight"] == 0).all()
    assert pickle.loads(pickle.dumps(model)).score(puzzle(500, 1), "y") > 0.98


@each(ALL)
def test_l2_shrinks_the_embeddings(model):
    weak, strong = (refit(model, puzzle(1000), l2=l2, max_epochs=3) for l2 in (0, 5))
    sizes = [np.abs(fitted.embeddings_["embedding"].to_numpy()).mean() for fitted in (weak, strong)]
    assert sizes[1] < 0.7 * sizes[0]


@each(ALL)
def test_a_stream_of_small_batches(model):
    for batch in puzzle(8000).iter_slices(50):
        model.partial_fit(batch, "y", classes=[0, 1])
    assert model.score(puzzle(500, 1), "y") > 0.95


@each(ALL)
def test_a_served_file_leaves_out_the_optimizer(model, tmp_path):
    model.fit(puzzle(300), "y")
    model.save(tmp_path / "served")
    model.save(tmp_path / "resumable", resumable=True)
    assert (tmp_path / "served").stat().st_size < (tmp_path / "resumable").stat().st_size
    with pytest.raises(ValueError, match="resumable=True"):
        fw.load(tmp_path / "served").partial_fit(puzzle(300), "y")


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"rank": 0}, ValueError, "rank must be from 1"),
        ({"hidden_layers": (8, 0)}, ValueError, "hidden_layers must be"),
        ({"hidden_layers": "wide"}, TypeError, "hidden_layers"),
        ({"hidden_layers": (1 << 20, 1 << 20)}, (MemoryError, ValueError), "would take about"),
        ({"dropout": 1}, ValueError, "dropout must be"),
        ({"batch_size": 0}, ValueError, "batch_size must be"),
        ({"optimizer": "sgd"}, ValueError, "optimizer.*adam"),
        ({"learning_rate": 0}, ValueError, "learning_rate must be"),
        ({"l1": -1}, ValueError, "l1 must be"),
        ({"l2": -1}, ValueError, "l2 must be"),
        ({"wide": False, "deep": False}, ValueError, "wide or deep"),
        ({"cross_buckets": 1000}, ValueError, "power of two"),
        ({"crosses": "all"}, ValueError, "crosses must be"),
        ({"crosses": ("a", "b")}, TypeError, "list of tuples"),
        ({"crosses": [("a", "a")]}, ValueError, "distinct"),
        ({"crosses": [("a", "e")]}, ValueError, r'\(a, b, c, d\), got "e"'),
    ],
)
def test_bad_parameters(settings, error, message):
    with pytest.raises(error, match=message):
        fw.WideDeepClassifier(**settings).fit(puzzle(100), "y")


@pytest.mark.parametrize("kind", [fw.DeepFMClassifier, fw.WideDeepClassifier, fw.FFMClassifier])
def test_defaults_on_adult(kind, data):
    model = kind(random_state=0).fit(data / "tables/adult-train.csv.gz", "label")
    test = fw.read(data / "tables/adult-test.csv.gz")
    assert roc_auc_score(test["label"], model.predict_proba(test)[:, 1]) > 0.918
