"""The classic rating models. Penalties and learning rates apply to standardized ratings."""

from __future__ import annotations

import polars as pl

from .._base import documented
from .._lists.ids import ITEMS, USERS
from .._running import RandomState
from .base import SHARED_PARAMETERS, FactorModel, RatingModel


@documented(shared=SHARED_PARAMETERS)
class PMF(FactorModel):
    """Probabilistic matrix factorization, by full-batch gradient descent with momentum.

    After Salakhutdinov and Mnih (2008).

    Parameters
    ----------
    rank : int, default=32
        Factors for each user and item.
    max_epochs : int, default=200
    learning_rate : float, default=0.5
        A row's gradient is divided by its number of ratings plus the mean number.
    l2 : float, optional
        The L2 penalty on the factors, for each rating. By default it is
        ``0.02 + 4 / n`` but at most 0.1, where users and items have ``n`` ratings on average.
    momentum : float, default=0.8
        The share of the previous update that carries over.
    biases : bool, default=True
        Whether each user and item has a bias.
    early_stopping : bool, default=True
        Stop at the lowest error on ``eval_set``. Without one, a tenth of the ratings is held out
        to find that point, and training then runs again on all of them.
    {shared}

    Attributes
    ----------
    user_factors_, item_factors_ : polars.DataFrame
        Each id with its bias and factors.
    history_ : polars.DataFrame
        The errors after each epoch.

    Examples
    --------
    >>> import factorwood as fw
    >>> pairs = [["ann", "tea"], ["ann", "jam"], ["bob", "tea"], ["bob", "rye"]]
    >>> model = fw.PMF(rank=2, random_state=0).fit(pairs, [5, 3, 4, 2])
    >>> model.recommend("ann")["item"].to_list()
    ['rye']
    """

    _kind = "pmf"

    def __init__(
        self,
        rank: int = 32,
        *,
        max_epochs: int = 200,
        learning_rate: float = 0.5,
        l2: float | None = None,
        momentum: float = 0.8,
        biases: bool = True,
        early_stopping: bool = True,
        user: str | int | None = None,
        item: str | int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
        validate_by: str | int | None = None,
    ) -> None:
        self._store(locals())


@documented(shared=SHARED_PARAMETERS)
class RSVD(FactorModel):
    """Regularized SVD, by stochastic gradient descent. With biases, it is Surprise's ``SVD``.

    After Funk (2006) and Paterek (2007).

    Parameters
    ----------
    rank : int, default=32
        Factors for each user and item.
    max_epochs : int, default=50
    learning_rate : float, default=0.04
        The learning rate of the first epoch.
    decay : float, optional
        The factor by which the learning rate decays after each epoch. By default it is 0.9 where
        users and items have 150 ratings or more on average, and closer to 1 where they have fewer.
    l2 : float, optional
        The L2 penalty on the factors, for each rating. By default it is
        ``0.02 + 4 / n`` but at most 0.1, where users and items have ``n`` ratings on average.
    biases : bool, default=True
        Whether each user and item has a bias.
    early_stopping : bool, default=True
        Stop at the lowest error on ``eval_set``. Without one, a tenth of the ratings is held out
        to find that point, and training then runs again on all of them.
    {shared}

    Attributes
    ----------
    user_factors_, item_factors_ : polars.DataFrame
        Each id with its bias and factors.
    history_ : polars.DataFrame
        The errors after each epoch.

    Examples
    --------
    >>> import factorwood as fw
    >>> pairs = [["ann", "tea"], ["ann", "jam"], ["bob", "tea"], ["bob", "rye"]]
    >>> model = fw.RSVD(rank=2, random_state=0).fit(pairs, [5, 3, 4, 2])
    >>> model.recommend("ann")["item"].to_list()
    ['rye']
    """

    _kind = "rsvd"

    def __init__(
        self,
        rank: int = 32,
        *,
        max_epochs: int = 50,
        learning_rate: float = 0.04,
        decay: float | None = None,
        l2: float | None = None,
        biases: bool = True,
        early_stopping: bool = True,
        user: str | int | None = None,
        item: str | int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
        validate_by: str | int | None = None,
    ) -> None:
        self._store(locals())


@documented(shared=SHARED_PARAMETERS)
class ACCAMS(RatingModel):
    """Additive co-clustering: a sum of stencils, each fitted to the earlier ones' residuals.

    A stencil clusters the users and the items, and has one value for each pair of clusters. After
    Beutel, Ahmed and Smola (2015).

    Parameters
    ----------
    n_stencils : int, default=100
        The maximum number of stencils; early stopping may keep fewer.
    n_clusters : int, default=4
        Clusters of users, and of items, in a stencil: up to 255.
    max_epochs : int, default=10
        The maximum number of k-means iterations for a stencil.
    learning_rate : float, default=0.15
        The factor by which each stencil's values are multiplied.
    l2 : float, default=10.0
        The L2 penalty on each block's mean. It acts like that many extra ratings of zero.
    biases : bool, default=True
        Whether each user and item has a bias.
    early_stopping : bool, default=True
        Stop at the lowest error on ``eval_set``. Without one, a tenth of the ratings is held out
        to find that point, and training then runs again on all of them.
    {shared}

    Attributes
    ----------
    user_clusters_, item_clusters_ : polars.DataFrame
        Each id with its bias and its cluster in each stencil.
    history_ : polars.DataFrame
        The errors after each stencil, which ``epoch`` counts.

    Examples
    --------
    >>> import factorwood as fw
    >>> pairs = [["ann", "tea"], ["ann", "jam"], ["bob", "tea"], ["bob", "rye"]]
    >>> model = fw.ACCAMS(n_stencils=2, random_state=0).fit(pairs, [5, 3, 4, 2])
    >>> model.recommend("ann")["item"].to_list()
    ['rye']
    """

    _kind = "accams"

    def __init__(
        self,
        n_stencils: int = 100,
        *,
        n_clusters: int = 4,
        max_epochs: int = 10,
        learning_rate: float = 0.15,
        l2: float = 10.0,
        biases: bool = True,
        early_stopping: bool = True,
        user: str | int | None = None,
        item: str | int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: bool | int | None = None,
        validate_by: str | int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def user_clusters_(self) -> pl.DataFrame:
        """``user``, ``bias`` and ``clusters``. Cluster ``n_clusters`` stands for the average."""
        return self._id_frame(USERS, "clusters")

    @property
    def item_clusters_(self) -> pl.DataFrame:
        """``item``, ``bias`` and ``clusters``."""
        return self._id_frame(ITEMS, "clusters")
