"""The folds of a cross-validation, and when a candidate may skip the rest of them."""

import numpy as np

NO_FOLD = -1
_CLEARLY = 1.64  # standard errors: one-sided, at 95%


def assign_folds(labels: np.ndarray, families: np.ndarray, folds: int) -> np.ndarray:
    """Each shape's fold. A family stays together, and each class is spread as evenly as it can be.

    A class's only family gets `NO_FOLD`: it is always fitted on, and never scored.
    """
    _, first, places, sizes = np.unique(families, True, True, True)
    classes = labels[first]
    counts, chosen = np.zeros((labels.max() + 1, folds), int), np.full(len(first), NO_FOLD)
    has_others = np.bincount(classes)[classes] > 1
    totals = np.zeros(folds, int)
    for family in np.lexsort((-sizes, classes)):
        if has_others[family]:
            chosen[family] = fold = np.lexsort((totals, counts[classes[family]]))[0]
            counts[classes[family], fold] += sizes[family]
            totals[fold] += sizes[family]
    return chosen[places]


def is_clearly_behind(right: np.ndarray, leader_right: np.ndarray, families: np.ndarray) -> bool:
    """A sign test on the same shapes, in which a family counts once. Each is (shapes,)."""
    leads = np.bincount(np.unique(families, return_inverse=True)[1], 1.0 * leader_right - right)
    return bool(leads.sum() > _CLEARLY * np.linalg.norm(leads))
