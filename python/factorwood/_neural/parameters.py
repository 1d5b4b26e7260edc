"""The types and the documentation of parameters that several of these models have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Fields = Sequence[int] | NDArray[np.integer[Any]] | None
Optimizer = Literal["adam", "adagrad"]

DEEP = """\
rank : int, default=16
        The length of each feature's embedding.
    hidden_layers : sequence of int, default=(256, 128)
        The widths of the MLP's ReLU layers.
    dropout : float, default=0.0
        The probability that a hidden unit is dropped from a training row.
    batch_norm : bool, default=True
        Normalise each hidden layer in training, over at most 128 rows at a time. It is folded into
        the weights for serving.
    batch_size : int, optional
        The rows in a mini-batch. The default is 16 to 2,048, depending on the number of rows.
    optimizer : {"adam", "adagrad"}, default="adam"
        The optimizer of the embeddings and the MLP.
    learning_rate : float, optional
        The optimizer's learning rate. The default is 0.02 for AdaGrad, and for Adam 0.002, or
        0.001 from 100,000 rows on.
    l2 : float, optional
        The penalty ``l2 / 2 * |v|^2`` on every embedding, added to the mean loss. The default falls
        with the number of rows."""

FIELDS = """\
fields : sequence of int, optional
        For sparse input, the field of each column. A table's fields are its columns, and a libffm
        file has its own. Other sparse input is one field by default."""
