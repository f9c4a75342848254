"""The backbones, strategies and protocols by name.

Each is imported only when a cell uses it, so a cell's digest covers its own components alone.
"""

import pkgutil
from typing import Any

BACKBONES = {
    "pointnet": "pointtransfer.models.pointnet:PointNet",
    "dgcnn": "pointtransfer.models.dgcnn:DGCNN",
    "pointmlp": "pointtransfer.models.pointmlp:PointMLP",
    "pct": "pointtransfer.models.pct:PCT",
}
DEPTHS = {"pointnet": 5, "dgcnn": 6, "pointmlp": 5, "pct": 10}  # known here without torch

SCRATCH = "scratch"
WITH_NORMALS = "+normals"
REGULARISED_LAYER = 2
REGULARISER = "pointtransfer.pretraining.normals:NormalRegulariser"
STRATEGIES = {
    "supervised": "pointtransfer.pretraining.supervised:Supervised",
    "point_contrast": "pointtransfer.pretraining.point_contrast:PointContrast",
    "shape_contrast": "pointtransfer.pretraining.shape_contrast:ShapeContrast",
    "dae": "pointtransfer.pretraining.dae:DenoisingAutoencoder",
}
STRATEGY_NAMES = (SCRATCH, *(name + end for name in STRATEGIES for end in ("", WITH_NORMALS)))

PROTOCOLS = {
    "svm": "pointtransfer.transfer.svm:fit",
    "probe": "pointtransfer.transfer.classification:probe",
    "finetune": "pointtransfer.transfer.classification:finetune",
}


def load(code: str) -> Any:
    return pkgutil.resolve_name(code)
