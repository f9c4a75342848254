"""train*.h5 and test*.h5, perhaps with val*.h5 and with classes.txt."""

from collections.abc import Iterable
from pathlib import Path

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._hdf5 import LabelledFile, read_labels, split_files
from pointtransfer.data.layouts._listing import Listing, read_class_names
from pointtransfer.errors import UserError

UP = "z"
# ShapeNet's and ScanObjectNN's files begin alike, but are y up.
OTHER_PACKS = r".*(_id2name\.json|_objectdataset.*)"


def fits(folder: Folder) -> bool:
    return bool(split_files(folder)) and not folder.matching(OTHER_PACKS)


def list_shapes(folder: Folder, prefer: str | None) -> Listing:
    files = split_files(folder)
    lists = [folder.path / name for name in folder.matching(r"classes\.txt")]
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
