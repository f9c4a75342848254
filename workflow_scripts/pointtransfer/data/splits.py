"""Fixed, stratified train, validation and test splits."""

from collections.abc import Sequence

import numpy as np

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARES = {"test": 0.2, "validation": 0.1}


def assign_splits(
    labels: Sequence[int], checksums: Sequence[str], given: Sequence[str]
) -> np.ndarray:
    """Each shape's split. Whichever held-out split `given` lacks is taken from its "train"."""
    label_of, checksum_of = np.array(labels), np.array(checksums)
    splits = np.array(given, dtype=f"U{max(map(len, SPLITS))}")
    for split, share in HELD_OUT_SHARES.items():
        if split in given:
            continue
        for label in np.unique(label_of):
            (rows,) = np.nonzero((label_of == label) & (splits == "train"))
            splits[rows[_lowest(checksum_of[rows], share)]] = split
    return splits


def _lowest(checksums: np.ndarray, share: float) -> np.ndarray:
    """Marks that share of the distinct checksums: at least one, but never all."""
    distinct, rank = np.unique(checksums, return_inverse=True)
    return rank < min(max(1, round(share * len(distinct))), len(distinct) - 1)
