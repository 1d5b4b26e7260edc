"""Draws docs/benchmarks/peers.svg from the tables beside it. Run it after they change."""

import re
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

PAGES = Path(__file__).parents[2] / "docs" / "benchmarks"
PEERS = ("CatBoost", "LightGBM", "xLearn", "implicit", "Surprise", "myFM")
OWN_STYLE, PEER_STYLE = ("C0", "o", -6, "right"), ("0.4", "s", 6, "left")


def numbers(page, start, nth=0):
    """The numbers of a page's `nth` row that starts so, after its first cell."""
    lines = (PAGES / f"{page}.md").read_text().splitlines()
    row = [line for line in lines if line.startswith(f"| {start}")][nth]
    return [float(x) for x in re.findall(r"\d+\.?\d*", row.split("|", 2)[2].replace(",", ""))]


def tables():
    auto = numbers("auto", "Geometric mean")
    names = re.findall(r"^\| (\w+) \| [\d,]+ \| [a-z]+ \|", (PAGES / "mixed.md").read_text(), re.M)
    boost = geometric_mean(numbers("boosting", f"{name} |")[3] for name in names)
    return {
        "Auto": (auto[1], auto[0]),
        "Boost": (boost, numbers("boosting", "Geometric mean")[0]),
        "CatBoost": (auto[2], 1),
    }


def log():
    ours, theirs, _ = numbers("recommender", "gowalla |", -1)
    return {
        "Recommender": (ours, 1 - numbers("recommender", "Recommender |")[0]),
        "implicit's ALS": (theirs, 1 - numbers("recommender", "ALS")[0]),
    }


def clicks():
    fm, ffm = numbers("fm", "Frappe, our"), numbers("neural", "8 |")
    found = {
        "FM": fm[:2],
        "xLearn's FM": fm[2:4],
        "FFM": ffm[:2],
        "xLearn's FFM": ffm[2:4],
        "DeepFM": numbers("neural", "DeepFM, defaults")[::-1],
        "LightGBM": numbers("neural", "LightGBM")[::-1],
        "Boost": numbers("boosting", "frappe")[:0:-1],
    }
    return {name: (seconds, 1 - auc) for name, (seconds, auc) in found.items()}


def ratings():
    rows = {"MRMF": "MRMF, defaults", "RSVD": "RSVD, the", "Surprise": "Surprise", "myFM": "myFM"}
    return {name: numbers("ratings", start)[::2] for name, start in rows.items()}


def main():
    panels = [
        ("Twelve mixed tables", "loss over CatBoost's", tables()),
        ("A log: Gowalla", "1 - NDCG@20", log()),
        ("Clicks: Frappe", "1 - AUC", clicks()),
        ("Ratings: MovieLens 1M", "RMSE", ratings()),
    ]
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "factorwood"}
    figure, axes = plt.subplots(2, 2, figsize=(8, 5.5), layout="constrained")
    for ax, (title, loss, points) in zip(axes.flat, panels, strict=True):
        for name, point in points.items():
            is_peer = name.startswith(PEERS)
            colour, marker, shift, side = PEER_STYLE if is_peer else OWN_STYLE
            ax.scatter(*point, color=colour, marker=marker)
            ax.annotate(name, point, (shift, -3), textcoords="offset points", color=colour, ha=side)
        longest = max(seconds for seconds, _ in points.values())
        ax.set(title=title, ylabel=loss, xscale="log", xlim=(0.08, 12 * longest), ymargin=0.15)
        ax.autoscale(axis="y")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "Seconds to fit. Lower and further left is better; factorwood is blue.", size=10
    )
    figure.savefig(PAGES / "peers.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
