"""Rough estimates of a dataset's size, and of what it takes to prepare."""

import functools
import json
from dataclasses import replace
from pathlib import Path

from pointtransfer.cells.data import (
    DRIVES,
    IMAGES,
    INDOOR,
    OUTDOOR,
    ROOMS,
    SCANS,
    SCENES,
    Download,
    Generate,
    Normals,
    Prepare,
    Selection,
)
from pointtransfer.core.resources import Cost
from pointtransfer.registry.catalogue import CATALOGUE

# Examples, and gigabytes as downloaded and unpacked.
_DATASETS = {
    "shapenet": (52_000, 130),
    "modelnet40": (12_311, 12),
    "modelnet10": (4_899, 3),
    "scanobjectnn": (14_298, 4),
    ROOMS: (272, 25),
    IMAGES: (7_349, 2),
    SCANS: (250_000, 0),
    INDOOR: (10_335, 10),
    OUTDOOR: (7_481, 45),
    DRIVES: (3_500, 185),
}
_UNKNOWN_DATASET = (10_000, 0)
_ROOM_POINTS = 1e6


def cost_of_data(cell: Download | Generate | Prepare | Normals, base: Cost) -> Cost:
    if isinstance(cell, Download):
        megabytes = 1000 * _DATASETS[cell.name][1]
        return replace(base, seconds=megabytes / 30, disk_mb=megabytes)
    if isinstance(cell, Generate):
        return replace(base, disk_mb=10)
    prepared = cell.prepared if isinstance(cell, Normals) else cell
    examples, generated = _size(prepared), prepared.origin.generated
    values = {
        ROOMS: 4 * _ROOM_POINTS / (30 if generated else 1),
        SCENES: 4 * _ROOM_POINTS,
        IMAGES: prepared.points**2,
        OUTDOOR: 4 * 20_000,
        DRIVES: 4 * 120_000,
    }.get(prepared.origin.layout, 3 * prepared.points)
    seconds = examples * max(values / 1e6, 0.002 if generated else 0.03) / base.threads
    memory = base.memory_mb + 1000 * base.threads * (not generated)
    return replace(base, seconds=2 + seconds, memory_mb=memory, disk_mb=examples * values * 4e-6)


def examples_in(shapes: Selection) -> float:
    """As if classes were of one size, and a fifth of each were for testing."""
    kept = 1 - len(shapes.excluded) / max(1, len(shapes.classes) + len(shapes.excluded))
    shares = {"train": 0.7, "validation": 0.1, "test": 0.2}
    return _size(shapes.prepared) * kept * sum(shares[split] for split in shapes.splits)


def _size(prepared: Prepare) -> int:
    origin = prepared.origin
    if isinstance(origin, Generate):
        each = {ROOMS: 1, INDOOR: 1, OUTDOOR: 1, DRIVES: 6, SCANS: 9}
        return (origin.train + origin.test) * each.get(origin.name, len(origin.classes))
    if prepared.target.exists():
        return _listed(prepared.target)
    if isinstance(origin, Download):
        return _DATASETS[origin.name][0]
    if origin.files:
        return origin.files
    of_layout = (
        name
        for name, entry in CATALOGUE.items()
        if any(pack.layout == origin.layout for pack in entry.packs.values())
    )
    return _DATASETS.get(next(of_layout, ""), _UNKNOWN_DATASET)[0]


@functools.cache
def _listed(manifest: Path) -> int:
    try:
        return len(json.loads(manifest.read_bytes())["splits"])
    except (ValueError, KeyError):
        return _UNKNOWN_DATASET[0]  # the job that opens it names the damage
