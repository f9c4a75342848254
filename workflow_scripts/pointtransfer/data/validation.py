"""Telling the user what is wrong with their files: dropped rows, lost classes and copies."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pointtransfer.data.splits import is_copy_of_held_out
from pointtransfer.io.text import some

logger = logging.getLogger(__name__)


def tell_of_dropped_rows(counts: Mapping[str, int]) -> dict[str, int]:
    """Returns the counts that are not zero."""
    if dropped := {name: count for name, count in counts.items() if count}:
        each = some(f"{name} ({count})" for name, count in dropped.items())
        message = "Dropped %d rows that are non-finite or missed returns from %s"
        logger.warning(message, sum(dropped.values()), each)
    return dropped


def no_longer_has(classes: Iterable[str]) -> str:
    gone = sorted(classes)
    return (
        f"no longer has these classes: {some(gone)}. Put their files back, or drop them on "
        f"purpose with 'exclude: {json.dumps(gone, ensure_ascii=False)}'."
    )


def tell_of_near_copies(ids: Sequence[str], originals: np.ndarray, families: np.ndarray) -> None:
    """Likeness is a judgement, so the user is shown it and can overrule it."""
    name_of = dict(zip(originals.tolist(), ids, strict=True))
    joined = np.flatnonzero(originals != families).tolist()
    if pairs := [f"{ids[row]} = {name_of[families[row]]}" for row in joined]:
        message = "Taking %d shapes for near copies: %s. If they are distinct, set 'group'."
        logger.warning(message, len(pairs), some(pairs))


def leave_out_copies(ids: Sequence[str], families: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Marks the shapes whose family is held out, and names each with a held-out member."""
    is_copy = is_copy_of_held_out(families, splits)
    if is_copy.any():
        names = np.array(ids)
        kept = dict(zip(families[~is_copy], names[~is_copy], strict=True))
        pairs = some(f"{names[row]} = {kept[families[row]]}" for row in np.flatnonzero(is_copy))
        logger.warning("Not training on %d copies of held-out data: %s", is_copy.sum(), pairs)
    return is_copy
