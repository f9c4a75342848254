from pointtransfer.cells.data import Generate, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.detection.kitti import prepare_kitti
from pointtransfer.synthetic.kitti import generate_kitti


def generate(cell: Generate, resources: Resources) -> None:
    generate_kitti(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_kitti(cell.origin.folder, cell.folder, workers=resources.threads)
