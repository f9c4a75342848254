"""Extremely randomised trees (Geurts et al., 2006), as plain arrays that need no pickle."""

from typing import NamedTuple

import numpy as np

from pointtransfer.core.loops import compiled


class Forest(NamedTuple):
    """A child that is negative is the leaf `~child`. So is a root, for a tree with no split."""

    roots: np.ndarray  # (trees,)
    columns: np.ndarray  # (splits,): the feature that each split reads
    thresholds: np.ndarray  # (splits,) float32: a value above it goes to the second child
    children: np.ndarray  # (splits, 2)
    leaves: np.ndarray  # (leaves, classes) float32: each class's share

    def shares(self, features: np.ndarray) -> np.ndarray:
        """(rows, features) to (rows, classes): each class's mean share over the trees."""
        return _shares(np.ascontiguousarray(features, np.float32), *self)


def fit_forest(
    features: np.ndarray, labels: np.ndarray, classes: int, seed: int, **settings: object
) -> Forest:
    """`settings` are those of scikit-learn's `ExtraTreesClassifier`."""
    from sklearn.ensemble import ExtraTreesClassifier  # slow to import, and `predict` needs none

    fitted = ExtraTreesClassifier(random_state=seed, **settings).fit(features, labels)
    trees = [one.tree_ for one in fitted.estimators_]
    starts = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    is_split = np.concatenate([tree.children_left >= 0 for tree in trees])
    places = np.where(is_split, is_split.cumsum() - 1, -(~is_split).cumsum()).astype(np.int32)
    pairs = [np.c_[tree.children_left, tree.children_right] for tree in trees]
    children = np.concatenate([pair + start for pair, start in zip(pairs, starts, strict=True)])
    leaves = np.zeros((np.count_nonzero(~is_split), classes), np.float32)
    leaves[:, fitted.classes_] = np.concatenate([tree.value[:, 0] for tree in trees])[~is_split]
    return Forest(
        places[starts],
        np.concatenate([tree.feature for tree in trees])[is_split].astype(np.int32),
        _rounded_down(np.concatenate([tree.threshold for tree in trees])[is_split]),
        places[children[is_split]],
        leaves,
    )


def _rounded_down(thresholds: np.ndarray) -> np.ndarray:
    """To float32, such that every float32 value stays on its side."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@compiled
def _shares(
    features: np.ndarray,
    roots: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    total = np.zeros((len(features), leaves.shape[1]), np.float32)
    for root in roots:  # a tree at a time, which then stays in the cache
        for row in range(len(features)):
            node = root
            while node >= 0:
                node = children[node, int(features[row, columns[node]] > thresholds[node])]
            for label in range(leaves.shape[1]):
                total[row, label] += leaves[~node, label]
    return total / np.float32(len(roots))
