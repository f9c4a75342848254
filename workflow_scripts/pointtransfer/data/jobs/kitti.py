from pointtransfer.data.detection.generated_streets import generate_kitti
from pointtransfer.data.detection.kitti import prepare_kitti
from pointtransfer.study.data_cells import Generate, Prepare
from pointtransfer.study.resources import Resources


def generate(cell: Generate, resources: Resources) -> None:
    generate_kitti(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_kitti(cell.origin.folder, cell.folder, workers=resources.threads)
