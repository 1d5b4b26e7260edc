"""The part of ``evaluate``'s report that compares each column with training's."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core

# The text report lists this many columns for missing values, and as many for unseen ones.
SHOWN_COLUMNS = 10
# A report without the missing shares warns of one that is this far above training's.
MISSING_RISE = 0.1


def shares(model: _core.Model, counts: NDArray[np.uint64]) -> dict[str, Any]:
    """Each column's shares of unseen and of missing values, in these rows and in training."""
    found: dict[str, Any] = {"unseen": {}, "missing": {}}
    training: dict[str, Any] = {"unseen": {}, "missing": {}}
    for (name, *earlier), own in zip(model.watched_columns(), counts.tolist(), strict=True):
        pairs = zip(("missing", "unseen"), (own[:2], own[2:]), earlier, strict=True)
        for what, (total, count), share in pairs:
            if total:
                found[what][name] = count / total
                training[what][name] = None if share is None else float(f"{share:.6g}")
    return found | {"training": training}


def warn_of_missing(report: dict[str, Any]) -> None:
    """Names the column whose missing share rose most, since its unseen share looks healthy."""
    now, before = report["missing"], report["training"]["missing"]
    rises = {name: now[name] - share for name, share in before.items() if share is not None}
    if rises and rises[name := max(rises, key=rises.__getitem__)] > MISSING_RISE:
        warnings.warn(
            f"column {name!r} is missing in {now[name]:.2%} of the rows, against "
            f"{before[name]:.2%} in training; --details adds every column's share",
            stacklevel=1,
        )


def lines(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The columns whose shares are furthest from training's come first."""
    for what in ("unseen", "missing"):
        now, before = report[what], report["training"][what]
        changes = {n: abs(now[n] - (before[n] or 0)) for n in now if now[n] or before[n]}
        listed = sorted(changes, key=changes.__getitem__, reverse=True)
        for name in listed[:SHOWN_COLUMNS]:
            beside = "" if before[name] is None else f" (in training {before[name]:.2%})"
            yield what, f"{now[name]:.2%} of {name!r}{beside}"
        if (more := len(listed) - SHOWN_COLUMNS) > 0:
            yield what, f"less change in {more} more columns; --json --details lists all"
        elif now and not listed:
            yield what, "none"
