"""Recognises how a folder of labelled shapes is laid out.

Each layout is the module of that name in this package. It has `UP`, its native up axis;
`fits(folder)`, a quick and lenient test; and `list_shapes(folder, prefer)`, which is strict.
"""

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Literal

from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import Listing
from pointtransfer.errors import UserError

# Each layout, and the files by which it is known.
LAYOUTS = {
    "class_folders": "<class>/[train|test/]<file> in OFF, OBJ, PLY, STL, NPY, TXT, XYZ, PTS or CSV",
    "hdf5_folder": "train*.h5 and test*.h5",
    "modelnet_hdf5": "ply_data_train*.h5",
    "modelnet_resampled": "modelnet40_train.txt or modelnet10_train.txt",
    "scanobjectnn": "main_split/training_objectdataset_augmentedrot_scale75.h5",
    "shapenet55": "shapenet_pc/<synset>-<model>.npy",
    "shapenet_hdf5": "train*.h5 with train*_id2name.json",
    "shapenet_meshes": "<synset>/<model>/models/model_normalized.obj",
    "shapenet_parts": "<synset>/<model>.txt with synsetoffset2category.txt",
}
# Many a published pack also looks like class folders, so those are tried last.
GENERIC = "class_folders"
MOST_TOP_FOLDERS = 3


@dataclass(frozen=True)
class Survey:
    """What a folder holds, as far as is known without reading any geometry."""

    layout: str
    classes: tuple[str, ...]
    up: Literal["x", "y", "z"]
    files: tuple[Path, ...]  # sorted; every file whose content the prepared dataset depends on
    holds: Literal["labelled shapes", "unlabelled shapes", "scenes"] = "labelled shapes"


def survey(root: Path, prefer: str | None = None) -> Survey:
    """Finds the one dataset under `root`. `prefer` chooses where one pack holds two."""
    return list_dataset(root, prefer)[0]


def list_dataset(root: Path, prefer: str | None = None) -> tuple[Survey, Listing]:
    """The survey, and where each of the shapes is."""
    try:
        name, folder = _locate(root)
        listing = _layout(name).list_shapes(folder, prefer)
    except OSError as error:
        raise UserError(f"cannot read the dataset in {root}: {error}") from error
    if not listing.sources:
        raise UserError(f"{folder.path} is laid out as {name}, but holds no shapes.")
    files = sorted([*listing.lists, *(source.path for source in listing.sources)])
    return Survey(name, listing.classes, _layout(name).UP, tuple(files)), listing


def _layout(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def _locate(root: Path) -> tuple[str, Folder]:
    if not root.is_dir():
        raise _no_dataset(root, "is a file, not a folder" if root.exists() else "does not exist")
    top = Folder(root)
    found = _search(top, MOST_TOP_FOLDERS)
    if not found:
        raise _no_dataset(root, "fits no known layout" if top.files or top.folders else "is empty")
    if len(found) > 1:
        listed = "".join(f"\n  {folder.path} ({name})" for name, folder in found)
        raise UserError(f"{root} holds several datasets. Give the path of one:{listed}")
    return found[0]


def _search(folder: Folder, depth: int) -> list[tuple[str, Folder]]:
    packs = [(name, folder) for name in LAYOUTS if name != GENERIC and _layout(name).fits(folder)]
    if packs:
        return packs
    inner, outside_packs = [], []
    for name, child in folder.folders.items():
        found = _search(child, depth - 1) if depth else []
        inner += found
        if all(layout == GENERIC for layout, _ in found):
            outside_packs.append(name)
    if _layout(GENERIC).fits(folder.keeping(outside_packs)):
        return [(GENERIC, folder), *((name, pack) for name, pack in inner if name != GENERIC)]
    return inner


def _no_dataset(root: Path, problem: str) -> UserError:
    listed = "".join(f"\n  {name}: {files}" for name, files in LAYOUTS.items())
    return UserError(f"{root} {problem}. These layouts are understood, unpacked:{listed}")
