"""Telling the user what is wrong with their files: dropped rows and copies."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from pointtransfer.data.engine import refuse_damage as refuse_damage
from pointtransfer.data.layouts._listing import some
from pointtransfer.data.splits import is_copy_of_held_out

logger = logging.getLogger(__name__)


def tell_of_dropped_rows(counts: Mapping[str, int]) -> dict[str, int]:
    """Returns the counts that are not zero."""
    if dropped := {name: count for name, count in counts.items() if count}:
        each = some(f"{name} ({count})" for name, count in dropped.items())
        logger.warning("Dropped %d non-finite rows from %s", sum(dropped.values()), each)
    return dropped


def leave_out_copies(ids: Sequence[str], originals: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Marks the copies of held-out shapes, and names each with what it copies."""
    is_copy = is_copy_of_held_out(originals, splits)
    if is_copy.any():
        names = np.array(ids)
        kept = dict(zip(originals[~is_copy], names[~is_copy], strict=True))
        pairs = some(f"{names[row]} = {kept[originals[row]]}" for row in np.flatnonzero(is_copy))
        logger.warning("Not training on %d copies of held-out data: %s", is_copy.sum(), pairs)
    return is_copy
