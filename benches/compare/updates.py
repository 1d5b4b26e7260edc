"""Daily updates on simulated clicks, with `max_categories` and with `half_life`."""

import copy
import tempfile
import warnings
from pathlib import Path

import harness
import numpy as np
import polars as pl
from sklearn.metrics import log_loss, roc_auc_score

import factorwood as fw

DAYS, ROWS = 30, 100_000
REGULARS, NEW_EACH_DAY, ADS = 50_000, 16_000, 300


def days_with_visitors():
    """Half of the rows are of regulars, with skewed activity. The others are of visitors, who are
    half as active on each day after their first."""
    rng = np.random.default_rng(0)
    users = REGULARS + NEW_EACH_DAY * (DAYS + 1)
    (user_bias, user_factors), (ad_bias, ad_factors) = (
        (rng.normal(0, 0.7, count), rng.normal(0, 0.5, (count, 4))) for count in (users, ADS)
    )
    for today in range(DAYS + 1):
        arrival = (today + 1 - rng.geometric(0.5, ROWS)).clip(0)
        visitor = REGULARS + arrival * NEW_EACH_DAY + rng.integers(NEW_EACH_DAY, size=ROWS)
        regular = (REGULARS * rng.random(ROWS) ** 3).astype(int)
        user = np.where(rng.random(ROWS) < 0.5, regular, visitor)
        ad, slot = (ADS * rng.random(ROWS) ** 2).astype(int), rng.integers(5, size=ROWS)
        pairs = (user_factors[user] * ad_factors[ad]).sum(axis=1)
        log_odds = user_bias[user] + ad_bias[ad] + pairs - 0.2 * slot - 1.5
        click = rng.logistic(size=ROWS) < log_odds
        yield pl.DataFrame({"user_id": user, "ad_id": ad, "slot_id": slot, "click": click})


def size():
    """Thirty days of new users"""
    days, lines = list(days_with_visitors()), []
    for limit in (None, 200_000, 100_000, 50_000):
        model, sizes, aucs = fw.FMClassifier(16, max_categories=limit, random_state=0), [], []
        for today, rows in enumerate(days[:DAYS], 1):
            (model.fit if today == 1 else model.partial_fit)(rows, "click")
            aucs.append(roc_auc_score(days[today]["click"], model.predict_proba(days[today])[:, 1]))
            if today % 10 == 0:
                with tempfile.TemporaryDirectory() as folder:
                    model.save(path := Path(folder, "m.fw"), resumable=True)
                    sizes.append(f"{path.stat().st_size / 1e6:.1f}")
        lines.append([f"{limit:,}" if limit else "None", *sizes, f"{np.mean(aucs[-10:]):.4f}"])
    harness.table(["`max_categories`", "MB on day 10", "Day 20", "Day 30", "AUC"], lines)


def change():
    """Log loss as a multiple of that of a fit on one day, around a change of every rate"""

    def day(world, part):
        return fw.datasets.make_clicks(30_000, random_state=world, part=part)

    def loss(model, world):
        return log_loss(tests[world]["label"], model.predict_proba(tests[world]))

    tests, lines = [day(world, 99) for world in (0, 1)], []
    for make in (fw.FMClassifier, fw.FFMClassifier, fw.DeepFMClassifier, fw.WideDeepClassifier):
        fresh = [make(random_state=0).fit(day(world, 0), "label") for world in (0, 1)]
        for half_life in (None, 100_000, 30_000):
            model, ratios = copy.copy(fresh[0]).set_params(half_life=half_life), []
            for today in range(1, 21):
                world = int(today > 13)
                model.partial_fit(day(world, today), "label")
                if today in (13, 15, 20):
                    ratios.append(f"{loss(model, world) / loss(fresh[world], world):.3f}")
            lines.append([make.__name__, f"{half_life:,}" if half_life else "None", *ratios])
    harness.table(["Model", "`half_life`", "Before", "Two days after", "A week after"], lines)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    harness.main(size, change)
