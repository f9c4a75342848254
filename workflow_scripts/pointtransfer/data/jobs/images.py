from pointtransfer.cells.data import Generate, Prepare
from pointtransfer.core.resources import Resources
from pointtransfer.data.pets import prepare_images
from pointtransfer.synthetic.pictures import generate_pets


def generate(cell: Generate, resources: Resources) -> None:
    generate_pets(cell.folder, classes=cell.classes, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_images(cell.origin.folder, cell.folder, size=cell.points, workers=resources.threads)
