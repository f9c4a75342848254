"""train*.h5 and test*.h5, perhaps with val*.h5 and with classes.txt; or one such file alone."""

from collections.abc import Iterable
from pathlib import Path

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing
from pointtransfer.data.layouts.hdf5_files import (
    LabelledFile,
    UnlabelledFile,
    read_labels,
    split_files,
)
from pointtransfer.io.array_files import open_hdf5, read_hdf5
from pointtransfer.io.class_lists import read_class_names

UP = "z"
# ShapeNet's and ScanObjectNN's files begin alike, but are y up.
OTHER_PACKS = r".*(_id2name\.json|_objectdataset.*)"


def fits(folder: Folder) -> bool:
    files = list(split_files(folder))
    return bool(files) and not folder.matching(OTHER_PACKS) and not _is_one_cloud(files[0])


def _is_one_cloud(path: Path) -> bool:
    """Such as test_tube_1.h5 in a class folder."""
    try:
        with open_hdf5(path) as file:
            if getattr(file.get("data"), "ndim", 0) == 3:
                return False
        read_hdf5(path)
    except ValueError:
        return False
    return True


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    return _listing(folder, split_files(folder))


def list_file(path: Path, labelled: bool) -> Listing:
    try:
        with open_hdf5(path) as file:
            labelled &= "label" in file
    except ValueError as error:
        raise UserError(f"cannot read {path}: {error}") from error
    if labelled:
        return _listing(Folder(path.parent), {path: "train"})
    return Listing((), [UnlabelledFile(path)])


def _listing(folder: Folder, files: dict[Path, str]) -> Listing:
    lists = folder.paths(r"classes\.txt")
    names = dict(enumerate(read_class_names(lists[0]))) if lists else _numbered_classes(files)
    sources = [LabelledFile(path, split, names) for path, split in files.items()]
    return Listing(tuple(names.values()), sources, lists)


def _numbered_classes(paths: Iterable[Path]) -> dict[int, str]:
    labels: set[int] = set()
    damage = []
    for path in paths:
        try:
            labels.update(read_labels(path))
        except ValueError as error:
            damage.append(f"cannot read {path}: {error}")
    if damage:
        raise UserError("\n".join(damage))
    return {label: str(label) for label in sorted(labels)}
