"""Surface normals by Open3D."""

import numpy as np
import open3d  # type: ignore


def normals(points: np.ndarray, k: int) -> np.ndarray:
    """As `data.normals.estimate_normals`, for distinct, finite float64 points."""
    # Open3D sums raw squares, which lose digits far from the origin.
    centred = points - points.mean(0)
    # Of fewer than three points it fits nothing, so they are repeated.
    enough = np.resize(centred, (max(len(points), 3), 3))
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(enough))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(k), fast_normal_computation=False)
    return np.array(cloud.normals)[: len(points)]
