"""Draws docs/benchmarks/speed.svg from the tables beside it. Run it after they change."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

PAGES = Path(__file__).parents[2] / "docs" / "benchmarks"

# A bar's label and page, then our time and the peer's: how the row starts, and the column.
BARS = [
    ("Auto, mixed tables: CatBoost", "auto", ("Geometric mean", 3), ("Geometric mean", 4)),
    ("Boosting, defaults, bank: CatBoost", "boosting", ("bank", 4), ("bank", 5)),
    ("Boosting, defaults, bikes: CatBoost", "boosting", ("bikes", 4), ("bikes", 5)),
    ("Boosting, adult: LightGBM", "boosting", ("adult", 1), ("adult", 2)),
    ("Boosting, 1M rows: LightGBM", "boosting", ("1,000,000", 1), ("1,000,000", 2)),
    ("FM, Frappe: xLearn", "fm", ("Frappe, our", 1), ("Frappe, our", 2)),
    ("FM, 2M synthetic rows: xLearn", "fm", ("2,000,000 synth", 1), ("2,000,000 synth", 2)),
    ("FFM, rank 8: xLearn", "neural", ("8 |", 1), ("8 |", 2)),
    ("DeepFM, whole fit: LightGBM", "neural", ("DeepFM, defaults", 2), ("LightGBM", 2)),
    ("DeepFM, 400 x 3: DeepCTR-Torch", "neural", ("400, 400", 2), ("400, 400", 4)),
    ("DeepFM, 400 x 3: plain PyTorch", "neural", ("400, 400", 2), ("400, 400", 5)),
    ("DeepFM, 256 + 128: DeepCTR-Torch", "neural", ("256, 128", 2), ("256, 128", 4)),
    ("MRMF: myFM", "ratings", ("MRMF, defaults", 1), ("myFM", 1)),
    ("RSVD: Surprise", "ratings", ("RSVD, the same", 1), ("Surprise", 1)),
    ("Forest, letter: scikit-learn", "forests", ("letter | random", 2), ("letter | random", 3)),
    ("Forest, MNIST: scikit-learn", "forests", ("MNIST | random", 2), ("MNIST | random", 3)),
    ("LARS: scikit-learn", "screening", ("`lar`", 1), ("`lar`", 2)),
    *(
        (f"Deep forest, {name}: {peer}", "deep-forests", (f"{name} | default", 4), (row, 4))
        for name in ("letter", "adult")
        for peer in ("DF21", "LightGBM")
        for row in [f"{name} | {peer} |"]
    ),
]


def seconds(page, start, column):
    lines = (PAGES / f"{page}.md").read_text().splitlines()
    row = next(line for line in lines if line.startswith(f"| {start}"))
    return float(re.match(r"[\d.]+", row.split("|")[column + 1].strip())[0])


def main():
    ratios = {bar: seconds(page, *peer) / seconds(page, *ours) for bar, page, ours, peer in BARS}
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "factorwood"}
    figure, ax = plt.subplots(figsize=(8, 6.5), layout="constrained")
    colours = ["C0" if ratio >= 1 else "C3" for ratio in ratios.values()]
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    ax.bar_label(bars, [f"{r:.0f}" if r >= 10 else f"{r:#.2g}" for r in ratios.values()], padding=3)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlim=(0.05, 300), xlabel="the peer's time to fit, over factorwood's")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.invert_yaxis()
    figure.savefig(PAGES / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
