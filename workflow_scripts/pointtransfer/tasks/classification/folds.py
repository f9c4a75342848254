"""The folds of a cross-validation, and when a candidate may skip the rest of them."""

import numpy as np

NO_FOLD = -1
_CLEARLY = 1.64  # standard errors: one-sided, at 95%


def assign_folds(labels: np.ndarray, families: np.ndarray, folds: int) -> np.ndarray:
    """Each shape's fold. A family stays together, and each class is spread as evenly as it can be.

    A class's only family gets `NO_FOLD`: it is always fitted on, and never scored.
    """
    places = np.unique(families, return_inverse=True)[1]
    members = np.zeros((places.max() + 1, labels.max() + 1), np.int32)  # a room has several classes
    np.add.at(members, (places, labels), 1)
    of_lone_classes = members[:, np.count_nonzero(members, axis=0) == 1]
    counts, chosen = np.zeros((folds, members.shape[1]), int), np.full(len(members), NO_FOLD)
    for family in np.lexsort((-members.sum(1), members.argmax(1))):
        if not of_lone_classes[family].any():
            chosen[family] = fold = np.lexsort((counts.sum(1), counts @ members[family]))[0]
            counts[fold] += members[family]
    return chosen[places]


def is_clearly_behind(right: np.ndarray, leader_right: np.ndarray, families: np.ndarray) -> bool:
    """A sign test on the same shapes, in which a family counts once. Each is (shapes,)."""
    leads = np.bincount(np.unique(families, return_inverse=True)[1], 1.0 * leader_right - right)
    return bool(leads.sum() > _CLEARLY * np.linalg.norm(leads))
