"""Learning curves: the error by epoch, and by stage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.metrics import mean_absolute_error, root_mean_squared_error
from sklearn.utils.validation import check_is_fitted

from .._ratings import ACCAMS, MRMF
from .._ratings.base import RatingModel
from ._axes import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LOSSES = {"train_loss": "training", "valid_loss": "validation"}


def history(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the training and validation loss of an iterative model, by epoch or by round.

    Boosted trees get a pair of lines for each fold.
    Grey lines separate the stages of an MRMF. Within one, the training error dips and then rises as
    the model learns how strongly to regularise itself.

    Parameters
    ----------
    model : fitted estimator with ``history_``
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import factorwood as fw
    >>> model = fw.RSVD().fit([["ann", "tea"], ["bob", "jam"]], [5, 3])
    >>> fw.plot.history(model).get_xlabel()
    'epoch'
    """
    check_is_fitted(model)
    frame = getattr(model, "history_", None)
    step = next(
        (name for name in ("epoch", "round") if name in getattr(frame, "columns", ())), None
    )
    if frame is None or step is None:
        raise TypeError(f"a {type(model).__name__} isn't trained in epochs, so it has no history")
    ax, epochs = axes(ax), frame[step].to_numpy()
    folds = frame.partition_by("fold") if "fold" in frame.columns else [frame]
    for name, label in _LOSSES.items():
        if name in frame.columns and frame[name].null_count() < frame.height:
            style: dict[str, Any] = {"label": label, "marker": "." if frame.height < 30 else ""}
            for fold in folds:
                (line,) = ax.plot(fold[step].to_numpy(), fold[name].to_numpy(), **style)
                style |= {"label": None, "color": line.get_color()}
    if "stage" in frame.columns:
        for end in epochs[:-1][np.diff(frame["stage"].to_numpy()) > 0]:
            ax.axvline(end + 0.5, color="0.85", linewidth=1, zorder=0)
    ax.set_xlabel("stencil" if isinstance(model, ACCAMS) else step)
    ax.set_ylabel("RMSE" if isinstance(model, RatingModel) else "loss")
    ax.set_title(type(model).__name__)
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax


def stages(
    model: MRMF,
    X: Any,
    y: Any = None,
    *,
    metric: Literal["rmse", "mae"] = "rmse",
    ax: Axes | None = None,
) -> Axes:
    """Draw the error of an MRMF on some ratings, by the number of stages.

    Parameters
    ----------
    model : fitted MRMF
    X, y
        The ratings, as for ``score``. Use ones that the model wasn't fitted on.
    metric : {"rmse", "mae"}, default="rmse"
    ax : matplotlib axes, optional

    Examples
    --------
    >>> import factorwood as fw
    >>> model = fw.MRMF().fit([["ann", "tea"], ["bob", "jam"]], [5, 3])
    >>> len(fw.plot.stages(model, [["ann", "jam"]], [4]).lines[0].get_xdata())
    5
    """
    if not isinstance(model, MRMF):
        raise TypeError(f"only an MRMF has stages, got {type(model).__name__}")
    if metric not in ("rmse", "mae"):
        raise ValueError(f'metric must be "rmse" or "mae", got {metric!r}')
    measure = root_mean_squared_error if metric == "rmse" else mean_absolute_error
    scored = (
        stage._scores_and_targets(X, y, None)
        for stage in model._staged_models(len(model.stage_weights_))
    )
    errors = [measure(ratings, scores[:, 0]) for scores, ratings, _ in scored]
    ax, counts = axes(ax), np.arange(1, len(errors) + 1)
    ax.plot(counts, errors, marker="o")
    ax.set_xticks(counts)
    ax.set(xlabel="stages", ylabel=metric.upper(), title=type(model).__name__)
    return ax
