from pointtransfer.cells.data import Normals
from pointtransfer.core.resources import Resources
from pointtransfer.data.normals import write_normals


def run(cell: Normals, resources: Resources) -> None:
    write_normals(cell.prepared.folder, cell.target, k=cell.neighbours, workers=resources.threads)
