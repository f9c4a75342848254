"""Upright, oriented boxes: corners, containment, overlap and suppression. This needs no torch.

A box is 7 floats: its centre x, y, z; its length along the heading, width and height; and its yaw,
counter-clockwise about +z. The sign of a size is ignored. Overlaps are computed in float64. A box
with no area, or with a value that is not finite, overlaps nothing.
"""

import numpy as np
from numba.extending import register_jitable

from pointtransfer.core.compiling import compiled

_AROUND = ((1, 1), (-1, 1), (-1, -1), (1, -1))
_CORNERS = np.array([(x, y, z) for z in (-1, 1) for x, y in _AROUND], np.float32)
_MOST_VERTICES = 19  # 8 in exact arithmetic; with rounding, each of four cuts may add a half
# The columns of a box as the loops read it. Sizes are halved, and REACH is half the diagonal.
X, Y, Z, LENGTH, WIDTH, HEIGHT, COS, SIN, REACH = range(9)


def corners(boxes: np.ndarray) -> np.ndarray:
    """(boxes, 8, 3): the floor, then the roof, each counter-clockwise from the front left."""
    along, across, up = np.moveaxis(_CORNERS * np.abs(boxes[:, None, 3:6]) / 2, 2, 0)
    cos, sin = np.cos(boxes[:, 6:]), np.sin(boxes[:, 6:])
    offsets = np.stack([along * cos - across * sin, along * sin + across * cos, up], axis=2)
    return boxes[:, None, :3] + offsets


def hulls(boxes: np.ndarray) -> np.ndarray:
    """The smallest box with yaw 0 around each box."""
    length, width, height = np.abs(boxes[:, 3:6]).T
    cos, sin = np.abs(np.cos(boxes[:, 6])), np.abs(np.sin(boxes[:, 6]))
    sizes = (length * cos + width * sin, length * sin + width * cos, height)
    return np.column_stack([boxes[:, :3], *sizes, np.zeros_like(cos)])


