from pointtransfer.cells.data import Generate, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.detection.sunrgbd import prepare_sunrgbd
from pointtransfer.synthetic.sunrgbd import generate_sunrgbd


def generate(cell: Generate, resources: Resources) -> None:
    generate_sunrgbd(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_sunrgbd(cell.origin.folder, cell.folder, points=cell.points, workers=resources.threads)
