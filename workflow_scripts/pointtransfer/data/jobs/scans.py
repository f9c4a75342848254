from pointtransfer.data.scans.generated import generate_scans
from pointtransfer.data.scans.prepare import prepare_scans
from pointtransfer.study.data_cells import Generate, Prepare
from pointtransfer.study.resources import Resources


def generate(cell: Generate, resources: Resources) -> None:
    generate_scans(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_scans(cell.origin.folder, cell.folder, points=cell.points, workers=resources.threads)
