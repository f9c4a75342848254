"""The job that prepares any dataset. It imports no reader, so that each has its own fingerprint."""

from functools import partial
from pathlib import Path

from pointtransfer.cells.data import Local, Prepare
from pointtransfer.core.errors import UserError
from pointtransfer.core.resources import Resources
from pointtransfer.data.checksums import Planned
from pointtransfer.data.inventory import require_inventory
from pointtransfer.registry.catalogue import call


def run(cell: Prepare, resources: Resources) -> None:
    origin = cell.origin
    offered: dict[str, object] = {"up": cell.up, "prefer": cell.prefer}
    offered |= {"points": cell.points, "size": cell.points, "features": cell.features}
    offered |= {"parts": cell.parts}
    if isinstance(origin, Local):
        offered |= {"labels": origin.labels, "reader": origin.reader, "columns": origin.columns}
        offered |= {"settings": origin.scenes, "record": origin.splits, "group": origin.group}
        offered |= {"areas": origin.areas}
        survey = partial(_survey, cell.spec.survey, origin, offered)
        offered |= {"planned": Planned(origin, cell.data_dir, survey)}
    require_inventory(origin.folder)
    call(cell.spec.prepare, origin.folder, cell.folder, workers=resources.threads, **offered)
    try:
        require_inventory(origin.folder)
    except UserError:
        cell.target.unlink()  # files went while it was read
        raise


def _survey(own: str | None, origin: Local, offered: dict[str, object]) -> tuple[Path, ...]:
    return call(own or "pointtransfer.data.layouts:survey", origin.folder, **offered).files
