"""What a stored segmenter says of the scenes that it was fitted on."""

import json

from pointtransfer.cells.data import Selection
from pointtransfer.data.manifests import read_manifest
from pointtransfer.data.preprocessing import preprocessing_of_scenes


def notes_on(data: Selection, points: int = 0, voxel: float | None = None) -> dict[str, str]:
    """Their preprocessing, and the number in the files of each class that classes.txt names."""
    codes = read_manifest(data.prepared.folder).get("codes", {})
    return preprocessing_of_scenes(data, points, voxel) | {"codes": json.dumps(codes)}
