"""How names read, and which colour a strategy has, in every exhibit."""

from collections.abc import Iterable
from itertools import cycle

from pointtransfer.cells.exhibits import Look
from pointtransfer.registry.catalogue import CATALOGUE
from pointtransfer.registry.components import WITH_NORMALS

_TITLES = {
    "pointnet": "PointNet",
    "dgcnn": "DGCNN",
    "pointmlp": "PointMLP",
    "minkowski": "MinkowskiNet",
    "pct": "PCT",
    "votenet": "VoteNet",
    "pvrcnn": "PV-RCNN",
    "efficientnet_b0": "EfficientNet-B0",
    "scratch": "No pre-training",
    "supervised": "Supervised",
    "point_contrast": "Point contrast",
    "shape_contrast": "Shape contrast",
    "dae": "Point-DAE",
    "strl": "STRL",
    "simclr": "SimCLR",
    "svm": "SVM",
    "probe": "Probe",
    "finetune": "Fine-tune",
}

# After Okabe and Ito's palette for colour-blind readers. `+normals` is the lighter of a pair.
COLOURS = {
    "scratch": "#999999",
    "supervised": "#0072B2",
    "supervised+normals": "#56B4E9",
    "point_contrast": "#D55E00",
    "point_contrast+normals": "#E69F00",
    "shape_contrast": "#009E73",
    "shape_contrast+normals": "#8FD9C3",
    "dae": "#7A2E5A",
    "dae+normals": "#CC79A7",
    "strl": "#332288",
    "strl+normals": "#9088D4",
    "simclr": "#6B6B00",
    "simclr+normals": "#BBBB44",
}
# Paul Tol's muted palette, made for the same readers.
CLASS_COLOURS = [
    *("#332288", "#88CCEE", "#44AA99", "#117733", "#999933"),
    *("#DDCC77", "#CC6677", "#882255", "#AA4499"),
]
_FOR_PLUGINS = ("#EE3377", "#8C510A", "#004D40", "#AA44FF")


def adopt(looks: Iterable[Look]) -> None:
    """Gives the config's plugins their titles and colours, in this process."""
    spare = cycle(_FOR_PLUGINS)
    for look in looks:
        _TITLES[look.name] = look.label
        if look.is_strategy:
            colour = COLOURS[look.name] = look.colour or next(spare)
            lighter = bytes((value + 255) // 2 for value in bytes.fromhex(colour[1:]))
            COLOURS[look.name + WITH_NORMALS] = f"#{lighter.hex()}"


def title(name: str) -> str:
    """Of a backbone, strategy or protocol."""
    base = name.removesuffix(WITH_NORMALS)
    return _TITLES.get(base, base) + (" + normals" if base != name else "")


def dataset_title(name: str) -> str:
    return CATALOGUE[name].title if name in CATALOGUE else {"imagenet": "ImageNet"}.get(name, name)


def class_title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def metric_title(name: str) -> str:
    return {"miou": "mIoU"}.get(name, name)


def spelt(variant: dict[str, str], separator: str = ";") -> str:
    return separator.join(f"{key}={value}" for key, value in variant.items())


def plus_minus(spread: float | None) -> str:
    """What follows a mean. One seed has no spread."""
    return "" if spread is None else f" ± {spread:.1f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    size, unit = (3600, "h") if seconds >= 5400 else (60, "min") if seconds >= 90 else (1, "s")
    return f"{seconds / size:.{1 if seconds < 10 * size else 0}f} {unit}"
