from pointtransfer.data.rooms.generated import generate_rooms
from pointtransfer.data.rooms.prepare import prepare_rooms
from pointtransfer.study.data_cells import Generate, Prepare
from pointtransfer.study.resources import Resources


def generate(cell: Generate, resources: Resources) -> None:
    generate_rooms(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_rooms(cell.origin.folder, cell.folder, up=cell.up or "z", workers=resources.threads)
