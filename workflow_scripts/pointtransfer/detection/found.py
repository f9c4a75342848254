"""What a detector reports for one frame."""

from typing import NamedTuple

import numpy as np


class Found(NamedTuple):
    """A box may be entered once for each class, as VoteNet's are."""

    boxes: np.ndarray  # (m, 7), as in `ops.boxes`
    labels: np.ndarray  # (m,) indices of classes
    scores: np.ndarray  # (m,) higher is surer

    def where(self, chosen: np.ndarray) -> "Found":
        return Found(self.boxes[chosen], self.labels[chosen], self.scores[chosen])
