"""modelnet40_ply_hdf5_2048: ply_data_<split><i>.h5 and shape_names.txt."""

from pathlib import PurePosixPath

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._hdf5 import LabelledFile, split_files
from pointtransfer.data.layouts._listing import Listing, some
from pointtransfer.io.class_lists import read_class_names
from pointtransfer.io.text import read_lines

UP = "y"
PREFIX = "ply_data_"


def fits(folder: Folder) -> bool:
    return bool(split_files(folder, PREFIX))


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    for name in folder.matching(r"(train|test)_files\.txt"):
        promised = {PurePosixPath(line).name for line in read_lines(folder.path / name)}
        if absent := promised - set(folder.files):
            raise UserError(f"{folder.path / name} names missing files: {some(absent)}.")
    names_file = folder.path / "shape_names.txt"
    classes = read_class_names(names_file)
    sources = [
        LabelledFile(path, split, dict(enumerate(classes)))
        for path, split in split_files(folder, PREFIX).items()
    ]
    return Listing(classes, sources, [names_file])
