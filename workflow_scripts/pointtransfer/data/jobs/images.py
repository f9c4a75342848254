from pointtransfer.images.generated import generate_pets
from pointtransfer.images.pets import prepare_images
from pointtransfer.study.data_cells import Generate, Prepare
from pointtransfer.study.resources import Resources


def generate(cell: Generate, resources: Resources) -> None:
    generate_pets(cell.folder, classes=cell.classes, train=cell.train, test=cell.test)


def prepare(cell: Prepare, resources: Resources) -> None:
    prepare_images(cell.origin.folder, cell.folder, size=cell.points, workers=resources.threads)
