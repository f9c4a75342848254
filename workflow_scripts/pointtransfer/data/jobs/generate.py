from pointtransfer.data.generated import generate
from pointtransfer.study.data_cells import Generate
from pointtransfer.study.resources import Resources


def run(cell: Generate, resources: Resources) -> None:
    generate(cell.name, cell.folder, classes=cell.classes, train=cell.train, test=cell.test)
