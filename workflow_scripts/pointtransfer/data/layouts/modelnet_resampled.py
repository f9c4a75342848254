"""modelnet40_normal_resampled: <class>/<class>_NNNN.txt, with lists for ModelNet40 and 10."""

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing, ShapeFile
from pointtransfer.io.class_lists import read_class_names
from pointtransfer.io.text import read_lines, some

UP = "y"
DATASETS = ("modelnet40", "modelnet10")


def fits(folder: Folder) -> bool:
    return bool(_datasets(folder))


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    held = _datasets(folder)
    dataset = prefer if prefer in held else held[0]
    names_file = folder.path / f"{dataset}_shape_names.txt"
    classes = read_class_names(names_file)
    lists = {split: folder.path / f"{dataset}_{split}.txt" for split in ("train", "test")}
    shapes = []
    for split, path in lists.items():
        for shape_id in read_lines(path):
            name = shape_id.rpartition("_")[0]
            if name not in classes:
                raise UserError(f"{path} lists '{shape_id}', whose class is not in {names_file}.")
            shapes.append(ShapeFile(folder.path / name / f"{shape_id}.txt", shape_id, name, split))
    if absent := [shape.id for shape in shapes if not shape.path.is_file()]:
        raise UserError(f"the lists in {folder.path} name missing shapes: {some(absent)}.")
    return Listing(classes, shapes, [names_file, *lists.values()])


def _datasets(folder: Folder) -> list[str]:
    return [name for name in DATASETS if f"{name}_train.txt" in folder.files]
