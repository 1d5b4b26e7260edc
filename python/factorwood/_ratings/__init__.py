"""Rating prediction and top-N lists."""

from .baselines import ACCAMS, PMF, RSVD
from .mixture import AWMF, MRMF

__all__ = ["ACCAMS", "AWMF", "MRMF", "PMF", "RSVD"]
