"""Finds copies of a shape, even where they were moved, scaled, shuffled or saved another way."""

import numpy as np

# Rounding a metre's object to millimetres moves a mean over n vertices by less than ROUNDING / √n.
# Sampling the same surface again moves it about a hundred times as far.
ROUNDING, NARROWEST, WIDEST = 0.01, 1e-5, 3e-4
_WAVES = np.array([[5, 2, -1], [-2, 6, 1], [1, -3, 7], [8, -5, 3], [-4, -7, -6], [3, 9, -8]]).T
_WAVES_32, _PHASE = _WAVES.astype(np.float32), np.float32(1)
WIDTH = 1 + _WAVES.shape[1]


def fingerprint(vertices: np.ndarray) -> np.ndarray:
    """The count of the vertices, then the means of some plane waves over them once normalised."""
    offsets = np.ascontiguousarray((vertices - vertices[0]).T)
    offsets -= offsets.mean(axis=1, keepdims=True)
    offsets /= 2 * np.sqrt(np.square(offsets).sum(axis=0).mean())  # no one vertex sets the size
    waves = np.cos(_WAVES_32.T @ offsets.astype(np.float32) + _PHASE)
    return np.array([len(vertices), *waves.mean(axis=1, dtype=np.float64)])


def originals(checksums: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
    """For each shape, the lowest checksum among its copies. A fingerprint of NaN matches none."""
    distinct, first, places = np.unique(checksums, return_index=True, return_inverse=True)
    prints = fingerprints[first]
    keys = 4 * prints[:, 0] + prints[:, 1]
    order = np.argsort(keys)
    tolerance = (ROUNDING / np.sqrt(prints[:, 0])).clip(NARROWEST, WIDEST)
    pairs, starts = [], np.arange(len(order))
    for gap in range(1, len(order)):
        starts = starts[starts + gap < len(order)]
        starts = starts[keys[order[starts + gap]] - keys[order[starts]] <= WIDEST]
        if not len(starts):
            break
        these, those = order[starts], order[starts + gap]
        alike = np.abs(prints[these] - prints[those]).max(axis=1) <= tolerance[these]
        pairs.append(np.stack([these[alike], those[alike]]))
    return distinct[components(len(distinct), *pairs)[places]]


def pairs_in(keys: np.ndarray) -> np.ndarray:
    """(2, N): each row, with the first row that has its key."""
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.stack([np.arange(len(keys)), first[places]])


def components(count: int, *pairs: np.ndarray) -> np.ndarray:
    """For each of `count` rows, the lowest row that chains of these (2, n) pairs lead to."""
    lowest, linked = np.arange(count), np.hstack([np.empty((2, 0), int), *pairs])
    while ((ends := lowest[linked])[0] != ends[1]).any():
        np.minimum.at(lowest, ends.max(axis=0), ends.min(axis=0))
        while (lowest[lowest] != lowest).any():
            lowest = lowest[lowest]
    return lowest
