"""modelnet40_ply_hdf5_2048: ply_data_<split><i>.h5 and shape_names.txt."""

from pathlib import PurePosixPath

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing
from pointtransfer.data.layouts.hdf5_files import LabelledFile, split_files
from pointtransfer.io.class_lists import read_class_names
from pointtransfer.io.text import read_lines, some

UP = "y"
PREFIX = "ply_data_"


def fits(folder: Folder) -> bool:
    """ShapeNetPart's files are named alike, and have another list of classes."""
    is_other = "all_object_categories.txt" in folder.files and "shape_names.txt" not in folder.files
    return bool(split_files(folder, PREFIX)) and not is_other


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    for path in folder.paths(r"(train|test)_files\.txt"):
        promised = {PurePosixPath(line).name for line in read_lines(path)}
        if absent := promised - set(folder.files):
            raise UserError(f"{path} names missing files: {some(absent)}.")
    names_file = folder.path / "shape_names.txt"
    classes = read_class_names(names_file)
    sources = [
        LabelledFile(path, split, dict(enumerate(classes)))
        for path, split in split_files(folder, PREFIX).items()
    ]
    return Listing(classes, sources, [names_file])
