"""Rough estimates of a dataset's size, and of what it takes to prepare."""

import functools
import json
from dataclasses import replace
from pathlib import Path

from pointtransfer.cells.data import Download, Generate, Normals, Prepare, Selection
from pointtransfer.core.resources import Cost
from pointtransfer.registry.catalogue import CATALOGUE, OWN_SHAPES


def cost_of_data(cell: Download | Generate | Prepare | Normals, base: Cost) -> Cost:
    if isinstance(cell, Download):
        megabytes = 1000 * CATALOGUE[cell.name].gigabytes
        return replace(base, seconds=megabytes / 30, disk_mb=megabytes)
    if isinstance(cell, Generate):
        return replace(base, disk_mb=10)
    prepared = cell.prepared if isinstance(cell, Normals) else cell
    examples, generated = _size(prepared), prepared.origin.generated
    spec = prepared.spec
    values: float = prepared.points**2 if spec.holds == "pictures" else 3 * prepared.points
    values = (spec.values_each or values) / (spec.generated_fewer if generated else 1)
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
        each = CATALOGUE[origin.name].generated_each or len(origin.classes)
        return (origin.train + origin.test) * each
    if prepared.target.exists():
        return _listed(prepared.target)
    if isinstance(origin, Download):
        return CATALOGUE[origin.name].examples
    return origin.files or prepared.spec.examples


@functools.cache
def _listed(manifest: Path) -> int:
    try:
        return len(json.loads(manifest.read_bytes())["splits"])
    except (ValueError, KeyError):
        return OWN_SHAPES.examples  # the job that opens it names the damage
