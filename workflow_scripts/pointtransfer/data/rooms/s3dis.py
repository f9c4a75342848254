"""S3DIS's native layout: Area_<n>/<room>/Annotations/<class>_<k>.txt."""

import re
from dataclasses import dataclass
from pathlib import Path

from pointtransfer.core.errors import UserError, unknown
from pointtransfer.data.layouts import MOST_TOP_FOLDERS, Survey
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.registry.catalogue import CATALOGUE

LAYOUT = "s3dis"
CLASSES = CATALOGUE["s3dis"].classes
LABELS = {name: label for label, name in enumerate(CLASSES)} | {"stairs": CLASSES.index("clutter")}
ROOM_COUNTS = {"Area_1": 44, "Area_2": 40, "Area_3": 23, "Area_4": 49, "Area_5": 68, "Area_6": 48}
TEST_AREA = "Area_5"
ANNOTATIONS = "Annotations"


@dataclass(frozen=True)
class Room:
    """Where one room's objects are. `labels` has one entry a file."""

    path: Path
    files: tuple[Path, ...]
    labels: tuple[int, ...]
    duplicates: tuple[Path, ...]

    @property
    def area(self) -> str:
        return self.path.parent.name

    @property
    def name(self) -> str:
        return f"{self.area}/{self.path.name}"


def survey(root: Path) -> Survey:
    """What `root` holds, without reading any geometry."""
    _, rooms = list_rooms(root)
    files = sorted(file for room in rooms for file in room.files)
    return Survey(LAYOUT, CLASSES, "z", tuple(files))


def list_rooms(root: Path) -> tuple[Path, list[Room]]:
    """The folder that holds the areas, and every room in order of name."""
    try:
        top = _locate(root)
        rooms = [_room(room) for area in _areas(top) for room in area.folders.values()]
    except OSError as error:
        raise UserError(f"cannot read the dataset in {root}: {error}") from error
    if not rooms:
        raise _no_dataset(top.path, "has areas but no rooms")
    return top.path, rooms


def _areas(folder: Folder) -> list[Folder]:
    return [area for name, area in folder.folders.items() if re.fullmatch(r"Area_\d+", name)]


def _search(folder: Folder, depth: int) -> list[Folder]:
    if _areas(folder):
        return [folder]
    children = folder.folders.values() if depth else ()
    return [found for child in children for found in _search(child, depth - 1)]


def _locate(root: Path) -> Folder:
    if not root.is_dir():
        raise _no_dataset(root, "is a file, not a folder" if root.exists() else "does not exist")
    found = _search(Folder(root), MOST_TOP_FOLDERS)
    if not found:
        raise _no_dataset(root, "has no Area_<n> folder")
    if len(found) > 1:
        listed = "".join(f"\n  {folder.path}" for folder in found)
        raise UserError(f"{root} holds several datasets. Give the path of one:{listed}")
    return found[0]


def _room(folder: Folder) -> Room:
    annotations = folder.folders.get(ANNOTATIONS)
    names = annotations.matching(r"(?i).*\.txt") if annotations else []
    if not names:
        raise UserError(f"{folder.path} has no {ANNOTATIONS}/*.txt. Restore the room or remove it.")
    paths = [folder.path / ANNOTATIONS / name for name in names]
    # The archive has "wall_3 (1).txt" beside "wall_3.txt".
    originals = [re.sub(r" \(\d+\)", "", name) for name in names]
    duplicates = tuple(
        path
        for path, original in zip(paths, originals, strict=True)
        if original != path.name and original in names
    )
    files = tuple(path for path in paths if path not in duplicates)
    return Room(folder.path, files, tuple(map(_label, files)), duplicates)


def _label(path: Path) -> int:
    name = path.stem.rsplit("_", 1)[0]
    if name not in LABELS:
        raise UserError(f"{path}: {unknown('class', name, LABELS)}")
    return LABELS[name]


def _no_dataset(root: Path, problem: str) -> UserError:
    return UserError(
        f"{root} {problem}. S3DIS is read unpacked, as "
        f"Area_<n>/<room>/{ANNOTATIONS}/<class>_<k>.txt."
    )
