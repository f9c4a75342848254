"""ShapeNet55: shapenet_pc/<synset>-<model>.npy, perhaps with train.txt and test.txt."""

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing, ShapeFile, follow_split_lists
from pointtransfer.data.layouts.synsets import SYNSETS, class_name, with_one_label
from pointtransfer.io.text import read_lines

UP = "y"


def fits(folder: Folder) -> bool:
    return any(name[:8] in SYNSETS for name in _cloud_files(folder))


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    clouds = _cloud_folder(folder).path
    shapes = [
        ShapeFile(clouds / name, name.removesuffix(".npy"), class_name(name[:8]))
        for name in _cloud_files(folder)
    ]
    beside = folder.folders.get("ShapeNet-55", folder)
    lists = beside.paths(r"(train|test)\.txt")
    split_of_id = {
        line.removesuffix(".npy"): path.stem for path in lists for line in read_lines(path)
    }
    return with_one_label(follow_split_lists(shapes, split_of_id, lists))


def _cloud_folder(folder: Folder) -> Folder:
    return folder.folders.get("shapenet_pc", folder)


def _cloud_files(folder: Folder) -> list[str]:
    return _cloud_folder(folder).matching(r"\d{8}-.*\.npy")
