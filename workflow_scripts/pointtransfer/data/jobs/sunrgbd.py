from pointtransfer.data.detection.generated_rooms import generate_sunrgbd
from pointtransfer.data.detection.sunrgbd import prepare_sunrgbd
from pointtransfer.study.data_cells import Generate, Prepare
from pointtransfer.study.resources import Resources


def generate(cell: Generate, resources: Resources) -> None:
    generate_sunrgbd(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_sunrgbd(cell.origin.folder, cell.folder, points=cell.points, workers=resources.threads)
