from pointtransfer.data.detection.generated_drives import generate_kitti_raw
from pointtransfer.data.detection.kitti_raw import prepare_kitti_raw
from pointtransfer.study.data_cells import Generate, Prepare
from pointtransfer.study.resources import Resources


def generate(cell: Generate, resources: Resources) -> None:
    generate_kitti_raw(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_kitti_raw(cell.origin.folder, cell.folder, workers=resources.threads)
