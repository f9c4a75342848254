"""KITTI's left colour camera, in whose frame the labels are written and the scores are taken."""

from dataclasses import dataclass

import numpy as np

from pointtransfer.ops.boxes import corners

ROW_LENGTH = 26
NEAREST_METRES = 0.01
# From right, down and forward to forward, left and up.
_RENAMING = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True, eq=False)
class Camera:
    projection: np.ndarray  # (3, 4), from the rectified frame to pixels: P2
    from_lidar: np.ndarray  # (3, 4), into the rectified frame: R0_rect × Tr_velo_to_cam
    size: tuple[int, int]  # the image's width and height

    def upright(self, boxes: np.ndarray) -> np.ndarray:
        """Lidar boxes in the rectified frame, with its axes renamed to forward, left and up.

        The two frames are tilted by about a degree. By custom a box stands upright in each, on
        the same bottom centre and with the same yaw.
        """
        bottoms = transformed(_bottoms(boxes), _RENAMING @ self.from_lidar)
        return _standing_on(bottoms, boxes[:, 3:6], boxes[:, 6])

    def lidar_boxes(self, labels: np.ndarray) -> np.ndarray:
        """From the last seven numbers of labels: height, width, length, x, y, z and rotation_y."""
        rotation, shift = self.from_lidar[:, :3], self.from_lidar[:, 3]
        bottoms = (labels[:, 3:6] - shift) @ np.linalg.inv(rotation).T
        return _standing_on(bottoms, labels[:, 2::-1], _other_angle(labels[:, 6]))

    def labels(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `lidar_boxes`."""
        bottoms = transformed(_bottoms(boxes), self.from_lidar)
        return np.column_stack([boxes[:, 5:2:-1], bottoms, _other_angle(boxes[:, 6])])

    def outlines(self, boxes: np.ndarray) -> np.ndarray:
        """(boxes, 4): left, top, right and bottom of each lidar box, maybe beyond the image."""
        rectified = corners(self.upright(boxes)) @ _RENAMING
        rectified[..., 2] = rectified[..., 2].clip(NEAREST_METRES)  # or it would appear mirrored
        scaled = transformed(rectified, self.projection)
        pixels = scaled[..., :2] / scaled[..., 2:]
        return np.concatenate([pixels.min(1), pixels.max(1)], 1)

    def clipped(self, outlines: np.ndarray) -> np.ndarray:
        return outlines.clip(0, np.tile(self.size, 2) - 1)

    def heights(self, boxes: np.ndarray) -> np.ndarray:
        """In pixels, of the part of each lidar box's outline that is in the image."""
        outlines = self.clipped(self.outlines(boxes))
        return outlines[:, 3] - outlines[:, 1]

    def sees(self, points: np.ndarray) -> np.ndarray:
        """Which lidar points fall in the image."""
        to_pixels = self.projection @ np.vstack([self.from_lidar, [0, 0, 0, 1]])
        u, v, depth = to_pixels[:, :3] @ points[:, :3].T + to_pixels[:, 3:]
        return (u >= 0) & (u < self.size[0] * depth) & (v >= 0) & (v < self.size[1] * depth)

    def as_row(self) -> np.ndarray:
        return np.concatenate([self.projection.ravel(), self.from_lidar.ravel(), self.size])

    @classmethod
    def from_row(cls, row: np.ndarray) -> "Camera":
        projection, from_lidar = np.array(row[:24]).reshape(2, 3, 4)
        return cls(projection, from_lidar, (int(row[24]), int(row[25])))


def transformed(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Through the first three rows of a matrix with four columns."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def _bottoms(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, :3] - boxes[:, 5:6] * [0, 0, 0.5]


def _standing_on(bottoms: np.ndarray, sizes: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    return np.column_stack([bottoms + sizes[:, 2:] * [0, 0, 0.5], sizes, yaws])


def _other_angle(angles: np.ndarray) -> np.ndarray:
    """Yaw from rotation_y, or the reverse: -(angle + π/2), within ±π."""
    return (np.pi / 2 - angles) % (2 * np.pi) - np.pi
