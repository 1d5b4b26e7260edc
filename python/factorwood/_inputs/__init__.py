"""Whatever users pass as ``X``, described to the core without copying where that can be avoided.

``columns`` describes one column, ``batches`` one batch of rows in memory, and ``source`` goes
through an input of any kind, batch by batch. A description is a tagged tuple, a ``Spec``.
"""

from .columns import Spec, column_spec
from .reading import Reading
from .source import Labelled, Source

__all__ = ["Labelled", "Reading", "Source", "Spec", "column_spec"]
