"""A family is the shapes that show one object: its copies, and those of its `group`.

A family stays on one side of a split, and counts once in an interval.
"""

import re
from collections.abc import Sequence

import numpy as np

from pointtransfer.data.copies import components, pairs_in
from pointtransfer.data.near_copies import near_pairs
from pointtransfer.registry.catalogue import CATALOGUE

# ModelNet's and ShapeNet's names for a shape, which tell it apart in any sampling of its mesh.
# Only with ModelNet's classes, since two unrelated folders may each have a scan_0001.
_MODELNET_NAME = rf"(?:{'|'.join(CATALOGUE['modelnet40'].classes)})_\d{{4}}"
_PUBLIC_NAME = re.compile(rf"(?:^|[/-])({_MODELNET_NAME}|[0-9a-f]{{24,32}})(?:\.\w+|/.*)?$")


def families_of(
    originals: np.ndarray,
    sketches: np.ndarray,
    labels: Sequence[int],
    groups: Sequence[str] = (),
) -> np.ndarray:
    """For each shape, the lowest of `originals` in its family.

    Where there are `groups`, they say which shapes show one object, and likeness is not judged.
    """
    distinct, first, places = np.unique(originals, return_index=True, return_inverse=True)
    if any(groups):
        pairs = places[pairs_in(np.array(groups))]
    else:
        classes = np.array(labels)[first]
        pairs = near_pairs(sketches[first], classes)
        pairs = pairs[:, classes[pairs[0]] == classes[pairs[1]]]  # or the label does not leak
    return distinct[components(len(distinct), pairs)[places]]


def public_names(ids: Sequence[str] | np.ndarray) -> list[str]:
    """ModelNet's or ShapeNet's name for each shape, or ""."""
    return [found[1] if (found := _PUBLIC_NAME.search(name.lower())) else "" for name in ids]


def is_modelnet(ids: Sequence[str], given_splits: Sequence[str]) -> bool:
    """ModelNet comes in layouts that anyone may use, and so is known by its shapes' names."""
    return "test" in given_splits and all(
        re.fullmatch(_MODELNET_NAME, n) for n in public_names(ids)
    )
