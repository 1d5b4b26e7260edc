"""AWMF, and MRMF, which boosts several of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from .._base import Scores, documented
from .._lists.ids import ITEMS, USERS, by_id
from .._running import RandomState
from .base import SHARED_PARAMETERS, FactorModel

Covariates = Literal["auto", "patterns", "counts", "none"]


class WeightedModel(FactorModel):
    @property
    def user_weights_(self) -> pl.DataFrame:
        """``user`` and ``weight``: how much that user's ratings count when items are fitted."""
        return by_id(self._fitted, USERS, weight=self._ratings.values(USERS, "weights"))

    @property
    def item_weights_(self) -> pl.DataFrame:
        """``item`` and ``weight``: how much that item's ratings count when users are fitted."""
        return by_id(self._fitted, ITEMS, weight=self._ratings.values(ITEMS, "weights"))


@documented(shared=SHARED_PARAMETERS)
class AWMF(WeightedModel):
    """Adaptive-weight matrix factorization. It learns its own penalties, and needs no tuning.

    After Li, Liu and Jing (2019).

    Parameters
    ----------
    rank : int, default=32
        Factors for each user and item.
    max_epochs : int, default=100
        There is no early stopping: the learning rate decays linearly over the second half.
    learning_rate : float, default=1.0
        Adam's learning rate, in posterior standard deviations of the factor.
    beta1, beta2 : float, default=0.5, 0.999
        The decay rates of Adam's first and second moments.
    scaled_steps : bool, default=True
        If False, the step is plain Adam's, and ``learning_rate`` should be near 0.02.
    adaptive_weights : bool, default=True
        Whether each user and item has a weight, from 0.5 to 2, that is high where its error is low.
    covariates : {"auto", "patterns", "counts", "none"}, default="auto"
        The covariates of a user's or item's prior mean: an SVD of who rated what together with its
        number of ratings, that number alone, or none. ``"auto"`` takes the patterns from 200,000
        ratings on, and below that cross-validates them first.
    {shared}

    Attributes
    ----------
    user_factors_, item_factors_ : polars.DataFrame
        Each id with its bias and factors.
    history_ : polars.DataFrame
        The errors after each epoch.
    user_weights_, item_weights_ : polars.DataFrame
        Each id with its weight.

    Examples
    --------
    >>> import factorwood as fw
    >>> pairs = [["ann", "tea"], ["ann", "jam"], ["bob", "tea"], ["bob", "rye"]]
    >>> model = fw.AWMF(rank=2, random_state=0).fit(pairs, [5, 3, 4, 2])
    >>> model.recommend("ann")["item"].to_list()
    ['rye']
    """

    _kind = "awmf"

    def __init__(
        self,
        rank: int = 32,
        *,
        max_epochs: int = 100,
        learning_rate: float = 1.0,
        beta1: float = 0.5,
        beta2: float = 0.999,
        scaled_steps: bool = True,
        adaptive_weights: bool = True,
        covariates: Covariates = "auto",
        user: str | int | None = None,
        item: str | int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
        validate_by: str | int | None = None,
    ) -> None:
        self._store(locals())


@documented(shared=SHARED_PARAMETERS)
class MRMF(WeightedModel):
    """Mixture-rank matrix factorization: boosted stages of AWMF, weighed by EM.

    The most accurate of the rating models, and it needs no tuning. After Li, Liu and Jing (2019).

    Parameters
    ----------
    ranks : sequence of int, default=(4, 8, 16, 32, 32)
        The rank of each stage. A stage that doesn't help is dropped, and after two such in a
        row the rest aren't tried.
    max_epochs : int, default=24
        Epochs in each stage.
    em : bool, default=True
        Whether EM weighs the stages. If not, each stage that is kept has weight 1.
    learning_rate : float, default=1.0
        Adam's learning rate, in posterior standard deviations of the factor.
    beta1, beta2 : float, default=0.5, 0.999
        The decay rates of Adam's first and second moments.
    scaled_steps : bool, default=True
        If False, the step is plain Adam's, and ``learning_rate`` should be near 0.02.
    adaptive_weights : bool, default=True
        Whether each user and item has a weight, from 0.5 to 2, that is high where its error is low.
    covariates : {"auto", "patterns", "counts", "none"}, default="auto"
        The covariates of a user's or item's prior mean: an SVD of who rated what together with its
        number of ratings, that number alone, or none. ``"auto"`` takes the patterns from 200,000
        ratings on, and below that cross-validates them first.
    {shared}

    Attributes
    ----------
    user_factors_, item_factors_ : polars.DataFrame
        Each id with its bias and factors.
    history_ : polars.DataFrame
        The errors after each epoch.
    user_weights_, item_weights_ : polars.DataFrame
        Each id with its weight.
    stage_weights_ : ndarray
        The weight of each stage.

    Examples
    --------
    >>> import factorwood as fw
    >>> pairs = [["ann", "tea"], ["ann", "jam"], ["bob", "tea"], ["bob", "rye"]]
    >>> model = fw.MRMF(random_state=0).fit(pairs, [5, 3, 4, 2])
    >>> model.recommend("ann")["item"].to_list()
    ['rye']
    >>> len(list(model.staged_predict([["ann", "rye"]])))
    5
    """

    _kind = "mrmf"

    def __init__(
        self,
        ranks: Sequence[int] = (4, 8, 16, 32, 32),
        *,
        max_epochs: int = 24,
        em: bool = True,
        learning_rate: float = 1.0,
        beta1: float = 0.5,
        beta2: float = 0.999,
        scaled_steps: bool = True,
        adaptive_weights: bool = True,
        covariates: Covariates = "auto",
        user: str | int | None = None,
        item: str | int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
        validate_by: str | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def stage_weights_(self) -> Scores:
        """The weight of each of ``ranks``, which is 0 for a stage that was dropped."""
        return np.array(self._ratings.stage_weights)

    def staged_predict(self, X: Any) -> Iterator[Scores]:
        """Yield the predictions as they stood after each stage. The last are :meth:`predict`'s.

        Parameters
        ----------
        X : frame, LazyFrame, path, array or sparse matrix
            A path or a LazyFrame is read once for each stage.
        """
        return (model.predict(X) for model in self._staged_models(len(self.stage_weights_)))

    def _staged_models(self, count: int) -> Iterator[MRMF]:
        for stages in range(1, count + 1):
            yield self._copy_with(self._ratings.after_stages(stages))
