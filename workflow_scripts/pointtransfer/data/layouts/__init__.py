"""Recognises how a dataset is laid out.

Each of LAYOUTS is the module of that name in this package. It has `UP`, its native up axis;
`fits(folder)`, a quick and lenient test; and `list_shapes(folder, prefer)`, which is strict.
What fits none of them is a user's own: a table of labels, loose files or scenes.

Layouts are imported by name, so that a result depends on the code of its own layout alone.
"""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import NOTES, SHAPE_FILE, Listing
from pointtransfer.data.layouts.left_out import notes_on
from pointtransfer.io.columns import Names, row_type
from pointtransfer.registry.catalogue import spec_of

if TYPE_CHECKING:
    from pointtransfer.registry.plugins import Plugin

# Each layout, and the files by which it is known.
LAYOUTS = {
    "class_folders": "<class>/[train|test/]<file>, of meshes or points",
    "hdf5_folder": "train*.h5 and test*.h5",
    "modelnet_hdf5": "ply_data_train*.h5",
    "modelnet_resampled": "modelnet40_train.txt or modelnet10_train.txt",
    "scanobjectnn": "main_split/training_objectdataset_augmentedrot_scale75.h5",
    "shapenet55": "shapenet_pc/<synset>-<model>.npy",
    "shapenet_hdf5": "train*.h5 with train*_id2name.json",
    "shapenet_meshes": "<synset>/<model>/models/model_normalized.obj",
    "shapenet_parts": "<synset>/<model>.txt with synsetoffset2category.txt",
    "shapenet_parts_hdf5": "ply_data_train*.h5 with all_object_categories.txt",
}
OWN_LAYOUTS = {
    "label_table": "a CSV file of file and label, given as the path or called labels.csv",
    "loose_files": "[train|test/]<file>, of shapes with no labels",
    "scenes": "[train|test/]<file>, of points that each have a label",
}
NO_LABELS = "none"
# Many a published pack also looks like class folders, so those are tried last.
GENERIC = "class_folders"
# The layouts of one benchmark each. ShapeNetPart's HDF5 pack does not name its models, so only
# their likeness can keep them out of a source, as it does for a user's shapes.
PUBLISHED = LAYOUTS.keys() - {GENERIC, "hdf5_folder", "shapenet_parts_hdf5"}
MOST_TOP_FOLDERS = 3


@dataclass(frozen=True)
class Survey:
    """What a folder holds, as far as is known from names and at most a glance at a few files."""

    layout: str
    classes: tuple[str, ...]  # none for unlabelled shapes, nor for a user's scenes
    up: Literal["x", "y", "z"]
    files: tuple[Path, ...]  # sorted; every file whose content the prepared dataset depends on

    @property
    def holds(self) -> Literal["labelled shapes", "unlabelled shapes", "scenes"]:
        if spec_of(self.layout).holds == "scenes":
            return "scenes"
        return "labelled shapes" if self.classes else "unlabelled shapes"

    @property
    def is_own(self) -> bool:
        """Whether it is a user's files of one example each, and no pack."""
        return self.layout in (GENERIC, *OWN_LAYOUTS)


def survey(
    root: Path,
    prefer: str | None = None,
    labels: str | None = None,
    reader: "Plugin | None" = None,
    columns: Names = None,
    group: str | None = None,
    parts: bool = False,
) -> Survey:
    """Finds the one dataset at `root`. `prefer` chooses where one pack holds two.

    `labels`, `reader`, `columns` and `group` are the dataset's settings of those names. With
    `parts`, it holds shapes with a label for each point.
    """
    return list_dataset(root, prefer, labels, reader, columns, group, parts)[0]


