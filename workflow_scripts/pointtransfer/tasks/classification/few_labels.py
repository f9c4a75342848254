"""Training on some of a target's labels."""

import numpy as np

from pointtransfer.cells.transfer import Transfer
from pointtransfer.tasks.classification.feature_files import Part


def subset(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The positions of that share of each class, and at least one of each.

    With one seed, a smaller share's are among a larger one's.
    """
    order = np.random.default_rng(seed).permutation(len(labels))
    classes = (order[labels[order] == label] for label in np.unique(labels))
    return np.sort(np.concatenate([own[: max(1, round(share * len(own)))] for own in classes]))


def repeated(positions: np.ndarray, least: float) -> np.ndarray:
    """An epoch of at least that length, or fewer labels would also mean fewer steps."""
    return np.resize(positions, max(len(positions), round(least)))


def labelled(cell: Transfer, part: Part) -> tuple[np.ndarray, np.ndarray]:
    """The (rows, channels) features of the cell's layer that it may fit on, and their labels."""
    few, features = cell.few_labels, getattr(part, cell.layer or "last")
    kept = subset(part.labels, few.share, cell.encoder.seed) if few else slice(None)
    return features[kept], part.labels[kept]
