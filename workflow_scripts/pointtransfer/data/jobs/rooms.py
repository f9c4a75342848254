from pointtransfer.cells.data import Generate, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.rooms.prepare import prepare_rooms
from pointtransfer.synthetic.s3dis import generate_rooms


def generate(cell: Generate, resources: Resources) -> None:
    generate_rooms(cell.folder, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_rooms(cell.origin.folder, cell.folder, up=cell.up or "z", workers=resources.threads)
