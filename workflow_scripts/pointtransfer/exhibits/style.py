"""How names read, and which colour a strategy has, in every exhibit."""

from pointtransfer.study.catalogue import CATALOGUE
from pointtransfer.study.components import WITH_NORMALS

_TITLES = {
    "pointnet": "PointNet",
    "dgcnn": "DGCNN",
    "scratch": "No pre-training",
    "supervised": "Supervised",
    "point_contrast": "Point contrast",
    "svm": "SVM",
    "probe": "Probe",
    "finetune": "Fine-tune",
}

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = {
    "scratch": "#999999",
    "supervised": "#0072B2",
    "supervised+normals": "#56B4E9",
    "point_contrast": "#D55E00",
    "point_contrast+normals": "#E69F00",
}


def title(name: str) -> str:
    """Of a backbone, strategy or protocol."""
    base = name.removesuffix(WITH_NORMALS)
    return _TITLES.get(base, base) + (" + normals" if base != name else "")


def dataset_title(name: str) -> str:
    return CATALOGUE[name].title if name in CATALOGUE else name
