from pointtransfer.data.prepare import prepare
from pointtransfer.study.data_cells import Prepare
from pointtransfer.study.resources import Resources


def run(cell: Prepare, resources: Resources) -> None:
    prepare(
        cell.origin.folder,
        cell.folder,
        points=cell.points,
        up=cell.up,
        prefer=cell.prefer,
        workers=resources.threads,
    )