def list_dataset(
    root: Path,
    prefer: str | None = None,
    labels: str | None = None,
    reader: "Plugin | None" = None,
    columns: Names = None,
    group: str | None = None,
    parts: bool = False,
) -> tuple[Survey, Listing]:
    """The survey, and where each of the shapes is."""
    if not root.exists():
        raise _no_dataset(root, "does not exist")
    try:
        if columns:
            row_type(columns)
    except ValueError as error:
        raise UserError(f"{error}.") from None
    top = Folder(root)
    try:
        if reader:
            name, listing = "reader", _layout("reader").list_with(reader, root)
        elif root.is_dir():
            name, listing = _list_folder(top, prefer, labels, columns, group, parts)
        else:
            name, listing = _list_file(root, labels, group)
        if group and name != "label_table":
            listing = _layout("groups").with_groups(listing, root, group)
        if parts:
            names_column = name != "label_table" and labels != NO_LABELS
            listing = _layout("parts").with_parts(listing, labels if names_column else None)
        listing = _with_notes(listing.with_columns(columns), name, top)
    except OSError as error:
        raise UserError(f"cannot read the dataset in {root}: {error}") from error
    if not listing.sources:
        problem = f"{root} is laid out as {name}, but holds no shapes."
        raise UserError("\n".join([problem, *listing.notes]))
    files = listing.files - {root} if root.is_dir() else listing.files
    up = _layout(name).UP if name in LAYOUTS else "z"
    return Survey(name, listing.classes, up, tuple(sorted(files))), listing  # type: ignore[arg-type]


def _with_notes(listing: Listing, layout: str, top: Folder) -> Listing:
    """A published pack is spared, since its other files are known not to be wanted."""
    if layout in (*PUBLISHED, "reader") or not top.path.is_dir():
        return listing
    # The user's other layouts say themselves which files of a known format they pass over.
    notes = notes_on(top, None if layout in OWN_LAYOUTS else listing.files)
    return replace(listing, notes=[*listing.notes, *notes])


def _layout(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}")


def _list_file(path: Path, labels: str | None, group: str | None) -> tuple[str, Listing]:
    hdf5_folder, label_table = map(_layout, ("hdf5_folder", "label_table"))
    if path.suffix.lower() in (".h5", ".hdf5"):
        return "hdf5_folder", hdf5_folder.list_file(path, labelled=labels != NO_LABELS)
    if path.suffix.lower() in label_table.EXTENSIONS:
        return "label_table", label_table.list_table(path, labels, group)
    raise _no_dataset(path, "is a file, but neither a CSV of labels nor HDF5")


def _list_folder(
    top: Folder,
    prefer: str | None,
    labels: str | None,
    columns: Names,
    group: str | None,
    parts: bool,
) -> tuple[str, Listing]:
    label_table, loose_files, scenes = map(_layout, ("label_table", "loose_files", "scenes"))
    if labels == NO_LABELS:
        return "loose_files", loose_files.list_files(top)
    for table in top.paths(label_table.USUAL_NAME):
        if label_table.names_files(table):
            return "label_table", label_table.list_table(table, labels, group)
    if labels and not parts:
        return "scenes", scenes.list_scenes(top, labels)
    found = _search(top, MOST_TOP_FOLDERS)
    if any(name != GENERIC for name, _ in found):
        found = [(name, folder) for name, folder in found if not _is_variant(name, folder)]
    if len(found) > 1:
        listed = "".join(f"\n  {folder.path} ({name})" for name, folder in found)
        raise UserError(f"{top.path} holds several datasets. Give the path of one:{listed}")
    name, listing = "loose_files", None
    if found:
        ((name, folder),) = found
        listing = _layout(name).list_shapes(folder, prefer)
        # A lone class may be no more than the folder that an archive unpacked into.
        if name != GENERIC or len(listing.classes) > 1:
            return name, listing
    listing = listing or loose_files.list_files(top)
    paths = [source.path for source in listing.sources]
    if not parts and scenes.are_scenes(top.path, paths, columns):
        return "scenes", scenes.list_scenes(top, None)
    may_be_notes = not found and all(path.suffix.lower() in NOTES for path in paths)
    if may_be_notes and not any(scenes.readable(paths, columns)):
        problem = "fits no known layout" if top.files or top.folders else "is empty"
        details = [*listing.with_columns(columns).sampled_damage(), *notes_on(top)]
        raise _no_dataset(top.path, problem, details)
    return name, listing


def _is_variant(name: str, folder: Folder) -> bool:
    """ScanObjectNN's other variants lie beside the one that is read, and look like classes."""
    return name == GENERIC and all(
        file.suffix in (".h5", ".bin") for file in folder.paths_below(SHAPE_FILE)
    )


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


def _no_dataset(root: Path, problem: str, details: Sequence[str] = ()) -> UserError:
    listed = "".join(f"\n  {name}: {files}" for name, files in (LAYOUTS | OWN_LAYOUTS).items())
    about = "".join(f"\n  {line}" for line in details) + "\n" if details else " "
    return UserError(f"{root} {problem}.{about}These layouts are understood, unpacked:{listed}")
