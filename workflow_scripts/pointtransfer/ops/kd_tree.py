"""Exact nearest neighbours within one cloud, by a balanced k-d tree.

Indices in the hot loops are unsigned, which spares numba's test for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from pointtransfer.core.loops import compiled

LEAF_POINTS = 32


class Tree(NamedTuple):
    """Node 1 is the root, node i has the children 2i and 2i + 1, and the later half are leaves."""

    order: np.ndarray  # (n,) the cloud's row at each of the tree's places
    axes: np.ndarray  # (3, n) the coordinates at each place
    spans: np.ndarray  # (nodes, 2) each node's first place, and the one after its last
    boxes: np.ndarray  # (nodes, 2, 3) its lowest and highest corner


def build_tree(points: np.ndarray) -> Tree:
    """Of float64 points (n, 3) whose squared distances are finite."""
    return Tree(*_build(points, 1 << ((len(points) - 1) // LEAF_POINTS).bit_length()))


def nearest(tree: Tree, places: range, k: int) -> np.ndarray:
    """The places (len(places), k) of the k <= n points nearest to each, in no order."""
    return _nearest(tree.axes, tree.spans, tree.boxes, places.start, len(places), k)


@compiled
def _build(points: np.ndarray, leaves: int) -> tuple[np.ndarray, ...]:
    order, keys = np.arange(len(points)), np.empty(len(points))
    spans, boxes = np.zeros((2 * leaves, 2), np.int64), np.zeros((2 * leaves, 2, 3))
    spans[1, 1] = len(points)
    for node in range(1, 2 * leaves):
        start, stop = spans[node, 0], spans[node, 1]
        widest, width = 0, 0.0
        for axis in range(3):
            low, high = np.inf, -np.inf
            for place in range(uint64(start), uint64(stop)):
                value = points[uint64(order[place]), axis]
                low, high = min(low, value), max(high, value)
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if high - low > width:
                widest, width = axis, high - low
        if node < leaves:
            for place in range(uint64(start), uint64(stop)):
                keys[place] = points[uint64(order[place]), widest]
            middle = (start + stop) // 2
            _select(keys, order, start, stop, middle)
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
    axes = np.empty((3, len(points)))
    for place, row in enumerate(order):
        for axis in range(3):
            axes[axis, place] = points[row, axis]
    return order, axes, spans, boxes


@compiled
def _select(keys: np.ndarray, items: np.ndarray, start: int, stop: int, nth: int) -> None:
    """Reorders both until key `nth` is in its sorted place among those from `start` to `stop`."""
    draw = 1
    while stop - start > 1:
        # Drawn pivots keep sorted and periodic inputs linear.
        draw = (draw * 1664525 + 1013904223) & 0xFFFFFFFF
        pivot = keys[start + (draw * (stop - start) >> 32)]
        split = _partition(keys, items, start, stop, pivot)
        if split == start:  # the pivot is the least: its equals are set aside together
            split = _partition(keys, items, start, stop, np.nextafter(pivot, np.inf))
            if nth < split:
                return
        start, stop = (start, split) if nth < split else (split, stop)


@compiled
def _partition(keys: np.ndarray, items: np.ndarray, start: int, stop: int, pivot: float) -> int:
    """Moves the keys below `pivot` to the front, and returns where they end."""
    split = uint64(start)
    for i in range(uint64(start), uint64(stop)):
        # Always swapping is quicker than a branch that cannot be predicted.
        key, item = keys[i], items[i]
        keys[i], items[i] = keys[split], items[split]
        keys[split], items[split] = key, item
        split += uint64(key < pivot)
    return np.int64(split)  # type: ignore[return-value]


@compiled
def _nearest(
    axes: np.ndarray, spans: np.ndarray, boxes: np.ndarray, first: int, count: int, k: int
) -> np.ndarray:
    result = np.empty((count, k), np.int64)
    squares, places = np.empty(2 * k + LEAF_POINTS), np.empty(2 * k + LEAF_POINTS, np.int64)
    nodes, gaps = np.empty(64, np.int64), np.empty(64)
    last = np.inf
    for row in range(count):
        point = axes[0, first + row], axes[1, first + row], axes[2, first + row]
        # Successive places are close, so the last one's squared radius is a good guess.
        for bound in (1.4 * last, 3 * last, np.inf):
            found = _gather(axes, spans, boxes, point, k, bound, squares, places, nodes, gaps)
            if found >= k:
                break
        _select(squares, places, 0, found, k - 1)
        last = squares[k - 1]
        for column in range(k):
            result[row, column] = places[column]
    return result


@compiled
def _gather(
    axes: np.ndarray,
    spans: np.ndarray,
    boxes: np.ndarray,
    point: tuple[float, float, float],
    k: int,
    bound: float,
    squares: np.ndarray,
    places: np.ndarray,
    nodes: np.ndarray,
    gaps: np.ndarray,
) -> int:
    """Lists places within the squared distance `bound`, the k nearest among them; says how many.

    `nodes` and `gaps` are room for the stack of boxes still to visit.
    """
    x, y, z = point
    found, waiting = 0, 1
    nodes[0], gaps[0] = 1, 0.0
    while waiting:
        waiting -= 1
        node = nodes[uint64(waiting)]
        if gaps[uint64(waiting)] >= bound:
            continue
        if 2 * node < len(spans):
            left, right = _gap(boxes, 2 * node, point), _gap(boxes, 2 * node + 1, point)
            closer = 2 * node + (right < left)
            for child, gap in ((closer ^ 1, max(left, right)), (closer, min(left, right))):
                nodes[uint64(waiting)], gaps[uint64(waiting)] = child, gap
                waiting += gap < bound
            continue
        for place in range(uint64(spans[node, 0]), uint64(spans[node, 1])):
            dx, dy, dz = axes[0, place] - x, axes[1, place] - y, axes[2, place] - z
            square = dx * dx + dy * dy + dz * dz
            squares[uint64(found)], places[uint64(found)] = square, place
            found += square < bound
        if found >= 2 * k:  # tightening keeps a search cheap beside a dense cluster
            _select(squares, places, 0, found, k - 1)
            found, bound = k, squares[k - 1]
    return found


@compiled
def _gap(boxes: np.ndarray, node: int, point: tuple[float, float, float]) -> float:
    """The squared distance from a point to a node's box."""
    total = 0.0
    for axis in range(3):
        low, high = boxes[uint64(node), 0, axis], boxes[uint64(node), 1, axis]
        outside = point[axis] - min(max(point[axis], low), high)
        total += outside * outside
    return total
