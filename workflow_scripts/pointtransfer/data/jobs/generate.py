from pointtransfer.cells.data import Generate
from pointtransfer.core.resources import Resources
from pointtransfer.synthetic.shapes import generate


def run(cell: Generate, resources: Resources) -> None:
    generate(cell.name, cell.folder, classes=cell.classes, train=cell.train, test=cell.test)
