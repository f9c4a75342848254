"""What a weights file says of the data that trained it, so that new files get the same."""

import json

from pointtransfer.data.prepared import MANIFEST_FILE
from pointtransfer.study.data_cells import Selection

UNIT_SPHERE = "unit_sphere"  # centred on the mean, with a largest radius of 1
METRES = "metres"  # a scene: moved to the origin, and not scaled


def preprocessing_of(data: Selection, points: int, normalisation: str = UNIT_SPHERE) -> dict:
    manifest = json.loads((data.prepared.folder / MANIFEST_FILE).read_bytes())
    up = manifest.get("source_up", "z")
    return {"points": str(points), "up": up, "normalisation": normalisation}
