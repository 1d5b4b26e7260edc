import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, root_mean_squared_error

import factorwood as fw


def shop(rows, part=0):
    """A value with a step, a product, a smooth slope and an effect of each shop."""
    rng = np.random.default_rng(part)
    x, shops = rng.normal(size=(4, rows)), rng.integers(30, size=rows)
    y = 2.0 * (x[0] > 0.3) + x[1] * x[2] + x[3] + np.sin(shops) + rng.normal(0, 0.3, rows)
    frame = pl.DataFrame(dict(zip("abcd", x, strict=True)))
    return frame.with_columns(shop=pl.Series([f"s{n}" for n in shops]), noise=rng.random(rows), y=y)


def labelled(frame, classes):
    return frame.with_columns(((pl.col("y").rank("ordinal") - 1) * classes // pl.len()).cast(int))


TRAIN, NEW = shop(2000), shop(2000, 1)


def fit(rows=TRAIN, y="y", classify=False, effort="low", eval_set=None, **params):
    kind = fw.AutoClassifier if classify else fw.AutoRegressor
    return kind(effort, random_state=0, **params).fit(rows, y, eval_set=eval_set)


def entries(model):
    return {entry["member"]: entry for entry in model.leaderboard_.to_dicts()}


@pytest.fixture(scope="module")
def regressor():
    return fit(effort="normal")


def test_the_blend_beats_each_family(regressor):
    error = root_mean_squared_error(NEW["y"], regressor.predict(NEW))
    for kind in fw.BoostRegressor, fw.DeepFMRegressor, fw.FMRegressor:
        alone = kind(random_state=0).fit(TRAIN, "y")
        assert error < root_mean_squared_error(NEW["y"], alone.predict(NEW))
    assert regressor.validation_loss_ == pytest.approx(error, rel=0.15)


def test_the_leaderboard_ranks_the_members_beside_a_constant(regressor):
    board, found = regressor.leaderboard_, entries(regressor)
    assert set(found) == {
        *("boost", "deepfm", "smooth-deepfm", "fm", "linear", "extra-trees", "constant")
    }
    assert board["loss"].is_sorted() and board["member"][-1] == "constant"
    assert found["constant"]["loss"] == pytest.approx(TRAIN["y"].std(ddof=0))
    assert regressor.validation_loss_ <= board["loss"][0]
    assert board["weight"].sum() == pytest.approx(1) and board["weight"].min() == 0
    assert board["seconds"][:-1].min() > 0


def test_a_member_that_is_far_behind_is_dropped_early(regressor):
    linear = entries(regressor)["linear"]
    assert (linear["folds"], linear["weight"]) == (1, 0)
    assert linear["loss"] > 1.5 * regressor.validation_loss_
    assert regressor.leaderboard_["folds"][0] == 5


def test_a_file_keeps_the_leaderboard_but_for_its_seconds(regressor, tmp_path):
    regressor.save(tmp_path / "auto.fw")
    loaded = fw.load(tmp_path / "auto.fw")
    assert loaded.leaderboard_.drop("seconds").equals(regressor.leaderboard_.drop("seconds"))
    assert loaded.leaderboard_["seconds"].null_count() == loaded.leaderboard_.height
    assert loaded.validation_loss_ == regressor.validation_loss_
    assert np.array_equal(loaded.feature_importances_, regressor.feature_importances_)


def test_effort_bounds_the_members_and_the_folds():
    low, high = (fit(TRAIN[:300], effort=effort) for effort in ("low", "high"))
    assert set(entries(low)) == {"boost", "deepfm", "linear", "constant"}
    assert set(entries(high)) > {"deep-forest", "wide-deep", "ffm", "large-deepfm"}
    assert [model.leaderboard_["folds"].max() for model in (low, high)] == [3, 8]
    with pytest.raises(ValueError, match=r'effort must be one of "low", "normal", "high"'):
        fit("absent.csv", effort="max")


@pytest.mark.parametrize("classify", [False, True])
def test_a_target_of_noise_is_not_learned(classify):
    rng = np.random.default_rng(0)
    rows = TRAIN.with_columns(user_id=rng.integers(700, size=2000), y=rng.integers(2, size=2000))
    model = fit(rows, classify=classify, effort="normal")
    assert model.validation_loss_ == pytest.approx(entries(model)["constant"]["loss"], rel=0.01)
    scores = model.predict_proba(rows)[:, 1] if classify else model.predict(rows)
    assert scores.std() < 0.12


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    who = rng.integers(150, size=1500)
    rows = pl.DataFrame({"user_id": who, "x": rng.random(1500), "y": rng.normal(size=150)[who]})
    with pytest.warns(UserWarning, match="user_id"):
        assert fit(rows).validation_loss_ < 0.05
    assert fit(rows, validate_by="user_id").validation_loss_ > 0.9


def test_by_time_the_latest_rows_are_held_out_and_then_learned():
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2025, 6, 22), eager=True)
    late = pl.int_range(pl.len()) >= 1850
    rows = TRAIN.with_columns(
        day=days, shop=pl.when(late).then(pl.lit("new")).otherwise("shop"), y=pl.col("y") + 6 * late
    )
    model = fit(rows, validate_by="day")
    assert model.leaderboard_["folds"].max() == 1 and model.validation_loss_ > 3
    assert root_mean_squared_error(rows["y"][1850:], model.predict(rows[1850:])) < 0.8


