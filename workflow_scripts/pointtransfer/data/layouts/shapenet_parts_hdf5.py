"""PointNet's pack of ShapeNetPart: ply_data_<split><i>.h5 and all_object_categories.txt."""

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing
from pointtransfer.data.layouts.hdf5_files import LabelledFile, split_files
from pointtransfer.data.layouts.synsets import class_name, part_numbers
from pointtransfer.io.text import read_lines

UP = "y"
PREFIX, CATEGORIES = "ply_data_", "all_object_categories.txt"


def fits(folder: Folder) -> bool:
    """With shape_names.txt, it is read as ModelNet's pack is."""
    has_list = CATEGORIES in folder.files and "shape_names.txt" not in folder.files
    return has_list and bool(split_files(folder, PREFIX))


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    names_file = folder.path / CATEGORIES  # a line is a name and then a synset
    classes = tuple(class_name(line.split()[-1]) for line in read_lines(names_file))
    files = split_files(folder, PREFIX).items()
    sources = [LabelledFile(path, split, dict(enumerate(classes))) for path, split in files]
    return Listing(classes, sources, [names_file], parts=part_numbers())
