from pointtransfer.cells.data import Generate, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.detection.kitti_raw import prepare_kitti_raw
from pointtransfer.synthetic.kitti_raw import generate_kitti_raw


def generate(cell: Generate, resources: Resources) -> None:
    generate_kitti_raw(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_kitti_raw(cell.origin.folder, cell.folder, workers=resources.threads)
