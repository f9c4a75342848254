from pointtransfer.cells.data import Generate, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.scans.prepare import prepare_scans
from pointtransfer.synthetic.scannet import generate_scans


def generate(cell: Generate, resources: Resources) -> None:
    generate_scans(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_scans(cell.origin.folder, cell.folder, points=cell.points, workers=resources.threads)