def test_an_eval_set_is_what_the_members_are_blended_on():
    model = fit(eval_set=(NEW, "y"), effort="normal")
    error = root_mean_squared_error(NEW["y"], model.predict(NEW))
    assert model.validation_loss_ == pytest.approx(error, rel=1e-4)
    assert model.leaderboard_["folds"].max() == 1


def test_too_few_rows_give_boosted_trees_alone():
    model = fit(TRAIN[:20])
    assert model.leaderboard_.select("member", "loss", "weight").rows() == [
        ("boost", None, 1),
        ("constant", None, 0),
    ]
    alone = fw.BoostRegressor(learning_rate=0.1, random_state=0).fit(TRAIN[:20], "y")
    np.testing.assert_allclose(model.predict(NEW), alone.predict(NEW))
    assert model.validation_loss_ is None


def test_the_scale_of_a_target_changes_little():
    for scale, shift in (1e-30, 0), (1, 1e12), (1e120, 0):
        model = fit(TRAIN[:600].with_columns(pl.col("y") * scale + shift))
        assert root_mean_squared_error(NEW["y"], (model.predict(NEW) - shift) / scale) < 0.6


def test_a_member_that_fails_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="extra-trees is left out: a forest takes targets up to"):
        model = fit(TRAIN[:300].with_columns(pl.col("y") * 1e120), effort="normal")
    assert "extra-trees" not in entries(model)


def test_a_wide_noisy_table_is_screened():
    X, y = make_classification(
        1600, 200, n_informative=4, n_redundant=0, n_clusters_per_class=4, random_state=0
    )
    model = fit(X[:800], y[:800], classify=True, effort="normal")
    found = entries(model)
    assert found["screened-boost"]["weight"] + found["deep-forest"]["weight"] > 0.5
    alone = fw.BoostClassifier(random_state=0).fit(X[:800], y[:800])
    losses = [log_loss(y[800:], one.predict_proba(X[800:])) for one in (model, alone)]
    assert losses[0] < 0.95 * losses[1]


def test_sparse_input_gets_the_sparse_models():
    rng = np.random.default_rng(0)
    words = scipy.sparse.csr_array(rng.random((3000, 400)) < 0.05, dtype=float)
    y = words @ rng.choice([-1.0, 1.0], 400) > 0
    model = fit(words[:2000], y[:2000], classify=True, effort="normal")
    assert set(entries(model)) == {"boost", "fm", "linear", "constant"}
    assert model.score(words[2000:], y[2000:]) > 0.8


