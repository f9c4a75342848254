from pointtransfer.data.normals import write_normals
from pointtransfer.study.data_cells import Normals
from pointtransfer.study.resources import Resources


def run(cell: Normals, resources: Resources) -> None:
    write_normals(cell.prepared.folder, cell.target, k=cell.neighbours, workers=resources.threads)
