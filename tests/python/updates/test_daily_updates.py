"""`partial_fit` day after day: forgetting, weights, and parameters that change."""

import warnings

import numpy as np
import polars as pl
import pytest
from models import each
from sklearn.base import clone

import factorwood as fw

NETWORKS = [
    fw.FMClassifier(4, learning_rate=0.1, random_state=0),
    fw.FFMClassifier(2, random_state=0),
    fw.DeepFMClassifier(4, hidden_layers=(8,), random_state=0),
    fw.WideDeepClassifier(4, hidden_layers=(8,), random_state=0),
]
ADS = pl.DataFrame({"ad": [f"a{n}" for n in range(40)], "slot": "top"})
RATES = np.linspace(0.05, 0.45, len(ADS))


def day(seed, rates=RATES, rows=5000):
    rng = np.random.default_rng(seed)
    ad = rng.integers(len(ADS), size=rows)
    return ADS[ad].with_columns(click=rng.random(rows) < rates[ad])


def error(model, rates):
    return np.sqrt(np.mean((model.predict_proba(ADS)[:, 1] - rates) ** 2))


@each(NETWORKS)
def test_a_half_life_follows_a_change(model):
    errors = []
    for half_life in (None, 2500):
        model = clone(model).set_params(half_life=half_life)
        for seed, rates in enumerate([RATES] * 20 + [RATES[::-1]]):
            model.partial_fit(day(seed, rates), "click")
        errors.append(error(model, RATES[::-1]))
    assert errors[1] < 0.7 * errors[0]


@each(NETWORKS)
def test_a_half_life_changes_no_fit(model):
    plain = clone(model).fit(day(0), "click").predict_proba(ADS)
    found = model.set_params(half_life=100).fit(day(0), "click").predict_proba(ADS)
    assert np.array_equal(found, plain)


@each(NETWORKS)
def test_the_shortest_half_life_stays_finite(model):
    for seed in range(3):
        model.set_params(half_life=1).partial_fit(day(seed), "click")
    assert error(model, RATES) < 0.06


@pytest.mark.parametrize(
    "params", [{"half_life": 0}, {"half_life": np.inf}, {"max_categories": 0}, {"min_count": 0}]
)
def test_bad_values_are_refused_and_change_nothing(params):
    model = fw.FMClassifier(2, max_epochs=1).fit(day(0), "click")
    before = model.predict_proba(ADS)
    for train in (model.set_params(**params).partial_fit, model.fit):
        with pytest.raises(ValueError, match=next(iter(params))):
            train(day(1), "click")
        assert np.array_equal(model.predict_proba(ADS), before)


def test_a_change_that_cannot_apply_is_reported():
    model = fw.FMClassifier(2, max_epochs=1).fit(day(0), "click")
    with pytest.warns(UserWarning, match="ignores the change of rank;"):
        model.set_params(rank=3, half_life=10, n_jobs=1).partial_fit(day(1), "click")
    assert model.settings_["half_life"] == 10


def test_the_command_is_partial_fit_and_keeps_its_settings(cli):
    day(0).write_csv("t.csv")
    cli("fit fm t.csv --target click --resumable --out m.fw --set rank=2")
    model = fw.load("m.fw").partial_fit("t.csv", "click")
    model.set_params(half_life=900, max_categories=30)
    model.partial_fit("t.csv", "click").partial_fit("t.csv", "click")
    for settings in ["", "--set half_life=900 max_categories=30", ""]:
        cli(f"update m.fw t.csv --out m.fw {settings}")
    assert np.array_equal(fw.load("m.fw").predict_proba(ADS), model.predict_proba(ADS))
    assert fw.load("m.fw").max_categories == 30
    cli("update m.fw t.csv --out m.fw --set rank=3", status=1)
    assert "half_life" in cli.stderr


def test_the_weight_column_is_remembered(cli):
    rows = day(0).with_columns(w=9.0 - 8 * pl.col("click"))
    rows.write_csv("t.csv")
    cli("fit fm t.csv --target click --weight w --resumable --out m.fw --set rank=2")
    assert "weights  w" in cli("inspect m.fw")

    def updated(X=rows, **options):
        return fw.load("m.fw").partial_fit(X, "click", **options).predict_proba(ADS)

    with warnings.catch_warnings(action="error"):
        weighted, plain = updated(sample_weight="w"), updated(sample_weight=1)
        assert np.array_equal(updated(), weighted)
    assert plain[:, 1].mean() > 2 * weighted[:, 1].mean()
    with pytest.warns(UserWarning, match="'w'"):
        assert np.array_equal(updated(rows.drop("w")), plain)
    for option, expected in [("", weighted), ("--unweighted", plain)]:
        cli(f"update m.fw t.csv --out next.fw {option}")
        assert np.array_equal(fw.load("next.fw").predict_proba(ADS), expected)