def test_class_weights_multiply_the_probabilities():
    rows = labelled(TRAIN[:500], 3)
    plain, heavy = (fit(rows, classify=True, class_weight=by) for by in (None, {0: 1, 1: 4, 2: 0}))
    expected = plain.predict_proba(NEW) * [1, 4, 0]
    np.testing.assert_allclose(
        heavy.predict_proba(NEW), expected / expected.sum(axis=1, keepdims=True), atol=1e-9
    )


@pytest.mark.parametrize(
    ("leak", "classify"),
    [
        (1.2 * pl.col("y") + 3, False),
        (pl.col("y").cast(pl.String).replace({"0": "open", "1": "paid"}), True),
        (pl.when(pl.col("y") == 1).then("noise"), True),
    ],
    ids=["value", "category", "gaps"],
)
def test_a_column_that_gives_the_target_away_is_named(leak, classify):
    rows = labelled(TRAIN[:600], 2) if classify else TRAIN[:600]
    with pytest.warns(UserWarning, match='"after" alone predicts the target') as given:
        fit(rows.with_columns(after=leak), classify=classify)
    assert len(given) == 1


@pytest.mark.filterwarnings("error")
def test_strong_columns_and_copies_of_rows_are_no_leak():
    X, y = make_friedman1(600, noise=0, random_state=0)
    assert fit(np.tile(X, (3, 1)), np.tile(y, 3)).score(X, y) > 0.95


def test_contributions_add_up_and_find_each_columns_effect(regressor):
    rows = NEW[:200]
    parts = regressor.contributions(rows)
    assert parts.columns == [*TRAIN.columns[:-1], "(bias)"] and parts["(bias)"].n_unique() == 1
    np.testing.assert_allclose(parts.sum_horizontal(), regressor.predict(rows), atol=1e-4)
    assert (parts["d"] - rows["d"]).std() < 0.15
    assert (parts["a"] - 2 * (rows["a"] > 0.3).cast(int)).std() < 0.25
    assert parts["noise"].abs().max() < 0.2
    assert regressor.contributions(rows[7:8]).row(0) == pytest.approx(parts.row(7), abs=1e-5)
    importances = regressor.feature_importances_
    assert importances.sum() == pytest.approx(1) and importances.argmin() == 5


@pytest.mark.parametrize("classes", [2, 3])
def test_the_contributions_of_classes_give_their_probabilities(classes):
    words = pl.format("{} shop of {}", "shop", (pl.col("d") * 3).round())
    rows = labelled(TRAIN[:600], classes).with_columns(note=words)
    model, rows = fit(rows, classify=True, effort="normal", text=["note"]), rows[:30]
    assert any(entries(model)[name]["weight"] for name in ("deepfm", "smooth-deepfm"))
    sums = [model.contributions(rows, label=at).sum_horizontal() for at in range(classes)]
    odds = np.exp(np.transpose(sums) / (2 if classes == 2 else 1))
    np.testing.assert_allclose(
        odds / odds.sum(axis=1, keepdims=True), model.predict_proba(rows), atol=1e-4
    )


def test_a_libffm_file_gets_the_field_aware_models(tmp_path):
    rng = np.random.default_rng(0)
    ids = rng.integers(12, size=(3000, 3))
    y = (ids[:, 0] % 3 * 2 + ids[:, 1] + ids[:, 2] // 4) % 2
    lines = (
        f"{t} 0:{a}:1 1:{12 + b}:1 2:{24 + c}:1\n" for t, (a, b, c) in zip(y, ids, strict=True)
    )
    (path := tmp_path / "rows.ffm").write_text("".join(lines))
    model = fit(path, None, classify=True, effort="normal")
    assert entries(model)["deepfm"]["weight"] + entries(model)["ffm"]["weight"] > 0.8
    log_odds = np.diff(np.log(model.predict_proba(path)))[:, 0]
    np.testing.assert_allclose(model.contributions(path).sum(axis=1), log_odds, atol=1e-2)
    assert model.score(path) > 0.99


def test_madelon_is_screened(data):
    model = fw.AutoClassifier(random_state=0).fit(data / "tables/madelon-train.csv.gz", "label")
    assert model.score(data / "tables/madelon-test.csv.gz", "label") >= 0.87