def inside(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(points, boxes): whether a point is in a box or on it. Columns after x, y, z are ignored."""
    if points.ndim != 2 or points.shape[1] < 3:
        raise ValueError(f"points must be rows of x, y and z, not of shape {points.shape}")
    return _inside(np.ascontiguousarray(points[:, :3].T, np.float64), _laid_out(boxes)).T


def bev_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)): intersection over union, seen from above."""
    return _all_pairs(_laid_out(a), _laid_out(b), False)


def iou_3d(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)): intersection over union, of volumes."""
    return _all_pairs(_laid_out(a), _laid_out(b), True)


def suppress(
    boxes: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    *,
    most: int | None = None,
    in_3d: bool = False,
) -> np.ndarray:
    """Indices of up to `most` boxes, best first, each with no IoU above `threshold` with a better
    one that was kept. Of equal scores, the earlier is the better."""
    if np.shape(scores) != (len(boxes),):
        raise ValueError(f"{len(boxes)} boxes have scores of shape {np.shape(scores)}")
    order = np.argsort(-np.asarray(scores, np.float64), kind="stable")
    most = len(order) if most is None else min(most, len(order))
    return order[_survivors(_laid_out(boxes[order]), float(threshold), most, in_3d)]


def _laid_out(boxes: np.ndarray) -> np.ndarray:
    if boxes.ndim != 2 or boxes.shape[1] != 7:
        raise ValueError(f"boxes must have shape (boxes, 7), not {boxes.shape}")
    return _lay_out(np.require(boxes, np.float64, ["C", "W"]))


@compiled
def _lay_out(boxes: np.ndarray) -> np.ndarray:
    laid = np.full((len(boxes), 9), np.nan)  # which fails every test of nearness
    for i in range(len(boxes)):
        total = 0.0
        for column in range(7):
            total += boxes[i, column]
        if np.isfinite(total):
            for axis in range(3):
                laid[i, X + axis] = boxes[i, axis]
                laid[i, LENGTH + axis] = abs(boxes[i, 3 + axis]) / 2
            laid[i, COS], laid[i, SIN] = np.cos(boxes[i, 6]), np.sin(boxes[i, 6])
            laid[i, REACH] = np.sqrt(laid[i, LENGTH] ** 2 + laid[i, WIDTH] ** 2)
    return laid


@compiled
def _inside(xyz: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    held = np.empty((len(boxes), xyz.shape[1]), np.bool_)
    for i in range(len(boxes)):
        x, y, z, length, width, height, cos, sin, _ = boxes[i]
        for point in range(xyz.shape[1]):
            dx, dy = xyz[0, point] - x, xyz[1, point] - y
            held[i, point] = (
                (abs(dx * cos + dy * sin) <= length)
                & (abs(dy * cos - dx * sin) <= width)
                & (abs(xyz[2, point] - z) <= height)
            )
    return held


@compiled
def _all_pairs(a: np.ndarray, b: np.ndarray, in_3d: bool) -> np.ndarray:
    ious, polygons = np.zeros((len(a), len(b))), np.empty((2, _MOST_VERTICES, 2))
    for i in range(len(a)):
        for j in range(len(b)):
            if _near(a, i, b, j):
                ious[i, j] = _iou(a, i, b, j, in_3d, 0.0, polygons)
    return ious


@compiled
def _survivors(boxes: np.ndarray, threshold: float, most: int, in_3d: bool) -> np.ndarray:
    indices, kept, count = np.empty(most, np.int64), np.empty((most, 9)), 0
    polygons = np.empty((2, _MOST_VERTICES, 2))
    for i in range(len(boxes)):
        if count == most:
            break
        for j in range(count):
            if _near(boxes, i, kept, j) and (
                _iou(boxes, i, kept, j, in_3d, threshold, polygons) > threshold
            ):
                break
        else:
            indices[count] = i
            for column in range(9):
                kept[count, column] = boxes[i, column]
            count += 1
    return indices[:count]


@register_jitable(inline="always")
def _near(a: np.ndarray, i: int, b: np.ndarray, j: int) -> bool:
    dx, dy, reach = b[j, X] - a[i, X], b[j, Y] - a[i, Y], a[i, REACH] + b[j, REACH]
    return dx * dx + dy * dy < reach * reach


@register_jitable(_nrt=False)  # counting references to the arrays would double the time
def _iou(
    a: np.ndarray, i: int, b: np.ndarray, j: int, in_3d: bool, least: float, polygons: np.ndarray
) -> float:
    """The IoU of a[i] and b[j]; or 0, where a quick bound shows that it is not above `least`."""
    # In the frame of a[i], its sides lie along the axes, and being far out costs no precision.
    dx, dy = b[j, X] - a[i, X], b[j, Y] - a[i, Y]
    x, y = dx * a[i, COS] + dy * a[i, SIN], dy * a[i, COS] - dx * a[i, SIN]
    cos = b[j, COS] * a[i, COS] + b[j, SIN] * a[i, SIN]
    sin = b[j, SIN] * a[i, COS] - b[j, COS] * a[i, SIN]
    length, width = b[j, LENGTH], b[j, WIDTH]
    area_a, area_b = 4 * a[i, LENGTH] * a[i, WIDTH], 4 * length * width
    both, height = area_a + area_b, 1.0
    if in_3d:
        both = 2 * (area_a * a[i, HEIGHT] + area_b * b[j, HEIGHT])
        height = _shared(a[i, HEIGHT], b[j, Z] - a[i, Z], b[j, HEIGHT])
    along = _shared(a[i, LENGTH], x, length * abs(cos) + width * abs(sin))
    across = _shared(a[i, WIDTH], y, length * abs(sin) + width * abs(cos))
    bound = min(along * across, area_a, area_b) * height
    if not bound > least * (both - bound):
        return 0.0
    for corner, (front, left) in enumerate(_AROUND):
        polygons[0, corner, 0] = x + front * length * cos - left * width * sin
        polygons[0, corner, 1] = y + front * length * sin + left * width * cos
    shared = min(_area_within(polygons, a[i, LENGTH], a[i, WIDTH]) * height, bound)
    return shared / (both - shared)


@register_jitable
def _shared(half: float, centre: float, other_half: float) -> float:
    """The length common to an interval about 0 and one about `centre`."""
    return max(min(half, centre + other_half) - max(-half, centre - other_half), 0.0)


@register_jitable(_nrt=False)
def _area_within(polygons: np.ndarray, length: float, width: float) -> float:
    """The area of the quadrilateral in polygons[0] that has |x| <= length and |y| <= width."""
    count = 4
    for side in range(4):  # cut off what lies beyond +x, then turn by a quarter
        source, target = side % 2, 1 - side % 2
        limit, kept = width if source else length, 0
        x0, y0 = polygons[source, count - 1, 0], polygons[source, count - 1, 1]
        for vertex in range(count):
            x1, y1 = polygons[source, vertex, 0], polygons[source, vertex, 1]
            if (x0 <= limit) != (x1 <= limit):
                polygons[target, kept, 0] = y0 + (y1 - y0) * (limit - x0) / (x1 - x0)
                polygons[target, kept, 1] = -limit
                kept += 1
            if x1 <= limit:
                polygons[target, kept, 0], polygons[target, kept, 1] = y1, -x1
                kept += 1
            x0, y0 = x1, y1
        count = kept
        if count < 3:
            return 0.0
    twice, x0, y0 = 0.0, polygons[0, 0, 0], polygons[0, 0, 1]
    for vertex in range(2, count):
        twice += (polygons[0, vertex - 1, 0] - x0) * (polygons[0, vertex, 1] - y0)
        twice -= (polygons[0, vertex - 1, 1] - y0) * (polygons[0, vertex, 0] - x0)
    return max(twice / 2, 0.0)
