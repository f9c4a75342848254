from pointtransfer.cells.data import Local, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.prepare import prepare


def run(cell: Prepare, resources: Resources) -> None:
    own = cell.origin if isinstance(cell.origin, Local) else None
    prepare(
        cell.origin.folder,
        cell.folder,
        points=cell.points,
        up=cell.up,
        prefer=cell.prefer,
        labels=own.labels if own else None,
        reader=own.reader if own else None,
        record=own.splits if own else None,
        workers=resources.threads,
    )
