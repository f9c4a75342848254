"""What preparation did to a dataset: for a weights file to repeat, and for the report to tell."""

import numpy as np

from pointtransfer.cells.data import Selection
from pointtransfer.data.manifests import read_manifest

UNIT_SPHERE = "unit_sphere"  # centred on the mean, with a largest radius of 1
BLOCKS = "blocks"  # a scene: moved to the origin, with a block's side as its unit
METRES = "metres"  # as the sensor gave them, for a detector


def preprocessing_of(data: Selection, points: int) -> dict[str, str]:
    up = read_manifest(data.prepared.folder).get("source_up", "z")
    normalisation = METRES if data.holds in ("frames", "drives") else UNIT_SPHERE
    return {"points": str(points), "up": up, "normalisation": normalisation}


def preprocessing_of_scenes(data: Selection, points: int, voxel: float | None) -> dict[str, str]:
    """Only a network on voxels reads colours. Scenes without any are stored as white."""
    colours = np.load(data.prepared.folder / "colours.npy", mmap_mode="r")
    notes = {
        "normalisation": BLOCKS,
        "block": str(read_manifest(data.prepared.folder).get("block", 1.0)),
        "colours": "yes" if voxel and colours.min() < 255 else "no",
    }
    return preprocessing_of(data, points) | notes | ({"scene_voxel": str(voxel)} if voxel else {})


def dropped_rows_of(data: Selection) -> dict[str, int]:
    """By file, the rows that were not finite numbers."""
    return read_manifest(data.prepared.folder).get("dropped_rows", {})
