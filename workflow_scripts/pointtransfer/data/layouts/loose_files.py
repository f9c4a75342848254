"""Files with no class folders: unlabelled shapes or scenes, perhaps in train and test folders."""

import re

from pointtransfer.core.errors import UserError
from pointtransfer.data.layouts._folder import Folder
from pointtransfer.data.layouts._listing import (
    NOTES,
    SHAPE_FILE,
    SPLIT_NAMES,
    Listing,
    ShapeFile,
    passed_over,
)
from pointtransfer.io.text import some

CLASS_NAMES_FILE = r"(?i)classes\.txt"
GROUPS_FILE = "groups.csv"
MOST_NOTES = 5


def list_files(folder: Folder) -> Listing:
    """Every shape file below the folder, at any depth, with no class."""
    places = [(parts, place, _shape_names(place)) for parts, place in folder.walk()]
    places = [entry for entry in places if entry[2]]
    parents = {parts[:depth] for parts, _, _ in places for depth in range(len(parts))}
    shapes, notes, unsplit = [], [], []
    for parts, place, names in places:
        ids = ["/".join((*parts, name)) for name in names]
        # Such as the calib.txt and poses.txt beside a folder of lidar frames.
        if parts in parents and len(ids) <= MOST_NOTES and all(map(_may_be_a_note, ids)):
            notes += ids
            continue
        given = next(filter(None, (SPLIT_NAMES.get(part.lower()) for part in parts)), None)
        unsplit += [] if given else ids
        shapes += [
            ShapeFile(place.path / name, shape_id, "", given or "train")
            for name, shape_id in zip(names, ids, strict=True)
        ]
    if 0 < len(unsplit) < len(shapes):
        raise UserError(
            f"{folder.path} has train or test folders, and files outside them: {some(unsplit)}. "
            "Split every file, or none."
        )
    return Listing((), shapes, notes=passed_over("what looks like notes", notes))


def _may_be_a_note(name: str) -> bool:
    return name.lower().endswith(NOTES)


def _shape_names(folder: Folder) -> list[str]:
    names = (name for name in folder.matching(SHAPE_FILE) if name != GROUPS_FILE)
    return [name for name in names if not re.fullmatch(CLASS_NAMES_FILE, name)]
